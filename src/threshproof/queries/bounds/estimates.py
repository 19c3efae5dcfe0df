"""Sampled confidence intervals for the classes' shares, under the same measure as the bounds."""

from bisect import bisect_right
from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction
from itertools import accumulate
from random import Random

import numpy as np

from threshproof.core.axes import Axis, Ball, Point
from threshproof.core.budget import Budget, Stopped
from threshproof.core.numbers import Number, exact, to_integers
from threshproof.model.matrices import Array, floats
from threshproof.queries.measure import Population
from threshproof.results.shares import Estimate
from threshproof.rows.distributions import Marginal

_CONFIDENCE = 0.99
_BATCH_CELLS, _BATCH = 2**15, 200
_TRIES = 100
"""Draws that break the rules are thrown away. This many may be made for each sample."""
_LEAST_TRIES = 10_000

_Draw = Callable[[int], tuple[Array, Callable[[int], Point]]]
"""It gives so many inputs as columns of floats, and a way to get a column's exact codes."""


def estimates(
    inputs: Population, ball: Ball | None, samples: int, budget: Budget
) -> list[Estimate]:
    """Clopper-Pearson intervals. A draw whose class depends on rounding counts against each end.

    Each says how many samples it has. That is fewer than asked if time ran out, or if the rules
    allow very few inputs. With none, it is from 0 to 1.
    """
    from scipy.special import betaincinv

    classes = sampled_classes(inputs, ball, samples, budget)
    drawn, tail, found = len(classes), (1 - _CONFIDENCE) / 2, []
    for place in range(len(inputs.model.classes)):
        least = classes.count(place)
        most = least + classes.count(-1)
        low = float(betaincinv(least, drawn - least + 1, tail)) if least else 0.0
        high = float(betaincinv(most + 1, drawn - most, 1 - tail)) if most < drawn else 1.0
        found.append(Estimate(low, high, drawn, _CONFIDENCE))
    return found


def sampled_classes(
    inputs: Population, ball: Ball | None, samples: int, budget: Budget
) -> list[int]:
    """The classes of seeded draws that meet the rules, with -1 where rounding decides."""
    model, classes = inputs.compiled, list[int]()
    in_arrays = ball is None and all(map(_fits_floats, inputs.marginals))
    batch = min(_BATCH, _BATCH_CELLS * (4 if in_arrays else 1) // (len(inputs.scope.axes) + 1) + 1)
    tries, turn = max(_TRIES * samples, _LEAST_TRIES), Budget()  # one batch, however late it is
    with suppress(Stopped):
        draw = _in_arrays(inputs) if in_arrays else _one_by_one(inputs, ball)
        while len(classes) < samples and tries > 0:
            turn.check()
            codes, point = draw(min(batch, samples - len(classes)))
            tries -= codes.shape[1]
            found = model.classify(codes, point, turn).tolist()
            if not model.allowed.is_box:
                found = [own for case, own in enumerate(found) if model.allowed.holds(point(case))]
            classes += found
            turn = budget
    return classes


def _fits_floats(marginal: Marginal) -> bool:
    """Whether floats hold each of its codes exactly."""
    ends = (end for piece in marginal.pieces for end in piece[:2])
    return all(abs(end.numerator) < 2**52 * end.denominator and _is_float(end) for end in ends)


def _is_float(number: Number) -> bool:
    return float(number).as_integer_ratio() == (number.numerator, number.denominator)


def _in_arrays(inputs: Population) -> _Draw:
    random, marginals = np.random.default_rng(0), inputs.marginals
    pieces = np.array([piece for each in marginals for piece in each.pieces], float).reshape(-1, 3)
    starts = np.cumsum([0, *(len(each.pieces) for each in marginals)])
    several = np.flatnonzero(np.diff(starts) > 1).tolist()
    steps = {f: pieces[starts[f] : starts[f + 1] - 1, 2].cumsum() for f in several}
    kinds = np.array([axis.dtype for axis in inputs.scope.axes], str)
    is_whole, is_short = kinds == "int", kinds == "float32"

    def draw(cases: int) -> tuple[Array, Callable[[int], Point]]:
        chosen = np.repeat(starts[:-1, None], cases, axis=1)
        for feature, ends in steps.items():
            chosen[feature] += ends.searchsorted(random.random(cases), "right")
        low, high = pieces[chosen, 0], pieces[chosen, 1]
        codes = low + (high - low + is_whole[:, None]) * random.random(chosen.shape)
        codes[is_whole] = np.floor(codes[is_whole])
        short = codes[is_short].astype(np.float32)
        below = np.nextafter(short, np.float32(-np.inf))
        codes[is_short] = np.where(short > codes[is_short], below, short)
        codes = codes.clip(low, high)
        return codes, lambda case: tuple(map(exact, codes[:, case].tolist()))

    return draw


def _one_by_one(inputs: Population, ball: Ball | None) -> _Draw:
    random, one = Random(0), _anywhere(inputs) if ball is None else _in_ball(inputs, ball)

    def draw(cases: int) -> tuple[Array, Callable[[int], Point]]:
        points = [one(random) for _ in range(cases)]
        return np.array(list(map(floats, points))).T, points.__getitem__

    return draw


def _anywhere(inputs: Population) -> Callable[[Random], Point]:
    draws = list(map(_one_feature, inputs.marginals, inputs.scope.axes))
    return lambda random: tuple(draw(random) for draw in draws)


def _one_feature(marginal: Marginal, axis: Axis) -> Callable[[Random], Number]:
    masses, _ = to_integers([mass for _, _, mass in marginal.pieces], limited=False)
    ends = list(accumulate(masses))

    def draw(random: Random) -> Number:
        low, high, _ = marginal.pieces[bisect_right(ends, random.randrange(ends[-1]))]
        if low == high:
            return low
        if axis.dtype == "int":
            return random.randint(int(low), int(high))
        return axis.floor(low + (high - low) * Fraction(random.random()))

    return draw


def _in_ball(inputs: Population, ball: Ball) -> Callable[[Random], Point]:
    """The inputs of the ball are equally likely, so number them and draw a number."""
    draws = list(map(_one_feature, inputs.marginals, inputs.scope.axes))
    others = [sum(int(high - low) + 1 for low, high, _ in m.pieces) - 1 for m in inputs.marginals]
    radius = min(ball.radius, len(others))
    ways = [[1] * (radius + 1)]  # ways[f][r]: to change at most r of the first f features
    for choices in others:
        last = ways[-1]
        ways.append([1, *(last[r] + choices * last[r - 1] for r in range(1, radius + 1))])

    def draw(random: Random) -> Point:
        point, left = list(ball.centre), radius
        number = random.randrange(ways[-1][left])
        for feature in reversed(range(len(point))):
            if number >= ways[feature][left]:
                number = (number - ways[feature][left]) % ways[feature][left - 1]
                left -= 1
                while point[feature] == ball.centre[feature]:
                    point[feature] = draws[feature](random)
        return tuple(point)

    return draw
