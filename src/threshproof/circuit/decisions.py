"""The class that a model gives a row, for one row or for a table of them."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeVar

from threshproof.circuit.lowering import Compiled, compiled
from threshproof.core.axes import Ball, Box, Point, pinned
from threshproof.core.budget import Budget, Limit
from threshproof.core.errors import InputError
from threshproof.core.numbers import Number, exact
from threshproof.model.features import Categorical, Numeric
from threshproof.model.model import Model
from threshproof.model.rounding import about_box, about_inputs
from threshproof.model.scope import Scope
from threshproof.rows.neighbourhoods import Neighbourhood
from threshproof.rows.reader import Row, Rows

if TYPE_CHECKING:  # numpy is imported only by questions that need it
    from threshproof.model.matrices import Array

A = TypeVar("A")

NO_CLASS = Limit.ROUNDING
"""The limit on any answer about a row for which more than one class is possible."""


@dataclass(frozen=True)
class Decision:
    """A row put to the user's model. Every question about a row starts here, as `predict` does."""

    model: Model
    scope: Scope
    point: Point
    number: int | None
    winner: int | None
    """The position of the row's class, or None if that depends on rounding."""

    @staticmethod
    def of(model: Model, row: Row) -> Decision:
        possible = [] if row.is_unsure else possible_classes(model, row.scope, row.point)
        winner = possible[0] if len(possible) == 1 else None
        return Decision(model, row.scope, row.point, row.number, winner)

    @property
    def compiled(self) -> Compiled:
        return compiled(self.model, self.scope)

    def near(self, neighbourhood: Neighbourhood | None) -> tuple[Decision, Box, Ball | None]:
        """The decision in a scope that holds a neighbourhood, with that one's box and ball."""
        if neighbourhood is None:
            return self, {}, None
        scope, point, inputs = neighbourhood.around(self.model, self.scope, self.point)
        return replace(self, scope=scope, point=point), inputs.box, inputs.ball

    def answer(self, kind: Callable[..., A], /, **fields: Any) -> A:
        """An answer of some kind about this row."""
        label = None if self.winner is None else self.model.classes[self.winner]
        fields.setdefault("stopped", NO_CLASS if self.winner is None else None)
        about = {"model": self.model, "scope": self.scope, "point": self.point}
        return kind(label=label, row=self.number, **about, **fields)


def possible_classes(model: Model, scope: Scope, point: Point) -> list[int]:
    """The classes that the deployed model could give a point, by that point's own rounding."""
    possible = compiled(model, scope).possible(point)
    if len(possible) == 1:
        return possible
    own = about_box(model, scope, pinned(point, range(len(point))))
    return possible if own is scope else compiled(model, own).possible(point)


def predict(rows: Rows, errors: dict[int, str] | None = None) -> Array:
    """An array of each row's class, with None where rounding decides it.

    A bad row raises. If `errors` is given, a bad row of a batch is noted there and has no class.
    """
    import numpy as np

    found, is_open = np.full(len(rows), -1), np.ones(len(rows), bool)
    if rows.is_large:
        _in_blocks(rows, found, is_open)
    for number in np.flatnonzero(is_open | bool(rows.scope.conditions)).tolist():
        try:
            row = rows[number]  # this checks the rules
        except InputError as error:
            if errors is None or rows.single:
                raise
            found[number], errors[number] = -1, str(error)
            continue
        if is_open[number]:
            winner = Decision.of(rows.model, row).winner
            found[number] = -1 if winner is None else winner
    classes = rows.model.classes
    is_plain = (found >= 0).all() and len(set(map(type, classes))) == 1
    return np.asarray(
        (np.array(classes) if is_plain else np.array([*classes, None], object))[found]
    )


def _in_blocks(rows: Rows, found: Array, is_open: Array) -> None:
    """Put the classes that are sure in `found`, and mark those rows as no longer open.

    The rows that widen the scope are put to one scope that is wide enough for them all. Its bound
    on rounding is no less than any of theirs, so a class that is sure there is sure for the row.
    """
    import numpy as np

    from threshproof.rows.codes import EXACT_LIMIT, NO_CODE, OUT_OF_SCOPE

    scope, budget = rows.scope, Budget(math.inf, watch_memory=False)
    beyond: dict[int, list[Number]] = {}
    later = []

    def classify(scope: Scope, codes: Array, start: int, chosen: Array) -> None:
        numbers, codes = np.flatnonzero(chosen) + start, codes[chosen]
        if codes.size and (codes == np.rint(codes)).all():
            scope = about_inputs(rows.model, scope, codes.shape[1], exact(np.abs(codes).max()))
        found[numbers], undecided = compiled(rows.model, scope).scores.classify(codes.T, budget)
        is_open[numbers] = False
        is_open[numbers[undecided]] = True

    is_number = np.array([type(f) is not Categorical for f in scope.features], bool)
    for start in rows.starts:
        codes, marks = rows.codes(start)
        grows = (marks == OUT_OF_SCOPE) & is_number
        is_read, is_wide = marks.max(axis=1, initial=0) < NO_CODE, grows.any(axis=1)
        classify(scope, codes, start, is_read & ~is_wide)
        if is_wide.any():
            later.append(start)
        for index in np.flatnonzero(grows.any(axis=0)).tolist():
            values = codes[grows[:, index], index]
            telling = values.min(), values.max(), values[(values != np.rint(values)).argmax()]
            beyond.setdefault(index, []).extend(map(exact, telling))
    with suppress(InputError):  # some row may overflow, and is named when it is read alone
        wide = scope.admit(beyond)
        for start in later:
            codes, marks = rows.codes(start)
            chosen = (marks.max(axis=1) < NO_CODE) & is_open[start : start + len(codes)]
            codes = codes.copy()
            for index in beyond:
                old, new, column = scope.features[index], wide.features[index], codes[:, index]
                if isinstance(old, Numeric) and isinstance(new, Numeric) and old.missing:
                    is_missing = (marks[:, index] == 0) & (column == old.missing_code)
                    column[is_missing] = new.missing_code
                    chosen &= ~is_missing | (new.missing_code > -EXACT_LIMIT)
                if new.axis.dtype == "float32":  # another row may have taken its whole numbers
                    chosen &= column == column.astype(np.float32)
            classify(wide, codes, start, chosen)
