"""The proof, by intervals and tables, that no rival outranks a network's class."""

from fractions import Fraction
from typing import Any

from threshproof.circuit.circuit import Circuit
from threshproof.circuit.conditions import gate_of
from threshproof.circuit.gates import RegionGate, all_of, any_of
from threshproof.circuit.propagation import Region, propagate
from threshproof.circuit.simplify import confine
from threshproof.core.budget import Budget
from threshproof.core.numbers import to_text
from threshproof.network.table_bound import refute
from threshproof.properties.outcomes import Outcome, Property


def proof_by_tables(claim: Property, untied: bool, budget: Budget) -> dict[str, Any] | None:
    """A claim's fields, if tables prove it. With `untied`, no rival's score is even the same."""
    if not (isinstance(claim, Outcome) and claim.always):
        return None
    model, own, axes = claim.compiled, claim.winner, claim.scope.axes
    # The checker narrows by gates in lowest terms, and must find the same region.
    stated = gate_of(claim.condition, claim.scope)
    stated = stated if isinstance(stated, RegionGate) else Circuit(axes, stated).output
    premise = confine(axes, all_of([Circuit(axes, model.rules).output, stated]), ball=True)
    box, ball = premise.box, premise.ball
    leads = {rival: model.margin(rival, own) for rival in model.rivals(own)}
    leads = {c: lead._replace(strict=lead.strict and not untied) for c, lead in leads.items()}
    breach = any_of(model.passing(lead, surely=False) for lead in leads.values())
    region = Region.of(Circuit(axes, breach, model).stages, box, ball)
    if not (bounds := propagate(region, {})) or (found := refute(region, bounds, budget)) is None:
        return None
    if len(found) < len(leads):  # intervals can rule out a lead by less than the tables' margin
        return None
    proofs: dict[int, Any] = {}
    for rival, lead in leads.items():
        groups, conflicts, shifts, unit = found[lead]
        if id(groups) not in proofs:
            tables = [[group.inputs, group.units] for group in groups]
            barred = [list(map(list, each)) for each in conflicts]
            proofs[id(groups)] = {"tables": tables, "conflicts": barred, "shifts": []}
        size = Fraction(unit, model.layers[-1].scale)
        texts = [[to_text(Fraction(shift) * size) for shift in own] for own in shifts]
        proofs[id(groups)]["shifts"].append([rival, texts])
    near = {"ball": [list(map(to_text, ball.centre)), ball.radius]} if ball else {}
    return {"leads": list(proofs.values()), "untied": untied} | near
