"""A row's best changes in order, each by the quickest method that settles it."""

import heapq
from collections.abc import Iterator
from itertools import count
from typing import Any

from threshproof.circuit.decisions import Decision
from threshproof.circuit.lowering import Goal
from threshproof.circuit.problem import Bracket
from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.core.numbers import Number
from threshproof.queries.choose import solve
from threshproof.queries.recourse.by_knapsack import SumKnapsack
from threshproof.queries.recourse.by_solver import by_solver
from threshproof.queries.recourse.decimals import in_decimals
from threshproof.queries.recourse.distance import is_graded
from threshproof.queries.recourse.problem import By, Found, Request, RowProblem
from threshproof.results.recourse import Change, Recourse
from threshproof.search.listing import Literals


def recourse_of(request: Request, row: Decision, budget: Budget) -> Recourse:
    model, own, target = row.model, row.winner, request.target
    fields: dict[str, Any] = {
        "target": None if target is None else model.classes[target],
        "by": request.by,
        "k": request.k,
        "steps": {model.names[f]: step for f, step in request.steps.items()},
    }
    if own is None or own == target:
        return row.answer(Recourse, outcome="unknown" if own is None else "unneeded", **fields)
    problem = RowProblem(request, row, row.compiled, Goal(own, target))
    found = best(problem, budget)
    stopped = problem.doubt(found)
    if found.moves is None:
        outcome = "unknown" if stopped else "impossible"
        return row.answer(Recourse, outcome=outcome, box=problem.box(), stopped=stopped, **fields)
    changes, smallest = [_change(problem, found.moves)], not stopped
    for moves, doubt in alternatives(problem, found.moves, budget) if request.k > 1 else ():
        stopped = stopped or doubt
        if moves is not None:
            changes = _with(changes, _change(problem, moves), request.by)
        if len(changes) == request.k:
            break
    fields |= {"changes": changes[0].changes, "alternatives": changes}
    fields["lower"] = found.lower if request.by == "distance" else None
    return row.answer(Recourse, outcome="found", smallest=smallest, stopped=stopped, **fields)


def _with(changes: list[Change], new: Change, by: By) -> list[Change]:
    """The list with its next change, which rounding may have put ahead of some that were level."""
    place = sum(by == "count" or each.distance <= new.distance for each in changes)
    later = (each for each in changes[place:] if not new.changes.keys() <= each.changes.keys())
    return [*changes[:place], new, *later]


def _change(problem: RowProblem, moves: Literals) -> Change:
    scope, point, units = problem.scope, problem.point, problem.request.metric.units
    moves, ends = in_decimals(problem, dict(sorted(moves.items())))
    return Change(
        scope.values(moves, moves),
        problem.distance(moves),
        {
            scope.names[f]: units.get(f, 1)
            for f in moves
            if is_graded(scope.features[f], point[f]) or (f in units and scope.axes[f].size == 2)
        },
        scope.values(ends, ends),
    )


def best(problem: RowProblem, budget: Budget) -> Found:
    """The best moves.

    To reach a class, a row must pass one sum against each rival, and keep to the rules. The best
    change for just one of those sums is a bound, and is the answer if it meets the whole goal. To
    leave a class, it is enough to pass the sum of any one rival.
    """
    model, (own, target, _) = problem.model, problem.goal
    lower: Number = 0
    winners = model.rivals(own) if target is None else [target]
    if _sums(problem, winners[0], own):
        is_whole = (target is None or len(model.classes) == 2) and model.allowed.is_box
        for loser in [own] if target is None else model.rivals(target):
            found = _best_of(problem, list(_against(problem, winners, loser, budget)))
            if is_whole or found.lower is None:
                return found
            lower = max(lower, found.lower)
            if found.moves and problem.meets(found.moves):
                return found._replace(lower=lower)
            if limit := budget.spent:
                return Found(None, lower, limit)
    return by_solver(problem, lower, budget)


def _against(
    problem: RowProblem, winners: list[int], loser: int, budget: Budget
) -> Iterator[Found]:
    """The best moves for each winner. Those that a limit leaves out might need next to nothing."""
    for place, winner in enumerate(winners):
        if place and (limit := budget.spent):
            yield Found(None, 0, limit)
            return
        [sums] = _sums(problem, winner, loser)
        found = sums.map(lambda each: each.best(problem, budget))
        sure, possible = found.sure, found.possible
        yield Found(sure.moves, possible.lower, sure.stopped or possible.stopped)


def _sums(problem: RowProblem, winner: int, loser: int) -> list[Bracket[SumKnapsack]]:
    """The sum that one class must pass to beat another, if the engine reads that as one test."""
    request, row, model = problem.request, problem.row, problem.model

    def build() -> list[Bracket[SumKnapsack]]:
        goal = Goal(loser, winner, outright=False)
        sides = solve(row.model, row.scope, goal, request.engine, is_ruled=False)
        if not (tests := sides.one_test):
            return []
        if sides.doubts is None:  # the terms themselves depend on rounding
            return [tests.map(lambda test: SumKnapsack(model, request, test.gate, test.gate))]
        both = SumKnapsack(model, request, tests.sure.gate, tests.possible.gate)
        return [Bracket(lambda _: both, rounds=False)]

    sums: list[Bracket[SumKnapsack]] = request.kept.get((model, winner, loser), build)
    return sums


def _best_of(problem: RowProblem, founds: list[Found]) -> Found:
    if len(founds) == 1:
        return founds[0]
    return Found(
        min((f.moves for f in founds if f.moves is not None), key=problem.rank, default=None),
        min((f.lower for f in founds if f.lower is not None), default=None),
        next((f.stopped for f in founds if f.stopped), None),
    )


def alternatives(
    problem: RowProblem, first: Literals, budget: Budget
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
