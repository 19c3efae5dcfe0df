"""`encode`: a question as a file for other solvers."""

from collections.abc import Sequence
from typing import Any

from threshproof.conditions.claims import stated_property
from threshproof.conditions.properties import Outcome
from threshproof.conditions.trees import Condition
from threshproof.encoding.files import FORMATS, Format, write_encoding
from threshproof.model.budget import Budget
from threshproof.model.errors import InputError, no_such
from threshproof.model.model import Model
from threshproof.model.neighbourhood import Neighbourhood
from threshproof.model.rows import Rows


def encode(
    model: Model,
    condition: Condition | str | None = None,
    *,
    to: Format,
    label: Any = None,
    then: Any = None,
    never: Any = None,
    ignores: str | Sequence[str] | None = None,
    increasing: str | None = None,
    decreasing: str | None = None,
    around: Any = None,
    epsilon: Any = None,
    flips: int | None = None,
    time_limit: float | None = None,
) -> str:
    """OPB, DIMACS or SMT-LIB text whose solutions are one class's inputs that meet `condition`.

    That is `label`, or by default the second of two. With a property, stated as for `verify`, the
    solutions are its counterexamples. A format that cannot be exact is refused.

    With `around`, one row, they are the inputs within `epsilon` or `flips` of it, as in `verify`.
    The class is then by default any but the row's, so the solutions are the counterexamples.
    """
    if to not in FORMATS:
        raise no_such("format", to, FORMATS)
    budget = Budget(time_limit)
    claims = {
        "then": then,
        "never": never,
        "ignores": ignores,
        "increasing": increasing,
        "decreasing": decreasing,
    }
    stated = [kind for kind, value in claims.items() if value is not None]
    if stated and label is not None:
        raise InputError(f"a class to encode cannot be combined with {stated[0]}")
    if around is not None:
        if stated or condition is not None:
            raise InputError(f"around cannot be combined with {[*stated, 'condition'][0]}")
        neighbourhood, rows = Neighbourhood.of(model, epsilon, flips), Rows(model, around)
        if len(rows) != 1:
            raise InputError(f"a file encodes the inputs around one row, not {len(rows):,}")
        model, point, inputs = neighbourhood.around(rows[0].model, rows[0].point)
        winner = model.decide(point) if label is None else model.class_index(label)
        return write_encoding(Outcome(model, inputs, winner, always=label is None), to, budget)
    if epsilon is not None or flips is not None:
        raise InputError("epsilon and flips need a row to look around")
    if not stated:
        if label is None and len(model.classes) > 2:
            raise InputError(f"the model has {len(model.classes)} classes; say which one to encode")
        claims["never"] = model.classes[1] if label is None else label
    return write_encoding(stated_property(model, condition, claims), to, budget)
