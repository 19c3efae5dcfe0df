"""The claim that a property is proved, or refuted."""

from itertools import combinations

from .context import Claim
from .gates import Gates, Number, Sum, above, add, require
from .leads import Leads
from .model import Model
from .proofs import check_empty, narrowed, passes
from .regions import Narrowing, Region, cells
from .wording import few

_VERBS = {"ignores": "changes", "increasing": "lowers", "decreasing": "raises"}
_UNBROKEN = "the counterexample does not break the property"


def check_property(claim: Claim) -> str:
    model, fields = claim.model, claim.fields
    if fields.get("exact"):
        layers = [x | {"rounding": ["0"] * len(x["rounding"])} for x in model.saved["layers"]]
        model = Model(model.saved | {"layers": layers})
        claim = Claim(model, fields, claim.version, claim.tick)
    refuted, (condition, text) = "counterexample" in fields, model.condition(fields["condition"])
    gates, caveat, output = model.gates, "", None
    premise = gates.at_least([model.allowed(), condition])
    point = claim.point(fields["counterexample" if refuted else "example"], premise)
    witness = f"the row {claim.text(enumerate(point))}"
    cancels = "feature" in fields and fields.get("proof") == [["cancel"]]
    if "class" in fields:
        (winner, _), always = claim.label("class"), fields["claim"] == "then"
        statement = f"the class is {'always' if always else 'never'} {model.classes[winner]!r}"
        statement += ", and no other has the same score" * fields.get("untied", False)
        if "leads" in fields:
            _check_leads(claim, premise, winner)
        elif refuted and model.layers[1:]:  # a large network is never made into gates
            beats = Leads(model, Region([[(c, c)] for c in point]), claim.tick).surely_beats
            ranks = (beats(c, winner) if always else beats(winner, c) for c in model.rivals(winner))
            require(any(ranks) if always else all(ranks), _UNBROKEN)
        else:
            breach = model.outranked(winner, model.rivals(winner), refuted)
            output = gates.at_least([premise, breach if always else model.gives(winner, refuted)])
    else:
        place = model.index(fields["feature"])
        pair, pairs, output = _pair_gates(claim, place, refuted)
        gates = pair[0].gates
        if cancels:
            _check_cancelled(claim, pair, place, premise)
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
        require(output is None or passes(gates, output, point), _UNBROKEN)
        return f"{witness} refutes that {statement}"
    if output is not None and not cancels:
        check_empty(gates, output, Region(gates.domains), fields["proof"], claim.tick)
    return statement + caveat


def _check_leads(claim: Claim, premise: str, own: int) -> None:
    require(claim.model.layers[1:], "tables are for a model with hidden layers")
    narrowing = Narrowing(claim.gates, premise, claim.gates.domains)
    _, region = narrowed(narrowing, Region(narrowing.domains), [], *claim.fields.get("ball", ()))
    leads = Leads(claim.model, region, claim.tick)
    leads.check_behind(own, claim.fields["leads"], claim.fields["untied"])


def _pair_gates(claim: Claim, place: int, surely: bool) -> tuple[list[Model], str, str]:
    """Two rows over one more axis, the pairs that are compared, and those whose class falls."""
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
    return pair, gates.at_least(compared), gates.at_least([*compared, gates.at_least(falls, 1)])


def _check_cancelled(claim: Claim, pair: list[Model], place: int, premise: str) -> None:
    """A class falls only if it leads a lower one in the first row and trails it in the second.

    One of the two is strict, so the leads' difference is above 0. Only the feature is left in it.
    """
    kind, feature = claim.fields["claim"], claim.model.features[place]
    twin, last = len(claim.model.features), len(claim.model.layers) - 1
    orders = {"increasing": [(place, twin)], "decreasing": [(twin, place)]}
    domain = Narrowing(claim.gates, premise, claim.gates.domains).domains[place]
    unordered = [] if kind == "ignores" else feature.special
    step = int(feature.kind == "int")  # two floats can be as good as equal
    for c, d in combinations(range(len(claim.model.classes)), 2):
        claim.tick()
        factors = {0: 1} if len(claim.model.layers[-1]) == 1 else {d: 1, c: -1}
        ahead, behind = pair[0].lead(last, factors, False), pair[1].lead(last, factors, True)
        total = add([(1, ahead), (-1, behind)])
        is_alone = {*total.slopes, *total.tables} <= {place, twin} and not total.links
        require(is_alone, "the other features do not cancel")
        cuts = {cut for table in total.tables.values() for cut in table[0]}
        cuts |= {*unordered, *(above(code, feature.kind) for code in unordered)}
        spans = [s for s in cells(feature.kind, sorted(cuts), domain) if s[0] not in unordered]
        for f, g in orders.get(kind, [(place, twin), (twin, place)]):
            best: list[Number] = []  # the largest term of f in the cells so far, with f below g
            for low, high in spans:
                sums = [total.term(f, low) + total.term(g, b) for b in (low + step, high)]
                sums *= low < high
                sums += [x + total.term(g, b) for x in best for b in (low, high)]
                require(all(x + total.constant <= 0 for x in sums), "the feature's terms can fall")
                best = [max(*best, total.term(f, low), total.term(f, high))]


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
