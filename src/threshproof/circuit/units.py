"""One unit of a layer as a gate. A hidden one is a view, which reads its weights on demand."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from threshproof.circuit.gates import Gate, Steps
from threshproof.model.budget import paced, tick
from threshproof.model.errors import InputError, quoted
from threshproof.model.features import Binary, Feature, Numeric
from threshproof.model.layers import Table

if TYPE_CHECKING:
    from threshproof.model.model import Model

_UNIT_WORK = 4
"""Making a view takes about as long as handling so many weights."""


def check_weight(feature: Feature, weight: int | Table) -> None:
    numeric = isinstance(feature, Numeric) or feature.wider
    if isinstance(weight, Table):
        if len(weight.scores) == len(feature.cuts) + 1 and (numeric or not weight.slope):
            return
    elif numeric or isinstance(feature, Binary) or not weight:
        return
    slope = "" if numeric else " and no slope"
    raise InputError(
        f"feature {quoted(feature.name)} needs a table of {len(feature.cuts) + 1} scores{slope}"
    )


def first_unit(
    features: Sequence[Feature], row: Mapping[int, int | Table], bias: int, strict: bool
) -> Gate:
    """A unit of the first layer, from its weights that are not 0."""
    slopes, tables = {}, {}
    for index, weight in paced(row.items()):
        feature = features[index]
        slope, scores = (
            (weight.slope, list(weight.scores)) if isinstance(weight, Table) else (weight, [])
        )
        if isinstance(feature, Numeric):
            if feature.missing:  # the slope must not act on the code that stands for "missing"
                scores = scores or [0] * (len(feature.cuts) + 1)
                scores[0] -= slope * int(feature.missing_code)
        elif feature.wider and scores:  # the bins that 0 and 1 fall in
            off, on = map(Steps(feature.cuts, tuple(scores)).at, (0, 1))
            bias, slope, scores = bias + off, slope + on - off, []
        elif len(scores) == 2:  # two categories are one bit
            bias, slope, scores = bias + scores[0], scores[1] - scores[0], []
        if slope:
            slopes[index] = slope
        cuts = feature.cuts if scores else ()
        if cuts[1:] and cuts[0] == cuts[1]:  # only the missing value is below the first bin
            cuts, scores = cuts[1:], [scores[0], *scores[2:]]
        if any(scores):
            tables[index] = Steps(cuts, tuple(scores))
    return Gate(slopes, tables, constant=bias, strict=strict)


def linked(
    row: Mapping[int, int], units: Sequence[tuple[Gate, Gate]], surely: bool
) -> dict[Gate, int]:
    """Weights on hidden units, with each doubt settled against the sum if `surely`, else for it."""
    return {units[unit][(w > 0) != surely]: w for unit, w in paced(row.items()) if w}


def fan_ins(model: "Model") -> list[int]:
    """How many features each unit of the first layer reads. No array is spelt out."""

    def build() -> list[int]:
        layer = model.layers[0]
        if layer.matrix is None:
            return [len(gate.features) for gate in model.sums]
        import numpy as np

        reads = layer.matrix.mapped(lambda values: (values != 0).astype(np.float32))
        return list(reads.apply(np.ones((layer.width, 1), np.float32))[:, 0].tolist())

    return model.memo("fan-in", build)


class Unit(Gate):
    """The gate "this hidden unit is surely on", or "possibly on"."""

    model: "Model"
    depth: int
    place: int
    surely: bool

    def __init__(self, model: "Model", depth: int, place: int, surely: bool) -> None:
        tick(_UNIT_WORK)
        strict = model.layers[depth].strict[place]
        vars(self).update(model=model, depth=depth, place=place, surely=surely, strict=strict)

    @property
    def reads_one_feature(self) -> bool:
        """Whether it is in the first layer and has one weight, or none."""
        return not self.depth and fan_ins(self.model)[self.place] <= 1

    @cached_property
    def constant(self) -> int:
        error = self.model.layers[self.depth].rounding[self.place]
        return self.model.biases(self.depth)[self.place] + (-error if self.surely else error)

    @cached_property
    def slopes(self) -> Mapping[int, int]:
        return {} if self.depth else self.model.first_sum(self.place).slopes

    @cached_property
    def tables(self) -> Mapping[int, Steps]:
        return {} if self.depth else self.model.first_sum(self.place).tables

    @cached_property
    def links(self) -> Mapping[Gate, int]:
        if not self.depth:
            return {}
        row = self.model.layers[self.depth].entries(self.place)
        return linked(row, self.model.hidden(self.depth - 1), self.surely)
