"""A row's best changes in order, each by the quickest method that settles it."""

import heapq
from collections.abc import Iterator
from itertools import count

from threshproof.model.budget import Budget, Limit, Stopped
from threshproof.model.numbers import Number
from threshproof.queries.common.listings import Literals
from threshproof.queries.common.methods import contest, has_sums, has_terms, rules
from threshproof.queries.recourse.problem import Found, Problem
from threshproof.queries.recourse.searched import searched
from threshproof.queries.recourse.sums import Sum

_MOST_KEPT = 256


def best(problem: Problem, budget: Budget) -> Found:
    """The best moves.

    To reach a class, a row must pass one sum against each rival, and keep to the rules. The best
    change for just one of those sums is a bound, and is the answer if it meets the whole goal. To
    leave a class, it is enough to pass the sum of any one rival.
    """
    model, (own, target, _) = problem.model, problem.goal
    lower: Number = 0
    if problem.request.engine == "greedy" and model.memo("has terms", lambda: has_terms(model)):
        is_whole = (target is None or len(model.classes) == 2) and rules(model).is_box
        winners = model.rivals(own) if target is None else [target]
        for loser in [own] if target is None else model.rivals(target):
            found = _best_of(problem, list(_against(problem, winners, loser, budget)))
            if is_whole or found.lower is None:
                return found
            lower = max(lower, found.lower)
            if found.moves and problem.meets(found.moves):
                return found._replace(lower=lower)
            if limit := budget.spent:
                return Found(None, lower, limit)
    return searched(problem, lower, budget)


def _against(problem: Problem, winners: list[int], loser: int, budget: Budget) -> Iterator[Found]:
    """The best moves for each winner. Those that a limit leaves out might need next to nothing."""
    for place, winner in enumerate(winners):
        if place and (limit := budget.spent):
            yield Found(None, 0, limit)
            return
        sure, *maybe = (each.best(problem, budget) for each in _sums(problem, winner, loser))
        yield Found(sure.moves, maybe[0].lower, sure.stopped or maybe[0].stopped) if maybe else sure


def _sums(problem: Problem, winner: int, loser: int) -> list[Sum]:
    """One sum; or where the terms depend on rounding, one that surely passes and one that may."""
    model = problem.model
    kept: dict[object, list[Sum]] = model.memo("recourse sums", dict)
    key = problem.request, winner, loser
    if (found := kept.get(key)) is None:  # another thread may clear it at any moment
        if len(kept) >= min(2 * len(problem.model.classes) ** 2, _MOST_KEPT):
            kept.clear()
        gates = contest(model, winner, loser)
        alike = [gates] if has_sums(model) else [[gate] for gate in gates]
        found = kept[key] = [Sum(model, problem.request, each) for each in alike]
    return found


def _best_of(problem: Problem, founds: list[Found]) -> Found:
    if len(founds) == 1:
        return founds[0]
    return Found(
        min((f.moves for f in founds if f.moves is not None), key=problem.rank, default=None),
        min((f.lower for f in founds if f.lower is not None), default=None),
        next((f.stopped for f in founds if f.stopped), None),
    )


def alternatives(
    problem: Problem, first: Literals, budget: Budget
) -> Iterator[tuple[Literals | None, Limit | None]]:
    """After `first`, each best change that does not move all the features of an earlier one.

    Such a change holds some feature of every earlier one still. So where the best change does not,
    each of those features is held in turn, which can only make the best worse. With each change,
    and at the end with None, comes any limit so far that leaves the order in doubt.
    """
    given, seen, arrival, doubt = [first.keys()], {problem.held}, count(0, -1), None
    heap: list[tuple[tuple[Number, ...], int, frozenset[int], Literals | None]]
    heap = [(problem.rank(first), next(arrival), problem.held, first)]
    try:
        while heap:
            rank, _, held, moves = heapq.heappop(heap)
            if moves is None:
                budget.check()
                found = best(problem._replace(held=held), budget)
                doubt = doubt or problem.doubt(found)
                if found.moves is not None:
                    heapq.heappush(
                        heap, (problem.rank(found.moves), next(arrival), held, found.moves)
                    )
                continue
            earlier = next((each for each in given if each <= moves.keys()), None)
            if earlier is None:
                given.append(earlier := moves.keys())
                yield moves, doubt
            for more in (held | {index} for index in earlier):
                if more not in seen:
                    seen.add(more)
                    heapq.heappush(heap, (rank, next(arrival), more, None))
    except Stopped as stop:
        doubt = stop.limit
    yield None, doubt
