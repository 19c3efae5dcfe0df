"""The features of an import: what the user states or the data suggests, and all else that the
estimator takes: missing values, unseen categories, and imputers' markers."""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from threshproof.formats.columns import numpy_type
from threshproof.formats.scikit.cuts import find_cuts, fragile_columns
from threshproof.formats.scikit.probing import Probe
from threshproof.formats.scikit.tracing import Column, Route, Trace
from threshproof.model.axes import Axis, Dtype
from threshproof.model.errors import InputError, located, no_such, quoted
from threshproof.model.features import Binary, Categorical, Feature, Numeric
from threshproof.model.labels import plain
from threshproof.model.numbers import exact

BLANKS = {"NaN": math.nan, "None": None, "NA": pd.NA}
_MOST_UNUSED_CATEGORIES = 200


@dataclass(frozen=True)
class Stated:
    """What the user says of the features. `domain` is for all numbers that nothing else names."""

    features: Mapping[str, Feature]
    ranges: Mapping[str, tuple[Any, Any]]
    special: Mapping[str, Sequence[Any]]
    domain: str | tuple[Any, Any] | None


class Features:
    """Chooses the features. `route` leads to the classifier's `columns`."""

    def __init__(self, probe: Probe, trace: Trace, route: Route, columns: list[Column]) -> None:
        self._probe, self._sample, self._trace = probe, probe.sample, trace
        self._route, self._columns = route, columns
        self._used = {column.source for column in columns}
        self._measured = trace.measured | {c.source for c in columns if not c.is_step}
        self._holes: dict[int, set[Hashable]] = defaultdict(set)
        for column in columns if trace.paths else ():
            self._holes[column.source].add((column.is_step, column.holes))
        self._taken: dict[tuple[Any, ...], bool] = {}
        self.fragile = fragile_columns(probe.sample, trace)
        self.blank: dict[int, Any] = {}
        """The cell that is the missing value, for each feature that has one."""
        self.points: dict[int, list[Any]] = {}
        """The values of a number that have scores of their own."""

    def chosen(self, stated: Stated) -> dict[int, Feature]:
        """The features by column. An unused column of free text or dates is left out."""
        names = self._sample.names
        if named := {*stated.features, *stated.ranges, *stated.special}:
            for name in sorted(named.difference(names), key=str):
                raise no_such("column", name, names)
        features = {
            index: self._feature(index, name, stated)
            for index, name in enumerate(names)
            if index in self._used or name in named or self._is_modest(index)
        }
        return features | self._with_blanks(features) | self._with_bins(features)

    def cells(self, index: int, values: Sequence[Any], feature: Feature) -> list[Any]:
        """Some of a feature's values as the estimator must be given them."""
        blanks = feature.blanks if isinstance(feature, Categorical) else {}
        named = {
            v: BLANKS[kind] for kind, v in blanks.items() if v != getattr(feature, "unseen", 0)
        }
        return [self.blank[index] if v is None else named.get(v, v) for v in values]

    def _is_modest(self, index: int) -> bool:
        if self._sample.kind(index):
            return True
        words = pd.Series(self._sample.column(index), dtype=object).dropna()
        is_text = pd.api.types.infer_dtype(words) in ("string", "empty")
        return is_text and words.nunique() <= _MOST_UNUSED_CATEGORIES

    def _feature(self, index: int, name: str, stated: Stated) -> Feature:
        given, special = stated.features.get(name), stated.special.get(name, ())
        is_listed = index in self._trace.categories
        if is_listed and index in self._measured and self._sample.kind(index):
            # Its unseen values would not be all alike, so it is a number with a bin for each other.
            known = [value for value in self._trace.categories[index] if value is not None]
            if index not in self._trace.closed and self._takes(index, _unlisted(known)):
                self.points[index], is_listed = known, False
        if is_listed or not self._sample.kind(index):
            if isinstance(given, Numeric) or name in stated.ranges:
                raise InputError(f"{quoted(name)} is categorical, so it has no range")
            return self._categorical(index, given, special)
        if given is None and name not in stated.ranges and isinstance(stated.domain, str):
            given = Binary(name, (-1, 1) if stated.domain == "sign" else None)
        if isinstance(given, Categorical) and not (
            type(given) is Binary and given.values == (0, 1)
        ):
            if name in stated.ranges:
                raise InputError(f"{quoted(name)} is categorical, so it has no range")
            return self._categorical(index, given, special)
        return self._numeric(index, name, given, stated)

    def _takes(self, index: int, value: Any) -> bool:
        """Whether the estimator takes a blank or an unlisted value. Like columns are asked once."""
        path, sample = self._trace.paths.get(index), self._sample
        way = (*path, frozenset(self._holes[index]), sample.kind(index)) if path else ()
        key = way, sample.dtypes[index], type(value), isinstance(value, float) and math.isnan(value)
        if key not in self._taken:
            self._taken[key] = self._probe.accepts({index: [value]})
        return self._taken[key]

    def _held_blanks(self, index: int) -> list[str]:
        """The kinds of blank in a column. To scikit-learn, one among numbers is NaN."""
        column = self._sample.column(index)
        types = set(map(type, column[pd.isna(column)]))
        if numpy_type(self._sample.dtypes[index]).kind in "biuf":
            return ["NaN"] * bool(types)
        kinds = {{type(None): "None", type(pd.NA): "NA"}.get(kind, "NaN") for kind in types}
        return [kind for kind in BLANKS if kind in kinds]

    def _can_miss(self, index: int, is_number: bool) -> bool:
        """Whether the estimator takes a blank. The data's own kind is then the missing value."""
        if is_number and self._sample.dtypes[index].kind in "biuf":
            kinds = ["NaN"]
        else:
            natural = (kind for kind, cell in BLANKS.items() if self._probe.holds[index](cell))
            kinds = [*self._held_blanks(index), *natural, *BLANKS]
        for kind in kinds:
            if self._takes(index, BLANKS[kind]):
                self.blank[index] = BLANKS[kind]
                return True
        return False

    def _typed(self, index: int, value: Any) -> Any:
        """A marker or code as a column would hold it."""
        if isinstance(value, float) and self._sample.floats(index) == "float32":
            return float(np.float32(value))
        return self._spelt(index, value)

    def _spelt(self, index: int, value: Any) -> Any:
        kind = self._sample.kind(index)
        if kind in ("b", "i") and isinstance(value, int | float) and value % 1 == 0:
            return bool(value) if kind == "b" and value in (0, 1) else int(value)
        return value

    def _numeric(self, index: int, name: str, given: Feature | None, stated: Stated) -> Feature:
        sample, trace = self._sample, self._trace
        markers = [
            self._typed(index, m) for m in trace.markers.get(index, ()) if not isinstance(m, str)
        ]
        codes = list(markers)
        if name in stated.special:
            with located(f"special: {quoted(name)}"):
                codes += [
                    self._typed(index, float(c) if exact(c) % 1 else int(exact(c)))
                    for c in stated.special[name]
                ]
        found, floats = sample.feature(index, codes), sample.floats(index)
        missing = self._can_miss(index, is_number=True)
        is_huge = any(not -(2**53) < edge.place < 2**53 for edge in trace.edges.get(index, ()))
        wider = None if index in self.fragile or is_huge else floats
        ends: Any = stated.ranges.get(name, None if given else stated.domain)
        feature = given or found
        if isinstance(feature, Binary) and not (missing or codes or ends or index in self.points):
            if given is None and wider:
                return found
            return Binary(
                name, feature.values if isinstance(feature.values[0], bool) else None, wider=wider
            )
        if given is None and not (missing or codes or ends) and (wider or not found.wider):
            return found
        number = feature.numeric if isinstance(feature, Binary) else feature
        assert isinstance(number, Numeric)
        if number.missing and not missing:
            raise InputError(f"the estimator rejects a missing value of {quoted(name)}")
        low, high = (number.low, number.high) if ends is None else ends
        is_whole = number.dtype == "int" or (name not in stated.ranges and ends is not None)
        is_whole &= ends is None or not any(isinstance(plain(end), float) for end in ends)
        if not is_whole and index in self.fragile:
            raise InputError(
                f"floats in {quoted(name)} would change how the float32 columns beside it are "
                "computed; give it a float dtype in the data"
            )
        special = [*number.special, *codes[len(markers) :]]
        special += [marker for marker in markers if not is_whole or marker % 1 == 0]
        held = (
            sample.values(index) if special else [None] * bool(missing and self._held_blanks(index))
        )
        absent = [value for value in [*special, *[None] * missing] if value not in held]
        if markers:
            self.points[index] = [*self.points.get(index, ()), *markers]
        return Numeric(
            name,
            low,
            high,
            "int" if is_whole else floats,
            number.bins,
            missing,
            special=special,
            absent=absent,
            inferred=given is None and ends is None,
            wider=wider if is_whole else None,
        )

    def _categorical(self, index: int, given: Categorical | None, codes: Sequence[Any]) -> Feature:
        sample, trace, name = self._sample, self._trace, self._sample.names[index]
        held = sample.values(index)
        markers = [self._typed(index, marker) for marker in trace.markers.get(index, ())]
        known = [self._spelt(index, value) for value in trace.categories.get(index, ())]
        codes = [self._typed(index, plain(code)) for code in codes]
        own = [value for value in (given.values if given else ()) if value is not None]
        rest = [value for value in dict.fromkeys([*known, *held, *markers]) if value is not None]
        if order := sample.order(index):
            rest.sort(key=lambda value: order.get(value, len(order)))
        unseen = _unlisted([*own, *rest, *codes], is_text=not sample.kind(index))
        if index in self._measured or not self._takes(index, unseen):
            unseen = None
        if given and unseen is None:  # an open list must hold all that the stand-in is not
            rest = []
        sure = {*held, *own, *codes}
        doubted = [value for value in rest if value not in sure]
        if doubted and not self._probe.accepts({index: doubted}):
            rest = [v for v in rest if v in sure or self._probe.accepts({index: [v]})]
        missing = self._can_miss(index, is_number=False)
        if given and None in given.values and not missing:
            raise InputError(f"the estimator rejects a missing value of {quoted(name)}")
        first = given.values if given else ()
        last = [*[None] * missing, *[unseen] * (unseen is not None)]
        values = list(dict.fromkeys([*first, *rest, *codes, *last]))
        made_up = [v for v in trace.invented.get(index, ()) if v not in sure]
        marked = [*markers, *codes, *made_up, *(given.special if given else ())]
        special = [value for value in values if value in marked]
        is_bit = set(values) == {0, 1} and not given
        if not special and not last and (is_bit or isinstance(given, Binary)):
            return Binary(
                name, values if given else (False, True) if sample.kind(index) == "b" else None
            )
        absent = [value for value in [*special, *last] if value not in held]
        if len(set(absent)) == len(values):
            absent = []
        return Categorical(name, values, special=special, absent=absent, unseen=unseen)

    def _with_blanks(self, features: Mapping[int, Feature]) -> dict[int, Feature]:
        """The lists of categories in which None, NaN and pd.NA are not all the missing value."""
        cells = {}
        for index, blank in self.blank.items():
            if isinstance(feature := features[index], Categorical) and index in self._used:
                others = [c for c in BLANKS.values() if c is not blank and self._takes(index, c)]
                if others and not self._sample.is_sparse:
                    stand_in = [feature.unseen] * (feature.unseen is not None)
                    cells[index] = [*others, *stand_in, blank]
        changed: dict[int, Feature] = {}
        for index, rows in self._probe.read(self._route, self._columns, cells).items():
            feature, blanks = features[index], {}
            assert isinstance(feature, Categorical)
            for kind, cell in BLANKS.items():
                for row in (r for r, c in zip(rows, cells[index], strict=True) if c is cell):
                    if feature.unseen is not None and (row == rows[-2]).all():
                        blanks[kind] = feature.unseen
                    else:
                        blanks[kind] = f"<{kind}>"
                    if (row == rows[-1]).all():
                        del blanks[kind]
            if blanks:
                held = {blanks.get(kind) for kind in self._held_blanks(index)}
                new = [value for value in blanks.values() if value != feature.unseen]
                absent = [value for value in (*feature.absent, *new) if value not in held]
                options: Any = feature.options | {"absent": absent, "blanks": blanks}
                changed[index] = Categorical(feature.name, [*feature.values, *new], **options)
        return changed

    def _with_bins(self, features: Mapping[int, Feature]) -> dict[int, Feature]:
        types: dict[int, Dtype] = {}
        for index in {*self._trace.edges, *self.points}.intersection(features):
            if isinstance(feature := features[index], Numeric):
                types[index] = feature.wider or feature.dtype
            elif feature.wider:
                types[index] = feature.wider
        cuts = find_cuts(self._probe, self._trace, types, self.points)
        binned: dict[int, Feature] = {}
        for index, dtype in types.items():
            feature, axis, starts = features[index], Axis((), dtype), cuts.get(index, set())
            for point in map(exact, self.points.get(index, ())):
                starts |= {point, axis.above(point)} if axis.floor(point) == point else set()
            if isinstance(feature, Numeric):
                binned[index] = replace(feature, bins=tuple(sorted({*starts, *feature.bins})))
            elif starts:
                values = feature.values if isinstance(feature.values[0], bool) else None
                options: Any = feature.options | {"bins": sorted(starts)}
                binned[index] = Binary(feature.name, values, **options)
        return binned


def _unlisted(values: Sequence[Any], is_text: bool = False) -> Any:
    """A value that is not among `values`, and that their column can hold."""
    known = set(values)
    texts = ("<" * n + "unseen" + ">" * n for n in count(1))
    return next(value for value in (texts if is_text else count()) if value not in known)
