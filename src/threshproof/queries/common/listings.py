"""What the searches for reasons and for changes share: their outcome, their limits, their costs."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from threshproof.model.budget import Budget, Limit, Stopped
from threshproof.model.errors import InputError, located, quoted
from threshproof.model.model import Model
from threshproof.model.numbers import Number, exact, to_integers
from threshproof.search.network.hitting_sets import minimal_hitting_sets
from threshproof.search.neuron.reasons import cheapest, minimal_sets
from threshproof.search.neuron.threshold import Threshold

MAX_LITERALS = 2_000_000
"""A list stops growing once its sets have this many features in all."""
_PRINT_SECONDS = 2e-6
"""The time that is set aside for naming and printing each of those features."""

Literals = Mapping[int, Number]
"""Some features' codes."""


@dataclass
class Listing:
    """Sets of features, and what is known of them. See Explanation for the three flags."""

    sets: list[Literals] = field(default_factory=list)
    minimal: bool = True
    shortest: bool = True
    complete: bool = False
    stopped: Limit | None = None

    def doubted(self) -> "Listing":
        """The sets are sound, but under a kinder rounding there are others."""
        return Listing(self.sets, False, False, False, self.stopped or Limit.ROUNDING)

    def replaced_by(self, ordered: "Listing") -> "Listing":
        """The list in order, unless that search stopped before it found a set."""
        return ordered if ordered.sets else replace(self, stopped=ordered.stopped)


def in_order(literals: Literals) -> tuple[tuple[int, Number], ...]:
    """A form in which equal sets compare and hash alike."""
    return tuple(sorted(literals.items()))


def take(sets: Iterable[Literals], k: int | None, budget: Budget, *, peek: bool = True) -> Listing:
    """The first `k` sets, or all. With `peek`, one more is sought to see if that is all."""
    listing, literals = Listing(), 0
    try:
        for found in sets:
            if len(listing.sets) == k:
                return listing
            if listing.sets:  # a first answer is worth having even if it comes late
                budget.check()
                if literals > MAX_LITERALS:
                    raise Stopped(Limit.SIZE)
                if literals * _PRINT_SECONDS > budget.remaining:
                    raise Stopped(Limit.TIME)
            listing.sets.append(found)
            literals += len(found) + 1
            if len(listing.sets) == k and not peek:
                return listing
        listing.complete = True
    except Stopped as stop:
        listing.stopped = stop.limit
    return listing


def from_tests(
    tests: Sequence[Threshold],
    codes: Literals | Sequence[Number],
    k: int | None,
    costs: Sequence[int] | None,
    budget: Budget,
    most: int | None = None,
    replay: Callable[[Literals], object] = id,
) -> Listing:
    """The minimal sets of the first test, up to size `most`. A second has kind rounding."""

    def sets(test: Threshold) -> Iterator[Literals]:
        found = minimal_sets(test) if costs is None else _cheapest(test, costs, budget)
        for items in found:
            if most is not None and len(items) > most:
                return
            literals = {item: codes[item] for item in sorted(items)}
            if test is tests[0]:
                replay(literals)
            yield literals

    first, *kinder = (take(sets(test), k, budget, peek=costs is None) for test in tests)
    if kinder and not first.stopped:
        if kinder[0].stopped:
            return Listing(first.sets, False, False, False, kinder[0].stopped)
        if {tuple(s) for s in first.sets} != {tuple(s) for s in kinder[0].sets}:
            return first.doubted()
        first.complete &= kinder[0].complete
    elif kinder:  # there was no time to compare, so look at each set alone
        weights = defaultdict(int, zip(tests[1].items, tests[1].weights, strict=True))
        spare = (
            sum(w) - min(w, default=0) for w in ([weights[f] for f in s] for s in first.sets if s)
        )
        first.minimal, first.shortest = all(total < tests[1].need for total in spare), False
    return first


def _cheapest(test: Threshold, costs: Sequence[int], budget: Budget) -> Iterator[list[int]]:
    if (found := cheapest(test, costs, budget)) is not None:
        yield found


def by_duality(
    features: Sequence[int],
    probe: Callable[[list[int]], list[int] | None],
    costs: Sequence[int] | None,
    budget: Budget,
) -> Iterator[list[int]]:
    """The minimal sets of features that are enough, cheapest first.

    `probe` gives None for a set that is enough, and otherwise features of which one must be added.
    """
    places = {feature: place for place, feature in enumerate(features)}

    def conflict(chosen: list[int]) -> list[int] | None:
        lacking = probe([features[place] for place in chosen])
        if lacking is None:
            return None
        for feature in list(lacking):
            if feature in lacking:
                fewer = probe([f for f in features if f == feature or f not in lacking])
                lacking = lacking if fewer is None else fewer
        return [places[feature] for feature in lacking]

    prices = costs and [costs[feature] for feature in features]
    for chosen in minimal_hitting_sets(len(features), conflict, budget, prices):
        yield sorted(features[place] for place in chosen)


def whole_costs(model: Model, costs: Mapping[str, Any] | None) -> tuple[list[int] | None, int]:
    """Each feature's cost, 1 unless given, times a common denominator; and that denominator."""
    if not costs:
        return None, 1
    prices: list[Number] = [1] * len(model.features)
    for name, cost in costs.items():
        with located(f"the cost of {quoted(name)}"):
            prices[model.index(name)] = exact(cost)
            if exact(cost) < 0:
                raise InputError("it is negative")
            if exact(cost) > 10**300:
                raise InputError("it is above the limit of 1e300")
    return to_integers(prices)


def check_count(name: str, value: Any, least: int) -> None:
    if value is not None and not (hasattr(value, "__index__") and value >= least):
        raise InputError(f"{name} must be a whole number, {least} or more, not {quoted(value)}")
