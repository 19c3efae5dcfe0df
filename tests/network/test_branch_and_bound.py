"""Models large enough for the linear programme, the local search and reused refutations to act."""

import os
from itertools import pairwise, product

import numpy as np
import pytest

import threshproof as tp
from threshproof.circuit.lowering import Goal, lower
from threshproof.core.axes import pinned
from threshproof.core.budget import Budget
from threshproof.network.branch_and_bound import BranchAndBound

SEEDS = range(int(os.environ.get("THRESHPROOF_EXAMPLES", 60)) // 5)
SIZE = 13
INPUTS = np.array(list(product((0, 1), repeat=SIZE)))


def network(random):
    """A network, and the class of every input by plain numpy."""
    widths = [SIZE, *random.integers(3, 8, random.integers(0, 3)), 3]
    reach = random.choice([1, 3, 1000])
    weights = [random.integers(-reach, reach + 1, shape) for shape in pairwise(widths)]
    biases = [random.integers(-reach, reach + 1, width) for width in widths[1:]]
    values = INPUTS
    for matrix, bias in zip(weights[:-1], biases, strict=False):
        values = np.where(values @ matrix + bias >= 0, 1, -1)
    model = tp.from_arrays(weights, biases, activation="sign", domain="binary")
    return model, (values @ weights[-1] + biases[-1]).argmax(axis=1)


@pytest.mark.parametrize("seed", SEEDS)
def test_reasons_flips_and_properties_with_their_certificates(seed, monkeypatch):
    monkeypatch.setattr("threshproof.search.solver.FEW_LITERALS", 0)
    monkeypatch.setattr("threshproof.network.branch_and_bound.FEW_LITERALS", 0)
    random = np.random.default_rng(seed)
    model, classes = network(random)
    place = random.integers(len(INPUTS))
    changes = (INPUTS[place] != INPUTS)[classes != classes[place]]
    why, flips = tp.explain(model, INPUTS[place]), tp.robustness(model, INPUTS[place])
    hits = changes[:, list(map(model.scope.index, why.reason))]
    assert why.minimal and hits.any(axis=1).all() and hits[hits.sum(axis=1) == 1].any(axis=0).all()
    assert flips.lower == flips.upper == (changes.sum(axis=1).min() if len(changes) else None)
    factors = random.integers(-4, 5, SIZE)
    sums, total = (
        INPUTS @ factors,
        tp.count(*(int(f) * tp.col(n) for f, n in zip(factors, model.names, strict=True))),
    )
    edge = sums[classes == classes[place]].max()
    verdicts = [
        tp.verify(model, total > limit, never=classes[place], engine="greedy", count=False)
        for limit in (edge - 1, edge)
    ]
    assert [each.verdict for each in verdicts] == [
        "refuted",
        "proved" if edge < sums.max() else "vacuous",
    ]
    results = [why, flips, *(each for each in verdicts if each.verdict != "vacuous")]
    assert len(tp.check(model, tp.certify(model, results)).claims) == len(results)


@pytest.mark.parametrize("engine", ["greedy", "sat", "smt"])
@pytest.mark.parametrize("seed", SEEDS)
def test_sums_over_ranges_at_their_exact_edge(seed, engine):
    random = np.random.default_rng(seed)
    features = [
        *(tp.Numeric(name, -5, 14, "int", [3]) for name in "abc"),
        tp.Categorical("d", "uvwxyz"),
    ]
    slopes, factors, jumps, scores = (random.integers(-9, 10, size) for size in (3, 3, 3, 6))
    tables = [
        *(tp.Table([0, jump], slope) for jump, slope in zip(jumps, slopes, strict=True)),
        tp.Table(scores),
    ]
    model = tp.Model(features, [tp.Layer([tables], [-scores.max()])])
    grid = np.array(list(product(range(-5, 15), repeat=3)))
    edge = (grid @ factors)[grid @ slopes + (grid >= 3) @ jumps >= 0].max()
    total = tp.count(
        *(int(factor) * tp.col(name) for factor, name in zip(factors, "abc", strict=True))
    )
    inside, outside = (
        tp.verify(model, total > limit, then=0, engine=engine, count=False)
        for limit in (edge - 1, edge)
    )
    assert inside.verdict == "refuted" and outside.verdict in ("proved", "vacuous")
    assert outside.verdict == "vacuous" or tp.check(model, tp.certify(model, outside))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_refutation_that_is_reused_for_a_larger_box_misses_nothing(seed):
    random = np.random.default_rng(seed)
    model, classes = network(random)
    for place in random.integers(len(INPUTS), size=8):
        solver = BranchAndBound(lower(model, model.scope, Goal(int(classes[place]))).sure)
        point, kept = INPUTS[place].tolist(), set(range(SIZE))
        changes = (INPUTS[place] != INPUTS)[classes != classes[place]]
        for feature in random.permutation(SIZE).tolist():
            is_forced = changes[:, list(kept - {feature})].any(axis=1).all()
            assert (solver.find(pinned(point, kept - {feature}), Budget()) is None) == is_forced
            kept -= {feature} if is_forced else set()
