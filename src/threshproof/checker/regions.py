"""What a gate's passing says of the region: a domain for each feature, and perhaps a ball."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from .gates import Domain, Gates, Number, Sum, above, add, floor, holds

Fact = tuple[str, bool]  # a gate, and the value that it must have


class Region(NamedTuple):
    """The points of `domains` that differ from `centre`, if there is one, in at most `radius`."""

    domains: Sequence[Domain]
    centre: Sequence[Number] | None = None
    radius: int = 0


def cells(kind: str, cuts: Sequence[Number], domain: Domain) -> Domain:
    """A domain, split so that each of some rising cuts starts a new span."""
    spans = []
    for low, high in domain:
        for cut in cuts[bisect_right(cuts, low) : bisect_right(cuts, high)]:
            spans += [(low, -above(-cut, kind))] * (cut > low)
            low = -floor(-cut, kind)
        spans.append((low, high))
    return spans


def corners(gates: Gates, total: Sum, feature: int, domain: Domain) -> list[Number]:
    """The codes among which a feature's term has its extremes."""
    if feature in total.tables:
        domain = cells(gates.kinds[feature], total.tables[feature][0], domain)
    return [end for span in domain for end in span]


def extremes(gates: Gates, total: Sum, region: Region) -> tuple[Number, Number]:
    """The least and the largest value of a sum in the region, leaving out its links."""
    (domains, centre, radius), falls, rises = region, [], []
    low: Number = total.constant
    high: Number = total.constant
    for f in {*total.slopes, *total.tables}:
        if f in total.tables:
            terms = [total.term(f, code) for code in corners(gates, total, f, domains[f])]
        else:
            terms = [total.slopes[f] * code for span in domains[f] for code in span]
        least, most = min(terms), max(terms)
        if centre and holds(domains[f], centre[f]):
            own = total.term(f, centre[f])
            falls.append(least - own)
            rises.append(most - own)
            least = most = own
        low, high = low + least, high + most
    return low + sum(sorted(falls)[:radius]), high + sum(sorted(rises, reverse=True)[:radius])


def _passes(total: Number, strict: bool) -> bool:
    return total > 0 if strict else total >= 0


class Narrowing:
    """Where `output` passes, the features are in `domains`, and the other `facts` hold."""

    def __init__(self, gates: Gates, output: str, domains: Sequence[Domain]) -> None:
        self.gates, self.domains, self.facts = gates, list(domains), list[Fact]()
        self._step, self._require = cache(self._as_step), cache(self._follow)
        self._require(output, True)

    def _follow(self, name: str, value: bool) -> None:
        total, strict = self.gates.known[name]
        sign, weights = 1 if value else -1, total.links.values()
        best = total.constant + sum(w for w in weights if sign * w > 0)
        worse = (_passes(best - sign * abs(w), strict) != value for w in weights)
        if not (total.slopes or total.tables) and _passes(best, strict) == value and all(worse):
            for link, weight in total.links.items():  # no link can be spared
                self._require(link, (weight > 0) == value)
        elif step := self._step(name):
            [(f, (cuts, _))] = step.tables.items()
            spans = cells(self.gates.kinds[f], cuts, self.domains[f])
            self.domains[f] = [span for span in spans if step.term(f, span[0]) == value]
        else:
            self.facts.append((name, value))

    def _tabulated(self, name: str) -> Sum | None:
        """A gate's sum over the features alone, if each of its links is a step."""
        total = self.gates.known[name][0]
        parts = [(1, total._replace(links={}))]
        for link, weight in total.links.items():
            if not (step := self._step(link)):
                return None
            parts.append((weight, step))
        return add(parts)

    def _as_step(self, name: str) -> Sum | None:
        """A gate's output as a table, if it depends on one feature and has no slope."""
        own, strict = self.gates.known[name]
        if own.slopes or not (total := self._tabulated(name)) or len(total.tables) != 1:
            return None
        [(feature, (cuts, scores))] = total.tables.items()
        outputs = tuple(int(_passes(total.constant + score, strict)) for score in scores)
        return Sum({}, {feature: (cuts, outputs)}, {}, 0)

    def keeps_near(self, fact: Fact, centre: Sequence[Number], radius: int) -> bool:
        """Whether a fact fails wherever more than `radius` features differ from `centre`."""
        if not (own := self._tabulated(fact[0])):
            return False
        gates, total, losses = self.gates, add([(1 if fact[1] else -1, own)]), []
        for f, (domain, code) in enumerate(zip(self.domains, centre, strict=True)):
            spans = cells(gates.kinds[f], [code, above(code, gates.kinds[f])], domain)
            terms = {c: total.term(f, c) for c in corners(gates, total, f, spans)}
            if others := [term for c, term in terms.items() if c != code]:
                losses.append(max(terms.values()) - max(others))
        best = extremes(gates, total, Region(self.domains))[1] - sum(sorted(losses)[: radius + 1])
        return len(losses) <= radius or not _passes(best, gates.known[fact[0]][1] == fact[1])
