"""`encode`: a model as a file for other solvers."""

from typing import Any

from threshproof.conditions.properties import ALWAYS, Outcome
from threshproof.encoding.files import FORMATS, Format, write_encoding
from threshproof.model.budget import Budget
from threshproof.model.errors import InputError, no_such
from threshproof.model.model import Model
from threshproof.model.neighbourhood import Neighbourhood
from threshproof.model.rows import Rows


def encode(
    model: Model,
    *,
    to: Format,
    label: Any = None,
    around: Any = None,
    epsilon: Any = None,
    flips: int | None = None,
    time_limit: float | None = None,
) -> str:
    """OPB, DIMACS or SMT-LIB text whose solutions are the inputs of one class.

    That is `label`, or by default the second of two. A format that cannot be exact is refused.

    With `around`, one row, they are the inputs within `epsilon` or `flips` of it, as in `verify`.
    The class is then by default any but the row's, so the solutions are the counterexamples.
    """
    if to not in FORMATS:
        raise no_such("format", to, FORMATS)
    budget = Budget(time_limit)
    if around is not None:
        neighbourhood, rows = Neighbourhood.of(model, epsilon, flips), Rows(model, around)
        if len(rows) != 1:
            raise InputError(f"a file encodes the inputs around one row, not {len(rows):,}")
        model, point, inputs = neighbourhood.around(rows[0].model, rows[0].point)
        winner = model.decide(point) if label is None else model.class_index(label)
        return write_encoding(Outcome(model, inputs, winner, always=label is None), to, budget)
    if epsilon is not None or flips is not None:
        raise InputError("epsilon and flips need a row to look around")
    if label is None and len(model.classes) > 2:
        raise InputError(f"the model has {len(model.classes)} classes; say which one to encode")
    winner = 1 if label is None else model.class_index(label)
    return write_encoding(Outcome(model, ALWAYS, winner, always=False), to, budget)
