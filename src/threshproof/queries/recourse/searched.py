"""Recourse for any model, from an engine: the fewest changes, then bisection on the distance."""

from collections.abc import Mapping
from contextlib import suppress
from fractions import Fraction

from threshproof.circuit.circuit import Circuit
from threshproof.circuit.gates import Gate, all_of, combined, within
from threshproof.model.axes import Axis, Box, Point, corners, pinned
from threshproof.model.budget import Budget, Stopped
from threshproof.model.numbers import Number, to_integers
from threshproof.queries.common.changes import Changes, changed
from threshproof.queries.common.engines import Replayed
from threshproof.queries.common.listings import Literals
from threshproof.queries.recourse.distance import is_graded, origin
from threshproof.queries.recourse.problem import Found, Problem

_CANDIDATES = 12
_PASSES = 8
_ROUNDING_ROOM = 4


def searched(problem: Problem, lower: Number, budget: Budget) -> Found:
    """The best moves, given a `lower` bound on their measure."""
    request, model, box = problem.request, problem.model, problem.box()
    changes = Changes(model, problem.point, problem.goal, request.engine, box)
    is_counted = request.by == "count"
    listing = changes.listing(1, request.prices if is_counted else None, budget.share(1.2))
    if not (sets := listing.sets):
        return Found(None, None if listing.complete else lower, listing.stopped)
    if not is_counted:
        return _bisected(problem, box, tightened(problem, sets[0], budget), lower, budget)
    lower = problem.price(sets[0]) if listing.shortest else lower
    if not request.prices and request.metric.units and model.is_additive and not listing.stopped:
        sets += changes.listing(_CANDIDATES, None, budget.share(3)).sets
    tied = (tightened(problem, moves, budget) for moves in sets if len(moves) == len(sets[0]))
    return Found(min(tied, key=problem.rank), lower, listing.stopped)


def _bisected(problem: Problem, box: Box, best: Literals, lower: Number, budget: Budget) -> Found:
    """Asks in turn for anything nearer than the best, and for half of the gap."""
    model, point, floor, halve = problem.model, problem.point, lower, False
    bound: Number
    search, stopped = budget.share(1.1), None
    try:
        while True:
            allowance = problem.allowance(_main_part(problem, best)) or problem.allowance(best)
            if floor >= (bound := problem.distance(best) - Fraction(allowance, 2)):
                break
            bound = Fraction(floor + bound, 2) if halve else bound
            if (found := _nearer(problem, box, bound, search, surely=True)) is None:
                floor, lower = bound, lower if model.rounds else bound
            else:
                best = tightened(problem, {f: found[f] for f in changed(point, found)}, budget)
            halve = not halve
        bound = problem.distance(best) - allowance
        if lower < bound and _nearer(problem, box, bound, search, surely=False) is None:
            lower = bound
    except Stopped as stop:
        stopped = stop.limit
    bound = problem.distance(best) + _ROUNDING_ROOM * allowance
    return Found(_on_grid(problem, best, bound, budget), lower, stopped)


def _main_part(problem: Problem, moves: Literals) -> Literals:
    """The moves, less those of floats by next to nothing, which an engine is apt to throw in."""
    slight = problem.allowance(moves)
    return {
        index: code
        for index, code in moves.items()
        if not problem.allowance({index: code}) or problem.distance({index: code}) > slight
    }


def _on_grid(problem: Problem, moves: Literals, bound: Number, budget: Budget) -> Literals:
    """The main part of the moves in short decimals, if such a change is nearer than `bound`.

    The best change is often in a corner of the goal, where no float can be rounded on its own.
    """
    point, axes, kept, places = problem.point, problem.model.axes, dict[int, Number](), {}
    for index, code in _main_part(problem, moves).items():
        edges = corners(axes[index].cells(problem.model.features[index].cuts))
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
                kept[index] = axes[index].nearest(round(Fraction(found[index], place)) * place)
            if problem.meets(kept):
                return tightened(problem, kept, budget)
    return moves


def _nearer(
    problem: Problem,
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
    goal = model.circuit(problem.goal.gate(model, surely=surely)).expanded.output
    axes, gates, lengths, rates = list(model.axes), [goal], [], []
    box = {**box, **pinned(point, set(range(len(point))).difference(model.used))}
    for index in model.used:
        feature, code = model.features[index], point[index]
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
    has_sums = len(axes) > len(point)  # splitting boxes would take for ever along a sum's edge
    engine = "smt" if request.engine == "greedy" and has_sums else request.engine
    found = Replayed(engine, Circuit(axes, all_of(gates)), budget).find(box, budget)
    return found and found[: len(point)]


def tightened(problem: Problem, moves: Literals, budget: Budget) -> Literals:
    """The same change with no feature to spare, and each value drawn back as far as it can be."""
    with suppress(Stopped):  # the moves so far do meet the goal
        for _ in range(_PASSES):
            before = moves
            for index in before:
                budget.check()
                if problem.meets(rest := {f: code for f, code in moves.items() if f != index}):
                    moves = rest
                elif problem.model.axes[index].size != 2:
                    moves = {**moves, index: _drawn_back(problem, moves, index, budget)}
            if moves == before:
                break
    return moves


def _drawn_back(problem: Problem, moves: Literals, index: int, budget: Budget) -> Number:
    """A code nearer to its `origin` at which a feature, with the others, still meets the goal."""
    feature, good = problem.model.features[index], moves[index]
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
    while True:
        place = 1 if axis.dtype == "int" else problem.last_place(index, good)
        middle = axis.nearest(round(Fraction(good + bad, 2 * place)) * place)
        if not min(good, bad) < middle < max(good, bad):
            return good
        good, bad = (middle, bad) if holds(middle) else (good, middle)
