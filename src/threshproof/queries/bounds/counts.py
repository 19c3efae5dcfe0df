"""The share of each class among some inputs, by the method that suits the model and its rules."""

import math
from collections import Counter
from collections.abc import Iterator
from fractions import Fraction
from functools import partial
from itertools import product
from typing import NamedTuple

from threshproof.circuit.circuit import Circuit
from threshproof.circuit.lowering import Goal
from threshproof.core.axes import Ball
from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.network.splitting import split_boxes
from threshproof.queries.bounds.proofs import by_proof, proved_shares
from threshproof.queries.choose import choose, choose_counters, choose_counting, solve
from threshproof.queries.measure import Population, class_share
from threshproof.results.shares import Count, Share
from threshproof.rows.distributions import Excess, Interval, Marginal, within_gap
from threshproof.search.shares import Shares, adding_to_one
from threshproof.search.sides import judged_shares

DEFAULT_GAP = 1e-3
DEFAULT_RATIO = 1.01
_RATIO_SECONDS = 5
_FEW_RULED = 12
_RULES_GAP, _RULES_RATIO = 1e-5, 1.0001
_FEW_BOXES = 2000
"""Rules that take no more boxes than this are followed to the end, unless a gap is asked for."""


class Aim(NamedTuple):
    """How tight the bounds must be. None leaves it to the defaults."""

    gap: float | None = None
    ratio: float | None = None
    samples: int | None = 0


class Counts(NamedTuple):
    """A share for each class, of `size` inputs if those are known and equally likely."""

    shares: list[Share]
    size: int | None
    method: str
    stopped: Limit | None


def class_counts(
    inputs: Population, ball: Ball | None, aim: Aim, budget: Budget, *, is_ruled: bool = True
) -> Counts:
    """The counts among the inputs. Unless it `is_ruled`, they all meet the rules already."""
    counting = choose_counting(inputs.model, inputs.scope, ball, inputs.size, is_ruled=is_ruled)
    if counting == "proof or boxes":
        return _proved_or_ruled(inputs, ball, aim, budget)
    if counting == "boxes":
        return _under_rules(inputs, ball, aim, budget)
    if counting == "test":
        return _of_two(inputs, DEFAULT_GAP if aim.gap is None else aim.gap, aim.ratio, budget)
    return _in_turns(inputs, ball, aim.gap, budget)


def _of_two(inputs: Population, gap: float, ratio: float | None, budget: Budget) -> Counts:
    required, wished = within_gap(gap, ratio), within_gap(gap, ratio or DEFAULT_RATIO)
    patience = budget.within(_RATIO_SECONDS)

    def excess(found: Interval) -> float:
        found = Share.of(found, inputs.size).probability
        return (required if patience.spent else wished)(found)

    found, method, stopped = class_share(inputs, 1, excess, budget)
    shares = [Share.of(side, inputs.size) for side in (found.complement(), found)]
    return Counts(shares, inputs.size, method, stopped if required(shares[1].probability) else None)


def _in_turns(inputs: Population, ball: Ball | None, gap: float | None, budget: Budget) -> Counts:
    """Bounds for any model. Unless a gap is asked for, an exact answer is worth a moment."""
    model, proof = inputs.model, partial(by_proof, inputs, ball)
    counters = choose_counters(model, inputs.scope, inputs.marginals, ball, proof, budget)
    found = Shares([Interval()] * len(model.classes), stopped=counters.stopped)
    wanted = (0 if counters.is_small else DEFAULT_GAP) if gap is None else gap
    for counter, seconds, parts in counters.turns:
        if found.gap > (gap or 0):
            found = counter(found, wanted, budget.share(parts).within(seconds))
    found = judged_shares(found, DEFAULT_GAP if gap is None and not found.stopped else wanted)
    size = inputs.size if ball is None else _ball_size(inputs, ball)
    shares = [Share.of(each, size) for each in found.intervals]
    return Counts(shares, size, found.method or "sweep", found.stopped)


def _proved_or_ruled(inputs: Population, ball: Ball | None, aim: Aim, budget: Budget) -> Counts:
    """A network's class may be provable only with the rules. Their boxes still give the counts."""
    proved = proved_shares(inputs, ball, budget.share(2), is_ruled=True)
    if proved is None:
        return _under_rules(inputs, ball, aim, budget)
    counted = _under_rules(inputs, ball, aim, budget.within(_RATIO_SECONDS)).shares
    shares = [
        Share(share, count if share.upper else count and Count(0, 0))
        for share, count in zip(proved, (each.count for each in counted), strict=True)
    ]
    return Counts(shares, None, "proof", None)


def _under_rules(inputs: Population, ball: Ball | None, aim: Aim, budget: Budget) -> Counts:
    """Rules that sum many features take too many boxes, so they first count as further sums."""
    classes = len(inputs.model.classes)
    excess = within_gap(DEFAULT_GAP if aim.gap is None else aim.gap, aim.ratio)
    if ball or len(inputs.compiled.allowed.features) <= _FEW_RULED:
        return _box_by_box(inputs, ball, aim, budget)
    known = _with_rules_as_sums(inputs, excess, budget.share(2))
    if known is None:
        return _box_by_box(inputs, ball, aim, budget)
    if not any(excess(share.probability) for share in known.shares):
        return known
    found = _box_by_box(inputs, ball, aim, budget)
    shares = [_both(known.shares[place], found.shares[place]) for place in range(classes)]
    is_wide = any(excess(share.probability) for share in shares)
    return found._replace(shares=shares, stopped=found.stopped if is_wide else None)


def _with_rules_as_sums(inputs: Population, excess: Excess, budget: Budget) -> Counts | None:
    """None unless each class and the rules have only a few sums together."""
    model, marginals, classes = inputs.model, inputs.marginals, len(inputs.model.classes)
    rules = choose(inputs.compiled.allowed, "greedy")
    others = [solve(model, inputs.scope, Goal(place)) for place in range(classes)]
    if not (rules.counts_sums and all(sides.counts_sums for sides in others)):
        return None
    doubts, turn = [0] * len(rules.tests), budget.share(classes + 1)
    allowed = rules.mass(marginals, doubts, within_gap(_RULES_GAP, _RULES_RATIO), turn).interval
    if not allowed.upper:
        raise inputs.nothing_to_count()
    if not allowed.lower:
        return None

    def share(other: Interval) -> Share:
        """A class's share, from that of the allowed inputs that do not have it."""
        mass = Interval(allowed.lower - other.upper, allowed.upper - other.lower) & Interval()
        among = Interval(other.lower / allowed.upper, other.upper / allowed.lower) & Interval()
        return Share(among.complement(), Share.of(mass, inputs.size).count)

    found = [
        sides.mass(marginals, lambda x: excess(share(x).probability), budget.share(classes - done))
        for done, sides in enumerate(others)
    ]
    return Counts([share(each.interval) for each in found], None, found[0].method, None)


def _both(first: Share, second: Share) -> Share:
    count = first.count or second.count
    if first.count and second.count:
        lowers, uppers = zip(first.count, second.count, strict=True)
        count = first.count._replace(lower=max(lowers), upper=min(uppers))
    return Share(first.probability & second.probability, count)


def _box_by_box(inputs: Population, ball: Ball | None, aim: Aim, budget: Budget) -> Counts:
    """Split the inputs into boxes that the rules decide, and count those that they allow."""
    model, gap = inputs.model, DEFAULT_GAP if aim.gap is None else aim.gap
    whole = Fraction(1 if ball is None else _ball_size(inputs, ball))
    size, stopped, left, allowed = inputs.size if ball is None else 1, None, whole, Fraction(0)
    masses = [Interval(Fraction(0), Fraction(0))] * len(model.classes)

    def shares() -> list[Interval]:
        """What is left may all be allowed, and may all have any one class."""
        total = allowed + left
        return adding_to_one([Interval(a / total, (b + left) / total) for a, b in masses])

    try:
        for done, (mass, box, near, passes) in enumerate(_boxes(inputs, ball, budget)):
            if passes:
                turn = budget.share(max(1.0, float(min(left / mass, Fraction(50)))))
                part = inputs._replace(marginals=box, size=size and int(mass * size))
                finer = aim._replace(gap=aim.gap and gap / 2)
                counts = class_counts(part, near, finer, turn, is_ruled=False)
                found = (share.probability for share in counts.shares)
                masses = [
                    Interval(a + mass * low, b + mass * high)
                    for (a, b), (low, high) in zip(masses, found, strict=True)
                ]
                allowed, stopped = allowed + mass, stopped or counts.stopped
            left -= mass
            is_enough = allowed and (aim.gap or done > _FEW_BOXES) and not aim.ratio
            if is_enough and all(share.gap <= gap for share in shares()):
                break
    except Stopped as stop:
        stopped = stop.limit
    if not allowed + left:
        raise inputs.nothing_to_count()
    excess = within_gap(gap, aim.ratio if len(masses) == 2 else None)
    stopped = (stopped or Limit.METHOD) if any(map(excess, shares())) else None
    counted = [
        Share(share, Share.of(Interval(a, b + left), size).count)
        for share, (a, b) in zip(shares(), masses, strict=True)
    ]
    return Counts(counted, None, "rules", stopped)


def _boxes(
    inputs: Population, ball: Ball | None, budget: Budget
) -> Iterator[tuple[Fraction, list[Marginal], Ball | None, bool]]:
    """Boxes with their masses. In a ball, each holds its own centre, and its mass is its size."""
    rules = Circuit(inputs.scope.axes, inputs.compiled.rules)
    for mass, box, share in split_boxes(rules, inputs.marginals, ball, budget):
        if share.gap:
            raise Stopped(Limit.METHOD)
        passes = bool(share.lower)
        if ball is None:
            yield mass, box, None, passes
            continue
        away = [f for f, code in enumerate(ball.centre) if not box[f].has(code)]
        for codes in product(*(box[feature].atoms() for feature in away)):
            budget.check()
            moved = dict(zip(away, codes, strict=True))
            part = [Marginal.of({moved[f]: 1}) if f in moved else m for f, m in enumerate(box)]
            centre = tuple(moved.get(f, code) for f, code in enumerate(ball.centre))
            near = Ball(centre, ball.radius - len(away))
            yield Fraction(_ball_size(inputs._replace(marginals=part), near)), part, near, passes


def _ball_size(inputs: Population, ball: Ball) -> int:
    others = (int(m.size(a)) - 1 for m, a in zip(inputs.marginals, inputs.scope.axes, strict=True))
    ways = [1]  # for each number of changes
    for choices, times in Counter(others).items():
        own = [math.comb(times, k) * choices**k for k in range(min(times, ball.radius) + 1)]
        ways = [
            sum(
                ways[k - j] * own[j] for j in range(max(0, k - len(ways) + 1), min(k + 1, len(own)))
            )
            for k in range(min(len(ways) + len(own) - 1, ball.radius + 1))
        ]
    return sum(ways)
