"""Reasons, properties, and the command's start-up."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import main, reference, row, timed
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import threshproof as tp
from threshproof.experiments import mnist


def listing():
    model = tp.load(reference("xlc/spam_48.xlc"))
    first = pd.read_csv(reference("xlc/spam_48.csv")).iloc[0]
    seconds, (matrix, _) = timed(lambda: tp.reason_matrix(model, first, k=2_000_000))
    row(
        "listing reasons to an array, spam_48.xlc",
        f"{len(matrix) / seconds / 1e6:.1f} million a second",
    )


def mnist_rows():
    estimator = mnist.fit((0, 1), sparse=False)
    model = tp.from_sklearn(estimator, domain="binary")
    for dtype in ("uint8", "float64"):
        rows = mnist.load("test").pixels.astype(dtype)
        theirs, _ = timed(lambda rows=rows: estimator.predict(rows), 15)
        ours, results = timed(lambda rows=rows: tp.explain(model, rows), 15)
        row(
            f"a shortest reason for 10,000 MNIST rows, {dtype}",
            f"{ours * 1000:.0f} ms, {ours / theirs:.1f} times `predict`",
        )
    row(
        "reading all those reasons as dicts",
        f"{timed(lambda: [r.reason for r in results], 1)[0]:.2f} s",
    )


def likely():
    model, rows = mnist.neuron((0, 1), sparse=False)[0], mnist.load("test").only((0, 1)).pixels[:40]
    runs = [timed(lambda r=r: tp.explain(model, r, precision=0.99), 0) for r in rows]
    sizes = {
        c: [
            (len(r.reason), len(tp.explain(model, r.point).reason)) for _, r in runs if r.label == c
        ]
        for c in (0, 1)
    }
    medians = "; ".join(
        f"digit {c}: {np.median(s, axis=0)[0]:.0f} pixels against {np.median(s, axis=0)[1]:.0f}"
        for c, s in sizes.items()
    )
    row(
        "a certified 0.99 reason, dense 0 against 1, worst of 40 rows",
        f"{max(s for s, _ in runs):.2f} s; {medians}",
    )


def million():
    size = 10**6
    weights = np.random.default_rng(0).normal(size=size)
    one = sparse.csr_array(([1] * 200, ([0] * 200, range(0, size, size // 200))), (1, size))
    building, neuron = timed(lambda: tp.Neuron(weights, 0), 0)
    first, _ = timed(lambda: tp.explain(neuron, one)[0], 0)
    seconds, result = timed(lambda: tp.explain(neuron, one)[0])
    row(
        "one reason, a million sparse features",
        f"{seconds:.2f} s for {len(result.reason):,} literals; "
        f"once: {building:.1f} s to build, {first:.1f} s first call",
    )


def sparse_rows():
    data, new = (
        sparse.random(count, 20_000, 0.005, "csr", random_state=np.random.default_rng(seed))
        for seed, count in enumerate((2000, 50))
    )
    estimator = LogisticRegression().fit(data, np.arange(2000) % 2)
    importing, model = timed(lambda: tp.from_sklearn(estimator, data=data))
    first, _ = timed(lambda: tp.explain(model, data[0]), 0)
    known, wider = (
        1000 * np.median([timed(lambda x=x: tp.explain(model, x)[0], 0)[0] for x in rows[:50]])
        for rows in (data, new)
    )
    row(
        "import a sparse model of 20,000 features; then a reason for one row",
        f"{importing:.1f} s, and {first:.1f} s for the first row; then {known:.0f} ms, "
        f"or {wider:.0f} ms for a row that widens the ranges",
    )


def images():
    chance, shape = np.random.default_rng(0), (3, 32, 32)
    kernels = [tp.Convolution(chance.choice([-1, 1], (160, 3, 3, 3)), shape)]
    kernels.append(tp.Convolution(chance.choice([-1, 1], (32, 160, 2, 2)), (160, 30, 30), stride=2))
    layers = [tp.Layer(kernel, [0] * len(kernel)) for kernel in kernels]
    layers.append(tp.Layer(chance.choice([-1, 1], (10, len(layers[-1]))), [0] * 10))
    model = tp.Model([tp.Numeric(f"x{i}", 0, 255, "int") for i in range(3072)], layers)
    pixels = chance.integers(0, 256, (1000, 3072), np.uint8)
    row(
        f"`predict` on 1,000 images, {sum(map(len, layers[:-1])):,} convolutional units",
        f"{timed(lambda: model.predict(pixels), 1)[0]:.1f} s",
    )


def adult():
    data = pd.read_csv(reference("tabular/adult.csv.gz"), skipinitialspace=True, na_values="?")
    labels, numbers = data.pop("income"), list(data.select_dtypes("number"))
    steps = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), numbers),
        remainder=make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder()),
    )
    pipeline = make_pipeline(steps, LogisticRegression(max_iter=1000)).fit(data, labels)
    importing, model = timed(lambda: tp.from_sklearn(pipeline, data=data), 0)
    theirs, _ = timed(lambda: pipeline.predict(data), 5)
    seconds, results = timed(lambda: tp.explain(model, data), 5)
    shortest = sum(result.shortest for result in results)
    row(
        "a shortest reason for each row of Adult",
        f"{seconds:.2f} s for {shortest:,} rows, {seconds / theirs:.1f} times `predict`; "
        f"import {importing:.1f} s",
    )
    seconds, _ = timed(lambda: model.predict(data), 5)
    row("the class of each", f"{seconds:.2f} s, {seconds / theirs:.1f} times `predict`")
    for frozen in ([], ["age", "sex", "race", "capital-gain"]):
        seconds, results = timed(lambda names=frozen: tp.recourse(model, data, frozen=names), 0)
        found = sum(result.smallest for result in results)
        row(
            f"recourse for each, {len(frozen)} frozen",
            f"{seconds:.1f} s, {found:,} smallest changes",
        )
    seconds, results = timed(lambda: tp.robustness(model, data))
    reading, _ = timed(lambda: list(results), 0)
    row(
        "the fewest flips for each", f"{seconds:.2f} s, and {reading:.1f} s to replay and read them"
    )
    seconds, totals = timed(lambda: tp.verify(model, ignores="sex", around=data).totals)
    row("whether sex alone changes each", f"{seconds:.1f} s, with the totals: {totals}")
    jobs = data["occupation"].dropna().unique()
    claims = [{"increasing": name} for name in numbers] + [
        {"ignores": name} for name in ("sex", "race", "fnlwgt", "workclass")
    ]
    for step in range(30):
        claims += [
            {
                "condition": f"`capital-gain` >= {40_000 + 2000 * step} "
                f"and occupation == '{jobs[step % 14]}'",
                "then": ">50K",
            },
            {
                "condition": f"age + `hours-per-week` < {30 + 3 * step} "
                "and `capital-gain` + `capital-loss` < 500",
                "never": ">50K",
            },
            {
                "condition": f"count(age < 25, sex == 'Female', "
                f"`education-num` < {2 + step // 2}) >= 2 and `capital-gain` == 0 "
                "and not relationship in ['Wife', 'Husband'] and `capital-loss` < 100",
                "then": "<=50K",
            },
        ]
    seconds, verdicts = timed(
        lambda: [tp.verify(model, count=False, **claim).verdict for claim in claims], 0
    )
    tally = ", ".join(f"{verdicts.count(kind)} {kind}" for kind in sorted(set(verdicts)))
    row("100 properties of the Adult pipeline", f"{seconds:.1f} s: {tally}")


def start_up():
    command = str(Path(sys.executable).with_name("threshproof"))
    with tempfile.TemporaryDirectory() as folder:
        tp.save(tp.Neuron([3, 2, -4], 1), Path(folder, "small.neuron"))
        for arguments in (["--help"], ["explain", "small.neuron"]):
            seconds, _ = timed(
                lambda a=arguments: subprocess.run(
                    [command, *a], cwd=folder, capture_output=True, check=True
                ),
                5,
            )
            row(f"`threshproof {' '.join(arguments)}`, whole process", f"{seconds:.2f} s")


if __name__ == "__main__":
    main(listing, mnist_rows, likely, million, sparse_rows, images, adult, start_up)
