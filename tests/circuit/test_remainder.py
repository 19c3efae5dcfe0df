"""What intervals leave of a network passes at the same points, and the solvers find one of them."""

import random
from itertools import product

import numpy as np
import pytest

import threshproof as tp
from tests.support import brute
from threshproof.circuit.lowering import Goal, lower
from threshproof.circuit.remainder import remainder
from threshproof.core.budget import Budget
from threshproof.queries.choose import choose
from threshproof.solvers.engines import has_cp_sat

FEATURES = 6


def sparse_network(draw):
    """It has equal and opposite units, ties, huge weights, and perhaps rounding."""
    layers, width = [], FEATURES
    for size in (*(draw.randint(4, 8) for _ in range(draw.randint(1, 3))), 3):
        factor = draw.choice((1, 1, 1, 6, 2**70))
        sizes = (0, 0, 0, 1, -1, 1, -1, 2, *draw.choice(((), (), (), (2**60 + 1,))))
        rows = [[draw.choice(sizes) * factor for _ in range(width)] for _ in range(size)]
        rows[1] = [draw.choice((1, -1, 2)) * weight for weight in rows[0]]
        rows[2] = [-weight for weight in rows[0]] if draw.random() < 0.5 else rows[2]
        biases = [draw.randint(-1, 1) * factor - sum(row) // 2 for row in rows]
        strict = [size > 3 and draw.random() < 0.5 for _ in rows]
        rounding = [factor * (draw.random() < 0.05) for _ in rows]
        weights = np.array(rows) if max(sizes) * factor < 99 and draw.random() < 0.5 else rows
        layers.append(tp.Layer(weights, biases, strict=strict, rounding=rounding))
        width = size
    features = [tp.Binary(f"x{place}") for place in range(FEATURES)]
    return tp.Model(features=features, layers=layers, classes=(0, 1, 2))


@pytest.mark.parametrize("first", range(0, 120, 40))
def test_the_remainder_and_the_solvers_agree_with_brute_force(first):
    kinds = set()
    for draw in map(random.Random, range(first, first + 40)):
        model = sparse_network(draw)
        fixed = {f: draw.randint(0, 1) for f in draw.sample(range(FEATURES), draw.randint(0, 4))}
        box = {feature: ((code, code),) for feature, code in fixed.items()}
        points = list(product(*([fixed[f]] if f in fixed else [0, 1] for f in range(FEATURES))))
        own = brute.decide(model, points[0])
        is_exact = not any(any(layer.rounding) for layer in model.layers)
        for surely in (True, False):
            problem = lower(model, model.scope, Goal(own)).side(surely).within(box)
            if is_exact:
                passing = {point for point in points if brute.decide(model, point) != own}
            else:  # the replay works on the model's own weights
                passing = set(filter(problem.holds, points))
            if problem.bounds is None:
                assert not passing
                continue
            rest = remainder(problem.circuit, problem.axes, box, problem.bounds, Budget())
            assert set(filter(rest.holds, points)) == passing
            kinds.add(bool(passing))
            for engine in ("sat", "smt", *["cp-sat"] * has_cp_sat()):
                found = choose(problem, engine).find({}, Budget())
                assert found in passing if passing else found is None
    assert kinds == {True, False}
