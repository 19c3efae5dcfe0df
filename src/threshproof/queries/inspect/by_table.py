"""What each feature does, read from the class of every input."""

from fractions import Fraction
from functools import partial

import numpy as np

from threshproof.circuit.lowering import compiled
from threshproof.core.budget import Budget
from threshproof.model.matrices import Array
from threshproof.model.model import Model
from threshproof.queries.class_table import ClassTable, total_mass
from threshproof.queries.inspect.influences import MOST_VALUES, NEVER
from threshproof.queries.measure import Population
from threshproof.results.surveys import FeatureFacts
from threshproof.rows.distributions import Interval

DIRECTIONS = {
    (False, False): "none",
    (True, False): "up",
    (False, True): "down",
    (True, True): "both",
}


def from_table(inputs: Population, table: ClassTable, budget: Budget) -> list[FeatureFacts]:
    model, used = inputs.model, inputs.compiled.used
    atoms = (inputs.marginals[index].atoms() for index in used)
    masses = [[own.get(c, 0) for c in codes] for own, codes in zip(atoms, table.codes, strict=True)]
    overall = _last_class_share(model, table.classes, table.allowed, masses)
    if overall is None and (inputs.measure.fitted or inputs.measure.stated):
        raise inputs.nothing_to_count()
    facts = []
    for index, (feature, own) in enumerate(zip(model.features, inputs.marginals, strict=True)):
        if index not in used:
            codes = own.atoms() if own.size(feature.axis) <= MOST_VALUES else {}
            same = overall and [(feature.value(code), overall) for code in codes]
            facts.append(FeatureFacts(feature.name, False, "none", same or None, NEVER))
            continue
        found = _effect_in_table(model, table, index)
        if found.direction != "vacuous":
            found = found._replace(stopped=budget.spent)
            found = found if found.stopped else _weighed_in_table(model, table, masses, found)
        facts.append(found)
    return facts


def _along(model: Model, table: ClassTable, index: int) -> tuple[int, Array, Array]:
    """A feature's axis, and the classes and the allowed inputs with that axis first."""
    axis = compiled(model).used.index(index)
    return axis, np.moveaxis(table.classes, axis, 0), np.moveaxis(table.allowed, axis, 0)


def _effect_in_table(model: Model, table: ClassTable, index: int) -> FeatureFacts:
    feature, (axis, classes, allowed) = model.features[index], _along(model, table, index)
    if model.rules and allowed.sum(axis=0).max() < 2:
        return FeatureFacts(feature.name, None, "vacuous")
    ordered = ~np.isin(np.array(table.codes[axis], object), np.array(feature.special_codes, object))
    highs, lows = np.where(allowed, classes, -1), np.where(allowed, classes, len(model.classes))
    rises = (highs[ordered] > np.minimum.accumulate(lows[ordered])).any()
    falls = (lows[ordered] < np.maximum.accumulate(highs[ordered])).any()
    matters = bool((highs.max(axis=0) > lows.min(axis=0)).any())
    return FeatureFacts(feature.name, matters, DIRECTIONS[bool(rises), bool(falls)])


def _weighed_in_table(
    model: Model, table: ClassTable, masses: list[list[int]], facts: FeatureFacts
) -> FeatureFacts:
    """The influence is over two draws of the feature that differ, with one of all the others."""
    index = model.scope.index(facts.name)
    axis, classes, allowed = _along(model, table, index)
    others = [*masses[:axis], *masses[axis + 1 :]]
    own = np.array(masses[axis], np.int64 if sum(masses[axis]) < 2**31 else object)

    def both_in(inputs: Array) -> int:
        return total_mass(np.asarray(np.tensordot(own, inputs, 1) ** 2, own.dtype), others)

    pairs, same = both_in(allowed), total_mass(np.tensordot(own**2, allowed, 1), others)
    alike = sum(both_in(allowed & (classes == c)) for c in range(len(model.classes)))
    influence = Fraction(pairs - alike, pairs - same or 1)
    marginals = None
    if len(classes) <= MOST_VALUES:
        shares = map(partial(_last_class_share, model, masses=others), classes, allowed)
        found = zip(table.codes[axis], own, shares, strict=True)
        marginals = [(model.features[index].value(c), p) for c, mass, p in found if mass and p]
    return facts._replace(marginals=marginals, influence=Interval(influence, influence))


def _last_class_share(
    model: Model, classes: Array, allowed: Array, masses: list[list[int]]
) -> Interval | None:
    """None if no allowed input has any weight."""
    if not (whole := total_mass(allowed, masses)):
        return None
    share = Fraction(total_mass(allowed & (classes == len(model.classes) - 1), masses), whole)
    return Interval(share, share)
