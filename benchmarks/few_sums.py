"""Counts that turn on two or three sums: `python benchmarks/few_sums.py [NAME...]`."""

import random
import tempfile
from pathlib import Path

import numpy as np
from common import main, row, timed

import threshproof as tp


def _knapsack(constraints, variables):
    """A model of so many capacity constraints, and its count from a plain table of loads."""
    draw = random.Random(0)
    weights = [[draw.randint(1, 20) for _ in range(variables)] for _ in range(constraints)]
    capacities = [sum(own) // 2 for own in weights]
    lines = [f"* #variable= {variables} #constraint= {constraints}"]
    for own, capacity in zip(weights, capacities, strict=True):
        terms = " ".join(f"-{weight} x{place}" for place, weight in enumerate(own, 1))
        lines.append(f"{terms} >= -{capacity} ;")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "knapsack.opb"
        path.write_text("\n".join(lines) + "\n")
        model = tp.load(path)
    loads = np.zeros([capacity + 1 for capacity in capacities], np.int64)
    loads.flat[0] = 1
    for item in zip(*weights, strict=True):
        without = loads[tuple(slice(-weight) for weight in item)].copy()
        loads[tuple(slice(weight, None) for weight in item)] += without
    return model, int(loads.sum())


def constraints():
    """The target is an exact count in 1 s."""
    for number, variables in ((2, 40), (3, 36)):
        model, count = _knapsack(number, variables)
        seconds, found = timed(lambda model=model: tp.bounds(model, time_limit=20)[1])
        outcome = "exact" if found.count == (count, count) else f"NOT {count:,}: {found}"
        row(f"{number} constraints on {variables} variables", outcome, f"{seconds:.2f} s")


def three_classes():
    """The target is a gap of 0.05 for each class in 5 s."""
    from sklearn import datasets, linear_model, pipeline, preprocessing

    rows, labels = datasets.load_wine(return_X_y=True, as_frame=True)
    steps = preprocessing.StandardScaler(), linear_model.LogisticRegression()
    model = tp.from_sklearn(pipeline.make_pipeline(*steps).fit(rows, labels), data=rows)
    for name, distribution in (("the data's frequencies", rows), ("uniform", None)):
        seconds, found = timed(
            lambda own=distribution: tp.bounds(model, distribution=own, time_limit=5), repeats=0
        )
        gap = max(float(each.probability.gap) for each in found)
        row(f"three classes of wine, {name}", f"gap {gap:.3f}", f"{seconds:.1f} s")


if __name__ == "__main__":
    main(constraints, three_classes)
