"""The claim that a property is proved, or refuted."""

from bisect import bisect_right
from itertools import combinations

from .context import Claim
from .gates import Domain, Gates, Number, Sum, above, add, over, require
from .leads import Leads
from .model import Model
from .proofs import check_empty, narrowed, passes
from .regions import Narrowing, Region, cells, extremes
from .wording import abridged, few, joined

_VERBS = {"ignores": "changes", "increasing": "lowers", "decreasing": "raises"}
_WAYS = {"ignores": (1, -1), "increasing": (1,), "decreasing": (-1,)}
_CAN_FALL = "the feature's terms can fall"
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
    cancels = "class" not in fields and fields.get("proof") == [["cancel"]]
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
        is_several = "features" in fields
        names = fields["features"] if is_several else [fields["feature"]]
        places = list(map(model.index, names))
        require(places and len(set(places)) == len(places), "the features are not distinct")
        pair, pairs, output = _pair_gates(claim, places, refuted)
        gates = pair[0].gates
        if cancels:
            _check_cancelled(claim, pair, places, premise)
        statement = _effect(model, places, fields["claim"])
        if "other" in fields:
            others = fields["other"] if is_several else [fields["other"]]
            require(len(others) == len(places), "the second row needs a value for each feature")
            moved = [(f, model.features[f].code(x)) for f, x in zip(places, others, strict=True)]
            point += [code for _, code in moved]
            require(passes(gates, pairs, point), "the two rows are not a pair that is compared")
            changes = claim.text((f, code) for f, code in moved if code != point[f])
            witness += f", against the same with {changes},"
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


def _pair_gates(claim: Claim, places: list[int], surely: bool) -> tuple[list[Model], str, str]:
    """Two rows over more axes, the pairs that are compared, and those whose class falls."""
    model, kind, feature = claim.model, claim.fields["claim"], claim.model.features[places[0]]
    axes = [*range(len(model.features)), *places]
    gates = Gates([model.gates.kinds[f] for f in axes], [model.gates.domains[f] for f in axes])
    pair, premises = [Model(model.saved, gates), Model(model.saved, gates, places)], []
    for row in pair:
        premise = gates.at_least([row.allowed(), row.condition(claim.fields["condition"])[0]])
        if kind != "ignores" and feature.special:  # special values have no place in the order
            special = gates.within(row.axis[places[0]], [(code, code) for code in feature.special])
            premise = gates.at_least([premise, gates.negation(special)])
        premises.append(premise)

    def moves(by_bins: bool) -> str:
        """A feature moves as the claim says, and `by_bins` far enough to alter a score."""
        found = []
        for place in places:
            cuts, ends = tuple(model.features[place].cuts), (place, pair[1].axis[place])
            sums = [Sum({axis: 1}, {}, {}, 0) for axis in ends]
            if by_bins and model.is_binned(place):
                sums = [Sum({}, {f: (cuts, tuple(range(len(cuts) + 1)))}, {}, 0) for f in ends]
            found += [gates.gate(add([(-w, sums[0]), (w, sums[1])]), True) for w in _WAYS[kind]]
        return gates.at_least(found, 1)

    classes = range(len(model.classes))
    if surely:  # the first row cannot have a class below c, and the second can have no other
        firsts, seconds = ([m.outranked(c, m.rivals(c), True) for c in classes] for m in pair)
        falls = [gates.at_least(firsts[:c] + seconds[c:]) for c in classes[1:]]
    else:
        firsts, seconds = ([row.gives(c, False) for c in classes] for row in pair)
        falls = [gates.at_least([firsts[c], gates.at_least(seconds[:c], 1)]) for c in classes[1:]]
    breaches = [*premises, moves(claim.version > 1), gates.at_least(falls, 1)]
    if model.adds_points:
        losses = (add([(1, _term(pair[0], f)), (-1, _term(pair[1], f))]) for f in places)
        breaches.append(gates.at_least((gates.gate(loss, True) for loss in losses), 1))
    if kind != "ignores" and model.has_steps:
        breaches.append(_steps_against(pair, places[0], kind == "increasing"))
    return pair, gates.at_least([*premises, moves(False)]), gates.at_least(breaches)


def _steps_against(pair: list[Model], place: int, is_rising: bool) -> str:
    """The higher value may have taken more steps that go against the claim than the lower has."""
    (lower, higher), links = pair if is_rising else pair[::-1], list[tuple[str, int]]()
    for unit, points in pair[0].layers[1].row(0).items():
        if (points < 0) == is_rising and place in pair[0].layers[0].row(unit):
            links += [(higher.hidden(0, unit, False), 1), (lower.hidden(0, unit, True), -1)]
    return lower.gates.gate(over(links, 0), True)


def _term(row: Model, place: int) -> Sum:
    """What one feature adds to a row's only score."""
    total, f = row.first_sum(0), row.axis[place]
    return Sum({f: total.slopes.get(f, 0)}, {f: total.tables.get(f, ((), (0,)))}, {}, 0)


def _check_cancelled(claim: Claim, pair: list[Model], places: list[int], premise: str) -> None:
    """A class falls only if it leads a lower one in the first row and trails it in the second.

    One of the two is strict, so the leads' difference is above 0. Only the features are left in it.
    """
    domains = Narrowing(claim.gates, premise, claim.gates.domains).domains
    region = Region([*domains, *(domains[place] for place in places)])
    moving, last = {*places, *(pair[1].axis[f] for f in places)}, len(claim.model.layers) - 1
    for c, d in combinations(range(len(claim.model.classes)), 2):
        claim.tick()
        factors = {0: 1} if len(claim.model.layers[-1]) == 1 else {d: 1, c: -1}
        ahead, behind = pair[0].lead(last, factors, False), pair[1].lead(last, factors, True)
        total = add([(1, ahead), (-1, behind)])
        is_alone = {*total.slopes, *total.tables} <= moving and not total.links
        require(is_alone, "the other features do not cancel")
        if claim.model.adds_points:  # the constant is the rounding, which lowers no total by itself
            total = total._replace(constant=0)
        if claim.fields["claim"] == "ignores":
            require(extremes(pair[0].gates, total, region)[1] <= 0, _CAN_FALL)
        else:
            _check_in_order(claim, total, places[0], domains[places[0]])


def _check_in_order(claim: Claim, total: Sum, place: int, domain: Domain) -> None:
    """The sum is never above 0 where a feature moves between the rows as the claim says."""
    feature, twin = claim.model.features[place], len(claim.model.features)
    f, g = (place, twin) if claim.fields["claim"] == "increasing" else (twin, place)
    cuts = {*feature.cuts, *feature.special, *(above(c, feature.kind) for c in feature.special)}
    spans = [s for s in cells(feature.kind, sorted(cuts), domain) if s[0] not in feature.special]
    if claim.model.is_binned(place):  # one value speaks for each bin
        spans = sorted({bisect_right(feature.cuts, low): (low, low) for low, _ in spans}.values())
    step = int(feature.kind == "int")  # two floats can be as good as equal
    best: list[Number] = []  # the largest term of f in the cells so far, with f below g
    for low, high in spans:
        sums = [total.term(f, low) + total.term(g, b) for b in (low + step, high) if low < high]
        sums += [x + total.term(g, b) for x in best for b in (low, high)]
        require(all(x + total.constant <= 0 for x in sums), _CAN_FALL)
        best = [max(*best, total.term(f, low), total.term(f, high))]


def _effect(model: Model, places: list[int], kind: str) -> str:
    feature = model.features[places[0]]
    if places[1:]:
        names = joined(abridged(repr(model.features[place].name) for place in places))
        return f"{names} together never change the class"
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
