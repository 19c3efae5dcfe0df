"""The values that a reason of a whole class may give each feature."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from threshproof.circuit.problem import Problem
from threshproof.core.axes import Axis, Domain
from threshproof.core.budget import Budget, Limit, Stopped, paced
from threshproof.core.numbers import Number
from threshproof.search.listing import Listing, Wanted

FEW_VALUES = 256
_STEP_WORK = 80
"""Finding two floats' neighbours takes about as long as handling so many weights."""


class Candidates(NamedTuple):
    """Some features with codes, and whether those are all the codes that there are."""

    literals: list[tuple[int, Number]]
    are_all: bool


def over_candidates(
    problem: Problem, wanted: Wanted, search: Callable[[Candidates], Listing], budget: Budget
) -> Listing:
    """What a search finds, with a feature of many values tried at the ends of its range and bins.

    If the problem is one test and the ends do not settle the list, the search goes further in.
    """
    k = wanted.k
    listing = _near_the_ends(problem, 1, wanted, search, budget)
    is_settled = listing.shortest and (listing.complete or len(listing.sets) == k)
    if len(problem.tests) != 1 or is_settled or not k or not 1 < k <= FEW_VALUES or budget.spent:
        return listing
    deeper = _near_the_ends(problem, k, wanted, search, budget)
    return deeper if deeper.stopped is None else listing


def _near_the_ends(
    problem: Problem,
    depth: int,
    wanted: Wanted,
    search: Callable[[Candidates], Listing],
    budget: Budget,
) -> Listing:
    """The reasons among the values that are within `depth` of an end.

    Under one test, a reason with a value further in can swap it for each of `depth` better ones.
    That gives `depth` reasons that are no longer and cost no more. So the first `depth` of the list
    are the best of all, and a list that ends before then has every reason.
    """
    try:
        candidates = _candidates(problem, depth, budget)
    except Stopped as stop:
        return Listing(stopped=stop.limit)
    listing, is_one_test = search(candidates), len(problem.tests) == 1
    sets = listing.sets
    if candidates.are_all or sets in ([], [{}]) or (is_one_test and len(sets) < depth):
        return listing
    # Under any other model, a value inside a range might force the class with fewer.
    is_best = is_one_test and wanted.price(sets[-1]) == wanted.price(sets[depth - 1])
    stopped = Limit.METHOD if listing.complete and len(sets) != wanted.k else listing.stopped
    return replace(listing, shortest=listing.shortest and is_best, complete=False, stopped=stopped)


def _candidates(problem: Problem, depth: int, budget: Budget) -> Candidates:
    network, literals, are_all = problem.circuit.network, list[tuple[int, Number]](), True
    for index in problem.features:
        budget.check()
        axis = problem.axes[index]
        cuts = network.scope.features[index].cuts if network else ()
        if axis.size and axis.size <= max(FEW_VALUES, len(cuts) + 1):
            literals += [(index, code) for code in axis.codes()]
            continue
        cells = axis.cells(cuts)
        if len(problem.tests) == 1:
            cells = problem.tests[0].cells(index, axis, cells)
        literals += [(index, code) for code in _ends(axis, cells, depth)]
        are_all = False
    return Candidates(literals, are_all)


def _ends(axis: Axis, cells: Domain, depth: int) -> list[Number]:
    codes = set[Number]()
    for low, high in paced(cells, _STEP_WORK * depth):
        for _ in range(depth):
            if low <= high:
                codes |= {low, high}
                low, high = axis.above(low), axis.below(high)
    return sorted(codes)
