"""The table bound and the gradient search, against every point and every rounding of a box."""

from fractions import Fraction
from functools import cache
from itertools import islice, product

import numpy as np
import pytest

import threshproof as tp
from threshproof.circuit.regions import Region
from threshproof.circuit.stages import Stages
from threshproof.model.budget import Budget
from threshproof.search.network import branching, gradient, tables
from threshproof.search.network.propagation import propagate

SEEDS = range(30)


@cache
class Case:
    """Two convolutions, the second maybe a pool, and three scores; and a box of 64 points."""

    def __init__(self, seed):
        random = np.random.default_rng(seed)
        pool = [[-1, 1], [-2, -1, 0, 1, 3], [-0.75, 0.1, 0.5, 2.0**60]][seed % 3]
        first = tp.Convolution(random.choice(pool[:3], (2, 1, 1, 2)), (1, 1, 6))
        second = tp.Convolution(random.choice(pool[:3], (3, 2, 1, 2)), first.image)
        layers = []
        for matrix, inputs in ((first, 1), (second, 0.5)):
            rows = matrix.rows(np.arange(len(matrix)))
            biases = np.round(-inputs * rows.sum(axis=1) + random.integers(-1, 2, len(rows)) / 2)
            errors = random.random(len(rows)) < (0.15 if seed % 2 else 0)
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
        # Class 0 is given just enough to keep the box, to tie, or to lose it.
        last = layers.pop()
        bias = self.best_lead() + int(random.integers(-1, 2)) * last.scale
        self.model = self.model.replace(layers=[*layers, last.varied(biases=(bias, 0, 0))])

    def leads(self, point, rival):
        """The rival's lead over class 0 for each way that the units can round, at its best."""
        *hidden, last = self.model.layers
        states = {point}
        for layer in hidden:
            states = {out for inputs in states for out in product(*outputs(layer, inputs))}
        weights, error = np.array(last.weights, object), 2 * last.rounding[0]
        bias = last.biases[rival] - last.biases[0]
        return [(weights[rival] - weights[0]) @ state + bias + error for state in states]

    def best_lead(self):
        return max(lead for p in self.points for rival in (1, 2) for lead in self.leads(p, rival))

    def can_lose(self):
        return self.best_lead() >= (self.model.ties == "first")

    def region(self):
        circuit = self.model.circuit(self.model.avoids(0, surely=False))
        return Region.of(Stages(circuit, Budget()), self.box, None)


def outputs(layer, inputs):
    parts = layer.weights, layer.biases, layer.rounding, layer.strict
    for row, bias, error, strict in zip(*parts, strict=True):
        total = bias + sum(w * x for w, x in zip(row, inputs, strict=True))
        yield {int(end > 0 if strict else end >= 0) for end in (total - error, total + error)}


def test_tables_bound_every_lead_and_beat_intervals():
    tighter = swept = 0
    for seed in SEEDS:
        case = Case(seed)
        model, region = case.model, case.region()
        bounds, leads = propagate(region, {}), [model.contest(1, 0)._replace(strict=False)]
        states = [(bounds.on[sure], ~bounds.off[maybe]) for sure, maybe in region.stages.rails]
        groups = list(tables.groups_of(model.network.layers[-2], *states))
        plain, found = (tables.Tables(model, states, each, leads) for each in ([], groups))
        truth = max(lead for point in case.points for lead in case.leads(point, 1))
        first, unit = found.bounds()[0], found.block.units[0]
        for _ in range(4):
            assert (Fraction(found.bounds()[0]) + int(found.block.whole[0])) * unit > truth, seed
            found.sweep()
        tighter += first < plain.bounds()[0] - 1e-6
        swept += found.bounds()[0] < first - 1e-6
    assert tighter >= 5 and swept >= 5


@pytest.mark.parametrize("seed", SEEDS)
def test_verdicts_with_both_methods_are_true(seed, monkeypatch):
    monkeypatch.setattr(branching, "_FEW_UNITS", 0)
    monkeypatch.setattr(branching, "_FEW_SLIDES", 0)
    case = Case(seed)
    verdict = tp.verify(case.model, case.condition, then=0, count=False, engine="greedy")
    assert (verdict.verdict == "proved") <= (not case.can_lose())
    if verdict.verdict == "refuted":
        point = tuple(verdict.counterexample.values())
        assert point in case.points and max(min(case.leads(point, r)) for r in (1, 2)) >= 0
    assert verdict.verdict != "unknown" or (case.model.rounds and verdict.stopped == "rounding")


def test_the_gradient_finds_most_counterexamples_and_stays_in_the_box():
    found = total = 0
    for case in map(Case, SEEDS[::2]):
        region = case.region()
        steps = islice(gradient.climb(region, propagate(region, {})), gradient.FIRST_ROUND)
        points = [point for point in steps if point]
        assert set(points) <= set(case.points)
        total += case.can_lose()
        found += any(max(case.leads(p, r)[0] for r in (1, 2)) >= 0 for p in points[:3])
    assert found > total / 2 > 3
