"""Counts of two or three sums hold what brute force finds, however coarse they are."""

import math
from collections import Counter
from fractions import Fraction
from itertools import product
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import threshproof as tp
from tests.support import brute, strategies
from threshproof.circuit.gates import Gate, Steps
from threshproof.core.axes import Axis
from threshproof.core.budget import Budget, Limit
from threshproof.greedy.counting import joint
from threshproof.greedy.counting.event import event_of
from threshproof.queries.bounds import counts
from threshproof.rows.distributions import Marginal, within_gap

WEIGHTS = {
    "small": lambda draw: draw.randint(-3, 3),
    "wide": lambda draw: draw.randint(-3000, 3000),
    "huge": lambda draw: draw.randint(-2, 2) * 10**30 + draw.randint(-1, 1),
}


def drawn(seed, kind):
    """Tests of up to three sums, their doubts, a function of them, and each feature's masses."""
    draw, weight = Random(seed), WEIGHTS[kind]
    sizes = [draw.choice([1, 2, 2, 3, 6]) for _ in range(draw.randint(1, 5))]
    masses = [
        [draw.choice([1, 2, 10**20]) for _ in range(size)] if draw.random() < 0.5 else [1] * size
        for size in sizes
    ]
    sums = [
        ([weight(draw) for _ in sizes], draw.choice([0, weight(draw)]))
        for _ in range(draw.choice([1, 2, 2, 2, 3]))
    ]
    gates, doubts = [], []
    for slopes, step in sums + draw.choices(sums, k=draw.choice([0, 0, 2])):
        factor = draw.choice([1, -1, 3, -2])
        slopes = {f: factor * slope for f, slope in enumerate(slopes) if slope}
        tables = {0: Steps((1,), (0, factor * step))}
        tie = Gate(slopes, tables).total([draw.randrange(size) for size in sizes])
        gates.append(Gate(slopes, tables, {}, draw.randint(-1, 1) - tie, draw.random() < 0.5))
        doubts.append(draw.choice([0, abs(weight(draw))]) * (seed % 2))
    truth = {key: draw.random() < 0.5 for key in product((False, True), repeat=len(gates))}
    return gates, doubts, truth, masses


def by_listing(gates, doubts, truth, masses, redrawn, draw):
    """The probability, with each doubtful test settled at each point as `draw` says."""
    holds = {}
    for point in product(*(range(len(own)) for own in masses)):
        totals = [gate.total(point) + draw(d) for gate, d in zip(gates, doubts, strict=True)]
        passes = (t > 0 if g.strict else t >= 0 for g, t in zip(gates, totals, strict=True))
        holds[point] = truth[tuple(passes)]
    found = Fraction()
    for point in filter(holds.get, holds):
        mass = math.prod(Fraction(own[c], sum(own)) for own, c in zip(masses, point, strict=True))
        if redrawn is not None:
            own, before, after = masses[redrawn], point[:redrawn], point[redrawn + 1 :]
            fails = (m for code, m in enumerate(own) if not holds[(*before, code, *after)])
            mass *= Fraction(sum(fails), sum(own))
        found += mass
    return found


def counted(gates, doubts, truth, masses, redrawn):
    axes = [Axis(((0, len(own) - 1),), "int") for own in masses]
    marginals = [
        Marginal(((0, len(own) - 1, Fraction(1)),))
        if len(set(own)) == 1
        else Marginal.of(dict(enumerate(own)))
        for own in masses
    ]
    event = event_of(gates, doubts, truth.__getitem__)
    return joint.joint_share(event, axes, marginals, within_gap(0), Budget(), redrawn=redrawn)


@pytest.mark.parametrize("redrawn", [None, 0])
def test_small_whole_weights_are_counted_exactly(redrawn):
    for seed in range(0, 200, 2):
        case = drawn(seed, "small")
        truth = by_listing(*case, redrawn, lambda doubt: 0)
        assert counted(*case, redrawn).interval == (truth, truth), seed


@pytest.mark.parametrize("redrawn", [None, 0])
@pytest.mark.parametrize("kind", WEIGHTS)
def test_coarse_bounds_hold_under_every_rounding(kind, redrawn, monkeypatch):
    monkeypatch.setattr(joint, "_SIZES", (8, 64))
    monkeypatch.setattr(joint, "_MOST_ADDITIONS", 2**16)
    monkeypatch.setattr(joint, "_ADDITIONS_FOR_A_RECTANGLE", 2**9)
    monkeypatch.setattr("threshproof.greedy.counting.sum_table._CACHED_CELLS", 2**8)
    methods, narrow = set(), 0
    for seed in range(60):
        monkeypatch.setattr(joint, "_CHEAP_ADDITIONS", 2**18 * (seed % 3 == 0))
        case, draw = drawn(seed, kind), Random(seed)
        (lower, upper), method, _ = counted(*case, redrawn)
        for rounding in (lambda d: 0, lambda d: d, lambda d, draw=draw: draw.choice([0, d])):
            assert lower <= by_listing(*case, redrawn, rounding) <= upper, seed
        methods.add(method)
        narrow += upper - lower < 0.05
    assert "table" in methods and ("clouds" in methods or kind == "small") and narrow > 20


@given(
    strategies.models(
        ("binary", "categorical", "int", "special"),
        hidden=(0, 1, 2),
        rounding=True,
        scores=(1, 3, 4),
    ),
    st.booleans(),
)
def test_the_counts_of_any_small_model(model, is_ruled):
    if is_ruled:
        bits = [tp.col(f.name) == f.value(f.axis.domain[0][0]) for f in model.features]
        model = model.with_rules(tp.count(*bits) <= max(1, len(bits) - 1))
    if not (inputs := brute.counted(model)):
        return
    classes = [brute.possible(model, point) for point in inputs]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("threshproof.network.exhaustive.QUICK_INPUTS", 0)
        patch.setattr(counts, "_FEW_RULED", 0)
        patch.setattr("threshproof.network.branch_and_bound._FEW_POINTS", 0)
        patch.setattr(joint, "_SIZES", (16, 64))
        patch.setattr(joint, "_CHEAP_ADDITIONS", 2**20)
        patch.setattr(joint, "_MOST_ADDITIONS", 2**20)
        found = tp.bounds(model, gap=0)
    for place, answer in enumerate(found):
        surely, maybe = classes.count([place]), sum(place in each for each in classes)
        assert answer.probability.lower * len(inputs) <= surely
        assert maybe <= answer.probability.upper * len(inputs)
        assert not answer.count or answer.count.lower <= surely <= maybe <= answer.count.upper


def loads(rows):
    """How many 0/1 inputs give each tuple of sums."""
    found = Counter({(0,) * len(rows): 1})
    for column in zip(*rows, strict=True):
        found.update({tuple(map(sum, zip(k, column, strict=True))): n for k, n in found.items()})
    return found


def test_constraints_on_too_many_variables_to_list(tmp_path):
    draw, path = Random(0), tmp_path / "two.opb"
    rows = [[draw.choice([-2, 1, 2, 3]) for _ in range(70)] for _ in range(2)]
    first, second = (" ".join(f"{w:+} x{i}" for i, w in enumerate(row, 1)) for row in rows)
    path.write_text(f"* #variable= 70 #constraint= 2\n{first} >= 30 ;\n{second} = 33 ;\n")
    count = sum(n for (a, b), n in loads(rows).items() if a >= 30 and b == 33)
    found = tp.bounds(tp.load(path))[1]
    assert (found.count, found.method, found.stopped) == ((count, count), "table", None)


def test_a_rule_that_sums_many_features():
    weights = [i % 7 - 3 for i in range(40)]
    neuron = tp.Neuron(weights, Fraction(5, 2))
    found = tp.bounds(neuron.with_rules(" + ".join(neuron.names) + " <= 12"))[1]
    allowed = {key: n for key, n in loads([weights, [1] * 40]).items() if key[1] <= 12}
    count = sum(n for (total, _), n in allowed.items() if total > 2)
    assert found.count == (count, count)
    assert found.probability == (Fraction(count, sum(allowed.values())),) * 2


def largest_of_three():
    features = [tp.Numeric(name, 0, 1) for name in "abc"]
    return tp.Model(features, [tp.Layer([[1, 0, 0], [0, 1, 0], [0, 0, 1]], [0, 0, 0])])


def test_three_classes_over_floats():
    found = tp.bounds(largest_of_three(), gap=0.02)
    for answer in found:
        assert answer.probability.lower <= Fraction(1, 3) <= answer.probability.upper
        assert answer.probability.gap <= 0.02 and not answer.stopped
    assert tp.bounds(largest_of_three(), time_limit=0)[0].stopped == Limit.TIME


def test_influences_of_floats_among_three_classes(monkeypatch):
    monkeypatch.setattr("threshproof.queries.inspect.by_search._effect", lambda *_: (True, "both"))
    monkeypatch.setattr("threshproof.queries.inspect.influences._WIDE", 0.05)
    # The larger of the other two is m with density 2m, and lies between two draws with 2m(1 - m).
    for facts in tp.inspect(largest_of_three()).features:
        assert facts.influence.lower <= Fraction(1, 3) <= facts.influence.upper
        assert facts.influence.gap <= 0.05 and not facts.stopped


@pytest.mark.parametrize("seed", range(8))
def test_influences_are_those_of_every_pair_of_inputs(seed, monkeypatch):
    monkeypatch.setattr("threshproof.queries.inspect.class_table", lambda *_: None)
    draw = Random(seed)
    features = [tp.Numeric(f"x{i}", 0, draw.randint(1, 3), dtype="int") for i in range(4)]
    rows = [[draw.randint(-3, 3) for _ in features] for _ in range(3)]
    layers = [tp.Layer(rows, [-sum(row) for row in rows]), tp.Layer([[2, -1, 2]], [-2])]
    model = tp.Model(features, layers[: 1 + seed % 2])
    classes = {point: brute.decide(model, point) for point in brute.points(model)}
    for f, facts in enumerate(tp.inspect(model).features):
        changes = [
            own != classes[(*point[:f], code, *point[f + 1 :])]
            for point, own in classes.items()
            for code in brute.codes(model.scope.axes[f])
            if code != point[f]
        ]
        assert facts.influence == (Fraction(sum(changes), len(changes)),) * 2
