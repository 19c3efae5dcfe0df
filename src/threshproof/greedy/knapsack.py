"""The multiple-choice knapsack: one option for each item, to gain some need at the least cost.

This is branch and bound in whole numbers. The bound is the linear relaxation, which climbs the
items' convex hulls by the cheapest edge first. The item that it leaves part-way is then split.
"""

import heapq
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

from threshproof.core.budget import Budget, Limit


class Segment(NamedTuple):
    """Options in a line, which gain from `gain` to `top`: each `slope` more, at `rate` more cost.

    The first is at the position `start`, and each next one is `way` further.
    """

    cost: int
    gain: int
    top: int
    slope: int = 0
    rate: int = 0
    start: int = 0
    way: int = 0

    @property
    def top_cost(self) -> int:
        return self.cost + (self.slope and (self.top - self.gain) // self.slope * self.rate)


NOTHING = Segment(0, 0, 0)
Edge = tuple[int, int, int, int]
"""Part of a hull: its rank by cost over gain, its item, and the gain and cost that it adds."""


@dataclass(slots=True)
class Item:
    """Some options, of which the first is NOTHING. One that is `fine` stands for a real number."""

    runs: Sequence[Segment]
    fine: bool = False
    edges: list[Edge] | None = None
    """Those of its hull, which are kept once a search has needed them."""


class Packing(NamedTuple):
    """What each item must gain, the `cost` of that, and a `lower` bound on any other way's."""

    gains: dict[int, int]
    cost: int
    lower: int
    stopped: Limit | None = None


def at_least(runs: Iterable[Segment], need: int) -> list[Segment]:
    """The options that gain `need` or more."""
    kept = []
    for run in runs:
        cost, gain, top, slope, rate, start, way = run
        if gain >= need:
            kept.append(run)
        elif top >= need:
            n = -((gain - need) // slope)
            kept.append(
                Segment(cost + n * rate, gain + n * slope, top, slope, rate, start + n * way, way)
            )
    return kept


def _under(runs: Iterable[Segment], need: int) -> list[Segment]:
    return [
        run if run.top < need else run._replace(top=need - 1 - (need - 1 - run.gain) % run.slope)
        for run in runs
        if run.gain < need
    ]


def _hull(item: int, runs: Sequence[Segment], bits: int) -> tuple[int, int, list[Edge]]:
    """The gain and cost of the first of the cheapest options, and the edges that rise from it.

    Two unequal ratios of gains below 2^bits differ by over 4^-bits, so ranks order them exactly.
    """
    ends = []
    for run in runs:
        ends.append(run[:2])
        if run.top > run.gain:
            ends.append((run.top_cost, run.top))
    ends.sort()
    (paid, floor), edges = ends[0], list[Edge]()
    for cost, gain in ends:
        if gain > floor:
            rise, price, paid, floor = gain - floor, cost - paid, cost, gain
            while edges and edges[-1][3] * rise >= price * edges[-1][2]:
                _, _, more, dearer = edges.pop()
                rise, price = rise + more, price + dearer
            edges.append(((price << 2 * bits) // rise, item, rise, price))
    return ends[0][1], ends[0][0], edges


def cheapest_packing(
    items: Mapping[int, Item], need: int, bits: int, budget: Budget, patience: float = math.inf
) -> Packing:
    """The cheapest way to gain `need`, which must be within reach. Each item may stay at NOTHING.

    After `patience` splits it settles for the best so far.
    """
    items, piles = _piled(items)
    gains, *facts = _branch(items, need, bits, budget, patience)
    for pile, members in piles.items():
        left = gains.pop(pile, 0)
        for member, top in members:
            if left > 0:
                gains[member], left = min(left, top), left - top
    return Packing(gains, *facts)  # type: ignore[arg-type]


def _piled(
    items: Mapping[int, Item],
) -> tuple[Mapping[int, Item], dict[int, list[tuple[int, int]]]]:
    """Items that move in steps of one cost, as one item; and its members, with their tops.

    Among such items the steps that gain most come first. Apart, each order would be searched.
    """
    alike: dict[int, list[tuple[Segment, int]]] = {}
    for key, item in items.items():
        if len(item.runs) == 2 and not item.fine:
            run = item.runs[1]
            if run.top == run.gain or (run.slope, run.rate) == (run.gain, run.cost):
                alike.setdefault(run.cost, []).append((run, key))
    merged, piles = dict(items), {}
    for group in (group for group in alike.values() if len(group) > 1):
        group.sort(key=lambda pair: -pair[0].gain)
        chain = [NOTHING]
        for run, key in group:
            del merged[key]
            cost, gain = chain[-1].top_cost, chain[-1].top
            chain.append(
                Segment(cost + run.cost, gain + run.gain, gain + run.top, run.slope, run.rate)
            )
        pile = group[0][1]
        merged[pile] = Item(chain)
        piles[pile] = [(key, run.top) for run, key in group]
    return merged, piles


_Narrowed = dict[int, tuple[Sequence[Segment], int, int]]
"""For each item that has been split: its options, and the gain and cost of the cheapest."""


def _branch(
    items: Mapping[int, Item], need: int, bits: int, budget: Budget, patience: float
) -> Packing:
    heap: list[tuple[int, int, list[Edge], _Narrowed, int, int, int, int]] = []
    best, gains, closed, arrival = math.inf, dict[int, int](), math.inf, count()

    def relax(edges: list[Edge], narrowed: _Narrowed, short: int, spent: int) -> None:
        """Bound a node, whose cheapest options cost `spent` and fall `short` of the need."""
        nonlocal best, gains, closed
        left, cost, taken = short, spent, 0
        for _, _, gain, price in edges:
            if gain > left:
                break
            left, cost, taken = left - gain, cost + price, taken + 1
        else:
            if left > 0:
                return
        bound = cost - (-left * price // gain) if left > 0 else cost
        if bound >= best:
            return
        if left > 0:  # round the last item up to one of its options
            key = edges[taken][1]
            runs, floor, paid = narrowed.get(key) or (items[key].runs, 0, 0)
            for edge in edges[:taken]:
                if edge[1] == key:
                    floor, paid = floor + edge[2], paid + edge[3]
            option = min(at_least(runs, floor + left))
            cost += option.cost - paid
            if items[key].fine and cost - bound <= option.rate:
                closed = min(closed, bound)
            elif cost > bound:
                node = bound, -next(arrival), edges, narrowed, short, spent, key, floor + left
                heapq.heappush(heap, node)
        if cost < best:
            reached = {other: floor for other, (_, floor, _) in narrowed.items()}
            for _, other, gain, _ in edges[:taken]:
                reached[other] = reached.get(other, 0) + gain
            best, gains = cost, reached | ({key: option.gain} if left > 0 else {})

    edges = []
    for key, item in items.items():
        item.edges = item.edges or _hull(key, item.runs, bits)[2]
        edges += item.edges
    relax(sorted(edges), {}, need, 0)
    stopped = None
    while heap and heap[0][0] < best:
        if stopped := budget.spent if (patience := patience - 1) >= 0 else Limit.SIZE:
            closed = min(closed, heap[0][0])
            break
        _, _, edges, narrowed, short, spent, key, split = heapq.heappop(heap)
        runs, floor, paid = narrowed.get(key) or (items[key].runs, 0, 0)
        others = [edge for edge in edges if edge[1] != key]
        for part in (at_least(runs, split), _under(runs, split)):
            gain, cost, own = _hull(key, part, bits)
            within = narrowed | {key: (part, gain, cost)}
            relax(sorted(others + own), within, short + floor - gain, spent - paid + cost)
    return Packing(gains, int(best), int(min(best, closed)), stopped)
