"""Certain reasons for networks: the start from intervals, what is needed, and whole pixels."""

import os
from itertools import pairwise, product

import numpy as np
import pytest

import threshproof as tp
from threshproof.circuit.lowering import Goal, lower
from threshproof.core.axes import Ball
from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.model.source import Source
from threshproof.network.importance import least_important_first
from threshproof.search.intervals import Intervals
from threshproof.search.solver import Solver

SEEDS = range(int(os.environ.get("THRESHPROOF_EXAMPLES", 60)) // 3)
SIZE = 9
LEVELS = np.array(list(product(range(3), repeat=SIZE)))


@pytest.fixture(autouse=True)
def as_large(monkeypatch):
    for module in ("search.solver", "network.branch_and_bound"):
        monkeypatch.setattr(f"threshproof.{module}.FEW_LITERALS", 0)
    monkeypatch.setattr("threshproof.network.branch_and_bound._FEW_FEATURES", 0)


def case(seed):
    """A network, a row, and the inputs of other classes by plain numpy."""
    random = np.random.default_rng(seed)
    widths = [SIZE, *random.integers(3, 7, random.integers(1, 3)), 3]
    reach = random.choice([1, 3, 2**55])
    weights = [random.integers(-reach, reach + 1, shape) for shape in pairwise(widths)]
    biases = [random.integers(-reach, reach + 1, width) for width in widths[1:]]
    values = LEVELS
    for matrix, bias in zip(weights[:-1], biases, strict=False):
        values = np.where(values @ matrix + bias >= 0, 1, -1)
    classes = (values @ weights[-1] + biases[-1]).argmax(axis=1)
    model = tp.from_arrays(weights, biases, activation="sign", domain=(0, 2))
    place = random.integers(len(LEVELS))
    return model, LEVELS[place], int(classes[place]), LEVELS[classes != classes[place]]


def hits(model, row, others, reason):
    """For each input of another class, which of a reason's features it changes."""
    return (others != row)[:, list(map(model.scope.index, reason))]


def needed(hits):
    return hits[hits.sum(axis=1) == 1].any(axis=0)


@pytest.mark.parametrize("flips", [None, 2])
def test_intervals_free_only_what_can_be_freed_and_leave_nothing_that_they_could(flips):
    total = 0
    for seed in SEEDS:
        model, row, own, others = case(seed)
        point, groups = tuple(row.tolist()), [(0, 4), (1,), (2,), (3,), (5, 6), (7,), (8,)]
        ball = flips and Ball(point, flips)
        problem = lower(model, model.scope, Goal(own)).possible.within({}, ball)
        changes = (others != row)[(others != row).sum(axis=1) <= (flips or SIZE)]
        kept = groups
        for freed in Intervals(problem, point, groups).freed(Budget()):
            kept = [group for group in groups if group not in freed]
            assert changes[:, [f for group in kept for f in group]].any(axis=1).all()
        for spared in kept:
            box = {f: ((point[f],) * 2,) for group in kept if group != spared for f in group}
            assert problem.within(box).bounds is not None
        total += len(groups) - len(kept)
    assert total > len(SEEDS)


@pytest.mark.parametrize("epsilon", [None, 1])
def test_a_reason_that_is_cut_short_counts_only_features_that_are_needed(epsilon, monkeypatch):
    find, counted = Solver.find, 0

    def find_or_stop(*args):
        if next(calls, None) is None:
            raise Stopped(Limit.MEMORY)
        return find(*args)

    monkeypatch.setattr(Solver, "find", find_or_stop)
    for seed, most in product(SEEDS, (0, 2)):
        model, row, _, others = case(seed)
        others, calls = others[abs(others - row).max(axis=1) <= (epsilon or 2)], iter(range(most))
        found = tp.explain(model, row, epsilon=epsilon)
        truth = hits(model, row, others, found.reason)
        assert truth.any(axis=1).all()
        assert (len(found.reason) if found.minimal else found.needed) <= needed(truth).sum()
        if found.needed:
            assert f"{found.needed} known to be needed" in str(found)
            counted += 1
    assert counted


def test_a_pixel_stays_whole_and_is_minimal_only_if_every_channel_is_needed(monkeypatch):
    pixels, seen = [(0, 3, 6), (1, 4, 7), (2, 5, 8)], set()
    monkeypatch.setattr("threshproof.queries.explain.reasons.pixels", lambda _: pixels)
    for seed in SEEDS:
        model, row, _, others = case(seed)
        found = tp.explain(model, row)
        kept = np.array(list(map(model.scope.index, found.reason)), int)
        truth, read = hits(model, row, others, found.reason), np.any(model.layers[0].weights, 0)
        assert truth.any(axis=1).all() and not found.stopped
        for pixel in (pixel for pixel in pixels if np.isin(pixel, kept).any()):
            assert all(f in kept for f in pixel if read[f])
            assert not truth[:, ~np.isin(kept, pixel)].any(axis=1).all()
        assert found.minimal == needed(truth).all()
        assert found.minimal or found.needed <= needed(truth).sum()
        seen.add((found.minimal, bool(found.reason)))
    assert seen >= {(True, True), (False, True)}


def test_a_reason_is_no_longer_than_plain_deletion_gives(monkeypatch):
    """Here the start is sound but poor: the most important feature that can be freed."""
    monkeypatch.setattr("threshproof.queries.choose._FEW_POINTS", len(LEVELS))
    improved = 0
    for seed in SEEDS:
        model, row, own, others = case(seed)
        point, changes = tuple(row.tolist()), others != row
        problem = lower(model, model.scope, Goal(own)).possible
        order = least_important_first(problem, point, Budget())

        def deleted(features, order=order, changes=changes):
            kept = set(order)
            for feature in features:
                if changes[:, sorted(kept - {feature})].any(axis=1).all():
                    kept.remove(feature)
            return kept

        poor = [(feature,) for feature in set(order) - deleted(order[::-1])]
        monkeypatch.setattr(Intervals, "freed", lambda *_, poor=poor: [poor])
        found = tp.explain(model, row)
        sizes = len(deleted(order)), len(deleted(order[::-1]))
        assert found.minimal and len(found.reason) == min(sizes)
        assert needed(hits(model, row, others, found.reason)).all()
        improved += sizes[0] < sizes[1]
    assert improved


def rounded_sum():
    """One unit, `sum >= 1`, which is off by 1/2, or by 1/16 if just one input is not 0."""
    features = [tp.Numeric(name, 0, 2, "float32", inferred=True) for name in "abcd"]
    layers = [tp.Layer([[1, 1, 1, 1]], [-1], rounding=[0.5 + 1 / 16]), tp.Layer([[2]], [-1])]
    source = Source("float32", 8, shape=[4], sparse=[(1, "1/16")])
    return tp.Model(features, layers, source=source, worst_error=0.5)


def test_deletion_ends_for_a_row_that_has_a_class_only_by_its_own_rounding(monkeypatch):
    find, calls = Solver.find, iter(range(100))

    def counted(*args):
        assert next(calls, None) is not None
        return find(*args)

    monkeypatch.setattr(Solver, "find", counted)
    found = tp.explain(rounded_sum(), [1.25, 0, 0, 0])
    assert (len(found.reason), found.minimal, found.stopped) == (4, False, "rounding")


def test_a_reason_whose_features_are_all_surely_needed_is_minimal_whatever_else_rounds():
    found = tp.explain(rounded_sum(), [0, 0, 0.75, 0])
    assert (len(found.reason), found.minimal) == (4, True)
