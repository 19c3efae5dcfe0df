"""A saved layer in integers. It gives one unit's weights at a time, and expands nothing."""

import base64
import math
import struct
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import cache
from itertools import accumulate, pairwise, product
from typing import Any

from .gates import Number, number, require

_MOST_UNITS = 2**22
_MOST_WEIGHTS = 2**27


class Layer:
    """Every number is multiplied by one positive `scale`, which makes them all whole.

    A list of biases, strict flags or rounding bounds may have one entry for each run of units.
    """

    def __init__(self, saved: dict[str, Any], width: int) -> None:
        self.saved, self.width, weights = saved, width, saved["weights"]
        self.tables: list[dict[str, Any]] = []
        if isinstance(weights, list):
            require(all(len(row) == width for row in weights), "a unit has wrong inputs")
            self.size, entries = len(weights), [w for row in weights for w in row]
            self.tables = [w for w in entries if isinstance(w, dict)]
            texts = {w for w in entries if isinstance(w, str)}
            texts.update(text for w in self.tables for text in (w["slope"], *w["scores"]))
        else:
            self.size, count = _sizes(weights, width)
            self._numbers = _unpacked(weights, count)
            self._starts = [0, *accumulate(weights.get("counts", ()))]
            texts = set(self._numbers)
        for key in ("biases", "strict", "rounding"):
            count = len(saved[key])
            is_run = count and isinstance(weights, dict) and not self.size % count
            require(self.size and (count == self.size or is_run), "a layer is ragged")
        exact = {text: _exact(text) for text in {*texts, *saved["biases"], *saved["rounding"]}}
        require(all(exact[text] >= 0 for text in saved["rounding"]), "a rounding bound is negative")
        self.scale = math.lcm(*{value.denominator for value in exact.values()})
        self.whole = {text: int(value * self.scale) for text, value in exact.items()}
        self._window = cache(self._window_at)

    def __len__(self) -> int:
        return self.size

    def field(self, key: str, unit: int) -> Any:
        """A unit's entry in "biases", "strict" or "rounding", as it was saved."""
        return self.saved[key][unit * len(self.saved[key]) // self.size]

    def bias(self, unit: int) -> int:
        return self.whole[self.field("biases", unit)]

    def rounding(self, unit: int) -> int:
        return self.whole[self.field("rounding", unit)]

    def row(self, unit: int) -> dict[int, Any]:
        """A unit's weights that are not 0, by input. A table is its slope and its scores."""
        weights, whole = self.saved["weights"], self.whole
        if isinstance(weights, list):
            return {
                place: (whole[w["slope"]], [whole[score] for score in w["scores"]])
                if isinstance(w, dict)
                else whole[w]
                for place, w in enumerate(weights[unit])
                if isinstance(w, dict) or whole[w]
            }
        factor = int(weights.get("factor", 1))
        return {place: whole[w] * factor for place, w in self._pairs(unit) if whole[w]}

    def _pairs(self, unit: int) -> Iterable[tuple[int, Any]]:
        weights, numbers = self.saved["weights"], self._numbers
        if weights["kind"] in ("dense", "shared"):
            row = unit // weights.get("steps", 1)
            return enumerate(numbers[row * self.width : (row + 1) * self.width])
        if weights["kind"] == "sparse":
            own = slice(*self._starts[unit : unit + 2])
            return zip(weights["columns"][own], numbers[own], strict=True)
        channels, *taps = weights["shape"]
        channel, place = divmod(unit, self.size // channels)
        first, group = channel * math.prod(taps), channel // (channels // weights["groups"])
        return ((source, numbers[first + tap]) for tap, source in self._window(group, place))

    def _window_at(self, group: int, place: int) -> list[tuple[int, int]]:
        """The taps of a convolution that are not on padding, and the input under each."""
        weights, window = self.saved["weights"], []
        (channels, height, width), order = weights["image"], weights["order"]
        corner = divmod(place, _sides(weights)[1])
        for tap, (layer, *offsets) in enumerate(product(*map(range, weights["shape"][1:]))):
            y, x = (
                corner[axis] * weights["stride"][axis]
                + offsets[axis] * weights["dilation"][axis]
                - weights["padding"][axis]
                for axis in (0, 1)
            )
            if 0 <= y < height and 0 <= x < width:
                channel, pixel = group * weights["shape"][1] + layer, y * width + x
                source = channel * height * width + pixel
                if order != "CHW":
                    source = pixel * channels + channel if order == "HWC" else order[source]
                window.append((tap, source))
        return window

    def spelled_out(self) -> dict[str, Any]:
        """The layer as format 1 had it, with a row of text for each unit."""
        if isinstance(self.saved["weights"], list):
            return self.saved
        require(self.size * self.width <= 2**25, "format 1 held no model so large")
        units, text = range(self.size), cache(lambda w: _decimal(Fraction(w, self.scale)))
        rows = [[text(row.get(i, 0)) for i in range(self.width)] for row in map(self.row, units)]
        keys = ("biases", "strict", "rounding")
        return {"weights": rows} | {key: [self.field(key, u) for u in units] for key in keys}


def _exact(value: str | float) -> Number:
    return number(value) if isinstance(value, str) else Fraction(value)


def _decimal(value: Fraction) -> str:
    """A float's exact value."""
    places = value.denominator.bit_length() - 1
    digits = str(abs(value.numerator) * 5**places).rjust(places + 1, "0")
    return "-" * (value < 0) + (f"{digits[:-places]}.{digits[-places:]}" if places else digits)


def _sides(weights: dict[str, Any]) -> list[int]:
    """The height and width of a convolution's units."""
    padded = (weights["image"][1 + axis] + sum(weights["padding"][axis::2]) for axis in (0, 1))
    parts = zip(padded, weights["shape"][2:], weights["dilation"], weights["stride"], strict=True)
    return [(side - (taps - 1) * gap - 1) // stride + 1 for side, taps, gap, stride in parts]


def _sizes(weights: dict[str, Any], width: int) -> tuple[int, int]:
    """How many units and how many numbers the packed weights have, if they fit together."""
    size, inputs, *_ = shape = weights["shape"]
    count, fits = math.prod(shape), min(shape) > 0
    if weights["kind"] == "sparse":
        counts, columns = weights["counts"], weights["columns"]
        starts, count = set(accumulate(counts)), len(columns)
        fits &= len(counts) == size and min(counts, default=0) >= 0 and sum(counts) == count
        fits &= all(0 <= column < width for column in columns)
        fits &= all(a < b or i in starts for i, (a, b) in enumerate(pairwise(columns), 1))
    if weights["kind"] == "shared":
        size, fits = size * weights["steps"], fits and weights["steps"] > 0
    if weights["kind"] == "convolution":
        image, groups, order = weights["image"], weights["groups"], weights["order"]
        fits &= min(*image, *weights["stride"], *weights["dilation"], groups) > 0
        fits = fits and min(weights["padding"]) >= 0 and min(_sides(weights)) > 0
        fits = fits and inputs * groups == image[0] and not size % groups
        fits = fits and (isinstance(order, str) or sorted(order) == list(range(width)))
        size, inputs = fits and size * math.prod(_sides(weights)), math.prod(image)
    require(fits and inputs == width, "a layer's sizes do not fit")
    require(size <= _MOST_UNITS and count <= _MOST_WEIGHTS, "a layer is too large")
    return size, count


def _unpacked(weights: dict[str, Any], count: int) -> Sequence[Any]:
    """The numbers, as texts from "values" or as floats."""
    require(len(weights["data"]) % 4 == 0, "a layer's data is not in base64")
    bits, data = weights["bits"], base64.b64decode(weights["data"])
    fits = bits in ((1, 2, 4, 8) if "values" in weights else (32, 64))
    require(fits and len(data) == -(-count * bits // 8), "a layer's data has the wrong size")
    if "values" not in weights:
        floats = struct.unpack(f"<{count}{'f' if bits == 32 else 'd'}", data)
        require(all(map(math.isfinite, floats)), "a weight is not finite")
        return floats
    codes = [[byte >> shift & 2**bits - 1 for shift in range(0, 8, bits)] for byte in range(256)]
    places = [code for byte in data for code in codes[byte]][:count]
    require(max(places, default=-1) < len(weights["values"]), "a layer has too few values")
    return list(map(weights["values"].__getitem__, places))
