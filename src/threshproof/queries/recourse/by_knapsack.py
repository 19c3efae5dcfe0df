"""Recourse for one sum, to which each feature adds by itself: a knapsack, in whole numbers.

A float is a position on a grid that holds every float of its range. What a feature can add depends
only on its own code, and a table repeats those, so it is kept.
"""

from bisect import bisect_right
from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import lru_cache
from itertools import islice, takewhile
from operator import itemgetter
from typing import NamedTuple

from threshproof.circuit.gates import Gate
from threshproof.circuit.lowering import Compiled
from threshproof.core.axes import Dtype, intersection
from threshproof.core.budget import Budget, Stopped, paced
from threshproof.core.numbers import Number, to_integers
from threshproof.greedy.knapsack import NOTHING, Item, Segment, at_least, cheapest_packing
from threshproof.greedy.prime_implicants import cheapest, minimal_sets
from threshproof.greedy.threshold import Threshold
from threshproof.model.numeric import Numeric
from threshproof.queries.recourse.distance import origin
from threshproof.queries.recourse.problem import Found, Request, RowProblem

CANDIDATES = 32
"""Of so many equally small sets of features, the one that has to move least is chosen."""
_PATIENCE = 50
_MOST_KEPT = 2**16
_FINE = 2**10
_SIGNIFICANT_BITS = {"float32": 24, "float64": 53}


class _Line(NamedTuple):
    """One feature, with `per` positions to each 1 of its codes.

    Each of the `cells` has its first and last position, and its score beside the `slope`. A move
    costs `rate` for each position, or `flat` in all if it has no length.
    """

    per: int
    cells: list[tuple[int, int, int]]
    slope: int
    rate: int
    flat: int
    fine: bool


class _Ways(NamedTuple):
    """A feature's term at one code, the most that it can gain from there, and how."""

    term: int
    top: int
    item: Item
    cells: list[tuple[int, int, int]]
    """Those that are within reach."""


def _next_position(here: int, way: int, dtype: Dtype) -> int:
    """That of the next value up or down. Far from 0, floats are many positions apart."""
    if dtype == "int":
        return here + way
    bits = min(abs(here), abs(here + way)).bit_length()
    return here + (way << max(0, bits - _SIGNIFICANT_BITS[dtype]))


class SumKnapsack:
    """The ways for a model's rows to pass a test. Its two gates differ only in constants."""

    def __init__(self, model: Compiled, request: Request, sure: Gate, possible: Gate) -> None:
        self._model, self._request = model, request
        self._gate, used = sure, sure.features
        pers = {f: self._per(f) for f in paced(used)}
        self._scale = max((pers[f] for f in sure.slopes), default=1)
        self._needs = [g.strict - g.constant * self._scale for g in (sure, possible)]
        metric, axes = request.metric, model.scope.axes
        flats = [metric.costs.get(f, 1) for f in used]
        rates = [
            Fraction(c, metric.units.get(f, 1) * pers[f]) for f, c in zip(used, flats, strict=True)
        ]
        costs, self._unit = to_integers([*rates, *flats], limited=False)
        free = (f for f in used if metric.costs.get(f) == 0)
        widths = ((axes[f].domain[-1][1] - axes[f].domain[0][0]) * pers[f] for f in free)
        self._big = 1 + sum(int(width) + 1 for width in widths)
        """A free feature costs 1 a position, and any other cost outweighs all of those."""
        costs = [cost * self._big or 1 for cost in costs]
        lines = map(self._line, paced(used), pers.values(), costs, costs[len(used) :])
        self._lines = dict(zip(used, lines, strict=True))
        self._ways = lru_cache(_MOST_KEPT // len(model.classes) ** 2 + 2 * len(used))(
            self._ways_from
        )
        self._bits = max(map(self._largest_gain, used), default=0).bit_length()

    def _per(self, index: int) -> int:
        feature = self._model.scope.features[index]
        if not isinstance(feature, Numeric):
            return 1
        return feature.axis.spacing(max(feature.low, -feature.high, 0)).denominator

    def _line(self, index: int, per: int, rate: int, flat: int) -> _Line:
        gate, feature, scale = self._gate, self._model.scope.features[index], self._scale
        domain, table = feature.ordinary, gate.tables.get(index)
        if ruled := self._model.allowed.box.get(index):
            domain = intersection(domain, ruled)
        cells = [
            (int(low * per), int(high * per), table.at(low) * scale if table else 0)
            for low, high in gate.cells(index, feature.axis, domain)
        ]
        is_float = feature.axis.dtype != "int"
        fine = is_float and self._request.metric.coarsest_place(index) * per > _FINE
        flat = flat if isinstance(feature, Numeric) else rate
        return _Line(per, cells, gate.slopes.get(index, 0) * scale // per, rate, flat, fine)

    def _largest_gain(self, index: int) -> int:
        line, gate = self._lines[index], self._gate
        terms = [line.slope * end + score for *ends, score in line.cells for end in ends]
        special = self._model.scope.features[index].special_codes
        terms += [int(gate.term(index, code) * self._scale) for code in special]
        return max(terms) - min(terms)

    def _ways_from(self, index: int, code: Number) -> _Ways:
        feature, line = self._model.scope.features[index], self._lines[index]
        per, cells, slope, rate, flat, fine = line
        here, runs, best = code.numerator * per // code.denominator, [NOTHING], 0
        is_special = code in feature.special_codes
        if is_special:
            term = int(self._gate.term(index, code) * self._scale)
        else:
            term = slope * here + cells[bisect_right(cells, here, key=itemgetter(0)) - 1][2]
        if reach := self._request.reach(index, feature, code):
            low, high = (end.numerator * per // end.denominator for end in reach)
            cells = [(max(a, low), min(b, high), s) for a, b, s in cells if a <= high and low <= b]
            cells *= not is_special
        if is_special or not isinstance(feature, Numeric):
            for low, high, score in cells:
                if (gain := slope * (high if slope > 0 else low) + score - term) > best:
                    runs[1:], best = [Segment(flat, gain, gain)], gain
        else:
            for way in (1, -1):
                best, rise = 0, max(slope * way, 0)
                first = _next_position(here, way, feature.dtype)
                for low, high, score in cells[::way]:
                    near, far = (max(low, first), high) if way > 0 else (min(high, first), low)
                    gain = slope * near + score - term
                    if (length := (far - near) * way) >= 0 and gain + rise * length > best:
                        best, cost = gain + rise * length, (near - here) * way * rate
                        runs.append(Segment(cost, gain, best, rise, rate, near, way))
        return _Ways(term, max([run.top for run in runs]), Item(runs, fine), cells)

    def best(self, problem: RowProblem, budget: Budget) -> Found:
        """The best moves that surely pass the sum, and a bound on those that may."""
        point, lines = problem.point, paced(self._lines)
        every = list(map(self._ways, lines, map(point.__getitem__, self._lines)))
        total = sum([each.term for each in every])
        sure, possible = self._needs[0] - total, self._needs[1] - total
        pairs = zip(self._lines, every, strict=True)
        ways = {f: each for f, each in pairs if each.top and f not in problem.held}
        if (most := sum([each.top for each in ways.values()])) < sure:
            return Found(None, None if most < possible else 0)
        if self._request.by == "count":
            return self._fewest(problem, ways, sure, possible, budget)
        items = {f: each.item for f, each in ways.items()}
        gains, _, lower, stopped = cheapest_packing(items, possible, self._bits, budget)
        if sum(gains.values()) < sure:
            gains, _, _, late = cheapest_packing(items, sure, self._bits, budget)
            stopped = stopped or late
        bound = Fraction(lower // self._big, self._unit)
        return Found(self._moves(problem, ways, gains, sure), bound, stopped)

    def _fewest(
        self,
        problem: RowProblem,
        ways: Mapping[int, _Ways],
        sure: int,
        possible: int,
        budget: Budget,
    ) -> Found:
        order = sorted(ways, key=lambda f: -ways[f].top)
        test = Threshold(order, [ways[f].top for f in order], sure)
        first, lower, stopped = order[: test.fewest(sure)], test.fewest(possible), None
        if prices := self._request.prices:
            try:
                first = cheapest(test, prices, budget) or []
                optimistic = Threshold(order, test.weights, possible)
                lower = problem.price(
                    first if possible == sure else cheapest(optimistic, prices, budget) or []
                )
            except Stopped as stop:
                lower, stopped = 0, stop.limit
        sets = [first]
        if self._request.metric.units:
            others = takewhile(lambda s: len(s) <= len(first), minimal_sets(test))
            price = problem.price(first)
            sets += [
                s for s in islice(others, CANDIDATES) if s != first and problem.price(s) == price
            ]
        gains = self._nearest(sets, ways, sure, budget)
        return Found(self._moves(problem, ways, gains, sure), lower, stopped)

    def _nearest(
        self, sets: Iterable[list[int]], ways: Mapping[int, _Ways], need: int, budget: Budget
    ) -> dict[int, int]:
        """The gains of the nearest change of one of some sets, which have no feature to spare."""
        bounded: list[tuple[int, int, list[int], list[Segment]]] = []
        for chosen in sets:  # each feature must at least make up what the others cannot
            spare = sum([ways[f].top for f in chosen]) - need
            least = [min(at_least(ways[f].item.runs, ways[f].top - spare)) for f in chosen]
            bounded.append((sum([run.cost for run in least]), len(bounded), chosen, least))
        best, nearest = None, {}
        for cost, _, chosen, least in sorted(bounded):
            if best is not None and cost >= best:
                break
            gains = {f: run.gain for f, run in zip(chosen, least, strict=True)}
            if sum(gains.values()) < need:
                items = {f: ways[f].item for f in chosen}
                gains, cost, *_ = cheapest_packing(items, need, self._bits, budget, _PATIENCE)
            if best is None or cost < best:
                best, nearest = cost, gains
        return nearest

    def _moves(
        self, problem: RowProblem, ways: Mapping[int, _Ways], gains: Mapping[int, int], need: int
    ) -> dict[int, Number]:
        """The codes that make some gains. Each feature in turn gives up what is left over."""
        moves: dict[int, Number] = {}
        spare = sum(gains.values()) - need
        for index, gain in sorted(gains.items()):
            run = min(at_least(ways[index].item.runs, gain - spare))
            if run.cost:
                if not run.way:
                    run = self._least_flat(index, problem.point[index], ways[index], gain - spare)
                axis, per = self._model.scope.axes[index], self._lines[index].per
                code = run.start if per == 1 else Fraction(run.start, per)
                moves[index] = axis.ceil(code) if run.way > 0 else axis.floor(code)
            spare += run.gain - gain
        return moves

    def _least_flat(self, index: int, code: Number, ways: _Ways, need: int) -> Segment:
        """Of the moves that cost alike and gain `need`, that which ends nearest the `origin`."""
        per, _, slope, *_ = self._lines[index]
        start = int(origin(self._model.scope.features[index], code) * per)
        runs = []
        for low, high, score in ways.cells:
            near = min(max(start, low), high)
            gain, way = slope * near + score - ways.term, 1 if slope > 0 else -1
            top = slope * (high if slope > 0 else low) + score - ways.term
            runs.append(Segment(abs(near - start), gain, top, abs(slope), 1, near, way))
        return min(at_least(runs, need))
