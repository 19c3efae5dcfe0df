"""The table bound and the gradient search, against every point and every rounding of a box."""

import math
from collections import Counter
from copy import deepcopy
from dataclasses import replace
from fractions import Fraction
from functools import cache
from itertools import islice, product

import numpy as np
import pytest

import threshproof as tp
from tests.support.onnx_graphs import parsed, run
from threshproof.circuit.lowering import compiled
from threshproof.circuit.propagation import Region, propagate
from threshproof.core.budget import Budget
from threshproof.network import attack, gradient, table_bound
from threshproof.network.conflicts import conflicts
from threshproof.network.table_bound import MarginTables

SEEDS = range(30)


@cache
class Case:
    """Two convolutions and three scores; and a box of 64 points."""

    def __init__(self, seed):
        random = np.random.default_rng(seed)
        pool = [[-1, 1], [-2, -1, 0, 1, 3], [-0.75, 0.1, 0.5, 2.0**60]][seed % 3]
        first = tp.Convolution(random.choice(pool[:3], (4, 1, 1, 2)), (1, 1, 6))
        second = tp.Convolution(random.choice(pool[:3], (3, 4, 1, 2)), first.image)
        layers = []
        for matrix, inputs in ((first, 1), (second, 0.5)):
            rows = matrix.rows(np.arange(len(matrix)))
            biases = np.round(-inputs * rows.sum(axis=1) + random.integers(-1, 2, len(rows)) / 2)
            errors = random.random(len(rows)) < (0.1 if seed % 2 else 0)
            strict = random.random(len(rows)) < 0.3
            layers.append(tp.Layer(matrix, biases, strict=strict, rounding=errors / 4))
        scores = random.choice(pool, (3, len(second)))
        layers.append(tp.Layer(scores, [0, 0, 0], rounding=[seed % 2 / 8] * 3))
        features = [tp.Numeric(f"x{i}", 0, 2, "int") for i in range(6)]
        self.model = tp.Model(features, layers, ties=["first", "last"][seed % 5 % 2])
        lows = random.integers(0, 2, 6).tolist()
        self.box = {f: ((low, low + 1),) for f, low in enumerate(lows)}
        self.condition = " and ".join(f"{x} <= x{f} <= {x + 1}" for f, x in enumerate(lows))
        self.points = list(product(*((low, low + 1) for low in lows)))
        self.states = {point: {point} for point in self.points}
        for layer in layers[:-1]:
            self.states = {
                point: {out for inputs in states for out in product(*outputs(layer, inputs))}
                for point, states in self.states.items()
            }
        # Class 0 is given just enough to keep the box, to tie, or to lose it.
        self.model = self.with_margin(int(random.integers(-1, 2)) * layers[-1].scale)

    def with_margin(self, margin):
        *hidden, last = self.model.layers
        biases = (last.biases[0] + self.best_margin() + margin, 0, 0)
        return self.model.replace(layers=[*hidden, last.varied(biases=biases)])

    def margins(self, point, rival):
        """The rival's margin over class 0 for each way that the units can round, at its best."""
        last, states = self.model.layers[-1], self.states[point]
        weights, error = np.array(last.weights, object), 2 * last.rounding[0]
        bias = last.biases[rival] - last.biases[0]
        return [(weights[rival] - weights[0]) @ state + bias + error for state in states]

    def best_margin(self):
        return max(
            margin for p in self.points for rival in (1, 2) for margin in self.margins(p, rival)
        )

    def can_lose(self):
        return self.best_margin() >= (self.model.ties == "first")

    def region(self):
        network = compiled(self.model)
        circuit = network.circuit(network.avoids(0, surely=False))
        return Region.of(circuit.stages, self.box, None)


def outputs(layer, inputs):
    parts = layer.weights, layer.biases, layer.rounding, layer.strict
    for row, bias, error, strict in zip(*parts, strict=True):
        total = bias + sum(w * x for w, x in zip(row, inputs, strict=True))
        yield {int(end > 0 if strict else end >= 0) for end in (total - error, total + error)}


def test_tables_bound_every_margin_and_each_refinement_helps():
    gains = Counter()
    for seed in SEEDS:
        case = Case(seed)
        network, region, last = compiled(case.model), case.region(), math.inf
        bounds, margin = propagate(region, {}), network.margin(1, 0)._replace(strict=False)
        states = region.stages.states(bounds.on, bounds.off)
        truth = max(margin for point in case.points for margin in case.margins(point, 1))
        for turn, (groups, _) in enumerate(
            table_bound.ever_tighter(network, region, states, Budget())
        ):
            found = MarginTables(network, states, groups, [margin])
            for sweep in range(4):
                [bound], [whole], [unit] = found.bounds(), found.block.whole, found.block.units
                assert (Fraction(bound) + int(whole)) * unit > truth, seed
                gains[turn, sweep > 0] += bound < last - 1e-6
                last = min(last, bound)
                found.sweep()
    assert min(gains[1, False], gains[1, True], gains[2, False] + gains[2, True]) >= 2


def test_no_point_has_a_conflict():
    sizes = Counter()
    for case in map(Case, SEEDS):
        layer = compiled(case.model).sums[0].thresholds
        possible = [list(outputs(case.model.layers[0], point)) for point in case.points]
        for conflict in conflicts(layer, case.region(), list(range(len(layer.sure))), Budget()):
            sizes[len(conflict)] += 1
            for values in possible:
                assert not all(value in values[unit] for unit, value in conflict)
    assert sizes[2] > 20 and sizes[3] > 5


@pytest.mark.parametrize("seed", SEEDS)
def test_verdicts_with_both_methods_are_true(seed, monkeypatch):
    monkeypatch.setattr(attack, "_FEW_UNITS", 0)
    monkeypatch.setattr(attack, "_FEW_SLIDES", 0)
    case = Case(seed)
    verdict = tp.verify(case.model, case.condition, then=0, count=False, engine="greedy")
    assert (verdict.verdict == "proved") <= (not case.can_lose())
    if verdict.verdict == "refuted":
        point = tuple(verdict.counterexample.values())
        assert point in case.points and max(min(case.margins(point, r)) for r in (1, 2)) >= 0
    assert verdict.verdict != "unknown" or (case.model.rounds and verdict.stopped == "rounding")


def test_the_gradient_finds_most_counterexamples_and_stays_in_the_box():
    found = total = 0
    for case in map(Case, SEEDS[::2]):
        region = case.region()
        steps = islice(gradient.climb(region, propagate(region, {})), gradient.FIRST_ROUND)
        points = [point for point in steps if point]
        assert set(points) <= set(case.points)
        total += case.can_lose()
        found += any(max(case.margins(p, r)[0] for r in (1, 2)) >= 0 for p in points[:3])
    assert found > total / 2 > 3


def forgeries(claim):
    """The claim with one part of its tables changed, each way."""
    for proof, key in product(range(len(claim["leads"])), ("tables", "conflicts", "shifts")):
        forged = deepcopy(claim)
        own = forged["leads"][proof]
        if key == "conflicts":
            own[key] += [[[inputs[0], on]] for inputs, _ in own["tables"] for on in (True, False)]
        elif key == "tables":
            own[key] += own[key]
            own["shifts"] = [[rival, shifts * 2] for rival, shifts in own["shifts"]]
        else:
            own[key] = [[r, [["-99"] * len(x) for x in shifts]] for r, shifts in own[key]]
        yield forged
    yield claim | {"leads": claim["leads"][1:]}


def test_the_checker_takes_table_proofs_and_none_that_is_false():
    tabled = 0
    for case, margin in product(map(Case, SEEDS), (1, 2, 4)):
        model, worse = case.with_margin(margin * case.model.layers[-1].scale), case.with_margin(-1)
        verdict = tp.verify(model, case.condition, then=0, count=False, engine="greedy")
        if verdict.verdict != "proved":
            continue
        certificate = tp.certify(model, verdict)
        assert tp.check(model, certificate).status == 0
        [claim] = certificate["claims"]
        if not any(proof["tables"] for proof in claim.get("leads", ())):
            continue
        tabled += 1
        empty = tp.certify(worse, [])
        for forged in (claim, *forgeries(claim)):
            assert tp.check(worse, empty | {"claims": [forged]}).status == 1
    assert tabled >= 5


def test_a_conflict_is_certified_only_if_the_units_can_never_meet():
    def network(most):
        """Class 1 needs x + y to be at least 1.5, and at most `most`."""
        first = tp.Layer([[1, 1], [-1, -1]], [-1.5, most], rounding=[0.125, 0])
        layers = [first, tp.Layer([[1, 1]], [-2]), tp.Layer([[2]], [-1])]
        return tp.Model([tp.Numeric(name, 0, 1) for name in "xy"], layers)

    model, touching = network(1.25), network(1.375)
    [claim] = (certificate := tp.certify(model, tp.verify(model, then=0)))["claims"]
    assert claim["leads"][0]["conflicts"] == [[[0, True], [1, True]]]
    assert tp.check(model, certificate).status == 0
    assert tp.check(touching, tp.certify(touching, []) | {"claims": [claim]}).status == 1


def test_tables_do_not_miss_the_zero_of_a_sign_in_doubt(monkeypatch):
    """One unit stands for both steps of Sign, and only the value between them gives class 1."""
    monkeypatch.setattr(attack, "_FEW_UNITS", 0)
    body = "s = MatMul(x, W); a = Sign(s); t = Gemm(a, V, b); c = Sign(t); y = Gemm(c, U, d)"
    constants = {"W": [[0.3], [0.7]], "V": [[1, -1]], "b": [0.5, 0.5], "U": [[0, 1], [0, 1]]}
    proto = parsed(body, **constants, d=[1, 0])
    assert run(proto, [[0, 0], [1, 1], [-1, -1]]) == [1, 0, 0]
    model = tp.from_onnx(proto, domain=(-1.0, 1.0))
    assert len(model.layers[0]) == 1 and tp.verify(model, then=0).stopped == "rounding"
    promised = model.replace(source=replace(model.source, two_valued=True))
    claims = tp.certify(promised, tp.verify(promised, then=0))["claims"]
    assert claims and tp.check(model, tp.certify(model, []) | {"claims": claims}).status == 1


def test_the_checker_calls_a_class_untied_only_if_no_rival_reaches_it():
    """Where x is 1 the scores tie, and the first class wins."""
    layers = [tp.Layer([[1]], [-1]), tp.Layer([[0], [1]], [1, 0])]
    model = tp.Model([tp.Binary("x")], layers)
    [claim] = (certificate := tp.certify(model, tp.verify(model, then=0)))["claims"]
    assert claim["untied"] is False and tp.check(model, certificate).status == 0
    assert tp.check(model, certificate | {"claims": [claim | {"untied": True}]}).status == 1
