"""Where a number's score jumps: exactly in the data's own dtypes, and roughly in any others."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np

from threshproof.core.axes import LARGEST, Axis, Dtype
from threshproof.core.errors import InputError, quoted
from threshproof.core.numbers import Number, exact, float_above, float_below
from threshproof.importers.additive.columns import DOUBLE, SINGLE, Edge, Trace
from threshproof.importers.additive.probing import Probe
from threshproof.importers.sample import numpy_type

_PARTS = 32


def find_cuts(
    probe: Probe, trace: Trace, types: Mapping[int, Dtype], points: Mapping[int, Sequence[Any]]
) -> dict[int, set[Number]]:
    """For each feature, the values of its type at which a step moves it to another bin.

    Rounding moves a jump a little from its edge, but keeps the order of values. So two values in
    one bin have no jump between them, and bisection finds every jump between two others. The bins
    are read where they are made, since later steps can make two of them look alike. Only `points`,
    which an imputer replaces, and the ends of a short integer type can break the order.
    """
    cuts: dict[int, set[Number]] = defaultdict(set)
    for route, columns in trace.cutters:
        tried = {}
        for index in {c.source for c in columns if c.source in types and c.source in trace.edges}:
            own = numpy_type(probe.sample.dtypes[index])
            breaks = [*points.get(index, ()), *(_limits(own) if types[index] == "int" else ())]
            tried[index] = _starts(tuple(trace.edges[index]), tuple(breaks), types[index])
        while tried:
            found, rest = probe.read(route, columns, tried), {}
            for index, values in tried.items():
                jumps = np.flatnonzero((found[index][1:] != found[index][:-1]).any(axis=1))
                parts = [split(types[index], *values[row : row + 2]) for row in jumps.tolist()]
                cuts[index].update(exact(part[1]) for part in parts if len(part) == 2)
                if wide := [part for part in parts if len(part) > 2]:
                    rest[index] = sorted({value for part in wide for value in part})
            tried = rest
    for index, found_cuts in cuts.items():
        edges = [*trace.edges[index], *(Edge(exact(p), 0, True) for p in points.get(index, ()))]
        if stray := _stray(frozenset(found_cuts), tuple(edges), types[index]):
            raise InputError(
                f"{quoted(probe.sample.names[index])} changes bin at {float(stray[0])}, "
                "where no step has an edge; bin the column before any step that scales it"
            )
    return cuts


def _limits(dtype: Any) -> tuple[int, ...]:
    if dtype.kind not in "biu" or dtype.itemsize == 8:
        return ()
    return (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


@lru_cache(maxsize=64)
def _starts(edges: tuple[Edge, ...], breaks: tuple[Any, ...], dtype: Dtype) -> list[Any]:
    """Values at and around each edge, and two beyond them all, so that every jump is bracketed."""
    axis = Axis((), dtype)
    places = {exact(value) for value in breaks}
    for place, doubt, _ in edges:
        near = Fraction(doubt) / 2**29 + 16 * axis.spacing(place) if doubt else 0
        places.update((place, place - near, place + near, place - doubt, place + doubt))
    far = 2 * max(1, -min(places), max(places))
    if far > LARGEST.get(dtype, LARGEST["float64"]):
        raise InputError(
            "a step has an edge or marker that is too large for its column's type; "
            "use a smaller one, or float64 data"
        )
    values = {side(place) for place in places for side in (axis.below, axis.floor, axis.above)}
    return sorted(map(int if dtype == "int" else float, {*values, *map(axis.floor, (-far, far))}))


@lru_cache(maxsize=64, typed=True)
def split(dtype: Dtype, low: Any, high: Any) -> list[Any]:
    """Values from `low` to `high`, evenly spaced in the order of their type."""
    if dtype == "int":
        return sorted({low + (high - low) * part // _PARTS for part in range(_PARTS + 1)})
    bits = f"i{np.dtype(dtype).itemsize}"
    ends = np.abs(np.array([low, high], dtype)).view(bits).tolist()
    ranks = np.array(
        split("int", -ends[0] if low < 0 else ends[0], -ends[1] if high < 0 else ends[1])
    )
    values: list[Any] = np.copysign(np.abs(ranks).astype(bits).view(dtype), ranks).tolist()
    return values


@lru_cache(maxsize=64)
def _stray(cuts: frozenset[Number], edges: tuple[Edge, ...], dtype: Dtype) -> list[Number]:
    """The cuts that are further from every edge than its doubt allows."""
    axis = Axis((), dtype)
    spans = [(axis.below(place - doubt), axis.above(place + doubt)) for place, doubt, _ in edges]
    return [cut for cut in sorted(cuts) if not any(low <= cut <= high for low, high in spans)]


@lru_cache(maxsize=64)
def unsure_spans(edges: tuple[Edge, ...], is_single: bool) -> list[tuple[float, float]]:
    """The values that can fall on either side of an edge, as the dtypes of a row vary.

    A float32 feature reads a float64 cell as its nearest float32, which the source does not.
    """
    spans = []
    for place, doubt, is_sharp in edges:
        low, high = place - doubt, place + doubt
        if is_single:
            low, high = DOUBLE.above(SINGLE.below(low)), DOUBLE.below(SINGLE.above(high))
        if low < high and is_sharp:
            spans += [(low, DOUBLE.below(place)), (DOUBLE.above(place), high)]
        elif low < high:
            spans.append((low, high))
    return sorted({(float_below(low), float_above(high)) for low, high in spans})


def wrapping_spans(factor: Number) -> Iterator[tuple[Number, Number]]:
    """The whole numbers whose product with `factor` does not fit the shortest integer type."""
    low, high = sorted((Fraction(-128) / factor, Fraction(127) / factor))
    yield -(2**64), Axis(()).below(low)
    yield Axis(()).above(high), 2**64
