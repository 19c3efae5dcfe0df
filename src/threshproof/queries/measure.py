"""The inputs that a count or a probability speaks of, and the share of them that a class has."""

from collections import Counter
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any, NamedTuple

from threshproof.circuit.bins import bins_of, weighed_bins, without_edges
from threshproof.circuit.circuit import Circuit
from threshproof.circuit.conditions import gate_of
from threshproof.circuit.lowering import Compiled, Goal, compiled
from threshproof.conditions.trees import Condition
from threshproof.core.axes import Box, Domain, contains, intersection
from threshproof.core.budget import Budget, paced
from threshproof.core.errors import InputError, located, quoted
from threshproof.core.numbers import Number
from threshproof.core.wording import shown
from threshproof.model.binding import bind, widened_for
from threshproof.model.features import Categorical, Feature
from threshproof.model.model import Model
from threshproof.model.scope import Scope
from threshproof.queries.choose import solve
from threshproof.rows.distributions import (
    Bounded,
    Excess,
    Marginal,
    Measure,
    Piece,
    fitted_masses,
    normalized,
    stated_masses,
    uniform,
)
from threshproof.rows.reader import Rows
from threshproof.search.sides import Sides


class Population(NamedTuple):
    """A marginal for each feature. `size` is the number of inputs, if all are equally likely."""

    model: Model
    scope: Scope
    marginals: list[Marginal]
    size: int | None
    measure: Measure = Measure()

    @property
    def compiled(self) -> Compiled:
        return compiled(self.model, self.scope)

    def nothing_to_count(self) -> InputError:
        """The error for when no input with any weight meets the scope's conditions."""
        unmet = "the model's rules"
        if condition := self.measure.condition:
            rules = f" and {unmet}" * self.measure.is_ruled
            unmet = f"the condition [{shown(condition)}]{rules} within the model's ranges"
        return InputError(
            f"no input meets {unmet}, or none that has any weight, so there is nothing to count"
        )


def _counted(feature: Feature) -> Domain:
    return feature.counted


def every_code(feature: Feature) -> Domain:
    return feature.axis.domain


def population(
    model: Model,
    scope: Scope,
    distribution: object = None,
    given: Mapping[str, object] | None = None,
    *,
    condition: Circuit | Condition | None = None,
    other: Compiled | None = None,
    domain: Callable[[Feature], Domain] = _counted,
    is_near: bool = False,
) -> Population:
    """The inputs that a bound speaks of. The scope is widened to hold their values.

    `distribution` is None for the uniform one, a table of rows whose columns' frequencies are used,
    or a dict from names to {value: probability}; a binary feature may give P(on) alone.
    `domain` gives the codes over which a uniform feature is spread. A proof needs `every_code`.
    If that `is_near` a row, every float is even over it, whatever its bins.

    A float is counted by bins if neither the model nor the `other` one gives it a slope. Its bins
    are narrowed to the box of the rules, and are split where the other rules or the `condition`
    tell their values apart. The caller must still apply the rules. A `condition` that is a tree
    is given: it joins the rules of the population's scope, and the measure names it.
    """
    chosen: dict[int, dict[Any, Number]] = {}
    fitted, stated = "", tuple[str, ...]()
    if isinstance(distribution, Mapping):
        for name, masses in distribution.items():
            index = scope.index(name)
            with located(f"the distribution of {quoted(name)}"):
                chosen[index] = stated_masses(scope.features[index], masses)
        stated = tuple(scope.names[index] for index in chosen)
    elif distribution is not None:
        rows = Rows(model, distribution)
        chosen, fitted = fitted_masses(rows), f"{len(rows):,} row{'s' * (len(rows) != 1)}"
    is_uniform = not chosen
    fixed = [scope.index(name) for name in given or {}]
    chosen |= {scope.index(name): {value: 1} for name, value in (given or {}).items()}
    models = [compiled(model, scope), *([other] if other else [])]
    scope, listed = scope.admit_named({scope.names[i]: masses for i, masses in chosen.items()})
    rules, bound = compiled(model, scope).allowed, None
    if isinstance(condition, Condition):
        scope = _with_categories_of(condition, scope)
        bound = bind(condition, scope)
        condition = Circuit(scope.axes, gate_of(bound, scope))
    sloped = {index for each in models for index in sloped_features(each)}
    tests = [gate for each in (rules.circuit, condition) if each for gate in each.gates]
    marginals, sizes, by_bin = [], Counter[int | None](), []
    for index, feature in enumerate(paced(scope.features)):
        if index in chosen:
            codes: dict[Number, Number] = {}
            with located(f"feature {quoted(feature.name)}"):
                for code, mass in zip(listed[index], chosen[index].values(), strict=True):
                    codes[code] = codes.get(code, 0) + mass
                marginals.append(Marginal.of(codes))
            continue
        own, pieces = domain(feature), []
        if feature.axis.dtype != "int" and index not in sloped:
            bins = [part for each in bins_of(models, index) if (part := intersection(each, own))]
            if domain is _counted:
                bins = without_edges(models, index, bins)
            allowed = rules.box.get(index, own)
            pieces = weighed_bins(feature, index, bins, allowed, tests, by_width=is_near)
            by_bin += [feature.name] * (len(bins) > 1 and not is_near)
        marginal, size = uniform(feature, own)
        if pieces:
            marginal, size = _of_bins(pieces, size, is_near)
        marginals.append(marginal)
        sizes[size] += 1
    total = 1
    for size, times in sizes.items():
        total *= (size or 0) ** times
    measure = Measure(
        fitted=fitted,
        stated=stated,
        has_uniform=bool(sizes),
        by_bin=tuple(by_bin),
        given={scope.names[i]: scope.features[i].value(listed[i][0]) for i in fixed},
        condition="" if bound is None else str(bound),
        is_ruled=bool(model.rules),
        is_near=is_near,
        is_plain=scope.is_binary and not chosen and not model.rules and bound is None,
    )
    if bound is not None:
        scope = scope.varied(conditions=(*scope.conditions, bound))
    return Population(model, scope, marginals, total if is_uniform and total else None, measure)


def _with_categories_of(condition: Condition, scope: Scope) -> Scope:
    """The scope with the unseen categories that a condition names, which have no weight.

    Its ranges and types stay as they are, since wider ones would be another measure.
    """
    wider = enumerate(widened_for(scope, condition).features)
    return scope.with_features({i: each for i, each in wider if isinstance(each, Categorical)})


def sloped_features(model: Compiled, rules: Circuit | None = None) -> set[int]:
    """The features that a model, or these rules, multiply by a weight and do not just bin."""
    matrix = model.layers[0].matrix
    gates = [*(() if matrix else model.sums[0].gates), *(rules.gates if rules else ())]
    return {*(matrix.inputs() if matrix else ()), *(f for gate in gates for f in gate.slopes)}


def _of_bins(pieces: list[Piece], size: int | None, is_near: bool) -> tuple[Marginal, int | None]:
    """Bins have a count while each is whole. `size` is that of the values, for a neighbourhood."""
    _, marginal = normalized(pieces)
    if is_near:
        return marginal, size and len(pieces)
    is_whole = all(low == high and mass == 1 for low, high, mass in pieces)
    return marginal, len(pieces) if is_whole else None


def restricted_to(inputs: Population, box: Box) -> tuple[Fraction, Population]:
    """The probability of a box, and the inputs within it. With none, they are left as they are."""
    mass, marginals = Fraction(1), list(inputs.marginals)
    for feature, domain in box.items():
        axis = inputs.scope.axes[feature]
        cuts = [end for low, high in domain for end in (low, axis.above(high))]
        pieces = [p for p in marginals[feature].split(axis, cuts) if contains(domain, p[0])]
        if not any(piece[2] for piece in pieces):
            return Fraction(0), inputs
        share, marginals[feature] = normalized(pieces)
        mass *= share
    return mass, inputs._replace(marginals=marginals, size=inputs.size and int(inputs.size * mass))


def within_rules(inputs: Population) -> Population:
    """The inputs that the rules on one feature allow."""
    mass, inside = restricted_to(inputs, inputs.compiled.allowed.box)
    if not mass:
        raise inputs.nothing_to_count()
    return inside


def class_sides(model: Model, scope: Scope, winner: int) -> Sides:
    """Solvers for the inputs that do not have a class, with no regard to the rules."""
    return solve(model, scope, Goal(winner), is_ruled=False)


def class_share(inputs: Population, winner: int, excess: Excess, budget: Budget) -> Bounded:
    """Bounds on a class's probability from its tests against the others, whatever the rules."""
    sides = class_sides(inputs.model, inputs.scope, winner)
    found = sides.mass(inputs.marginals, lambda other: excess(other.complement()), budget)
    return found._replace(interval=found.interval.complement())
