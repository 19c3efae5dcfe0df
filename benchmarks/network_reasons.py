"""Reasons of precision 0.95 for the reference networks: their sizes, and the time for each."""

import statistics
import time

import numpy as np
from common import main, reference, row

import threshproof as tp
from threshproof.experiments import mnist


def measure(name, model, rows, channels=1, **options):
    """One call for all the rows, so that a distribution is fitted once."""
    tp.explain(model, rows[:1], precision=0.95, time_limit=1)
    wall, cpu = time.perf_counter(), time.process_time()
    answers = list(tp.explain(model, rows, precision=0.95, time_limit=50, **options))
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    sizes = [len(answer.reason) // channels for answer in answers if answer.reason is not None]
    row(
        name,
        f"median {statistics.median(sizes):g} of {len(model.features) // channels:,} pixels",
        f"{min(sizes)} to {max(sizes)}",
        f"{sum(bool(answer.confidence) for answer in answers)} of {len(rows)} have an estimate",
        f"{wall / len(rows):.2f} s each ({cpu / len(rows):.2f} s of CPU)",
    )


def digits(name, file, domain, on):
    model = tp.from_onnx(reference(f"networks/{file}"), domain=domain)
    images = mnist.load("test").pixels.astype(np.uint8) * on
    measure(name, model, images[:10], distribution=images[1000:2000])


def dense():
    digits("784-100-10", "mnist-784-100-10.onnx", "binary", 1)


def deep():
    digits("784-50-50-50-50-10", "mnist-784-50-50-50-50-10.onnx", "binary", 1)


def sparse():
    digits("mnist-conv-sparse", "mnist-conv-sparse.onnx.gz", (0, 255), 255)


def signs(side, count):
    [path] = reference("traffic-signs/onnx").glob(f"3_{side}_*")
    images = np.load(reference("traffic-signs/images.npz"))[f"images{side}"]
    measure(f"{side}x{side} signs", tp.from_onnx(path, domain=(0, 255)), images[:count], 3)


def signs_30():
    signs(30, 8)


def signs_48():
    signs(48, 3)


def signs_64():
    signs(64, 3)


if __name__ == "__main__":
    main(dense, deep, sparse, signs_30, signs_48, signs_64)
