"""Sampled confidence intervals for the classes' shares, under the same measure as the bounds."""

from collections.abc import Callable
from contextlib import suppress
from random import Random

import numpy as np

from threshproof.core.axes import Ball, Point
from threshproof.core.budget import Budget, Stopped
from threshproof.core.numbers import Number, exact
from threshproof.model.matrices import Array, floats
from threshproof.queries.measure import Population
from threshproof.results.shares import Estimate
from threshproof.rows.distributions import Marginal
from threshproof.rows.sampling import Sampler

_CONFIDENCE = 0.99
_BATCH_CELLS, _BATCH = 2**16, 200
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
    classes = sampled_classes(inputs, ball, samples, budget)
    from scipy.special import betaincinv  # only now, since loading it could take all the time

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
    batch = min(_BATCH, _BATCH_CELLS // (len(inputs.scope.axes) + 1) + 1)
    tries, turn = max(_TRIES * samples, _LEAST_TRIES), Budget()  # one batch, however late it is
    with suppress(Stopped):
        draw = _anywhere(inputs) if ball is None else _in_ball(inputs, ball)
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


def _anywhere(inputs: Population) -> _Draw:
    sampler, random = Sampler(inputs.marginals, inputs.scope.axes), np.random.default_rng(0)

    def draw(cases: int) -> tuple[Array, Callable[[int], Point]]:
        codes = sampler.draw(cases, random)
        held = codes if codes.dtype == float else floats(codes.flat).reshape(codes.shape)
        return held, lambda case: tuple(map(exact, codes[:, case].tolist()))

    return draw


def _in_ball(inputs: Population, ball: Ball) -> _Draw:
    """The inputs of the ball are equally likely, so number them and draw a number."""
    random = Random(0)
    others = [sum(int(high - low) + 1 for low, high, _ in m.pieces) - 1 for m in inputs.marginals]
    radius = min(ball.radius, len(others))
    ways = [[1] * (radius + 1)]  # ways[f][r]: to change at most r of the first f features
    for choices in others:
        last = ways[-1]
        ways.append([1, *(last[r] + choices * last[r - 1] for r in range(1, radius + 1))])

    def one() -> Point:
        point, left = list(ball.centre), radius
        number = random.randrange(ways[-1][left])
        for feature in reversed(range(len(point))):
            if number >= ways[feature][left]:
                number = (number - ways[feature][left]) % ways[feature][left - 1]
                left -= 1
                while point[feature] == ball.centre[feature]:
                    place = random.randrange(others[feature] + 1)
                    point[feature] = _code_at(inputs.marginals[feature], place)
        return tuple(point)

    def draw(cases: int) -> tuple[Array, Callable[[int], Point]]:
        points = [one() for _ in range(cases)]
        return np.array(list(map(floats, points))).T, points.__getitem__

    return draw


def _code_at(marginal: Marginal, place: int) -> Number:
    """One of finitely many codes, by its position among them."""
    for low, high, _ in marginal.pieces:
        if place <= high - low:
            break
        place -= int(high - low) + 1
    return low + place
