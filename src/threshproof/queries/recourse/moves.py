"""Recourse where one sum decides. Each feature adds to it alone, so nothing has to be searched.

What a feature can add depends only on its own code, and a table repeats those, so it is kept.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from functools import cached_property, lru_cache
from itertools import islice, takewhile
from operator import itemgetter
from typing import NamedTuple

from threshproof.circuit.gates import Gate
from threshproof.model.axes import Domain, Point, Span
from threshproof.model.budget import Budget, paced
from threshproof.model.features import Feature, ordinary
from threshproof.model.model import Model
from threshproof.model.numbers import Number
from threshproof.queries.common.bisection import last_good, width
from threshproof.queries.common.listings import Listing, Literals, from_tests
from threshproof.search.neuron.reasons import minimal_sets
from threshproof.search.neuron.threshold import Threshold

CANDIDATES = 12
"""Of so many smallest sets of features, the one that has to move least is chosen."""
SHARES = 1024
"""Features that move in step go so many parts of their ranges."""
_MOST_KEPT = 2**14


class Limits(NamedTuple):
    """The features that may not go down, and those that may not go up."""

    cannot_fall: frozenset[int]
    cannot_rise: frozenset[int]

    def allowed(self, index: int, feature: Feature, code: Number) -> Domain:
        """The codes that a feature may take. It never takes on a special value."""
        no_fall, no_rise = index in self.cannot_fall, index in self.cannot_rise
        if code in feature.special_codes:  # it is neither high nor low
            return tuple(sorted([(code, code), *(() if no_fall or no_rise else ordinary(feature))]))
        spans = (
            (max(low, code) if no_fall else low, min(high, code) if no_rise else high)
            for low, high in ordinary(feature)
        )
        return tuple((low, high) for low, high in spans if low <= high)


class Step(NamedTuple):
    """A code for a feature, and what the sum gains by it."""

    gain: Number
    code: Number


class Move:
    """The ways for one feature to leave its `code` for another in `domain`."""

    def __init__(self, gate: Gate, index: int, feature: Feature, code: Number, domain: Domain):
        self.feature, self.code, self.domain = feature, code, domain
        self.term, self._slope = gate.term(index, code), gate.slopes.get(index, 0)
        self.is_limited = domain != feature.axis.domain
        table = gate.tables.get(index)
        self._cells = [
            (low, high, (table.at(low) if table else 0) - self.term)
            for low, high in gate.cells(index, feature.axis, domain)
        ]
        self.best = Step(*max(self._ends(domain[0][0], domain[-1][1]), key=itemgetter(0)))
        self._within: dict[int, Step] = {}

    def _ends(self, low: Number, high: Number) -> list[tuple[Number, Number]]:
        """The gain and the code at both ends of each cell, as far as it lies between two codes."""
        return [
            (self._slope * end + score, end)
            for first, last, score in self._cells
            if first <= high and low <= last
            for end in (max(first, low), min(last, high))
        ]

    def _best(self, low: Number, high: Number) -> Step:
        ends = self._ends(low, high)
        return Step(*(ends[0] if ends[0][0] == (best := max(ends))[0] else best))

    @cached_property
    def is_graded(self) -> bool:
        return is_graded(self.feature, self.code)

    def within(self, shares: int) -> Step:
        """The best step within so many shares of the range, or of all if that is no measure."""
        if shares not in self._within:
            whole = self.domain[0][0], self.domain[-1][1]
            ends = around(self.feature, self.code, shares) if self.is_graded else whole
            self._within[shares] = self._best(*ends)
        return self._within[shares]

    @cached_property
    def shortest_gaining(self) -> float:
        """A lower bound on the `distance` of any step that gains."""
        if not self.is_graded:
            return 0.0
        low, _ = around(self.feature, self.code, fewest_shares(lambda n: self.within(n)[0] > 0) - 1)
        return float((self.code - low + (self.feature.axis.dtype == "int")) / _span(self.feature))

    @cached_property
    def _stretch(self) -> float:
        extent, span = width(self.feature), _span(self.feature)
        return float(SHARES * span / extent) if span < extent * SHARES else math.inf

    def most_gain(self, length: float) -> Number:
        """An upper bound on the gain within some `distance`, with room for that to be rounded."""
        return self.within(int(min((max(length, 0) + 1e-9) * self._stretch + 1, SHARES))).gain

    def shortest(self, far: Number, need: Number, strict: bool) -> Step:
        """The shortest step that gains `need`, or more if `strict`, on the way to one that does."""
        axis, way = self.feature.axis, 1 if far > self.code else -1
        ends = self._ends(min(far, self.code), max(far, self.code))[::way]
        place = next(
            p for p, (gain, _) in enumerate(ends) if gain > need or (gain == need) > strict
        )
        gain, edge = ends[place]
        if place % 2 and axis.dtype == "int":  # a cell's far end, whose near one falls short
            steps, rest = divmod(gain - need, abs(self._slope))
            edge -= way * (steps - (strict and not rest))
        elif place % 2:
            meets = way * (edge - Fraction(gain - need, self._slope))
            edge = way * (axis.above(meets) if strict else axis.ceil(meets))
        if axis.dtype != "int":
            edge = last_good(self.feature, far, self.code, lambda code: (code - edge) * way >= 0)
        return self._best(min(edge, self.code), max(edge, self.code))


class Moves:
    """The ways for the rows of a model with two classes to reach the class `target`."""

    def __init__(self, model: Model, target: int, limits: Limits) -> None:
        self._model = model
        self._gates = [model.beats(target, 1 - target, surely=surely) for surely in model.sides]

        def move(index: int, code: Number) -> Move:
            feature = model.features[index]
            return Move(self._gates[0], index, feature, code, limits.allowed(index, feature, code))

        self._move = lru_cache(_MOST_KEPT + len(model.features))(move)

    def smallest(
        self, point: Point, costs: Sequence[int] | None, budget: Budget
    ) -> tuple[dict[int, Domain], Listing]:
        """The codes that are allowed, and a listing of the one smallest change if there is any."""
        moves = list(map(self._move, range(len(point)), paced(point)))
        box = {index: move.domain for index, move in enumerate(moves) if move.is_limited}
        gains = {index: move.best.gain for index, move in enumerate(moves) if move.best.gain}
        total = sum(move.term for move in moves)
        tests = [Threshold.of(gains, -gate.constant - total, gate.strict) for gate in self._gates]
        listing = from_tests(tests, [move.best.code for move in moves], 1, costs, budget)
        if listing.sets:
            sets: Iterable[Iterable[int]] = listing.sets
            if not costs and not listing.stopped and not self._model.is_binary:
                size, found = len(listing.sets[0]), islice(minimal_sets(tests[0]), CANDIDATES)
                sets = map(sorted, takewhile(lambda each: len(each) == size, found))
            chosen = ({index: moves[index] for index in each} for each in sets)
            listing.sets = [self._nearest(point, chosen, self._gates[0].constant + total, budget)]
        return box, listing

    def _nearest(
        self, point: Point, sets: Iterable[dict[int, Move]], total: Number, budget: Budget
    ) -> Literals:
        passes, best, least = self._gates[0].passes, dict[int, Number](), Fraction(0)
        for moves in sets:
            if best:  # a nearer change has only so far to go, once each feature has gained at all
                room = float(least) - sum([move.shortest_gaining for move in moves.values()])
                gains = [move.most_gain(room + move.shortest_gaining) for move in moves.values()]
                if room < -1e-9 or not passes(total + sum(gains)):
                    continue
            codes = self._tightened(moves, total, budget)
            length = distance(self._model, point, codes)
            if not best or length < least:
                best, least = codes, length
        return best

    def _tightened(
        self, moves: dict[int, Move], total: Number, budget: Budget
    ) -> dict[int, Number]:
        """The features move less: first all in step, then each on its own."""
        gate, steps = self._gates[0], {index: move.best for index, move in moves.items()}
        graded = [index for index, move in moves.items() if move.is_graded]

        def reaches(shares: int) -> bool:
            return gate.passes(total + sum([move.within(shares).gain for move in moves.values()]))

        if graded and (shares := fewest_shares(reaches)) < SHARES:
            steps = {index: move.within(shares) for index, move in moves.items()}
        total += sum(step.gain for step in steps.values())
        for index in takewhile(lambda _: not budget.spent, graded):
            total -= steps[index].gain
            steps[index] = moves[index].shortest(steps[index].code, -total, gate.strict)
            total += steps[index].gain
        return {index: step.code for index, step in steps.items()}


def distance(model: Model, point: Point, moves: Literals) -> Fraction:
    """The sum of the moves, each as a share of its feature's codes from first to last."""
    steps = ((code - point[index], model.features[index]) for index, code in moves.items())
    first, *others = (Fraction(max(step, -step), _span(feature)) for step, feature in steps)
    return sum(others, first)


def _span(feature: Feature) -> Number:
    domain = feature.axis.domain
    return domain[-1][1] - domain[0][0]


def is_graded(feature: Feature, code: Number) -> bool:
    """Whether one move from a code can be shorter than another."""
    return feature.axis.size != 2 and code not in feature.special_codes


def around(feature: Feature, code: Number, shares: int) -> Span:
    """The ends of the codes within so many shares of the range."""
    if feature.axis.dtype == "int":
        reach: Number = shares * width(feature) // SHARES
        return code - reach, code + reach
    reach = Fraction(shares * width(feature), SHARES)
    return feature.axis.ceil(code - reach), feature.axis.floor(code + reach)


def fewest_shares(reaches: Callable[[int], bool]) -> int:
    """The least number that is enough, by bisection. SHARES is taken to be."""
    low, high = 0, SHARES
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if reaches(middle) else (middle, high)
    return high
