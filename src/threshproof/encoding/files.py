"""A question as an OPB, DIMACS or SMT-LIB file, with comments that name them."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, TypeAlias

from threshproof.circuit.circuit import Circuit
from threshproof.circuit.gates import renumbering
from threshproof.circuit.lowering import without_rounding
from threshproof.circuit.simplify import confine
from threshproof.core.axes import Axis, Domain
from threshproof.core.budget import Budget
from threshproof.core.errors import InputError, listed
from threshproof.core.numbers import to_text
from threshproof.encoding.clauses import Clauses, CnfEncoding
from threshproof.encoding.coefficients import written_out
from threshproof.encoding.constraints import Constraint
from threshproof.encoding.pseudo_boolean import Encoding
from threshproof.encoding.smtlib import Script
from threshproof.model.features import Categorical, Feature, Numeric
from threshproof.properties.effects import Effect
from threshproof.properties.outcomes import NO_CONDITION, Outcome, Property

Format: TypeAlias = Literal["opb", "cnf", "smt2"]
FORMATS: tuple[Format, ...] = ("opb", "cnf", "smt2")

Named: TypeAlias = tuple[str, Feature]
"""A feature, after what the comments call it."""


def write_encoding(
    claim: Property, to: Format, budget: Budget, cnf_encoding: CnfEncoding = "adder"
) -> str:
    """The inputs, or pairs of inputs, that break a claim under exact arithmetic.

    Names and values appear only in comments, as JSON strings, so they cannot end a line.
    """
    exact = replace(claim, scope=without_rounding(claim.model, claim.scope))
    notes, features = list(_claim_notes(claim)), _named(claim)
    # A test with a slope stays a constraint, so a neuron's file has a variable for each input.
    problem = confine(claim.axes, exact.breach(surely=True), exact.compiled, ball=True)
    circuit, box = written_out(problem, budget), problem.box
    if to == "smt2":
        script = Script(circuit, budget)
        sorts = {script.sort(feature) for feature in range(len(features))}
        lines = [f"; {note}" for note in (*notes, *_smt_notes(features))]
        lines += [f"(set-logic {'QF_LIRA' if 'Real' in sorts else 'QF_LIA'})", *script.lines]
        lines += [f"(assert {script.within(*item)})" for item in box.items()]
        return "\n".join([*lines, "(check-sat)", ""])
    axes = [_narrowed(feature, box.get(place)) for place, (_, feature) in enumerate(features)]
    free = [place for place, axis in enumerate(axes) if axis.domain[0][0] < axis.domain[-1][1]]
    free = free or [0] * bool(axes)  # solvers refuse a file with no variable
    for place in sorted(set(range(len(axes))).difference(free)):
        name, feature = features[place]
        notes.append(f"fixed: {name} = {json.dumps(feature.value(axes[place].domain[0][0]))}")
    output = renumbering({old: new for new, old in enumerate(free)})(circuit.output)
    features = [features[place] for place in free]
    encoding = Encoding(Circuit([axes[place] for place in free], output), budget)
    if encoding.inexact:
        names = listed(dict.fromkeys(features[place][1].name for place in encoding.inexact))
        raise InputError(f"{to} cannot hold the float features {names} exactly; use smt2")
    notes += _boolean_notes(features, encoding)
    if to == "cnf":
        cnf, shared = Clauses(encoding.system, budget, cnf_encoding), encoding.system.size
        if not cnf.keeps_count:
            notes.append(f"The {cnf_encoding} encoding may leave added variables free.")
            notes.append(f"A plain model count may be too high: project on x1 to x{shared}.")
        elif cnf_encoding != "adder":
            notes.append(f"The {cnf_encoding} encoding adds no variable here.")
            notes.append("A plain model count is right.")
        lines = [*(f"c {note}" for note in notes), f"p cnf {cnf.size} {len(cnf.clauses)}"]
        if not cnf.keeps_count:  # as the model counting competition states a projection
            lines.append(f"c p show {' '.join(map(str, range(1, shared + 1)))} 0")
        for clause in cnf.clauses:
            budget.check()
            lines.append(" ".join(map(str, (*clause, 0))))
    else:
        system = encoding.system
        binding = [each for each in system.constraints if each.degree] or system.constraints[-1:]
        lines = [f"* #variable= {system.size} #constraint= {len(binding)}"]
        lines += [*(f"* {note}" for note in notes), *(_opb(c, system.size) for c in binding)]
    return "\n".join([*lines, ""])


def _claim_notes(claim: Property) -> Iterator[str]:
    if isinstance(claim, Outcome):
        kind = "any class but" if claim.always else "class"
        label = json.dumps(claim.model.classes[claim.winner])
        yield f"The solutions are the inputs of {kind} {label}."
        if claim.condition != NO_CONDITION:
            yield f"They meet the condition {json.dumps(str(claim.condition))}."
    else:
        yield f"The solutions are the pairs of inputs that refute {json.dumps(str(claim))}."
        yield "The first input has the later class."
    if claim.rounds:
        yield "This is exact arithmetic: the source's rounding is left out."


def _named(claim: Property) -> list[Named]:
    named = [(json.dumps(feature.name), feature) for feature in claim.scope.features]
    for place in claim.twins if isinstance(claim, Effect) else ():
        name, feature = named[place]
        named.append((f"{name} in the second input", feature))
    return named


def _narrowed(feature: Feature, domain: Domain | None) -> Axis:
    """Each category, and each bin of a float, is a cell even if no test tells it from others."""
    axis = feature.axis
    if axis.dtype != "int" or isinstance(feature, Categorical):
        return Axis(axis.cells(feature.cuts, domain), axis.dtype)
    return axis if domain is None else Axis(domain)


def _opb(constraint: Constraint, size: int) -> str:
    """Plain variables with signed weights, since the linear OPB format has no complements."""
    degree = constraint.degree - sum(w for x, w in constraint.weights.items() if x < 0)
    terms = [f"{'+-'[x < 0]}{to_text(w)} x{abs(x)}" for x, w in constraint.weights.items()]
    return " ".join([*(terms or ["+0 x1"] * bool(size)), ">=", to_text(degree), ";"])


def _boolean_notes(features: list[Named], encoding: Encoding) -> Iterator[str]:
    for (name, feature), variables in zip(features, encoding.variables, strict=True):
        cells, literals, digits = variables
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


def _smt_notes(features: list[Named]) -> Iterator[str]:
    for index, (name, feature) in enumerate(features):
        note = f"x{index} is {name}"
        if isinstance(feature, Numeric):
            note += f"; {to_text(feature.missing_code)} means missing" * feature.missing
            note += f"; any real number stands in for its {feature.dtype}" * (
                feature.dtype != "int"
            )
        elif feature.values != (0, 1):
            note += f", by position in {json.dumps(feature.values)}"
        yield note
