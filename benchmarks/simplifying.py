"""Questions that are quick once they are simplified: seconds to answer, certify and check each."""

import time
from functools import partial

import numpy as np
import pandas as pd
from common import main, reference, row

import threshproof as tp


def seconds(work):
    started = time.process_time()
    result = work()
    return f"{time.process_time() - started:.2f}", result


def certified(name, question, model, *arguments, **options):
    answering, result = seconds(partial(question, model, *arguments, **options))
    certifying, certificate = seconds(partial(tp.certify, model, result))
    checking, checked = seconds(partial(tp.check, model, certificate))
    outcome = getattr(result, "verdict", "answered") if checked else "not certified"
    row(name, outcome, answering, certifying, checking)


def scorecard(seed=0, size=12, rounding=0):
    """The first feature's points rise, and the last has none. A seed adds noise to the others."""
    points = np.random.default_rng(0).uniform(0, 40, (size, 5))
    points[0].sort()
    bias = -points.mean(axis=1).sum()
    points += seed * np.random.default_rng(seed).normal(size=points.shape)
    features = [tp.Numeric(f"f{i}", 0, 100, "int", [20, 40, 60, 80]) for i in range(size)]
    layer = tp.Layer([[*map(tp.Table, points), tp.Table([0, 0])]], [bias], rounding=[rounding])
    return tp.Model([*features, tp.Categorical("sex", "fm")], [layer])


def box_on_one_unit(size=784, epsilon=0.01):
    random = np.random.default_rng(5)
    weights, centre = random.normal(size=size), random.integers(20, 230, size) / 255
    bias = 1.5 * epsilon * abs(weights).sum() - centre @ weights
    features = [tp.Numeric(f"x{i}", 0, 1) for i in range(size)]
    model = tp.Model(features, [tp.Layer([weights], [bias], rounding=[1e-9])])
    ranges = (f"{x - epsilon:.6f} <= x{i} <= {x + epsilon:.6f}" for i, x in enumerate(centre))
    box = " and ".join(ranges)
    certified("a box of 784 floats as a condition", tp.verify, model, box, then=1)
    certified("the same, refuted and counted", tp.verify, model, box, then=0)


def one_rule():
    model = scorecard().with_rules("f5 == 0 or f5 >= 18")
    rows = [[*each, "f"] for each in np.random.default_rng(1).integers(18, 100, (20, 12)).tolist()]
    for question in (tp.explain, tp.robustness, tp.recourse):
        certified(f"`{question.__name__}` of 20 rows under one rule", question, model, rows)
    certified("`increasing` under one rule", tp.verify, model, increasing="f0")
    row("`bounds` under one rule", "answered", seconds(partial(tp.bounds, model))[0], "", "")


def effects():
    points = np.random.default_rng(0).normal(size=(8, 61))
    points[0].sort()
    features = [tp.Numeric(f"f{i}", 0.0, 61.0, bins=range(1, 61)) for i in range(8)]
    model = tp.Model(features, [tp.Layer([list(map(tp.Table, points))], [0])])
    certified("`increasing` in a table of 61 bins", tp.verify, model, increasing="f0")
    certified("`ignores` an unused feature", tp.verify, scorecard(), ignores="sex")


def retrained():
    for size in (12, 16, 24):
        taken, found = seconds(partial(tp.diff, scorecard(0, size), scorecard(1, size)))
        gap = f"gap {float(found.violations.probability.gap):.1g}"
        row(f"`diff` of two scorecards of {size} features", gap, taken, "", "")


def large_box():
    from threshproof.model.binding import InBox
    from threshproof.properties.outcomes import Outcome

    random = np.random.default_rng(0)
    features = [tp.Numeric(f"x{i}", 0, 255, "float32") for i in range(3 * 64 * 64)]
    first = tp.Convolution(random.choice([-1, 1], (32, 3, 5, 5)), (3, 64, 64), stride=2)
    last = random.choice([-1, 1], (1, len(first)))
    model = tp.Model(features, [tp.Layer(w, [0] * len(w)) for w in (first, last)])
    pixels = random.integers(1, 255, len(features)).tolist()
    box = InBox(model.scope, {f: ((x - 1, x + 1),) for f, x in enumerate(pixels)}, None, "near")
    claim = Outcome(model, model.scope, box, 1, always=True)
    taken, _ = seconds(lambda: claim.lower().possible)
    row("a box of 12,288 floats on a convolution", "simplified", taken, "", "")


def ball_on_a_network():
    model = tp.from_onnx(reference("networks/mnist-784-100-10.onnx"), domain="binary")
    image = pd.read_csv(reference("networks/rows-784.csv")).iloc[0]
    changes = "count(" + ", ".join(f"{name} != {value}" for name, value in image.items()) + ")"
    certified("one flip on 784-100-10 as a condition", tp.verify, model, f"{changes} <= 1", then=0)
    certified("40 flips, refuted and counted", tp.verify, model, f"{changes} <= 40", then=0)


if __name__ == "__main__":
    warm = tp.Neuron([1, 2, 3], 3)
    tp.certify(warm, [tp.verify(warm, "x0 + x1 >= 1", then=c) for c in (0, 1)])
    main(box_on_one_unit, one_rule, effects, retrained, large_box, ball_on_a_network)
