"""Keeping what was worked out from a model, outside the model."""

import weakref
from collections.abc import Callable, Hashable
from functools import wraps
from typing import Generic, TypeVar

Owner = TypeVar("Owner")
K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


def per_object(build: Callable[[Owner], V]) -> Callable[[Owner], V]:
    """Keep the result of `build` for as long as its argument lives.

    The result must not refer to the argument, or neither would ever be freed.
    """
    kept: dict[int, V] = {}

    @wraps(build)
    def get(owner: Owner) -> V:
        key = id(owner)
        if key not in kept:
            kept.setdefault(key, build(owner))
            weakref.finalize(owner, kept.pop, key, None)
        return kept[key]

    return get


class Recent(Generic[K, V]):
    """A cache of at most `most` values that threads can share. A pickled one is empty."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._values: dict[K, V] = {}

    def get(self, key: K, build: Callable[[], V]) -> V:
        value = self._values.get(key)
        if value is None:
            if len(self._values) >= self._most:
                self._values.clear()
            value = self._values[key] = build()
        return value

    def __reduce__(self) -> tuple[type, tuple[int]]:
        return Recent, (self._most,)
