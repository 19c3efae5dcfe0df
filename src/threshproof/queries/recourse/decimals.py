"""Floats as a person would write them, in changes that still meet the goal."""

from fractions import Fraction
from functools import lru_cache, partial

from threshproof.circuit.lowering import Compiled
from threshproof.core.decimals import at_place, next_short, place_of
from threshproof.core.errors import InternalError
from threshproof.core.numbers import Number
from threshproof.model.features import Feature
from threshproof.queries.recourse.distance import FLOAT_DIGITS, origin
from threshproof.queries.recourse.problem import RowProblem
from threshproof.search.listing import Literals

_MOST_KEPT = 2**12


def in_decimals(problem: RowProblem, moves: Literals) -> tuple[Literals, dict[int, Number]]:
    """The moves with short decimals where those will do, replayed; and their open ends."""
    model, ends = problem.model, {}
    write = problem.request.kept.get(model, lambda: lru_cache(_MOST_KEPT)(partial(_written, model)))
    for index in [index for index in moves if model.scope.axes[index].dtype != "int"]:
        way = 1 if moves[index] > origin(model.scope.features[index], problem.point[index]) else -1
        coarsest = problem.request.metric.coarsest_place(index)
        place = problem.last_place(index, moves[index])
        code, end, is_level = write(index, moves[index], way, coarsest, place)
        if code is not None:
            trial = {**moves, index: code}
            if problem.allows(index, code) if is_level else _is_tight(problem, trial):
                moves = trial
        if end is not None and end != moves[index]:
            ends[index] = end
    if not problem.meets(moves):
        raise InternalError("a change that was found does not alter the class as it should")
    return moves, ends


def _is_tight(problem: RowProblem, moves: Literals) -> bool:
    """Whether the moves meet the goal, and have no feature to spare."""
    fewer = ({f: code for f, code in moves.items() if f != other} for other in moves)
    return problem.meets(moves) and (len(moves) == 1 or not any(map(problem.meets, fewer)))


def _written(
    model: Compiled, index: int, code: Number, way: int, coarsest: Number, place: Number
) -> tuple[Number | None, Number | None, bool]:
    """Any new code, any open end, and whether the two codes are plainly alike to the model."""
    new, end = _short_code(model.scope.features[index], code, way, coarsest, place)
    sums = map(model.sums[0].gate, range(len(model.layers[0])))
    is_level = not model.scope.conditions and all(
        gate.term(index, new) == gate.term(index, code) for gate in sums
    )
    return None if new == code else new, end, is_level


def _short_code(
    feature: Feature, code: Number, way: int, coarsest: Number, place: Number
) -> tuple[Number, Number | None]:
    """The first float from `code`, going up or down, that is a decimal ending at `place`.

    If `code` is the very next float to one, then that is an open end, and is given too.
    """
    axis = feature.axis
    beside = axis.below(code), axis.above(code)
    usual = coarsest
    if code in feature.cuts or beside[1] in feature.cuts:  # a bin's edge may have a digit more
        size = max(code, -code, coarsest / Fraction(10**FLOAT_DIGITS))
        usual = min(coarsest, place_of(size, FLOAT_DIGITS + 1))

    def is_short(number: Number, last: Number) -> bool:
        return axis.nearest(at_place(number, last)) == number

    # At a very fine place every float is short, so the usual one is tried first.
    short = (x for last in (usual, place) for x in (code, *beside) if is_short(x, last))
    if (end := next(short, None)) == code:
        return code, None
    return next_short(axis, code, way, place), end
