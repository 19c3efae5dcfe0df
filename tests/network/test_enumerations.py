"""The searches in bulk, each without the branching: corners of a box, and hidden patterns."""

import os
from fractions import Fraction
from itertools import pairwise, product

import numpy as np
import pytest
from scipy.optimize import linprog

import threshproof as tp
from tests.support import brute
from threshproof.circuit.lowering import Goal, lower
from threshproof.core.axes import pinned
from threshproof.core.budget import Budget
from threshproof.network import patterns
from threshproof.network.corners import Corners
from threshproof.network.patterns import Patterns

SEEDS = range(int(os.environ.get("THRESHPROOF_EXAMPLES", 60)) // 2)
SIZE = 6


def outcome(enumeration):
    """A point, None for a proof, or "stuck"."""
    for _ in range(200):
        if (point := enumeration.step(Budget())) is not None or enumeration.is_empty:
            return point
    return "stuck"


def layers_of(random, widths, rounding=0):
    reach = int(random.choice([1, 3, 2**55]))
    return [
        tp.Layer(
            random.integers(-reach, reach + 1, (size, width)).tolist(),
            random.integers(-reach, reach + 1, size).tolist(),
            rounding=[rounding * reach] * size,
        )
        for width, size in pairwise(widths)
    ]


def check_corners(model, codes, random, seen):
    """`codes` are enough to give every class that a feature's range can."""
    point = tuple(codes[place] for place in random.integers(len(codes), size=SIZE))
    own, kept = brute.possible(model, point)[0], random.choice(SIZE, 3, replace=False).tolist()
    points = product(*([point[f]] if f in kept else codes for f in range(SIZE)))
    classes = [list(brute.possible(model, each)) for each in points]
    for surely in (False, True):
        part = lower(model, model.scope, Goal(own)).side(surely).within(pinned(point, kept))
        if not part.circuit.units or part.bounds is None:
            continue
        if (corners := Corners.of(part, part.bounds, Budget())) is None:
            seen.add("unfit")
            continue
        found = outcome(corners)
        assert (found is None) == all(own in each if surely else each == [own] for each in classes)
        assert found is None or part.holds(found)
        seen.add(found is None)


@pytest.mark.parametrize("rounding", [0, 1])
def test_corners_decide_a_box_of_bits(rounding):
    features, seen = [tp.Binary(f"x{f}") for f in range(SIZE)], set()
    for random in map(np.random.default_rng, SEEDS):
        layers = layers_of(random, [SIZE, 6, 4, 3], rounding * random.choice([0, 0.25]))
        check_corners(tp.Model(features, layers), [0, 1], random, seen)
    assert seen == {True, False}


def test_corners_decide_numbers_only_if_each_switches_one_unit():
    features, seen = [tp.Numeric(f"x{f}", 0, 3, "int") for f in range(SIZE)], set()
    for random in map(np.random.default_rng, SEEDS):
        read = [*range(SIZE), *random.integers(SIZE, size=random.integers(3))]
        signs = random.choice([-1, 1], len(read))
        weights, cuts = (
            np.identity(SIZE, int)[read] * signs[:, None],
            random.integers(0, 4, len(read)),
        )
        first = tp.Layer(weights.tolist(), (-signs * cuts).tolist())
        model = tp.Model(features, [first, *layers_of(random, [len(read), 5, 3])])
        check_corners(model, range(4), random, seen)
    assert seen == {True, False, "unfit"}


def room_for_another_class(first, last, own, ends, error):
    """The most by which a point clears every unit of some pattern in which `own` loses."""
    (weights, biases), best = first, -np.inf
    for pattern in product((0, 1), repeat=len(biases)):
        if (last[0] @ pattern + last[1]).argmax() != own:
            signs = 2 * np.array(pattern) - 1
            rows = np.column_stack((-signs[:, None] * weights, np.ones(len(signs))))
            aim = [0] * len(ends) + [-1]
            best = max(best, -linprog(aim, rows, signs * biases, bounds=[*ends, (None, 9)]).fun)
    return best + error


def test_patterns_decide_one_box_after_another_on_both_sides_of_rounding(monkeypatch):
    monkeypatch.setattr(patterns, "_BATCH", 2)
    features, seen = [tp.Numeric(f"x{f}", 0, 1, "float32") for f in range(SIZE)], []
    for random in map(np.random.default_rng, SEEDS[: len(SEEDS) // 2]):
        first = random.integers(-3, 4, (4, SIZE)), random.integers(-2, 2, 4) + 0.4375
        last = random.integers(-2, 3, (3, 4)), random.integers(-1, 2, 3)
        error, scale = random.choice([0, 0.09375]), int(random.choice([1, 2**60]))
        scaled = (part.astype(object) * scale for part in first)
        hidden = tp.Layer(*(part.tolist() for part in scaled), rounding=[float(error * scale)] * 4)
        model = tp.Model(features, [hidden, tp.Layer(*(part.tolist() for part in last))])
        point, surely = (Fraction(1, 2),) * SIZE, bool(random.integers(2))
        own = brute.possible(model, point)[0]
        whole = lower(model, model.scope, Goal(own)).side(surely)
        assert Patterns.fits(whole.circuit.stages)
        search = Patterns(whole)
        for size in (5, 2, 4, 3):
            kept = random.choice(SIZE, size, replace=False).tolist()
            ends = [(0.5, 0.5) if f in kept else (0, 1) for f in range(SIZE)]
            part = whole.within(pinned(point, kept))
            found = outcome(search.turned_to(part, np.ones(99, bool)))
            room = room_for_another_class(first, last, own, ends, -error if surely else error)
            if room > 1e-4:
                assert found not in (None, "stuck") and part.holds(found)
            elif room < -1e-4 and not error:
                assert found is None
            seen.append(found is None)
    assert len(seen) / 5 < sum(seen) < len(seen) * 4 / 5


def test_patterns_do_not_refute_a_box_that_meets_another_class_in_one_point():
    features = [tp.Numeric(name, 0, 1, "float32") for name in "ab"]
    hidden = tp.Layer([[3, 1], [-3, 1], [0, -1]], [-1, Fraction(1, 2), Fraction(1, 4)])
    model = tp.Model(features, [hidden, tp.Layer([[1, 1, 1]], [-3])])
    whole = lower(model, model.scope, Goal(0)).possible
    found = outcome(Patterns(whole).turned_to(whole, np.ones(99, bool)))
    assert found in ((Fraction(1, 4), Fraction(1, 4)), "stuck")
