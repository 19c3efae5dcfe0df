"""Questions that are quick once they are simplified: answered, certified and checked."""

import time

import numpy as np
from common import row

import threshproof as tp
from threshproof.conditions.properties import stated_property
from threshproof.conditions.regions import Within
from threshproof.model.matrices import Convolution


def seconds(work):
    started = time.process_time()
    result = work()
    return f"{time.process_time() - started:.2f} s", result


def large_box():
    random = np.random.default_rng(0)
    features = [tp.Numeric(f"x{i}", 0, 255, "float32") for i in range(3 * 64 * 64)]
    first = Convolution(random.choice([-1, 1], (32, 3, 5, 5)), (3, 64, 64), stride=2)
    second = Convolution(random.choice([-1, 1], (16, 32, 3, 3)), (32, 30, 30), stride=3)
    last = random.choice([-1, 1], (1, len(second)))
    model = tp.Model(features, [tp.Layer(w, [0] * len(w)) for w in (first, second, last)])
    model.gives(0, surely=False)
    for name in ("first", "second"):
        pixels = random.uniform(0, 255, len(features)).tolist()
        box = Within({f.name: (x - 1, x + 1) for f, x in zip(features, pixels, strict=True)})
        taken, _ = seconds(
            lambda box=box: stated_property(model, box, {"then": 1}).breaches(surely=False)
        )
        row(f"simplify a {name} box of 12,288 floats on a convolution", taken)


if __name__ == "__main__":
    large_box()
