"""Recourse for any model, from an engine: the fewest changes, then bisection on the distance."""

from collections.abc import Mapping
from contextlib import suppress
from fractions import Fraction
from functools import partial

from threshproof.circuit.circuit import Circuit
from threshproof.circuit.gates import Gate, all_of, combined, within
from threshproof.circuit.problem import Problem
from threshproof.core.axes import Axis, Box, Point, changed, corners, pinned
from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.core.decimals import at_place
from threshproof.core.numbers import Number, to_integers
from threshproof.queries.choose import choose_for_distance, solve
from threshproof.queries.recourse.distance import is_graded, origin
from threshproof.queries.recourse.problem import Found, RowProblem
from threshproof.search.bisection import Bisection, last_good
from threshproof.search.listing import Literals, Wanted

_CANDIDATES = 12
_PASSES = 8
_ROUNDING_ROOM = 4


def by_solver(problem: RowProblem, lower: Number, budget: Budget) -> Found:
    """The best moves, given a `lower` bound on their measure."""
    request, row, box = problem.request, problem.row, problem.box()
    sides = solve(row.model, row.scope, problem.goal, request.engine, box)
    is_counted = request.by == "count"
    wanted = Wanted(1, request.prices if is_counted else None)
    listing = sides.changes(row.point, wanted, budget.share(1.2))
    if not (sets := listing.sets):
        return Found(None, None if listing.complete else lower, listing.stopped)
    if not is_counted:
        return _bisected(problem, box, tightened(problem, sets[0], budget), lower, budget)
    lower = problem.price(sets[0]) if listing.shortest else lower
    is_quick = sides.solvers.possible.is_quick
    if not request.prices and request.metric.units and is_quick and not listing.stopped:
        sets += sides.changes(row.point, Wanted(_CANDIDATES), budget.share(3)).sets
    tied = (tightened(problem, moves, budget) for moves in sets if len(moves) == len(sets[0]))
    return Found(min(tied, key=problem.rank), lower, listing.stopped)


def _bisected(
    problem: RowProblem, box: Box, best: Literals, lower: Number, budget: Budget
) -> Found:
    """The nearest moves, starting from some that meet the goal."""
    search, turn, stopped = (
        _LeastDistance(problem, box, best, lower, budget),
        budget.share(1.1),
        None,
    )
    try:
        search.run(turn)
        search.bound_possible(turn)
    except Stopped as stop:
        stopped = stop.limit
    bound = problem.distance(search.best) + _ROUNDING_ROOM * search.allowance
    return Found(_on_grid(problem, search.best, bound, budget), search.lower, stopped)


class _LeastDistance(Bisection[Number]):
    """Asks in turn for anything nearer than the `best`, and for half of the gap.

    No sure change is nearer than the floor, and no possible one is nearer than `lower`.
    """

    def __init__(
        self, problem: RowProblem, box: Box, best: Literals, lower: Number, budget: Budget
    ) -> None:
        self._problem, self._box, self._budget = problem, box, budget
        self.best, self.lower = best, lower
        self._floor, self._halves = lower, False

    @property
    def allowance(self) -> Number:
        problem = self._problem
        return problem.allowance(_main_part(problem, self.best)) or problem.allowance(self.best)

    @property
    def _ceiling(self) -> Number:
        """A change is worth finding only if it is nearer than this."""
        return self._problem.distance(self.best) - Fraction(self.allowance, 2)

    @property
    def is_settled(self) -> bool:
        return self._floor >= self._ceiling

    def is_open(self, size: Number) -> bool:
        return size > self._floor

    def is_last(self, size: Number) -> bool:
        return True

    def next_size(self, undecided: dict[Number, Limit]) -> Number | None:
        if undecided or self.is_settled:
            return None
        return Fraction(self._floor + self._ceiling, 2) if self._halves else self._ceiling

    def attempt(self, size: Number, budget: Budget) -> None:
        problem = self._problem
        found = _nearer(problem, self._box, size, budget, surely=True)
        if found is None:
            self._floor = size
            self.lower = self.lower if problem.model.rounds else size
        else:
            moves = {feature: found[feature] for feature in changed(problem.point, found)}
            self.best = tightened(problem, moves, self._budget)
        self._halves = not self._halves

    def bound_possible(self, budget: Budget) -> None:
        """Raise `lower` to just below the best, if no rounding allows a nearer change."""
        problem = self._problem
        bound = problem.distance(self.best) - self.allowance
        if self.lower < bound and _nearer(problem, self._box, bound, budget, surely=False) is None:
            self.lower = bound


def _main_part(problem: RowProblem, moves: Literals) -> Literals:
    """The moves, less those of floats by next to nothing, which an engine is apt to throw in."""
    slight = problem.allowance(moves)
    return {
        index: code
        for index, code in moves.items()
        if not problem.allowance({index: code}) or problem.distance({index: code}) > slight
    }


def _on_grid(problem: RowProblem, moves: Literals, bound: Number, budget: Budget) -> Literals:
    """The main part of the moves in short decimals, if such a change is nearer than `bound`.

    The best change is often in a corner of the goal, where no float can be rounded on its own.
    """
    point, axes, kept, places = problem.point, problem.scope.axes, dict[int, Number](), {}
    for index, code in _main_part(problem, moves).items():
        edges = corners(axes[index].cells(problem.scope.features[index].cuts))
        if axes[index].dtype == "int" or code in edges:
            kept[index] = code
        else:
            places[index] = problem.last_place(index, code)
    if len(moves) == 1 or not places:
        return moves
    box = pinned(dict(enumerate(point)) | kept, range(len(point)))
    box |= {index: problem.allowed(index) for index in places}
    with suppress(Stopped):
        if found := _nearer(problem, box, bound, budget, surely=True, places=places):
            for index, place in places.items():
                kept[index] = axes[index].nearest(at_place(found[index], place))
            if problem.meets(kept):
                return tightened(problem, kept, budget)
    return moves


def _nearer(
    problem: RowProblem,
    box: Box,
    bound: Number,
    budget: Budget,
    *,
    surely: bool,
    places: Mapping[int, Number] | None = None,
) -> Point | None:
    """A point that meets the goal at a distance below `bound`, with some floats at whole `places`.

    A number x that starts at c has a partner y that is at least both. Its move is then at most
    2y - x - c, and is that when y is least, so the distance is one sum.
    """
    request, model, point = problem.request, problem.model, problem.point
    stated = problem.goal.gate(model, partial(model.beats, surely=surely))
    goal = model.circuit(stated).expanded.output
    axes, gates, lengths, rates = list(problem.scope.axes), [goal], [], []
    box = {**box, **pinned(point, set(range(len(point))).difference(model.used))}
    for index in model.used:
        feature, code = problem.scope.features[index], point[index]
        rate = request.metric.rate(index, feature, code)
        if is_graded(feature, code):
            gates.append(Gate({len(axes): 1, index: -1}))
            lengths.append(Gate({len(axes): 2, index: -1}))
            axes.append(Axis(((code, feature.axis.domain[-1][1]),), feature.axis.dtype))
            bound += rate * code
        else:
            lengths.append(combined([(-1, within(index, feature.axis, ((code, code),)))]))
        rates.append(-rate)
    (constant, *factors), _ = to_integers([bound, *rates], limited=False)
    gates.append(combined(zip(factors, lengths, strict=True), constant=constant, strict=True))
    for index, place in (places or {}).items():
        low, high = box[index][0][0], box[index][-1][1]
        near = axes[index].spacing(max(-low, high))
        (one, step, error), _ = to_integers([1, place, near], limited=False)
        gates += [Gate({index: s * one, len(axes): -s * step}, constant=error) for s in (1, -1)]
        axes.append(Axis(((low // place, high // place + 1),)))
    nearer = Problem(Circuit(axes, all_of(gates)))
    found = choose_for_distance(nearer, request.engine, len(point)).find(box, budget)
    return found and found[: len(point)]


def tightened(problem: RowProblem, moves: Literals, budget: Budget) -> Literals:
    """The same change with no feature to spare, and each value drawn back as far as it can be."""
    with suppress(Stopped):  # the moves so far do meet the goal
        for _ in range(_PASSES):
            before = moves
            for index in before:
                budget.check()
                if problem.meets(rest := {f: code for f, code in moves.items() if f != index}):
                    moves = rest
                elif problem.scope.axes[index].size != 2:
                    moves = {**moves, index: _drawn_back(problem, moves, index, budget)}
            if moves == before:
                break
    return moves


def _drawn_back(problem: RowProblem, moves: Literals, index: int, budget: Budget) -> Number:
    """A code nearer to its `origin` at which a feature, with the others, still meets the goal."""
    feature, good = problem.scope.features[index], moves[index]
    start = origin(feature, problem.point[index])
    axis, allowed = feature.axis, problem.allowed(index)

    def holds(code: Number) -> bool:
        budget.check()
        return problem.meets({**moves, index: code})

    def length(code: Number) -> Number:
        return max(code - start, start - code)

    beside = [] if axis.dtype == "int" else [axis.below(start), axis.above(start)]
    ends = sorted([start, *beside, *corners(axis.cells(feature.cuts, allowed))], key=length)
    good = next((end for end in ends if length(end) < length(good) and holds(end)), good)
    if good == start or not holds(axis.below(good) if good > start else axis.above(good)):
        return good
    bad = max(
        (e for e in ends if min(start, good) < e < max(start, good)), key=length, default=start
    )

    def step(code: Number) -> Number:
        return 1 if axis.dtype == "int" else problem.last_place(index, code)

    return last_good(axis, good, bad, holds, step)
