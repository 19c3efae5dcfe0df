"""The reasons of a whole class, with no row."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from threshproof.circuit.gates import Gate, all_of
from threshproof.circuit.oracle import Engine
from threshproof.model.axes import Axis, Domain, pinned
from threshproof.model.budget import Budget, Limit, Stopped, paced
from threshproof.model.model import Model
from threshproof.model.numbers import Number
from threshproof.queries.common.changes import Changes, Goal
from threshproof.queries.common.engines import Replayed
from threshproof.queries.common.listings import Listing, Literals, from_tests, in_order, take
from threshproof.queries.common.methods import leads, narrowed_axes, neuron, rules
from threshproof.queries.explain.deletion import FEW_LITERALS, shrink
from threshproof.queries.explain.of_row import by_solvers
from threshproof.search.network.hitting_sets import minimal_hitting_sets
from threshproof.search.neuron.reasons import minimal_choices
from threshproof.search.neuron.threshold import Additive

_FEW_VALUES = 256
_MOST_CUBES = 2**26
_MOST_WORK = 2**32
"""Inputs times weights. Each limit is about a second."""
_STEP_WORK = 80
"""Finding two floats' neighbours takes about as long as handling so many weights."""


def _literals(
    model: Model, depth: int, lead: Gate, budget: Budget
) -> tuple[list[tuple[int, Number]], bool]:
    """The values that a reason may give each feature, and whether those are all that there are.

    A numeric feature with many values is tried at the `depth` values nearest to each end of its
    range and bins.
    """
    literals: list[tuple[int, Number]] = []
    are_all = True
    for index in model.used:
        budget.check()
        axis, cuts = narrowed_axes(model)[index], model.features[index].cuts
        is_small = (axis.size or _FEW_VALUES + 1) <= max(_FEW_VALUES, len(cuts) + 1)
        cells = lead.cells(index, axis, axis.cells(cuts))
        codes = axis.codes() if is_small else _near_ends(axis, cells, depth)
        literals += [(index, code) for code in codes]
        are_all &= is_small
    return literals, are_all


def _near_ends(axis: Axis, cells: Domain, depth: int) -> list[Number]:
    codes = set[Number]()
    for low, high in paced(cells, _STEP_WORK * depth):
        for _ in range(depth):
            if low <= high:
                codes |= {low, high}
                low, high = axis.above(low), axis.below(high)
    return sorted(codes)


def class_reasons(
    model: Model,
    winner: int,
    engine: Engine,
    k: int | None,
    costs: Sequence[int] | None,
    budget: Budget,
) -> Listing:
    if (bits := neuron(model, winner)) and (costs is None or (k == 1 and engine == "greedy")):
        if engine == "greedy":
            return from_tests([lead.whole for lead in bits], bits[0].best, k, costs, budget)
        # The reasons of the row that is best for the class are all those of the class.
        best = tuple(bits[0].best.get(f, axis.domain[0][0]) for f, axis in enumerate(bits[0].axes))
        return by_solvers(Changes(model, best, Goal(winner), engine), k, budget)
    is_one_test = bool(_one_sum(model, winner))
    listing = _near(model, winner, engine, 1, k, costs, budget)
    is_settled = listing.shortest and (listing.complete or len(listing.sets) == k)
    if is_one_test and k and 1 < k <= _FEW_VALUES and not is_settled and not budget.spent:
        deeper = _near(model, winner, engine, k, k, costs, budget)
        return deeper if deeper.stopped in (None, Limit.ROUNDING) else listing
    return listing


def _one_sum(model: Model, winner: int) -> list[Additive]:
    return leads(model, winner, 1 - winner) if len(model.classes) == 2 else []


def _near(
    model: Model,
    winner: int,
    engine: Engine,
    depth: int,
    k: int | None,
    costs: Sequence[int] | None,
    budget: Budget,
) -> Listing:
    """The reasons among the values that are within `depth` of an end.

    Under one test, a reason with a value further in can swap it for each of `depth` better ones.
    That gives `depth` reasons that are no longer and cost no more. So the first `depth` of the list
    are the best of all, and a list that ends before then has every reason.
    """
    is_one_test = bool(sides := _one_sum(model, winner))
    try:
        literals, are_all = _literals(model, depth, sides[0].gate if sides else Gate(), budget)
    except Stopped as stop:
        return Listing(stopped=stop.limit)
    if is_one_test and engine == "greedy" and costs is None:
        listing, *kinder = (take(_choices(lead, literals, budget), k, budget) for lead in sides)
        if kinder and sorted(map(in_order, listing.sets)) != sorted(map(in_order, kinder[0].sets)):
            listing = listing.doubted()
        listing.complete &= all(other.complete for other in kinder)
    elif engine == "greedy" and are_all and _has_few_cubes(model):
        listing = _from_table(model, winner, k, costs, budget)
    else:
        listing = _any_model(model, winner, engine, literals, k, costs, budget)
    if are_all or listing.sets in ([], [{}]) or (is_one_test and len(listing.sets) < depth):
        return listing
    prices = [sum(costs[feature] if costs else 1 for feature in each) for each in listing.sets]
    # Under any other model, a value inside a range might force the class with fewer.
    listing.shortest &= is_one_test and prices[-1] == prices[depth - 1]
    if listing.complete:
        listing.complete, listing.stopped = False, None if len(listing.sets) == k else Limit.METHOD
    return listing


def _choices(
    lead: Additive, literals: list[tuple[int, Number]], budget: Budget
) -> Iterator[Literals]:
    gains = {}
    for feature, code in literals:
        budget.check()
        if feature in lead.best:
            gains[feature, code] = lead.gain(feature, code)
    for choice in minimal_choices(gains, -lead.lower, lead.gate.strict, budget):
        yield dict(sorted(choice))


def _has_few_cubes(model: Model) -> bool:
    sizes = [narrowed_axes(model)[feature].size or 0 for feature in model.used[:_FEW_VALUES]]
    weights = sum(len(layer) * layer.width for layer in model.layers)
    is_few = math.prod(size + 1 for size in sizes) <= _MOST_CUBES
    return is_few and 0 < math.prod(sizes) * (weights + 100 * len(model.axes)) <= _MOST_WORK


def _from_table(
    model: Model, winner: int, k: int | None, costs: Sequence[int] | None, budget: Budget
) -> Listing:
    """The reasons, from the class of every input."""
    from threshproof.circuit.stages import Stages
    from threshproof.search.network.listing import ListedOracle
    from threshproof.search.network.primes import prime_implicants

    codes = {f: list(narrowed_axes(model)[f].codes()) for f in model.used}
    free = [feature for feature, own in codes.items() if len(own) > 1]
    axes = [
        axis if f in free else Axis(((axis.domain[0][0],) * 2,), axis.dtype)
        for f, axis in enumerate(narrowed_axes(model))
    ]

    def table(gate: Gate) -> Any:
        return ListedOracle(Stages.of(model.circuit(gate), budget), axes).table(budget)

    def reasons(barred: Any) -> Iterator[Literals]:
        prices = [costs[feature] if costs else 1 for feature in free]
        for cube in prime_implicants(barred, real, prices, budget):
            yield {free[place]: codes[free[place]][digit] for place, digit in cube.items()}

    try:
        real = table(all_of([])) if model.rules else None
        maybe, *sure = (table(model.avoids(winner, surely=not side)) for side in model.sides)
    except Stopped as stop:
        return Listing(stopped=stop.limit)
    listing = take(reasons(maybe), k, budget)
    if sure and (sure[0] != maybe).any():
        kinder = take(reasons(sure[0]), k, budget)
        listing.complete &= kinder.complete
        if kinder.sets != listing.sets:
            listing.stopped = listing.stopped or kinder.stopped
            return listing.doubted()
    return listing


def _any_model(
    model: Model,
    winner: int,
    engine: Engine,
    literals: list[tuple[int, Number]],
    k: int | None,
    costs: Sequence[int] | None,
    budget: Budget,
) -> Listing:
    """One reason from any input of the class, and then the list in order, as far as time allows."""
    try:
        example = Replayed(engine, model.circuit(model.gives(winner, surely=True)), budget).find(
            {}, budget
        )
        if example is None:
            maybe = Replayed(engine, model.circuit(model.gives(winner, surely=False)), budget)
            return Listing(complete=True) if maybe.find({}, budget) is None else Listing().doubted()
        real = Replayed(engine, model.circuit(all_of([])), budget)
    except Stopped as stop:
        return Listing(stopped=stop.limit)
    escapes = Changes(model, example, Goal(winner), engine)
    wants_more = k != 1 or costs or len(literals) <= FEW_LITERALS
    listing = shrink(escapes, budget.share(1.5) if wants_more else budget)

    def conflict(chosen: list[int]) -> list[int] | None:
        codes = dict(literals[place] for place in chosen)
        found = escapes.find(pinned(codes, codes), budget, surely=False)
        if found is not None:
            return [place for place, (f, code) in enumerate(literals) if found[f] != code]
        return None

    def sets() -> Iterator[Literals]:
        prices = costs and [costs[feature] for feature, _ in literals]
        owners = [feature for feature, _ in literals]
        for chosen in minimal_hitting_sets(len(literals), conflict, budget, prices, owners):
            codes = dict(sorted(literals[place] for place in chosen))
            if rules(model).is_box or real.find(pinned(codes, codes), budget) is not None:
                yield codes

    if wants_more:
        listing = listing.replaced_by(take(sets(), k, budget, peek=False))
    return listing.doubted() if escapes.doubted else listing
