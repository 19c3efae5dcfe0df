"""MNIST test images within 1/255 and 8/255, on each export: 20 of them, with 0.5 s for each.

python benchmarks/exports.py [--images 100] [--seconds 10] [NAME]...
"""

import argparse
import gzip
import time
from collections import Counter
from fractions import Fraction

import numpy as np
from common import reference, row

import threshproof as tp

GREY_LEVELS = {"autograd-function"}
"""These take pixels from 0 to 255, and the others from 0 to 1."""


def intervals_settle(verdict):
    return verdict.claim.lower().possible.bounds is None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--images", type=int, default=20)
    parser.add_argument("--seconds", type=float, default=0.5)
    options = parser.parse_args()
    data = gzip.decompress(reference("mnist/t10k-images-idx3-ubyte.gz").read_bytes())
    images = np.frombuffer(data, np.uint8, offset=16).reshape(-1, 784)
    images = images[: options.images].astype(np.float32)
    for path in sorted(reference("exports").glob("*.onnx")):
        if options.names and path.stem not in options.names:
            continue
        top = 255 if path.stem in GREY_LEVELS else 1
        model, rows = tp.from_onnx(path, domain=(0.0, float(top))), images / np.float32(255 / top)
        tp.verify(model, around=rows[0], epsilon=0, time_limit=5)  # to warm up
        for levels in (1, 8):
            tally, quick = Counter(), []
            for image in rows:
                started = time.process_time()
                found = tp.verify(
                    model,
                    around=image,
                    epsilon=Fraction(levels * top, 255),
                    time_limit=options.seconds,
                )
                seconds = time.process_time() - started
                outcome = str(found.stopped or found.verdict)
                tally[outcome] += 1
                quick += [seconds] * (outcome == "proved" and intervals_settle(found))
            row(
                path.stem,
                f"{levels}/255",
                ", ".join(f"{count} {kind}" for kind, count in sorted(tally.items())),
                f"intervals settle {len(quick)}, in {1e3 * max(quick, default=0):.0f} ms at most",
            )


if __name__ == "__main__":
    main()
