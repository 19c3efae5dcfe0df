"""`encode`: a question as a file for other solvers."""

from __future__ import annotations

from collections.abc import Sequence

from threshproof.circuit.lowering import exact_class
from threshproof.conditions.trees import Stated
from threshproof.core.errors import InputError, no_such
from threshproof.encoding.clauses import ENCODINGS, CnfEncoding
from threshproof.encoding.files import FORMATS, Format, write_encoding
from threshproof.model.model import Model
from threshproof.properties.claims import CLAIMS, stated_property
from threshproof.properties.outcomes import Outcome, Property
from threshproof.queries.options import Epsilon, Label, given, refuse
from threshproof.queries.run import run_one
from threshproof.rows.neighbourhoods import Neighbourhood
from threshproof.rows.reader import ManyRows, OneRow, Rows


def encode(
    model: Model,
    condition: Stated | None = None,
    *,
    to: Format,
    encoding: CnfEncoding | None = None,
    label: Label = None,
    then: Label = None,
    never: Label = None,
    ignores: str | Sequence[str] | None = None,
    increasing: str | None = None,
    decreasing: str | None = None,
    around: OneRow | ManyRows | None = None,
    epsilon: Epsilon | None = None,
    flips: int | None = None,
    time_limit: float | None = None,
) -> str:
    """A question as OPB, DIMACS or SMT-LIB text, for another solver.

    `to` names the format. One that cannot state the question exactly is refused. By default, the
    file's solutions are the inputs that meet `condition` and have one class.

    - `encoding`: how "cnf" states a sum: "adder", the default, "bdd" or "totalizer". The last two
      propagate better, but may be refused as too large, and need a projection to be counted.
    - `label`: that class. By default it is the second of two.
    - `then`, `never`, `ignores`, `increasing`, `decreasing`: a claim, as in `verify`. The solutions
      are then its counterexamples.
    - `around`: one row. The solutions are then within `epsilon` or `flips` of it, or differ from
      it only in `ignores`, as in `verify`. By default they have any class but the row's.
    - `time_limit`: seconds for the whole call.
    """
    if to not in FORMATS:
        raise no_such("format", to, FORMATS)
    if encoding is not None and encoding not in ENCODINGS:
        raise no_such("encoding", encoding, ENCODINGS)
    if encoding is not None and to != "cnf":
        raise InputError(f"the encoding {encoding} is for cnf; {to} states a sum as it is")

    def written(claim: Property) -> str:
        sums = encoding or "adder"
        return run_one(lambda budget: write_encoding(claim, to, budget, sums), time_limit)

    claims = dict(zip(CLAIMS, (then, never, ignores, increasing, decreasing), strict=True))
    stated = [kind for kind, value in claims.items() if value is not None]
    if label is not None:
        refuse("a class to encode", stated)
    if around is not None:
        refuse(
            "around", [kind for kind in stated if kind != "ignores"] + given(condition=condition)
        )
        neighbourhood, rows = Neighbourhood.of(model, epsilon, flips, ignores), Rows(model, around)
        if len(rows) != 1:
            raise InputError(f"a file encodes the inputs around one row, not {len(rows):,}")
        scope, point, inputs = neighbourhood.around(model, rows[0].scope, rows[0].point)
        winner = exact_class(model, scope, point) if label is None else model.class_index(label)
        claim = Outcome(model, scope, inputs, winner, always=label is None)
        return written(claim)
    if epsilon is not None or flips is not None:
        raise InputError("epsilon and flips need a row to look around")
    if not stated:
        if label is None and len(model.classes) > 2:
            raise InputError(f"the model has {len(model.classes)} classes; say which one to encode")
        claims["never"] = model.classes[1] if label is None else label
    return written(stated_property(model, condition, claims))
