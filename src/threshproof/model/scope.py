"""The inputs that an answer is about, and the arithmetic that they are computed in.

A row, a condition or a neighbourhood that names other values widens the scope for that answer. A
range grows. A whole number or a bit becomes a float of its `wider` type. An open list of categories
gains the new one at its end, as a special value with no weight in counts.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, Self

from threshproof.conditions.trees import Condition
from threshproof.core.axes import BIT, LARGEST, Axis
from threshproof.core.errors import InputError, located, no_such, quoted
from threshproof.core.labels import Value, plain
from threshproof.core.numbers import Number, to_text
from threshproof.model.description import Description
from threshproof.model.features import Binary, Categorical, Feature, Numeric
from threshproof.model.source import Source


@dataclass(frozen=True, repr=False)
class Scope(Description):
    """The features' ranges, types and lists, and the rules. It holds no weights.

    `threshproof.model.rounding` works out the bound on a model's rounding within it.
    """

    features: tuple[Feature, ...]
    conditions: tuple[Condition, ...] = ()
    source: Source | None = None
    ordered: Feature | None = None
    """The feature whose order a monotonicity claim relies on."""
    base: "Scope | None" = field(default=None, compare=False)
    """The model's own scope, if this one was made from it."""
    widened: tuple[int, ...] = ()
    """The features that differ from those of the `base`."""
    in_float32: bool = False
    """Whether the rows' dtypes make a float64 source compute in float32."""
    is_exact: bool = False
    """Whether rounding is left out."""
    error_cap: int | None = None
    """A smaller bound on the first layer's rounding, which holds for the inputs asked about."""

    # Names, values and codes

    @cached_property
    def names(self) -> tuple[str, ...]:
        return self.base.names if self.base else tuple(f.name for f in self.features)

    @cached_property
    def places(self) -> Mapping[str, int]:
        if self.base:
            return self.base.places
        return {name: place for place, name in enumerate(self.names)}

    @cached_property
    def axes(self) -> tuple[Axis, ...]:
        return tuple(feature.axis for feature in self.features)

    def index(self, name: str) -> int:
        """The position of the feature called `name`."""
        if name not in self.places:
            raise no_such("feature", name, self.names)
        return self.places[name]

    def codes(self, values: Mapping[str, Any]) -> dict[int, Number]:
        """Some features' values as codes, by feature index."""
        codes = {}
        for name, value in values.items():
            index = self.index(name)
            feature = self.features[index]
            is_blank = plain(value) is None and getattr(feature, "blanks", None)
            with located(f"feature {quoted(name)}"):
                codes[index] = feature.code(feature.read(value) if is_blank else value)
        return codes

    def values(
        self, point: Sequence[Number] | Mapping[int, Number], kept: Iterable[int] | None = None
    ) -> dict[str, Value]:
        """The user's names and values for the features `kept` of a point, or for all of them."""
        features = self.features
        places = range(len(features)) if kept is None else kept
        return {features[i].name: features[i].cell(point[i]) for i in places}

    @cached_property
    def is_binary(self) -> bool:
        """Whether every feature has just the codes 0 and 1, and both count."""
        return all(f.axis is BIT or (f.axis == BIT and not f.absent) for f in self.features)

    @cached_property
    def takes_bits(self) -> bool:
        """Whether every feature is binary, with values that equal its codes."""
        return all(isinstance(f, Binary) and f.values == (0, 1) for f in self.features)

    @cached_property
    def has_missing(self) -> bool:
        """Whether a numeric feature can be missing, so that even a plain weight needs a table."""
        return any(isinstance(feature, Numeric) and feature.missing for feature in self.features)

    # Widening

    def varied(self, **changes: Any) -> Self:
        """A scope of the same model, with some fields changed."""
        return replace(self, base=self.base or self, **changes)

    def admit(self, values: Mapping[int, Iterable[Any]]) -> Self:
        """The scope with room for some values, by feature index, that the features' `read` gave."""
        wider = {index: admitting(self.features[index], own) for index, own in values.items()}
        return self.with_features(wider)

    def admit_named(self, values: Mapping[str, Iterable[Any]]) -> tuple[Self, dict[int, list[Any]]]:
        """The scope with room for values that a user gives by name, and their codes by feature."""
        read: dict[int, list[Any]] = {}
        for name, cells in values.items():
            index = self.index(name)
            with located(f"feature {quoted(name)}"):
                read[index] = [read_named(self.features[index], cell) for cell in cells]
        scope = self.admit(read)
        return scope, {i: list(map(scope.features[i].code, own)) for i, own in read.items()}

    def with_features(self, wider: Mapping[int, Feature]) -> Self:
        """The scope in which some features are replaced by wider ones."""
        changed = [index for index, new in wider.items() if new is not self.features[index]]
        if not changed:
            return self
        features = list(self.features)
        for index in changed:
            features[index] = wider[index]
        widened = tuple(sorted({*self.widened, *changed}))
        scope = self.varied(features=tuple(features), widened=widened, error_cap=None)
        if scope._may_overflow():
            name = scope.features[max(scope.growths, key=scope.growths.__getitem__)].name
            raise InputError(f"{quoted(name)} is so large that the model's arithmetic may overflow")
        return scope

    def for_float32(self) -> Self:
        """The scope of rows that make the source compute in float32."""
        if self.source is None or self.source.dtype == "float32" or self.in_float32:
            return self
        scope = self.varied(in_float32=True, error_cap=None)
        if scope._may_overflow():
            raise InputError(
                "the model's source may overflow on float32 rows; convert them to float64"
            )
        return scope

    @cached_property
    def growths(self) -> dict[int, Fraction]:
        """For each widened number, how many times larger its largest magnitude has become."""
        before = (self.base or self).features
        return {
            index: Fraction(_size(self.features[index]), _size(before[index]))
            for index in self.widened
            if isinstance(self.features[index], Numeric)
        }

    def _may_overflow(self) -> bool:
        if self.source is None or not (self.growths or self.in_float32):
            return False
        reach = self.source.reach * max(self.growths.values(), default=1)
        return 2 * reach > LARGEST["float32" if self.in_float32 else self.source.dtype]

    # As a key, and on its way to a worker

    @cached_property
    def _hash(self) -> int:
        changes = tuple(self.features[index] for index in self.widened)
        return hash((changes, self.in_float32, self.is_exact, self.error_cap))

    def __hash__(self) -> int:
        return self._hash

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}


def holds(feature: Feature, value: Any) -> bool:
    """Whether a value that `feature.read` gave is among the feature's own."""
    if isinstance(feature, Numeric):
        return value is None or feature.has(value)
    return value in feature


def admitting(feature: Feature, values: Iterable[Any]) -> Feature:
    """The feature with room for some values that its `read` gave."""
    new = list(dict.fromkeys(value for value in values if not holds(feature, value)))
    if not new:
        return feature
    if isinstance(feature, Binary):
        feature = feature.numeric
    if isinstance(feature, Categorical):
        more: Any = {"special": (*feature.special, *new), "absent": (*feature.absent, *new)}
        return Categorical(feature.name, (*feature.values, *new), **feature.options | more)
    low, high = min(feature.low, *new), max(feature.high, *new)
    if feature.wider and not all(isinstance(number, int) for number in new):
        axis = Axis((), feature.wider)
        low, high = axis.floor(low), axis.ceil(high)
        return replace(feature, low=low, high=high, dtype=feature.wider, wider=None)
    return replace(feature, low=low, high=high)


def read_named(feature: Feature, value: Any) -> Any:
    """A value as a condition or an option names it, where None is always the missing one."""
    if isinstance(feature, Categorical) and plain(value) is None:
        return feature.value(feature.code(None))
    return feature.read(to_text(value) if isinstance(value, Fraction) else value, is_text=True)


def _size(feature: Feature) -> Number:
    return feature.size if isinstance(feature, Numeric) else 1
