"""The inputs of one class as an OPB, DIMACS or SMT-LIB file, with comments that name them."""

import json
from collections.abc import Iterator
from typing import Literal, TypeAlias

from threshproof.circuit.gates import all_of
from threshproof.conditions.properties import ALWAYS, Outcome
from threshproof.encoding.boolean import Encoding
from threshproof.encoding.clauses import Clauses
from threshproof.encoding.constraints import Constraint
from threshproof.encoding.smtlib import Script
from threshproof.model.budget import Budget
from threshproof.model.errors import InputError, listed
from threshproof.model.features import Numeric
from threshproof.model.model import Model
from threshproof.model.numbers import to_text

Format: TypeAlias = Literal["opb", "cnf", "smt2"]
FORMATS: tuple[Format, ...] = ("opb", "cnf", "smt2")


def write_encoding(claim: Outcome, to: Format, budget: Budget) -> str:
    """The inputs that break a claim.

    Names and values appear only in comments, as JSON strings, so they cannot end a line.
    """
    model, exact = claim.model, claim.model.unrounded
    gate = (exact.avoids if claim.always else exact.gives)(claim.winner, surely=True)
    kind = (
        f"{'any class but' if claim.always else 'class'} {json.dumps(model.classes[claim.winner])}"
    )
    notes = [f"The solutions are the inputs of {kind}."]
    if claim.condition != ALWAYS:
        gate = all_of([claim.condition.gate(model), gate])
        notes += [f"They meet the condition {json.dumps(str(claim.condition))}."]
    circuit = exact.circuit(gate).expanded
    notes += ["This is exact arithmetic: the source's rounding is left out."] * model.rounds
    if to == "smt2":
        script = Script(circuit, budget)
        sorts = {script.sort(feature) for feature in range(len(model.axes))}
        lines = [f"; {note}" for note in (*notes, *_smt_notes(model))]
        lines += [f"(set-logic {'QF_LIRA' if 'Real' in sorts else 'QF_LIA'})", *script.lines]
        return "\n".join([*lines, "(check-sat)", ""])
    encoding = Encoding(circuit, budget)
    if encoding.inexact:
        names = listed(model.names[feature] for feature in encoding.inexact)
        raise InputError(f"{to} cannot hold the float features {names} exactly; use smt2")
    notes += _boolean_notes(model, encoding)
    if to == "cnf":
        cnf = Clauses(encoding.system, budget)
        lines = [*(f"c {note}" for note in notes), f"p cnf {cnf.size} {len(cnf.clauses)}"]
        for clause in cnf.clauses:
            budget.check()
            lines.append(" ".join(map(str, (*clause, 0))))
    else:
        system = encoding.system
        lines = [f"* #variable= {system.size} #constraint= {len(system.constraints)}"]
        lines += [
            *(f"* {note}" for note in notes),
            *(_opb(c, system.size) for c in system.constraints),
        ]
    return "\n".join([*lines, ""])


def _opb(constraint: Constraint, size: int) -> str:
    """Plain variables with signed weights, since the linear OPB format has no complements."""
    degree = constraint.degree - sum(w for x, w in constraint.weights.items() if x < 0)
    terms = [f"{'+-'[x < 0]}{to_text(w)} x{abs(x)}" for x, w in constraint.weights.items()]
    return " ".join([*(terms or ["+0 x1"] * bool(size)), ">=", to_text(degree), ";"])


def _boolean_notes(model: Model, encoding: Encoding) -> Iterator[str]:
    for feature, (cells, literals, digits) in zip(model.features, encoding.variables, strict=True):
        name = json.dumps(feature.name)
        spans = [[json.dumps(feature.value(end)) for end in cell] for cell in cells]
        if spans == [["0", "0"], ["1", "1"]]:
            yield f"x{literals[1]} is {name}"
            continue
        for literal, (low, high) in zip(literals, spans, strict=True):
            span = f"= {low}" if low == high else f"from {low} to {high}"
            yield f"{'~' * (literal < 0)}x{abs(literal)}: {name} {span}"
        if digits:
            offset = f"{name} less the start of its span, lowest bit first"
            yield f"x{digits[0]} to x{digits[-1]}: {offset}"


def _smt_notes(model: Model) -> Iterator[str]:
    for index, feature in enumerate(model.features):
        note = f"x{index} is {json.dumps(feature.name)}"
        if isinstance(feature, Numeric):
            note += f"; {to_text(feature.missing_code)} means missing" * feature.missing
            note += f"; any real number stands in for its {feature.dtype}" * (
                feature.dtype != "int"
            )
        elif feature.values != (0, 1):
            note += f", by position in {json.dumps(feature.values)}"
        yield note
