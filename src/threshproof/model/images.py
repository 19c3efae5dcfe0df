"""Rows that have the shape of a model's input, such as images."""

import math
from collections.abc import Sequence
from typing import Any

from threshproof.model.errors import InputError
from threshproof.model.model import Model


def flattened(model: Model, array: Any) -> Any:
    """One input as a vector, or several as a matrix. An array of any other size is left as it is.

    Where the model knows its input's shape, no other is taken: channels that come last in place
    of first would give answers about another picture.
    """
    shape, size = tuple(array.shape), len(model.features)
    own = _squeezed(model.source.shape if model.source else ())
    flat: tuple[int, ...]
    if len(shape) > 2 and math.prod(shape[1:]) == size:
        one, flat = shape[1:], (shape[0], size)
    elif math.prod(shape) == size and (len(shape) > 2 or (own and shape == own)):
        one, flat = shape, (size,)
    else:
        return array
    if len(own) > 1 and len(_squeezed(one)) > 1 and _squeezed(one) != own:
        raise InputError(f"the rows have shape {shape}, and the model's input has shape {own}")
    return array.reshape(flat)


def _squeezed(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(size for size in shape if size != 1)
