"""One random question of recourse, with every option, judged by brute force."""

from fractions import Fraction

import brute
import strategies
from hypothesis import strategies as st
from truth import is_true

import threshproof as tp
from threshproof.circuit.oracle import ENGINES

KINDS = ("binary", "categorical", "int", "float", "special")
WAYS = ("frozen", "increase_only", "decrease_only")


def case(data):
    rounding = data.draw(st.booleans())
    model = data.draw(strategies.any_models(kinds=KINDS, rounding=rounding), label="model")
    judge(data, model, data.draw(st.sampled_from(["greedy", *ENGINES]), label="engine"))


def judge(data, model, engine="greedy"):
    point = data.draw(strategies.points(model), label="point")
    options = data.draw(questions(model, point), label="options")
    result = tp.recourse(model, model.values(point), engine=engine, **options)
    compare(model, point, options, result, engine)
    certificate = tp.certify(model, result)
    assert all(is_true(model, claim) for claim in certificate["claims"])
    assert not certificate["claims"] or tp.check(model, certificate)


@st.composite
def questions(draw, model, point):
    others = [c for c in range(len(model.classes)) if c != brute.decide(model, point)]
    options = {
        "label": draw(st.sampled_from(others + [None] * (len(others) > 1))),
        "by": draw(st.sampled_from(["distance", "count"])),
        "k": draw(st.sampled_from([1, 2, 9])),
        **{key: {} for key in ("costs", "scales", "steps")},
        **{way: [] for way in WAYS},
    }
    is_priced = draw(st.booleans())
    for feature in model.features:
        if way := draw(st.sampled_from([None] * 9 + list(WAYS))):
            options[way].append(feature.name)
        if is_priced:
            options["costs"][feature.name] = draw(st.sampled_from([1, 2, 3, 0, Fraction(1, 3)]))
        if isinstance(feature, tp.Numeric):
            tick = feature.axis.above(feature.low) - feature.low
            options["scales"][feature.name] = tick * draw(
                st.sampled_from([1, 2, 3, Fraction(1, 2)])
            )
            if not draw(st.sampled_from([1, 1, 1, 0])):
                options["steps"][feature.name] = tick * Fraction(draw(st.integers(0, 6)), 2)
    return options


def is_special(feature, code):
    value = feature.value(code)
    return value is None or value == getattr(feature, "unseen", None) or value in feature.special


def length(feature, old, new, options):
    """A move in the feature's units, or None if it is not allowed."""
    name, step = feature.name, options.get("steps", {}).get(feature.name)
    frozen, rising, falling = (name in options.get(way, ()) for way in WAYS)
    if frozen or is_special(feature, new):
        return None
    if is_special(feature, old):
        return None if rising or falling or step is not None else 1
    if (falling if new > old else rising) or (step is not None and abs(new - old) > step):
        return None
    is_number = isinstance(feature, tp.Numeric)
    return Fraction(abs(new - old)) / options["scales"][name] if is_number else 1


def every_change(model, point, options):
    """For each allowed input: the features that move, its count and its distance."""
    for other in brute.allowed(model):
        moves = {
            f.name: length(f, old, new, options)
            for f, old, new in zip(model.features, point, other, strict=True)
            if old != new
        }
        if None not in moves.values():
            costs = {name: options.get("costs", {}).get(name, 1) for name in moves}
            distance = sum(costs[name] * size for name, size in moves.items())
            yield other, {"moved": set(moves), "count": sum(costs.values()), "distance": distance}


def compare(model, point, options, result, engine="greedy"):
    own, by, k = brute.possible(model, point), options["by"], options["k"]
    if len(own) > 1:
        assert (result.outcome, result.stopped) == ("unknown", "rounding")
        return
    label = options["label"]
    goals = set(range(len(model.classes))) - set(own) if label is None else {label}
    changes = dict(every_change(model, point, options))
    classes = {other: set(brute.possible(model, other)) for other in changes}
    maybe = [changes[other] for other in changes if classes[other] & goals]
    is_excused = model.rounds or (engine == "sat" and result.stopped == "method limit")
    assert is_excused or not result.stopped
    if result.outcome != "found":
        assert result.outcome == ("unknown" if result.stopped else "impossible")
        assert result.stopped or not maybe
        return
    assert result.changes == result.alternatives[0].changes and len(result.alternatives) <= k
    assert result.stopped or result.smallest
    least = min(change[by] for change in maybe)
    assert by == "count" or result.lower <= least
    for place, found in enumerate(result.alternatives):
        after = brute.point_of(model, found.changes, point)
        change = changes[after]
        assert classes[after] <= goals and change["moved"] == set(found.changes)
        assert change["distance"] == found.distance
        if not result.stopped or (result.smallest and not place):
            assert change in maybe and change[by] == min(each[by] for each in maybe)
        for feature in map(model.index, found.changes):
            undone = (*after[:feature], point[feature], *after[feature + 1 :])
            assert not classes.get(undone, set(own)) <= goals
        maybe = [each for each in maybe if not change["moved"] <= each["moved"]]
    assert result.stopped or len(result.alternatives) == k or not maybe
