"""Fuzz cases in which inferred ranges, special codes, limits and epsilons meet.

The twin works on values, not codes, and never widens a model. It lists each whole number of a
neighbourhood. Of floats it lists those at which a term can be least or greatest, which is enough
for a model with no hidden layer.
"""

import math
from bisect import bisect_right
from fractions import Fraction
from itertools import product

from hypothesis import strategies as st

import threshproof as tp
from tests.fuzz.pairs import ALL_ENGINES
from tests.support.excuses import gave_up

EPSILONS = [1, 2, 3, 4, 0.5, 0.5, 1.5, 0.1, 0.3]
SPARE = 2**-48
"""An end that is no float may be rounded outwards by about this much."""


@st.composite
def numbers(draw, name):
    def some(values):
        return sorted(set(draw(st.lists(st.sampled_from(values), max_size=2))))

    low = draw(st.integers(0, 1))
    high = low + draw(st.integers(0, 3))
    kind = draw(st.sampled_from(["widens", "widens", "int", "float64"]))
    special = some([low - 3, low - 2, low - 1, low + 1, high + 1, high + 2, high + 3])
    edges = [*range(low - 3, high + 5), *([0.5, 0.8, 1.1, 2.5] if kind != "int" else [])]
    # An import gives a special code a bin of its own, or else the score of the numbers around it.
    bins = {*some(edges), *(code + step for code in some(special or [0]) for step in (0, 1))}
    bins |= set(some([low, high, high + 1]))
    rooms = draw(st.sampled_from([(), (), (0, 0), (0, 0), (None, 0), (1, 2), (0, None)]))
    limits = [
        None if room is None else end + way * room
        for end, way, room in zip((low, high), (-1, 1), rooms, strict=False)
    ]
    return tp.Numeric(
        name,
        low,
        high,
        "float64" if kind == "float64" else "int",
        sorted(bins),
        draw(st.sampled_from([False, False, True])),
        special=special,
        inferred=draw(st.sampled_from([True, True, False])),
        wider="float64" if kind == "widens" else None,
        limits=limits,
    )


@st.composite
def models(draw):
    features = [draw(numbers(f"x{place}")) for place in range(draw(st.sampled_from([1, 1, 2])))]
    others = [tp.Binary("b", inferred=True, wider="float64"), tp.Categorical("c", "uv")]
    features += draw(st.sampled_from([[], [], others[:1], others[1:]]))
    score, slope = st.integers(-4, 4), st.sampled_from([0, 0, 1, -1, 2])

    def weight(feature):
        if isinstance(feature, tp.Binary):
            return draw(slope)
        scores = [draw(score) for _ in range(len(feature.cuts) + 1)]
        return tp.Table(scores, draw(slope) if isinstance(feature, tp.Numeric) else 0)

    rows = [list(map(weight, features)) for _ in range(draw(st.sampled_from([1, 1, 1, 3])))]
    return tp.Model(features, [tp.Layer(rows, [draw(score) for _ in rows])])


def as_number(feature):
    """None for a category."""
    if isinstance(feature, tp.Binary):
        return tp.Numeric(feature.name, 0, 1, "int", inferred=True, wider="float64")
    return feature if isinstance(feature, tp.Numeric) else None


def term(feature, weight, value):
    if isinstance(feature, tp.Binary):
        return weight * Fraction(value)
    scores, slope = weight if isinstance(weight, tp.Table) else (None, weight)
    if not isinstance(feature, tp.Numeric):
        return scores[feature.values.index(value)] if scores else 0
    if value is None:
        return scores[0] if scores else 0
    entry = feature.missing + bisect_right(feature.bins, Fraction(value))
    return slope * Fraction(value) + (scores[entry] if scores else 0)


def class_of(model, values):
    layer = model.layers[0]
    scores = [
        sum(map(term, model.features, row, values), bias)
        for row, bias in zip(layer.weights, layer.biases, strict=True)
    ]
    return int(scores[0] >= 0) if len(scores) == 1 else scores.index(max(scores))


def listed(number, low, high, is_whole):
    """The numbers from low to high that matter. Special codes are not added."""
    if is_whole:
        return list(range(math.ceil(low), math.floor(high) + 1))
    edges = [float(edge) for edge in number.bins]
    found = {float(low), float(high), *edges, *(math.nextafter(e, -math.inf) for e in edges)}
    return sorted(value for value in found if float(low) <= value <= float(high))


def scope_of(feature):
    if (number := as_number(feature)) is None:
        return list(feature.values)
    inside = listed(number, number.low, number.high, number.dtype == "int")
    return [*dict.fromkeys([*inside, *number.special]), *[None] * number.missing]


def stays_whole(number, epsilon):
    return number.dtype == "int" and not (number.inferred and number.wider and epsilon % 1)


def ends_near(number, value, epsilon):
    """Only a stated range clips a neighbourhood. The source takes nothing beyond its limits."""
    least, most = number.limits or (None, None) if number.inferred else (number.low, number.high)
    low, high = Fraction(value) - epsilon, Fraction(value) + epsilon
    return low if least is None else max(low, least), high if most is None else min(high, most)


def values_near(feature, value, epsilon, spare=0):
    number = as_number(feature)
    if number is None or value is None or value in number.special:
        return [value]
    is_whole = stays_whole(number, epsilon)
    reach = Fraction(epsilon) + Fraction(0 if is_whole else spare)
    codes = [code for code in number.special if abs(code - Fraction(value)) <= reach]
    inside = listed(number, *ends_near(number, value, reach), is_whole)
    return list(dict.fromkeys([value, *inside, *codes]))


def is_near(feature, value, new, epsilon):
    number = as_number(feature)
    if new in values_near(feature, value, epsilon, SPARE):
        return True
    if number is None or value is None or value in number.special or stays_whole(number, epsilon):
        return False
    low, high = ends_near(number, value, Fraction(epsilon) + Fraction(SPARE))
    return new is not None and low <= new <= high


def rows_near(model, row, epsilon, spare=0):
    return list(
        product(*(values_near(*x, epsilon, spare) for x in zip(model.features, row, strict=True)))
    )


def counterexamples(model, row, epsilon, spare=0):
    own = class_of(model, row)
    return [each for each in rows_near(model, row, epsilon, spare) if class_of(model, each) != own]


def judge_verdicts(model, row, epsilon, engines):
    cells, excuses = dict(zip(model.names, row, strict=True)), set()
    sure, maybe = counterexamples(model, row, epsilon), counterexamples(model, row, epsilon, SPARE)
    for engine in engines:
        result = tp.verify(model, around=cells, epsilon=epsilon, engine=engine)
        if result.verdict == "refuted":
            other = [(cells | result.counterexample)[name] for name in model.names]
            moves = zip(model.features, row, other, strict=True)
            assert all(is_near(*move, epsilon) for move in moves), f"far counterexample: {result}"
            assert maybe and class_of(model, other) != class_of(model, row), str(result)
        elif result.verdict == "proved":
            assert not sure, f"false proof: {result}\nbut {sure[0]} has another class"
        else:
            assert result.stopped == "method limit", str(result)
            excuses |= gave_up(engine, result)
    return excuses | ({"either verdict"} if maybe and not sure else set())


def judge_reason(model, row, epsilon):
    result = tp.explain(model, dict(zip(model.names, row, strict=True)), epsilon=epsilon)
    kept = list(map(model.scope.index, result.reason))
    for other in counterexamples(model, row, epsilon):
        assert any(other[f] != row[f] for f in kept), f"false reason: {result}\nbut not for {other}"


def judge_counts(model, row, epsilon):
    if all(stays_whole(number, epsilon) for number in filter(None, map(as_number, model.features))):
        classes = [class_of(model, other) for other in rows_near(model, row, epsilon)]
        cells = dict(zip(model.names, row, strict=True))
        for place, share in enumerate(tp.bounds(model, around=cells, epsilon=epsilon)):
            assert share.count == (classes.count(place),) * 2, f"false count: {share}"


def judge_radius(model, row):
    """Inferred whole numbers count as floats here, so the twin's epsilon is never whole."""
    result = tp.robustness(model, dict(zip(model.names, row, strict=True)), norm="inf")
    assert result.stopped != "time limit", f"no progress: {result}"
    lower = 9 if result.lower is None else min(result.lower, 9)
    assert result.upper is None or lower <= result.upper, f"crossed bounds: {result}"
    below = Fraction(math.ceil(lower * 64) - 1, 64) - Fraction(1, 256)
    assert below <= 0 or not counterexamples(model, row, below), f"false least epsilon: {result}"


def judge_widened(model, row):
    """The sentence, read as it stands: "2 or less" is true of a code of -1 too."""
    result = tp.explain(model, dict(zip(model.names, row, strict=True)), widen=True)

    def meets(name, value):
        extent = result.widened[0].get(name)
        if extent is None or isinstance(extent, list):
            return extent is None or value in extent
        if value is None:
            return extent.missing
        is_high_enough = extent.low is None or value >= extent.low
        return is_high_enough and (extent.high is None or value <= extent.high)

    columns = []
    for feature in model.features:
        extent = result.widened[0].get(feature.name)
        ends = [end for end in extent[:2] if end is not None] if isinstance(extent, tuple) else []
        columns.append([v for v in (*scope_of(feature), *ends) if meets(feature.name, v)])
    assert all(map(meets, model.names, row)), f"not true of the row: {result}"
    for other in product(*columns):
        assert class_of(model, other) == result.label, f"false sentence: {result}\nnot for {other}"


def gaps(model):
    """The epsilons by which a range would grow to end on a special code."""
    numbers = filter(None, map(as_number, model.features))
    found = (max(code - n.high, n.low - code) for n in numbers for code in n.special)
    return [gap for gap in found if gap > 0]


def case(data, engines=ALL_ENGINES):
    model = data.draw(models(), label="model")
    row = []
    for feature in model.features:
        is_float = isinstance(feature, tp.Numeric) and feature.dtype != "int"
        tenths = [x for x in (0.7, 1.4) if is_float and feature.low <= x <= feature.high]
        row.append(data.draw(st.sampled_from([*scope_of(feature), *tenths]), label=feature.name))
    epsilon = data.draw(st.sampled_from([*EPSILONS, *gaps(model) * 3]), label="epsilon")
    engine = data.draw(st.sampled_from(engines), label="engine")
    excuses = judge_verdicts(model, row, epsilon, {"greedy": None, engine: None})
    judge_reason(model, row, epsilon)
    judge_counts(model, row, epsilon)
    judge_radius(model, row)
    judge_widened(model, row)
    return excuses
