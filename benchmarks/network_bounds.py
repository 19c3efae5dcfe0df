"""Certain bounds on how much of the box around an MNIST test image keeps the image's class.

python benchmarks/network_bounds.py [NAME]...
"""

import gzip
import statistics
import time
from fractions import Fraction

import numpy as np
from common import main, reference, row

import threshproof as tp
from threshproof.experiments import mnist


def most_of_a_box():
    """Target: at 16/255, at least 0.99 of the box for 80 of 100 images, in 0.2 s each."""
    data = gzip.decompress(reference("mnist/t10k-images-idx3-ubyte.gz").read_bytes())
    pixels = np.frombuffer(data, np.uint8, offset=16).reshape(-1, 784)[:100]
    images = pixels.astype(np.float32) / np.float32(255)
    model = tp.from_onnx(reference("exports/dynamic-batch.onnx"), domain=(0.0, 1.0))
    tp.bounds(model, around=images[0], epsilon=0.5, time_limit=1)  # to warm up
    for levels in (8, 16):
        times, epsilon = [], Fraction(levels, 255)
        for image, label in zip(images, model.predict(images), strict=True):
            started = time.process_time()
            found = tp.bounds(model, around=image, epsilon=epsilon, gap=0.01, time_limit=0.2)
            if any(x.label == label and x.probability.lower >= Fraction(99, 100) for x in found):
                times.append(time.process_time() - started)
        row(
            f"`dynamic-batch.onnx`, 100 images at {levels}/255",
            f"the class certainly holds on 0.99 of the box for {len(times)}",
            f"median {statistics.median(times):.3f} s, at most {max(times):.3f} s",
        )


def as_time_passes():
    """Every pixel of the study's first 2 is flipped with probability 0.005."""
    model, test = mnist.network()[0], mnist.load("test")
    image = test.pixels[test.labels == 2][0]
    noise = {name: abs(int(on) - 0.005) for name, on in zip(model.names, image, strict=True)}
    for seconds in (0.3, 3, 15):
        found = tp.bounds(model, distribution=noise, time_limit=seconds)[2]
        row(model.name, f"{seconds} s", f"at least {float(found.probability.lower):.4f}")


if __name__ == "__main__":
    main(most_of_a_box, as_time_passes)
