"""What each kind of claim needs. Every check returns the claim in words, as it was verified."""

import hashlib
import json
import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise
from typing import Any

from .context import MAX_STATES, Claim, TooLarge
from .gates import Gates, Malformed, Model, Number, Sum, floor, number, require
from .proofs import Region, check_empty, passes
from .reasons import check_reasons


def digest(saved: Any) -> str:
    return hashlib.sha256(
        json.dumps(saved, sort_keys=True, separators=(",", ":")).encode()
    ).hexdigest()


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        RecursionError,
        TypeError,
        ValueError,
    ) as e:
        raise Malformed(f"a part is missing or has the wrong form ({e!r:.80})") from None


def verified(
    saved: Any, certificate: Any, tick: Callable[[], None] = lambda: None
) -> Iterator[str]:
    """Each claim of a certificate, once it is checked. `tick` is called often, and may raise."""
    with _reading():
        if (certificate["format"], certificate["version"]) != ("threshproof-certificate", 1):
            raise Malformed("it is not a version 1 threshproof certificate")
        digests = digest(saved), digest(saved | {"version": 1})
        require(certificate["model"] in digests, "the certificate is for another model")
        require(certificate["claims"], "the certificate makes no claim")
        yield from map(Reader(saved, tick).verified, certificate["claims"])


class Reader:
    def __init__(self, saved: Any, tick: Callable[[], None]) -> None:
        self._saved, self._model, self._tick = saved, Model(saved), tick

    def verified(self, claim: Any) -> str:
        with _reading():
            model, scope = (
                _widened(self._saved, claim["scope"]) if "scope" in claim else (self._model, "")
            )
            is_ruled = bool(self._saved["rules"]) and claim["kind"] != "count"
            text = _CHECKS[claim["kind"]](Claim(model, claim, self._tick))
            return text + scope + ", for inputs that meet the rules" * is_ruled


def _widened(saved: Any, scope: Any) -> tuple[Model, str]:
    """Wider ranges need a first-layer rounding bound that has grown with them."""
    features, growth = [], Fraction(1)
    for feature in saved["features"]:
        if feature["name"] in scope["ranges"]:
            ends = scope["ranges"][feature["name"]]
            (a, b), low, high = map(number, ends), number(feature["low"]), number(feature["high"])
            require(
                floor(a, feature["type"]) == a <= low and high <= b == floor(b, feature["type"]),
                "bad range",
            )
            growth = max(growth, Fraction(max(-a, b)) / max(1, -low, high))
            feature = feature | {"low": ends[0], "high": ends[1]}
        features.append(feature)
    first, *rest = saved["layers"]
    for old, new in zip(first["rounding"], scope["rounding"], strict=True):
        require(
            number(new) >= max(number(old), number(saved["drift"])) * growth, "too little rounding"
        )
    layers = [first | {"rounding": scope["rounding"]}, *rest]
    text = ", ".join(
        f"{f['name']!r} from {f['low']} to {f['high']}"
        for f in features
        if f["name"] in scope["ranges"]
    )
    return Model(saved | {"features": features, "layers": layers}), f", with {text}"


def _flips(claim: Claim) -> str:
    model, fields, own = claim.model, claim.fields, claim.label("class")
    row, text = claim.point({}, model.gives(own, True)), "no changes can"
    ball = () if fields["lower"] is None else (row, claim.whole("lower") - 1)
    claim.empty(
        claim.ruled(model.outranked(own, model.rivals(own), False)), fields["proof"], {}, *ball
    )
    text = f"it takes {fields['lower']} or more changes to" if ball else text
    text = f"{text} alter class {fields['class']!r} of the row {fields['row']}"
    if fields["witness"] is not None:
        claim.point(fields["witness"], model.outranked(own, model.rivals(own), True))
        text += f", and these {len(fields['witness'])} do: {fields['witness']}"
    return text


def _recourse(claim: Claim) -> str:
    model, fields, own = claim.model, claim.fields, claim.label("class")
    claim.point({}, model.gives(own, True))
    surely, target = "changes" in fields, "another class"
    goal = model.outranked(own, model.rivals(own), surely)
    if fields["target"] is not None:
        goal, target = model.gives(claim.label("target"), surely), f"class {fields['target']!r}"
    if surely:
        claim.point(fields["changes"], goal)
        return f"the changes {fields['changes']} give the row {fields['row']} {target}"
    box = {
        model.index[name]: [
            (claim.codes({name: a})[model.index[name]], claim.codes({name: b})[model.index[name]])
            for a, b in spans
        ]
        for name, spans in fields["allowed"].items()
    }
    require(all(domain and all(a <= b for a, b in domain) for domain in box.values()), "bad range")
    claim.empty(claim.ruled(goal), fields["proof"], box)
    start = f"the row {fields['row']} has class {fields['class']!r}"
    return f"{start}, and no input within the limits {fields['allowed']} has {target}"


def _property(claim: Claim) -> str:
    model, fields, kind, refuted = (
        claim.model,
        claim.fields,
        claim.fields["claim"],
        "counterexample" in claim.fields,
    )
    if fields.get("exact") is True:
        layers = [
            layer | {"rounding": ["0"] * len(layer["rounding"])} for layer in model.saved["layers"]
        ]
        claim = Claim(model := Model(model.saved | {"layers": layers}), fields, claim.tick)
    gates, (condition, text) = model.gates, model.condition(fields["condition"])
    premise = gates.at_least([model.allowed(), condition])
    point = claim.point(fields["counterexample" if refuted else "example"], premise)
    if kind in ("then", "never"):
        winner = claim.label("class")
        breach = (
            model.gives(winner, refuted)
            if kind == "never"
            else model.outranked(winner, model.rivals(winner), refuted)
        )
        output = gates.at_least([premise, breach])
        statement = f"the class is {'always' if kind == 'then' else 'never'} {fields['class']!r}"
    else:
        place, twin = model.index[fields["feature"]], len(point)
        gates = Gates([*gates.kinds, gates.kinds[place]], [*gates.domains, gates.domains[place]])
        pair, feature = (
            [Model(model.saved, gates), Model(model.saved, gates, place)],
            model.features[place],
        )
        premises = [
            gates.at_least([m.allowed(), m.condition(fields["condition"])[0]]) for m in pair
        ]
        rise, drop = (gates.gate(Sum({place: -way, twin: way}, {}, {}, 0), True) for way in (1, -1))
        order = {
            "ignores": gates.at_least([rise, drop], 1),
            "increasing": rise,
            "decreasing": drop,
        }[kind]
        if kind != "ignores" and (feature.get("missing") or None in feature.get("values", ())):
            present = ["not", ["in", feature["name"], [None]]]
            premises = [
                gates.at_least([p, m.condition(present)[0]])
                for p, m in zip(premises, pair, strict=True)
            ]
        firsts, seconds = ([m.gives(c, refuted) for c in range(len(model.classes))] for m in pair)
        falls = (
            gates.at_least([firsts[c], gates.at_least(seconds[:c], 1)])
            for c in range(1, len(firsts))
        )
        output = gates.at_least([*premises, order, gates.at_least(falls, 1)])
        point += [model.code(place, fields["other"])] if refuted else []
        verb = {"ignores": "changes", "increasing": "lowers", "decreasing": "raises"}[kind]
        statement = f"{'more ' * (kind != 'ignores')}{feature['name']!r} never {verb} the class"
    statement = f"if {text}, {statement}" + " in exact arithmetic" * (fields.get("exact") is True)
    if refuted:
        require(passes(gates, output, point), "the counterexample does not break the property")
        other = (
            f" against the value {fields['other']!r}" if len(point) > len(model.features) else ""
        )
        return f"the row {fields['counterexample']}{other} refutes that {statement}"
    check_empty(gates, output, Region(gates.domains), fields["proof"], claim.tick)
    return statement


def _count(claim: Claim) -> str:
    """Bounds on a class's inputs: from disjoint leaves of the tree, or by counting again."""
    model, fields, own = claim.model, claim.fields, claim.label("class")
    require(len(model.classes) == 2, "a count needs two classes")
    literals = claim.literals(claim.codes(fields["given"]))
    sides = [claim.gains(model.beats(c, 1 - c, True), literals) for c in (own, 1 - own)]
    sizes, certain = Counter(feature for feature, _ in literals), [0, 0]
    if "leaves" in fields:
        order = [model.index[name] for name in fields["order"]]
        require(len(set(order)) == len(order) and set(sizes.values()) <= {2}, "bad order")
        require(
            not any(b.startswith(a) for a, b in pairwise(sorted(fields["leaves"]))),
            "leaves overlap",
        )
        for leaf in fields["leaves"]:
            claim.tick()
            fixed = [(order[depth], "01".index(bit)) for depth, bit in enumerate(leaf)]
            for side, (gains, need) in enumerate(sides):
                certain[side] += (sum(map(gains.__getitem__, fixed)) >= need) << len(sizes) - len(
                    leaf
                )
    else:
        certain = [_merged_count(claim, gains, need) for gains, need in sides]
    lower, upper = (
        int(Decimal(fields[key])) for key in ("lower", "upper") if fields[key].isdigit()
    )
    require(
        lower <= certain[0] and math.prod(sizes.values()) - certain[1] <= upper,
        "the count is wrong",
    )
    given = f" with {fields['given']}" * bool(fields["given"])
    return (
        f"from {fields['lower']} to {fields['upper']} inputs{given} have class {fields['class']!r}"
    )


def _merged_count(claim: Claim, gains: dict[tuple[int, Number], int], need: int) -> int:
    choices: dict[int, list[int]] = {}
    for (feature, _), gain in gains.items():
        choices.setdefault(feature, []).append(gain)
    level, left = Counter({max(need, 0): 1}), sum(map(max, choices.values()))
    for options in sorted(choices.values(), key=max, reverse=True):
        above, level, left = level, Counter(), left - max(options)
        if len(above) * len(options) > MAX_STATES:
            raise TooLarge("the merged graph is too large to check")
        for wanted, ways in above.items():
            claim.tick()
            for gain in options:
                if wanted - gain <= left:
                    level[max(wanted - gain, 0)] += ways
    return level[0]


_CHECKS = {
    "reasons": check_reasons,
    "flips": _flips,
    "recourse": _recourse,
    "property": _property,
    "count": _count,
}
