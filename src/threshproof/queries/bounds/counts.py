"""The share of each class among some inputs, by the method that suits the model and its rules."""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import product
from typing import NamedTuple

from threshproof.circuit.circuit import Circuit
from threshproof.circuit.lowering import Goal
from threshproof.core.axes import Ball
from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.core.errors import InputError
from threshproof.greedy.counting.narrowing import within_gap
from threshproof.network.exhaustive import QUICK_INPUTS, Sweep
from threshproof.network.splitting import split_boxes
from threshproof.network.tightening import Tightening
from threshproof.queries.bounds.proofs import proved_shares
from threshproof.queries.choose import choose, choose_counter, solve
from threshproof.queries.measure import NOTHING_TO_COUNT, Population, class_share, class_sides
from threshproof.results.shares import Count, Share
from threshproof.rows.distributions import Bounded, Excess, Interval, Marginal

DEFAULT_GAP = 1e-3
DEFAULT_RATIO = 1.01
_RATIO_SECONDS = 5
_BRIEF_SECONDS = 0.5
_MOST_SWEPT = 2**36
"""A sweep of more inputs will not finish, so it gets only the time that other methods leave."""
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
    counter = choose_counter(inputs.model, inputs.scope, ball, is_ruled=is_ruled)
    if counter == "boxes":
        return _proved_or_ruled(inputs, ball, aim, budget)
    if counter == "test":
        return _of_two(inputs, DEFAULT_GAP if aim.gap is None else aim.gap, aim.ratio, budget)
    return _swept(inputs, ball, aim.gap, budget)


def _of_two(inputs: Population, gap: float, ratio: float | None, budget: Budget) -> Counts:
    required, wished = within_gap(gap, ratio), within_gap(gap, ratio or DEFAULT_RATIO)
    patience = budget.within(_RATIO_SECONDS)

    def excess(found: Interval) -> float:
        found = Share.of(found, inputs.size).probability
        return (required if patience.spent else wished)(found)

    found, method, stopped = class_share(inputs, 1, excess, budget)
    shares = [Share.of(side, inputs.size) for side in (found.complement(), found)]
    return Counts(shares, inputs.size, method, stopped if required(shares[1].probability) else None)


def _swept(inputs: Population, ball: Ball | None, gap: float | None, budget: Budget) -> Counts:
    """Bounds for any model. A space that can be swept in seconds is, unless a gap is asked for."""
    model, places = inputs.compiled, range(len(inputs.model.classes))
    known, sweep, stopped = [Interval()] * len(places), None, None
    try:
        sweep = Sweep(model, inputs.marginals, ball, budget)
    except Stopped as stop:
        stopped = stop.limit
    size = inputs.size if ball is None else sweep.total if sweep else None
    is_small = sweep is not None and sweep.size <= QUICK_INPUTS
    wanted = (0 if is_small else DEFAULT_GAP) if gap is None else gap
    method = "sweep"
    if not is_small:
        may_finish = sweep is not None and sweep.size <= _MOST_SWEPT
        first = budget.share(2) if may_finish else budget
        if not ball and class_sides(inputs.model, inputs.scope, 0).counts_sums:
            known, method, limit = _by_sums(inputs, wanted, first)
        else:
            known, method, limit = _by_neurons(inputs, ball, gap, first)
        stopped = None if sweep else limit or stopped

    def current() -> list[Interval]:
        found = [a & b for a, b in zip(known, sweep.bounds(), strict=True)] if sweep else known
        return _adding_to_one(found)

    try:
        is_known = all(each.gap <= wanted for each in _adding_to_one(known))
        for turn, _ in enumerate(sweep.run(budget) if sweep and not is_known else ()):
            if wanted and turn % 64 == 0 and all(each.gap <= wanted for each in current()):
                break
    except Stopped as stop:
        stopped = stop.limit
    found, wanted = current(), DEFAULT_GAP if gap is None and not stopped else wanted
    stopped = None if all(each.gap <= wanted for each in found) else stopped or Limit.ROUNDING
    method = method if found == _adding_to_one(known) else "sweep"
    return Counts([Share.of(each, size) for each in found], size, method, stopped)


def _by_sums(
    inputs: Population, gap: float, budget: Budget
) -> tuple[list[Interval], str, Limit | None]:
    """Each class's share from the weights, with a method that was used and a limit that was met."""
    classes, found = len(inputs.model.classes), list[Bounded]()
    if inputs.compiled.has_hidden_layers:
        brief = budget.share(4).within(_BRIEF_SECONDS)
        if proved := proved_shares(inputs, None, brief, is_ruled=False):
            return proved, "proof", None
    for place in range(classes):
        if classes == 2 and found:
            found.append(found[0]._replace(interval=found[0].interval.complement()))
        else:
            turn = budget if classes == 2 else budget.share(classes - place)
            found.append(class_share(inputs, place, within_gap(gap), turn))
    limit = next((each.stopped for each in found if each.stopped), None)
    return [each.interval for each in found], found[0].method, limit


def _by_neurons(
    inputs: Population, ball: Ball | None, gap: float | None, budget: Budget
) -> tuple[list[Interval], str, Limit | None]:
    """The neurons' bounds, tightened before and after a try at proving that there is one class.

    The features of a ball are not independent, so it gets only the proof.
    """
    model, wanted = inputs.compiled, DEFAULT_GAP if gap is None else gap
    known, boxes, limit = [Interval()] * len(model.classes), None, None
    if model.has_hidden_layers and not ball:
        with suppress(Stopped):
            boxes = Tightening(model, inputs.marginals, budget)
            boxes.run(wanted, budget.share(10).within(_BRIEF_SECONDS))
        known = boxes.bounds() if boxes else known
    widest = max(each.gap for each in known)
    if widest > (gap or 0):  # unless a gap is asked for, an exact answer is worth a moment
        turn = budget.share(1.1) if widest > wanted else budget.within(_BRIEF_SECONDS)
        if proved := proved_shares(inputs, ball, turn, is_ruled=False):
            return proved, "proof", None
        limit = turn.spent
    if boxes is None:
        return known, "sweep", limit
    try:
        boxes.run(wanted, budget)
    except Stopped as stop:
        limit = limit or stop.limit
    return boxes.bounds(), "neurons", limit


def _adding_to_one(found: list[Interval]) -> list[Interval]:
    low, high = sum(each.lower for each in found), sum(each.upper for each in found)
    return [each & Interval(1 - high + each.upper, 1 - low + each.lower) for each in found]


def _proved_or_ruled(inputs: Population, ball: Ball | None, aim: Aim, budget: Budget) -> Counts:
    """A network's class may be provable only with the rules. Their boxes still give the counts."""
    is_small = inputs.size is not None and inputs.size <= QUICK_INPUTS
    proved = None
    if inputs.compiled.has_hidden_layers and not is_small:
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
        raise InputError(NOTHING_TO_COUNT)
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
        return _adding_to_one([Interval(a / total, (b + left) / total) for a, b in masses])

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
        raise InputError(NOTHING_TO_COUNT)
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
