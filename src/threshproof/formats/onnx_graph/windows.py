"""The windows of Conv and MaxPool, over one or two axes."""

from typing import Any

import numpy as np

from threshproof.model.errors import InputError
from threshproof.model.matrices import Array, Convolution


def geometry(sides: tuple[int, ...], taps: Any, attributes: dict[str, Any]) -> dict[str, Any]:
    """The strides, dilations and pads that the attributes come to."""
    count, mode = len(sides), attributes["auto_pad"]
    if count not in (1, 2):
        raise InputError("only images with one or two axes after the channels are supported")
    strides, gaps = (attributes.get(key, [1] * count) for key in ("strides", "dilations"))
    pads = list(attributes.get("pads", [0] * 2 * count))
    lengths = {len(taps), len(strides), len(gaps), len(pads) / 2}
    if lengths != {count} or min(*taps, *strides) < 1 or (mode != b"NOTSET" and any(pads)):
        raise InputError("its kernel, strides, dilations and pads do not fit its input")
    if list(taps) != attributes.get("kernel_shape", list(taps)):
        raise InputError("its kernel_shape is not that of its weights")
    for axis, (side, stride) in enumerate(zip(sides, strides, strict=True)):
        reach = (taps[axis] - 1) * gaps[axis] + 1
        if mode.startswith(b"SAME"):
            total = (side - 1) // stride * stride + reach - side
            if total < -1 or gaps[axis] > 1:
                raise InputError("runtimes differ on auto_pad with these strides and dilations")
            pads[axis] = (max(total, 0) + (mode == b"SAME_LOWER")) // 2
            pads[axis + count] = max(total, 0) - pads[axis]
        if attributes.get("ceil_mode"):
            padded = side + sum(pads[axis::count])
            more = (reach - padded) % stride
            if mode != b"NOTSET" or padded + more - reach >= pads[axis] + side:
                raise InputError("runtimes differ on ceil_mode with this padding")
            pads[axis + count] += more
    return {"strides": strides, "dilations": gaps, "pads": pads}


def convolution(kernel: Array, shape: tuple[int, ...], attributes: dict[str, Any]) -> Convolution:
    """A single axis is the width of an image with one line."""
    strides, gaps, pads = geometry(shape[1:], kernel.shape[2:], attributes).values()
    if len(shape) == 2:
        kernel, shape = kernel[:, :, None], (shape[0], 1, shape[1])
        strides, gaps, pads = [1, *strides], [1, *gaps], [0, pads[0], 0, pads[1]]
    groups = attributes.get("group", shape[0])
    return Convolution(kernel, shape, stride=strides, padding=pads, dilation=gaps, groups=groups)


def pool(shape: tuple[int, ...], attributes: dict[str, Any]) -> Convolution:
    """Ones over each window of each channel."""
    ones = np.broadcast_to(1.0, (shape[0], 1, *attributes["kernel_shape"]))
    windows = convolution(ones, shape, attributes)
    if not windows.apply(np.ones((windows.shape[1], 1))).all():
        raise InputError("one of its windows holds only padding")
    return windows
