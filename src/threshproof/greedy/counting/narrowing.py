"""Picks the counting methods for a tally: exact where that is cheap, then ever tighter bounds."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Literal, TypeAlias

from threshproof.circuit.gates import Gate
from threshproof.core.axes import Axis
from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.greedy.counting import contour, graph, grid, halves
from threshproof.greedy.counting.tally import Tally, tally_of
from threshproof.rows.distributions import Bounded, Excess, Interval, Marginal

Method: TypeAlias = Literal["graph", "halves", "contour", "grid"]

# Sizes at which each exact method takes a fraction of a second, and at which it fills memory.
_CHEAP_STEPS, _MOST_STEPS = 2**15, 2**24
_CHEAP_ADDITIONS = 2**24
_MOST_EXACT_CELLS = 2**20
_FIRST_CONTOUR_WORK, _MOST_CONTOUR_WORK = 2**29, 2**36


def narrow(
    tally: Tally, excess: Excess, budget: Budget, only: Method | None = None
) -> Iterator[tuple[Interval, Method]]:
    """Ever tighter bounds, each with the method that gave it, until `excess` is content.

    They also end once both ends are exact. At a limit this raises Stopped. The schedule counts
    work, not time, so it repeats.
    """
    flipped = not tally.is_lower_tail  # the methods keep their relative accuracy in a lower tail

    def outward(interval: Interval) -> Interval:
        return interval.complement() if flipped else interval

    run = _Schedule(tally.reflected() if flipped else tally, lambda x: excess(outward(x)), budget)
    for method in run.steps(only):
        yield outward(run.known), method
        if run.settled or run.excess(run.known) <= 1:
            return
    raise Stopped(Limit.SIZE)


def bound_share(
    tally: Tally, excess: Excess, budget: Budget, only: Method | None = None
) -> Bounded:
    """The tightest bounds that were reached."""
    found = Bounded(Interval())
    try:
        for interval, method in narrow(tally, excess, budget, only):
            found = Bounded(interval, method) if interval != found.interval else found
    except Stopped as stop:
        return found._replace(stopped=stop.limit)
    return found


class _Schedule:
    def __init__(self, tally: Tally, excess: Excess, budget: Budget) -> None:
        self.tally, self.excess, self.budget = tally, excess, budget
        self.known = Interval()
        self.settled = False
        self._contour: contour.Contour | None = None
        self._blur = math.inf

    def steps(self, only: Method | None) -> Iterator[Method]:
        """Runs one method at a time, and names it once `known` holds its result."""
        tally = self.tally
        trivial = tally.maybe < 0 or tally.sure >= tally.top
        is_small = only is None and len(tally.terms) <= 32 and tally.mass <= 2**32
        if trivial or (only in (None, "graph") and not is_small):
            yield self._graph(_CHEAP_STEPS if len(tally.terms) < 100 else 8 * len(tally.terms))
        if only in (None, "grid") and self._grid_fits(_CHEAP_ADDITIONS):
            yield self._grid(1, exact=True)
        if only in (None, "halves") and (split := halves.split(tally)):
            found, self.settled = halves.meet(split, tally, self.budget)
            self.known &= found
            yield "halves"
        if only in (None, "graph") and self._states() <= 2**19:
            yield self._graph(_MOST_STEPS)
        for effort in range(7):
            if only in (None, "contour") and contour.applies(tally):
                yield from self._contours(
                    min(_FIRST_CONTOUR_WORK << 2 * effort, _MOST_CONTOUR_WORK)
                )
            cells = 2**12 << 2 * effort
            if only in (None, "grid") and self._grid_fits(cells * 2**10):
                yield self._grid(1, exact=True)
            elif only in (None, "grid") and cells // 4 <= tally.maybe + 2**10:
                yield self._grid(tally.maybe // cells + 1, exact=False)
            if only in (None, "graph") and cells > _CHEAP_STEPS:
                yield self._graph(cells)

    def _states(self) -> int:
        """A bound on the graph's edges that sees equal terms merge."""
        edges, finished, times = 0, 1, 0
        for previous, term in zip((None, *self.tally.terms), self.tally.terms, strict=False):
            if previous is not None and term != previous:
                finished, times = finished * math.comb(times + previous.size - 1, times), 0
            edges += finished * math.comb(times + term.size - 1, times) * term.size
            times += 1
            if edges > _MOST_STEPS:
                break
        return edges

    def _graph(self, steps: int) -> Method:
        tally = self.tally
        sure = maybe = graph.walk(tally, tally.sure, steps, self.budget)
        if tally.maybe != tally.sure and sure.gap < Fraction(1, 2):
            maybe = graph.walk(tally, tally.maybe, steps, self.budget)
        elif tally.maybe != tally.sure:
            maybe = Interval()
        self.known &= Interval(sure.lower, maybe.upper)
        self.settled = sure.gap == maybe.gap == 0
        return "graph"

    def _grid_fits(self, additions: int) -> bool:
        return self.tally.maybe < _MOST_EXACT_CELLS and grid.exact_cost(self.tally) <= additions

    def _grid(self, cell: int, *, exact: bool) -> Method:
        self.known &= grid.convolve(self.tally, cell, self.budget, exact=exact)
        self.settled = exact
        return "grid"

    def _contours(self, work: int) -> Iterator[Method]:
        """Sharpen while it pays. The width falls in step with the blur, and the work rises."""
        self._contour = self._contour or contour.Contour(self.tally)
        method = self._contour
        while self._blur > 0:
            first = self._blur == math.inf
            blur = 3e-3 if first else self._blur * max(1 / 3000, 0.9 / self.excess(self.known))
            before = self.known.gap
            allowed = (work // 32 if first else work) + 2**13 * len(self.tally.terms)
            found = method.bounds(blur, method.work + allowed, self.budget)
            if found is None and blur * 8 < self._blur < math.inf:  # settle for a smaller step
                blur = self._blur / 8
                found = method.bounds(blur, method.work + allowed, self.budget)
            if found is None:
                return
            self.known &= found
            stalled = not first and self.known.gap > before * (1 + blur / self._blur) / 2
            self._blur = 0 if stalled else blur
            yield "contour"


def gate_share(
    gate: Gate,
    doubt: int,
    axes: Sequence[Axis],
    marginals: Sequence[Marginal],
    excess: Excess,
    budget: Budget,
) -> Bounded:
    """Bounds on the probability of a gate, which may also pass when its sum is `doubt` short."""
    try:
        return bound_share(tally_of(gate, doubt, axes, marginals, budget), excess, budget)
    except Stopped as stop:
        return Bounded(Interval(), stopped=stop.limit)
