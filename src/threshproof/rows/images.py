"""Rows that have the shape of a model's input, such as images."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from threshproof.core.errors import InputError
from threshproof.model.features import Binary, Numeric
from threshproof.model.model import Model


class Image(NamedTuple):
    """How a model's features make a picture, line by line. It is grey with one channel."""

    width: int
    height: int
    channels: int = 1
    is_planar: bool = False
    """Whether all of one colour comes before the next, and not pixel by pixel."""

    @staticmethod
    def of(model: Model, size: Sequence[int] | None = None) -> "Image | None":
        """The picture of a given width and height, or else the one that the model's shape gives."""
        from threshproof.model.matrices import Convolution

        count, first = len(model.features), model.layers[0].weights
        shape = _squeezed(model.source.shape if model.source else ())
        if not shape and isinstance(first, Convolution):
            (channels, *sides), order = first.options["shape"], first.options["order"]
            if channels in (1, 3) and isinstance(order, str):
                shape = _squeezed((channels, *sides) if order == "CHW" else (*sides, channels))
        is_planar = shape[0] == 3 != shape[2] if len(shape) == 3 else isinstance(first, Convolution)
        are_numbers = all(
            isinstance(f, Binary) or (isinstance(f, Numeric) and not f.special_codes)
            for f in model.features
        )
        if size is not None:
            width, height = size
            if count not in (width * height, 3 * width * height) or not (count and are_numbers):
                raise InputError(
                    f"an image of {width}x{height} needs {width * height} binary features or "
                    "numbers, or three times as many for colour"
                )
        elif len(shape) == 2 or (len(shape) == 3 and 3 in shape[::2]):
            height, width = shape[-2:] if is_planar else shape[:2]
        elif model.names == tuple(f"x{place}" for place in range(784)):
            width = height = 28
        else:
            return None
        return Image(width, height, count // (width * height), is_planar) if are_numbers else None

    def pixel_of(self, feature: int) -> int:
        """The place of a feature's pixel, counted line by line."""
        return feature % (self.width * self.height) if self.is_planar else feature // self.channels

    def arranged(self, numbers: Any) -> Any:
        """An array with an entry for each feature, by line, column and channel."""
        if self.is_planar:
            return numbers.reshape(-1, self.height, self.width).transpose(1, 2, 0)
        return numbers.reshape(self.height, self.width, -1)


def input_shape(model: Model) -> tuple[int, ...]:
    """The shape of one input, with no axis of length 1 unless it is the only one."""
    count, image = len(model.features), Image.of(model)
    shape = _squeezed(model.source.shape if model.source else ())
    if len(shape) > 1 and math.prod(shape) == count:
        return shape
    if image is None:
        return (count,)
    sides = image.height, image.width
    if image.channels == 1:
        return sides
    return (image.channels, *sides) if image.is_planar else (*sides, image.channels)


def pixels(model: Model) -> list[tuple[int, ...]]:
    """The features of each pixel. Unless the model reads a colour image, each is on its own."""
    image, count = Image.of(model), len(model.features)
    if image is None or image.channels == 1:
        return [(feature,) for feature in range(count)]
    area, channels = image.width * image.height, image.channels
    if image.is_planar:
        return [tuple(range(pixel, count, area)) for pixel in range(area)]
    return [tuple(range(first, first + channels)) for first in range(0, count, channels)]


def flattened(model: Model, array: Any, size: int) -> Any:
    """One input of `size` cells as a vector, or several as a matrix. Other arrays stay as they are.

    Where the model knows its input's shape, no other is taken: channels that come last in place
    of first would give answers about another picture.
    """
    shape = tuple(array.shape)
    own = _squeezed(model.source.shape if model.source else ())
    flat: tuple[int, ...]
    if len(shape) > 2 and math.prod(shape[1:]) == size:
        one, flat = shape[1:], (shape[0], size)
    elif math.prod(shape) == size and (len(shape) > 2 or _is_picture(model, shape)):
        one, flat = shape, (size,)
    else:
        return array
    if len(own) > 1 and len(_squeezed(one)) > 1 and _squeezed(one) != own:
        raise InputError(f"the rows have shape {shape}, and the model's input has shape {own}")
    return array.reshape(flat)


def _is_picture(model: Model, shape: tuple[int, ...]) -> bool:
    """Whether a matrix is one grey image, and not a table with the wrong number of columns."""
    image = Image.of(model) if len(shape) == 2 and shape[0] > 1 else None
    return image is not None and shape == (image.height, image.width)


def _squeezed(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(size for size in shape if size != 1)
