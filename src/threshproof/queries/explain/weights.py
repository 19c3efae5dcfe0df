"""The order of a reason's features: the one whose value adds the most to the lead comes first."""

from collections.abc import Iterable, Mapping, Sequence

from threshproof.circuit.gates import Gate, Steps, combined
from threshproof.model.axes import Axis
from threshproof.model.model import Model
from threshproof.model.numbers import Number
from threshproof.queries.common.methods import contest, has_terms, narrowed_axes

_FLOAT_BITS = 1074
"""Any float is a whole number once it is shifted by this, and whole numbers are quick to sort."""


class Weights:
    """A value's weight is its term in the sum of a class's leads, less the feature's least term.

    A network has no such terms, so its features all weigh the same.
    """

    def __init__(self, model: Model, own: int, rivals: Sequence[int]) -> None:
        leads = [
            model.beats(own, c, surely=True) if model.is_additive else contest(model, own, c)[0]
            for c in (rivals if has_terms(model) else ())
        ]
        self._lead = leads[0] if len(leads) == 1 else combined((1, lead) for lead in leads)
        self._axes = narrowed_axes(model)
        self._shift = _FLOAT_BITS * any(axis.dtype != "int" for axis in self._axes)
        self._terms: dict[int, tuple[int, Steps | None, int]] = {}

    @staticmethod
    def of(model: Model, own: int, rival: int | None = None) -> "Weights":
        rivals = model.rivals(own) if rival is None else [rival]
        return model.memo(("weights", own, *rivals), lambda: Weights(model, own, rivals))

    def weigh(
        self, codes: Mapping[int, Number] | Sequence[Number], features: Iterable[int]
    ) -> dict[int, Number]:
        """Exact weights, in a unit of their own."""
        weights, shift, terms = dict[int, Number](), self._shift, self._terms
        for feature in features:
            slope, table, least = terms.get(feature) or self._term(feature)
            top, bottom = codes[feature].as_integer_ratio()
            score = table.at(codes[feature]) << shift if table else 0
            weights[feature] = (slope * top << shift + 1 - bottom.bit_length()) + score - least
        return weights

    def weigh_wider(self, leads: Iterable[Gate], axis: Axis, code: Number) -> Number:
        """The same for a feature that a row has widened, from its own `leads` over feature 0."""
        lead = combined((1, each) for each in leads)
        return (lead.term(0, code) - _least(lead, 0, axis)) * (1 << self._shift)

    def _term(self, feature: int) -> tuple[int, Steps | None, int]:
        lead = self._lead
        top, bottom = _least(lead, feature, self._axes[feature]).as_integer_ratio()
        least = (top << self._shift) // bottom
        self._terms[feature] = lead.slopes.get(feature, 0), lead.tables.get(feature), least
        return self._terms[feature]

    def sorted(self, codes: Mapping[int, Number]) -> list[int]:
        return weightiest_first(self.weigh(codes, codes))


def weightiest_first(weights: Mapping[int, Number]) -> list[int]:
    """Of equals, the model's first feature comes first."""
    return sorted(sorted(weights), key=weights.__getitem__, reverse=True)


def _least(lead: Gate, feature: int, axis: Axis) -> Number:
    if feature not in lead.tables:
        slope = lead.slopes.get(feature, 0)
        return slope * (axis.domain[0][0] if slope > 0 else axis.domain[-1][1])
    return lead.term(feature, lead.extremes(feature, axis)[0])
