"""Counts, fewest flips and reasons on networks."""

import gzip
from fractions import Fraction
from itertools import combinations, pairwise
from statistics import median

import numpy as np
from common import main, megabytes, reference, row, timed

import threshproof as tp
from threshproof.experiments import mnist

WIDE, DEEP = "mnist-784-100-10", "mnist-784-50-50-50-50-10"


def network(name):
    model = tp.from_onnx(reference(f"networks/{name}.onnx"), domain="binary")
    path = reference(f"networks/rows-{len(model.features)}.csv")
    return model, np.loadtxt(path, int, delimiter=",", skiprows=1) if path.exists() else None


def all_inputs():
    for name in ("mnist-16-25-20-10", "mnist-25-25-25-20-10"):
        model, _ = network(name)
        seconds, results = timed(lambda model=model: tp.bounds(model), 0)
        row(
            f"class counts over all inputs, {name}",
            f"{seconds:.2f} s, exact: {all(r.exact for r in results)}",
        )


def enumerator(model):
    """Plain numpy: every input within 3 flips through float32 matrices, a block at a time."""
    size = len(model.features)
    flips = np.zeros((0, size), bool)
    for radius in range(4):
        chosen = np.array(list(combinations(range(size), radius)), int)
        block = np.zeros((len(chosen), size), bool)
        np.put_along_axis(block, chosen, True, axis=1)
        flips = np.vstack((flips, block))
    layers = [
        [np.array(part, object).T / x.scale for part in (x.weights, x.biases)] for x in model.layers
    ]
    layers = [[part.astype(np.float32) for part in layer] for layer in layers]

    def count(centre):
        counts = np.zeros(len(model.classes), int)
        for block in np.array_split(flips, 20):
            values = (block ^ centre.astype(bool)).astype(np.float32)
            for weights, biases in layers[:-1]:
                values = (values @ weights + biases >= 0).astype(np.float32)
            counts += np.bincount(
                (values @ layers[-1][0] + layers[-1][1]).argmax(axis=1), minlength=len(counts)
            )
        return counts.tolist()

    return count


def near_rows():
    for name in ("mnist-100-100-10", "mnist-100-50-20-10"):
        model, rows = network(name)
        count = enumerator(model)
        plain, _ = timed(lambda model=model, rows=rows: [enumerator(model)(r) for r in rows], 1)
        theirs, expected = timed(lambda count=count, rows=rows: [n for r in rows for n in count(r)])
        ours, results = timed(lambda model=model, rows=rows: tp.bounds(model, around=rows, flips=3))
        same = [result.count for result in results] == [(n, n) for n in expected]
        row(
            f"class counts within 3 flips, {name}",
            f"{ours * 100:.1f} ms a row, {plain / ours:.0f} times as fast as numpy, "
            f"{theirs / ours:.1f} times if numpy's flips are built beforehand; "
            f"same counts: {same}",
        )
    model, rows = network(WIDE)
    runs = [timed(lambda r=r: tp.bounds(model, around=r, flips=3, time_limit=60), 0) for r in rows]
    exact = sum(all(result.exact for result in results) for _, results in runs)
    row(
        f"class counts within 3 flips, {WIDE}",
        f"worst {max(s for s, _ in runs):.1f} s a row, {exact} of 10 exact",
    )


def fewest_flips():
    for name in (WIDE, DEEP):
        model, rows = network(name)
        runs = [timed(lambda m=model, r=r: tp.robustness(m, r, time_limit=10), 0) for r in rows]
        found = ", ".join(
            str(r.lower) if r.lower == r.upper else f"{r.lower} to {r.upper}" for _, r in runs
        )
        row(f"fewest flips, {name}", f"worst {max(s for s, _ in runs):.1f} s: {found}")


def reasons():
    for name in (WIDE, DEEP):
        model, rows = network(name)
        for flips in (None, 5):
            runs = [
                timed(lambda m=model, r=r, f=flips: tp.explain(m, r, flips=f, time_limit=0.9), 0)
                for r in rows
            ]
            sizes, minimal = median(len(r.reason) for _, r in runs), sum(r.minimal for _, r in runs)
            kind = f"a sound reason{f' against {flips} flips' if flips else ''}, {name}"
            row(
                kind,
                f"worst {max(s for s, _ in runs):.2f} s, median {sizes:.0f} pixels, "
                f"{minimal} of 10 minimal",
            )


def minimal_reasons():
    model, rows = mnist.network()[0], mnist.load("test").pixels[:15]
    runs = [timed(lambda r=r: tp.explain(model, r, time_limit=20), 0) for r in rows]
    seconds = median(s if result.minimal else float("inf") for s, result in runs)
    row(
        "a reason proved minimal, 784-16-10 with real weights",
        f"median {seconds:.1f} s; {sum(r.minimal for _, r in runs)} of 15 within 20 s",
    )


def grey_digits(count):
    data = gzip.decompress(reference("mnist/t10k-images-idx3-ubyte.gz").read_bytes())
    return np.frombuffer(data, np.uint8, 784 * count, 16).reshape(count, 784)


def certain(name, model, rows, seconds, channels=1, **options):
    tp.explain(model, rows[0], time_limit=0.1, **options)  # to warm up
    runs = [timed(lambda r=r: tp.explain(model, r, time_limit=seconds, **options), 0) for r in rows]
    found = [result for _, result in runs if result.reason is not None]
    needed = (len(each.reason) if each.minimal else each.needed or 0 for each in found)
    row(
        f"{name}, with {seconds} s for each",
        f"median {median(len(each.reason) for each in found) / channels:g} "
        f"of {len(model.features) // channels:,} pixels, in {median(s for s, _ in runs):.1f} s; "
        f"median {median(needed):g} features known to be needed; "
        f"{sum(each.minimal for each in found)} of {len(rows)} minimal "
        f"({sum(not each.reason for each in found)} empty), "
        f"{sum(each.stopped == 'rounding' for each in found)} stopped by rounding",
    )


def certain_reasons():
    for name in ("mnist-100-100-10", "mnist-100-50-20-10", WIDE, DEEP):
        certain(f"a certain reason, {name}", *network(name), 1)
    model = tp.from_onnx(reference("networks/mnist-conv-sparse.onnx.gz"), domain=(0, 255))
    certain("a certain reason, mnist-conv-sparse", model, grey_digits(10), 1)


def certain_signs():
    images = np.load(reference("traffic-signs/images.npz"))
    for side in (30, 48, 64):
        [path] = reference("traffic-signs/onnx").glob(f"3_{side}_*")
        model, rows = tp.from_onnx(path, domain=(0, 255)), images[f"images{side}"][:3]
        certain(f"a reason within 1, {side}x{side} signs", model, rows, 5, channels=3, epsilon=1)


def within(name):
    model = tp.from_onnx(reference(f"exports/{name}.onnx"), domain=(0.0, 1.0))
    rows = (grey_digits(20) / 255).astype(np.float32)
    certain(f"a reason within 0.05, {name}", model, rows, 5, epsilon=0.05)


def within_dense():
    within("dynamic-batch")


def within_deep():
    within("TFC_1W1A")


def ten_million_weights():
    random, widths = np.random.default_rng(0), (784, 2048, 2048, 2048, 10)
    weights = [random.choice(np.float32([-1, 1]), shape) for shape in pairwise(widths)]
    biases, pixels = [np.zeros(width) for width in widths[1:]], random.integers(0, 2, 784)

    def ask():
        model = tp.from_arrays(weights, biases, activation="sign", domain="binary")
        return tp.robustness(model, pixels, time_limit=10)

    seconds, found = timed(ask, 1)
    row(
        "build 784-2048-2048-2048-10, and find a row's fewest flips",
        f"{seconds:.1f} s, {megabytes(ask):.0f} MB: {found.lower} to {found.upper}",
    )


def propagation():
    from threshproof.circuit.lowering import Goal, lower

    random, times = np.random.default_rng(0), []
    weights = [random.choice([-1, 1], (784, 100)), random.choice([-1, 1], (100, 10))]
    for domain, low, high in (("binary", 0, 1), ((0.0, 1.0), Fraction(0.1), Fraction(0.7))):
        model = tp.from_arrays(weights, [[0] * 100, [0] * 10], activation="sign", domain=domain)
        problem = lower(model, model.scope, Goal(0)).possible
        box = {f: ((low, high if f % 8 == 0 else low),) for f in range(784)}
        seconds, _ = timed(lambda whole=problem, box=box: whole.within(box).bounds, 51)
        times.append(seconds)
    row(
        "bounds on every unit of 784-100-10 in a box",
        f"{times[0] * 1e3:.2f} ms for bits; {times[1] / times[0]:.1f} times that for floats",
    )


if __name__ == "__main__":
    main(
        all_inputs,
        near_rows,
        fewest_flips,
        reasons,
        minimal_reasons,
        certain_reasons,
        certain_signs,
        within_dense,
        within_deep,
        ten_million_weights,
        propagation,
    )
