"""The claim that a property is proved, or refuted."""

from .context import Claim
from .gates import Gates, Sum, require
from .model import Model
from .proofs import Region, check_empty, passes
from .wording import few

_VERBS = {"ignores": "changes", "increasing": "lowers", "decreasing": "raises"}


def check_property(claim: Claim) -> str:
    model, fields = claim.model, claim.fields
    if fields.get("exact"):
        layers = [x | {"rounding": ["0"] * len(x["rounding"])} for x in model.saved["layers"]]
        model = Model(model.saved | {"layers": layers})
        claim = Claim(model, fields, claim.version, claim.tick)
    refuted, (condition, text) = "counterexample" in fields, model.condition(fields["condition"])
    gates, caveat = model.gates, ""
    premise = gates.at_least([model.allowed(), condition])
    point = claim.point(fields["counterexample" if refuted else "example"], premise)
    witness = f"the row {claim.text(enumerate(point))}"
    if "class" in fields:
        (winner, _), always = claim.label("class"), fields["claim"] == "then"
        breach = model.outranked(winner, model.rivals(winner), refuted)
        output = gates.at_least([premise, breach if always else model.gives(winner, refuted)])
        statement = f"the class is {'always' if always else 'never'} {model.classes[winner]!r}"
    else:
        place = model.index(fields["feature"])
        gates, pairs, output = _pair_gates(claim, place, refuted)
        statement = _effect(model, place, fields["claim"])
        if "other" in fields:
            point.append(model.features[place].code(fields["other"]))
            require(passes(gates, pairs, point), "the two rows are not a pair that is compared")
            witness += f", against the same with {claim.text([(place, point[-1])])},"
        else:
            caveat = claim.lacking(
                "the property may be vacuous: no pair of rows is shown",
                "perhaps vacuously: no pair of rows is shown",
            )
    statement = statement if fields["condition"] == ["and"] else f"if {text}, {statement}"
    statement += ", in exact arithmetic" * bool(fields.get("exact"))
    if refuted:
        require(passes(gates, output, point), "the counterexample does not break the property")
        return f"{witness} refutes that {statement}"
    check_empty(gates, output, Region(gates.domains), fields["proof"], claim.tick)
    return statement + caveat


def _pair_gates(claim: Claim, place: int, surely: bool) -> tuple[Gates, str, str]:
    """Over one more axis: the pairs of rows that are compared, and those whose class falls."""
    model, kind, twin = claim.model, claim.fields["claim"], len(claim.model.features)
    feature = model.features[place]
    gates = Gates([*model.gates.kinds, feature.kind], [*model.gates.domains, feature.domain])
    pair, premises = [Model(model.saved, gates), Model(model.saved, gates, place)], []
    for row in pair:
        premise = gates.at_least([row.allowed(), row.condition(claim.fields["condition"])[0]])
        if kind != "ignores" and feature.special:  # special values have no place in the order
            special = gates.within(row.axis[place], [(code, code) for code in feature.special])
            premise = gates.at_least([premise, gates.negation(special)])
        premises.append(premise)
    rise, drop = (gates.gate(Sum({place: -way, twin: way}, {}, {}, 0), True) for way in (1, -1))
    order = {"ignores": gates.at_least([rise, drop], 1), "increasing": rise, "decreasing": drop}
    classes = range(len(model.classes))
    if surely:  # the first row cannot have a class below c, and the second can have no other
        firsts, seconds = ([m.outranked(c, m.rivals(c), True) for c in classes] for m in pair)
        falls = [gates.at_least(firsts[:c] + seconds[c:]) for c in classes[1:]]
    else:
        firsts, seconds = ([row.gives(c, False) for c in classes] for row in pair)
        falls = [gates.at_least([firsts[c], gates.at_least(seconds[:c], 1)]) for c in classes[1:]]
    compared = [*premises, order[kind]]
    return gates, gates.at_least(compared), gates.at_least([*compared, gates.at_least(falls, 1)])


def _effect(model: Model, place: int, kind: str) -> str:
    feature = model.features[place]
    text = f"{feature.name!r} never {_VERBS[kind]} the class"
    if kind == "ignores":
        return text
    text = f"more {text}, where classes rise in the order {few(map(repr, model.classes), 'then')}"
    if not feature.is_numeric and repr(feature.values) != "[0, 1]":
        ordinary = (code for code in range(len(feature.values)) if code not in feature.special)
        text += f" and its values in the order {few(map(feature.word, ordinary), 'then')}"
    if feature.special:
        text += f", leaving out where it is {few(map(feature.word, feature.special), 'or')}"
    return text
