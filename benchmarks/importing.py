"""The pooled and quantized exports: how long an import takes, and how often rounding matters."""

import gzip

import numpy as np
from common import main, reference, row, timed

import threshproof as tp

NAMES = ["average-pool", "global-pool", "qcdq-2bit", "qcdq-4bit-conv", "qonnx-8bit"]


def pooled_and_quantized():
    data = gzip.decompress(reference("mnist/t10k-images-idx3-ubyte.gz").read_bytes())
    images = np.frombuffer(data, np.uint8, offset=16).reshape(-1, 784)[:100] / np.float32(255)
    for name in NAMES:
        path = reference(f"exports/{name}.onnx")
        seconds, model = timed(lambda path=path: tp.from_onnx(path, domain=(0.0, 1.0)), 1)
        doubts = model.predict(images).tolist().count(None)
        row(f"import {name}", f"{seconds:.1f} s; rounding may decide {doubts} of 100 images")


if __name__ == "__main__":
    main(pooled_and_quantized)
