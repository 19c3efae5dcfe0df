"""One random question of recourse, with every option, judged by brute force."""

import random
from collections import Counter
from fractions import Fraction

from hypothesis import strategies as st

import threshproof as tp
from tests.support import brute, strategies
from tests.support.excuses import gave_up, slopes
from tests.support.truth import is_true
from threshproof.core.axes import Axis
from threshproof.solvers.engines import ENGINES

KINDS = ("binary", "categorical", "int", "float", "special")
SHAPES = ("sum", "rounded", "classes", "ruled", "network")
WAYS = ("frozen", "increase_only", "decrease_only")


def case(data):
    chance = random.Random(data.draw(st.integers(0, 2**32), label="seed"))
    if data.draw(st.booleans()):
        rounding = data.draw(st.booleans())
        model = data.draw(strategies.any_models(kinds=KINDS, rounding=rounding), label="model")
    else:
        model = balanced(chance, data.draw(st.sampled_from(SHAPES), label="shape"))
    engine = data.draw(st.sampled_from(["greedy", *ENGINES]), label="engine")
    result = judge(chance, model, engine)
    # A distance is two more tests of a number: the length of its move, and the sum of those.
    distances = Counter(model.names * (2 if result.by == "distance" else 1))
    return gave_up(engine, result, sums=slopes(model) + distances)


def balanced(chance, shape):
    """A model in which every unit is tied at a good input, a few changes from most rows."""
    single = Axis((), "float32")
    near = [single.nearest(Fraction(11, 10)) + Fraction(n, 2**23) for n in range(4)]
    makers = [
        tp.Binary,
        lambda name: tp.Categorical(name, ["a", "b", None, "?"], unseen="?"),
        lambda name: tp.Numeric(name, 0, chance.randint(2, 6), "int"),
        lambda name: tp.Numeric(name, -2, 3, "int", [0, 2]),
        lambda name: tp.Numeric(name, 0, 3, "int", [2], True, special=[chance.choice([-9, 1])]),
        lambda name: tp.Numeric(name, near[0], near[3], "float32", near[2:3]),
    ]
    features = [chance.choice(makers)(f"x{i}") for i in range(chance.randint(2, 4))]

    def weight(feature):
        if isinstance(feature, tp.Binary):
            return chance.randint(-6, 6)
        scores = [chance.randint(-5, 5) for _ in range(len(feature.cuts) + 1)]
        slope = chance.choice([0, 1, -2, 3, -3]) * isinstance(feature, tp.Numeric)
        if feature.axis.dtype != "int":  # each step between two of its floats then counts
            return tp.Table([score - slope * 2**23 * near[0] for score in scores], slope * 2**23)
        return tp.Table(scores, slope)

    rows = [list(map(weight, features)) for _ in range(3 if shape in ("classes", "network") else 1)]
    points = [[chance.choice(brute.codes(f.axis)) for f in features] for _ in range(6)]
    biases = [-max(sum(map(brute._term, features, row, p)) for p in points) for row in rows]
    layers = [tp.Layer(rows, biases, rounding=[shape == "rounded"] * len(rows))]
    layers += [tp.Layer([[1, 1, -1]], [-1])] * (shape == "network")
    model = tp.Model(features, layers, ties=chance.choice(["first", "last"]))
    if shape == "ruled":
        first, second = (tp.col(f.name) == f.value(f.axis.domain[-1][1]) for f in features[:2])
        return model.with_rules(chance.choice([~first, ~first | ~second, first | ~second]))
    return model


def judge(chance, model, engine="greedy"):
    point = chance.choice(brute.allowed(model))
    options = question(chance, model, point)
    result = tp.recourse(model, model.scope.values(point), engine=engine, **options)
    compare(model, point, options, result, engine, "method limit" if engine == "sat" else None)
    certificate = tp.certify(model, result)
    assert all(is_true(model, claim) for claim in certificate["claims"])
    assert not certificate["claims"] or tp.check(model, certificate)
    return result


def question(chance, model, point):
    others = [c for c in range(len(model.classes)) if c != brute.decide(model, point)]
    options = {
        "label": chance.choice(others + [None] * (len(others) > 1)),
        "by": chance.choice(["distance", "count"]),
        "k": chance.choice([1, 2, 9]),
        **{key: {} for key in ("costs", "scales", "steps")},
        **{way: [] for way in WAYS},
    }
    is_priced = chance.random() < 0.5
    for feature in model.features:
        if way := chance.choice([None] * 12 + list(WAYS)):
            options[way].append(feature.name)
        if is_priced:
            options["costs"][feature.name] = chance.choice([1, 2, 3, 0, Fraction(1, 3)])
        if isinstance(feature, tp.Numeric):
            tick = feature.axis.above(feature.low) - feature.low
            options["scales"][feature.name] = tick * chance.choice([1, 2, 3, Fraction(1, 2)])
            if chance.random() < 0.25:
                options["steps"][feature.name] = tick * Fraction(chance.randint(0, 6), 2)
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


def compare(model, point, options, result, engine="greedy", excuse=None):
    own, by, k = brute.possible(model, point), options["by"], options["k"]
    if len(own) > 1:
        assert (result.outcome, result.stopped) == ("unknown", "rounding")
        return
    label = options["label"]
    goals = set(range(len(model.classes))) - set(own) if label is None else {label}
    changes = dict(every_change(model, point, options))
    classes = {other: set(brute.possible(model, other)) for other in changes}
    maybe = [changes[other] for other in changes if classes[other] & goals]
    assert result.stopped in (None, excuse, model.rounds and "rounding")
    if result.outcome != "found":
        assert result.outcome == ("unknown" if result.stopped else "impossible")
        assert result.stopped or not maybe
        return
    assert result.changes == result.alternatives[0].changes and len(result.alternatives) <= k
    assert result.stopped or result.smallest
    is_one_sum = engine == "greedy" and model.is_one_test and not model.rules
    least = min(change[by] for change in maybe)
    assert by == "count" or result.lower <= least
    for place, found in enumerate(result.alternatives):
        after = brute.point_of(model, found.changes, point)
        change = changes[after]
        assert classes[after] <= goals and change["moved"] == set(found.changes)
        assert change["distance"] == found.distance
        if not result.stopped or (result.smallest and not place):
            assert change in maybe and change[by] == min(each[by] for each in maybe)
        if by == "count" and is_one_sum and not (excuse or result.stopped or options["costs"]):
            level = (each for each in maybe if each["count"] == change["count"])
            assert model.rounds or change["distance"] == min(each["distance"] for each in level)
        for feature in map(model.scope.index, found.changes):
            undone = (*after[:feature], point[feature], *after[feature + 1 :])
            assert not classes.get(undone, set(own)) <= goals or result.stopped == "time limit"
        maybe = [each for each in maybe if not change["moved"] <= each["moved"]]
    assert result.stopped or len(result.alternatives) == k or not maybe
