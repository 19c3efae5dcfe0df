"""Keep the learnt clauses that a refutation uses, and find the constraints that each one needs.

The clauses are confirmed from the last to the first, so one that nothing uses is never looked at.
Propagation tries the constraints and the clauses in use before the rest, which keeps fewer.
Those that the solver had dropped by then come last, and so are hardly ever looked at.
"""

from collections.abc import Sequence

from threshproof.core.budget import Budget
from threshproof.encoding.constraints import Constraint

Hinted = tuple[list[int], list[int]]
"""A clause, and the positions of the constraints and kept clauses that confirm it, in order."""
_USED, _HELD, _DROPPED = range(3)
"""The tiers of clauses. A clause only ever moves to an earlier one."""


def trimmed(
    size: int,
    constraints: Sequence[Constraint],
    clauses: list[list[int]],
    dropped: dict[int, list[int]],
    budget: Budget,
) -> list[Hinted] | None:
    """The clauses in use, and then the empty one. None if one of them does not follow."""
    first, clauses = len(constraints), [*(list(dict.fromkeys(c)) for c in clauses), []]
    propagator = _Propagator(size, constraints, clauses)
    gone = {place for places in dropped.values() for place in places}
    for place in range(len(clauses)):
        propagator.promote(first + place, _DROPPED if place in gone else _HELD)
    hints: dict[int, list[int]] = {}
    for place in reversed(range(first, first + len(clauses))):
        if not hints or propagator.tiers[place] == _USED:
            budget.check()
            if (found := propagator.confirm(place)) is None:
                return None
            hints[place] = found
        for earlier in dropped.get(place - first, ()):
            propagator.promote(first + earlier, _HELD)
    kept = {place: new for new, place in enumerate(sorted(hints), first)}
    return [(clauses[p - first], [kept.get(hint, hint) for hint in hints[p]]) for p in kept]


class _Propagator:
    """Constraints propagate by their slack, and clauses by their first two literals.

    A list that is indexed by a literal has the negative ones at its end.
    """

    def __init__(
        self, size: int, constraints: Sequence[Constraint], clauses: list[list[int]]
    ) -> None:
        self._width, self._first = 2 * size + 1, len(constraints)
        self._terms = [sorted(c.weights.items(), key=lambda t: -t[1]) for c in constraints]
        self._slacks = [sum(c.weights.values()) - c.degree for c in constraints]
        self._largest = [terms[0][1] if terms else 0 for terms in self._terms]
        self._eager = [p for p, slack in enumerate(self._slacks) if slack < self._largest[p]]
        self._occurs: list[list[tuple[int, int]]] = [[] for _ in range(self._width)]
        for place, terms in enumerate(self._terms):
            for literal, weight in terms:
                self._occurs[literal].append((place, weight))
        self._clauses: list[list[int]] = [*([] for _ in constraints), *clauses]
        self._units = [p for p, clause in enumerate(self._clauses) if len(clause) == 1]
        self.tiers = [_USED] * self._first + [_DROPPED + 1] * len(clauses)
        self._watches = [[list[int]() for _ in range(self._width)] for _ in range(_DROPPED + 1)]
        self._trail: list[int] = []
        """The false literals, in order."""
        self._times: list[int] = []
        """For a false literal its place in the trail, counted from 1. For any other, 0."""
        self._reasons: dict[int, int] = {}

    def promote(self, place: int, tier: int) -> None:
        """Watch a clause in a tier, unless it is in that or an earlier one."""
        if tier < self.tiers[place]:
            self.tiers[place], clause = tier, self._clauses[place]
            for literal in clause[:2] if clause[1:] else ():
                self._watches[tier][literal].append(place)

    def confirm(self, place: int) -> list[int] | None:
        """The hints for a clause, from what comes before it. Later calls are for earlier ones."""
        self._trail, self._times, self._reasons = [], [0] * self._width, {}
        for literal in self._clauses[place]:
            self._trail.append(literal)
            self._times[literal] = len(self._trail)
        if (conflict := self._propagate(place)) is None:
            return None
        hints = self._analyse(conflict)
        for hint in hints:
            self.promote(hint, _USED)
        return hints

    def _force(self, literal: int, reason: int) -> None:
        if not self._times[-literal]:
            self._trail.append(-literal)
            self._times[-literal] = len(self._trail)
            self._reasons[-literal] = reason

    def _force_heavy(self, place: int, slack: int) -> None:
        times = self._times
        for literal, weight in self._terms[place]:
            if weight <= slack:
                return
            if not (times[literal] or times[-literal]):
                self._force(literal, place)

    def _propagate(self, end: int) -> int | None:
        """The constraint or clause before `end` that cannot be met, if one is found."""
        trail, slacks, largest = self._trail, self._slacks.copy(), self._largest
        for place in self._units:
            if place < end:
                if self._times[self._clauses[place][0]]:
                    return place
                self._force(self._clauses[place][0], place)
        for place in self._eager:
            if slacks[place] < 0:
                return place
            self._force_heavy(place, slacks[place])
        done = held = dropped = 0  # how much of the trail each tier has seen
        while dropped < len(trail):
            if done < len(trail):
                literal, done = trail[done], done + 1
                for place, weight in self._occurs[literal]:
                    slacks[place] = slack = slacks[place] - weight
                    if slack < largest[place]:
                        if slack < 0:
                            return place
                        self._force_heavy(place, slack)
                conflict = self._visit(_USED, literal, end)
            elif held < len(trail):
                conflict = self._visit(_HELD, trail[held], end)
                held += 1
            else:
                conflict = self._visit(_DROPPED, trail[dropped], end)
                dropped += 1
            if conflict is not None:
                return conflict
        return None

    def _visit(self, tier: int, false: int, end: int) -> int | None:
        """Move the watches of a literal that has become false. Returns a clause that fails."""
        watches, tiers = self._watches[tier], self.tiers
        times, clauses, waiting = self._times, self._clauses, iter(watches[false])
        watches[false] = staying = list[int]()
        for place in waiting:
            if place >= end or tiers[place] != tier:
                continue
            clause = clauses[place]
            other = clause[0] + clause[1] - false
            if times[-other]:
                staying.append(place)
                continue
            for literal in clause:
                if not times[literal] and literal != other:
                    clause[clause.index(literal)] = clause[1] if clause[1] == false else clause[0]
                    clause[0], clause[1] = other, literal
                    watches[literal].append(place)
                    break
            else:
                staying.append(place)
                if times[other]:
                    staying.extend(waiting)
                    return place
                self._force(other, place)
        return None

    def _analyse(self, conflict: int) -> list[int]:
        """The reasons that a conflict rests on, in the order in which they acted, and then it."""
        needed, hints = set[int](), [conflict]
        self._blame(conflict, 0, len(self._trail) + 1, needed)
        for literal in reversed(self._trail):
            if literal in needed and (reason := self._reasons.get(literal)) is not None:
                self._blame(reason, -literal, self._times[literal], needed)
                if reason != hints[-1] or len(hints) == 1:
                    hints.append(reason)
        return hints[::-1]

    def _blame(self, place: int, forced: int, time: int, needed: set[int]) -> None:
        """Note enough literals, false before `time`, to force a literal or else a conflict."""
        if place >= self._first:
            needed.update(literal for literal in self._clauses[place] if literal != forced)
            return
        slack, others, times = self._slacks[place], [], self._times
        for literal, weight in self._terms[place]:
            if literal == forced:
                slack -= weight
            elif 0 < times[literal] < time:
                if literal in needed or literal not in self._reasons:  # it costs no more hints
                    slack -= weight
                else:
                    others.append((-weight, times[literal], literal))
        for loss, _, literal in sorted(others):
            if slack < 0:
                return
            needed.add(literal)
            slack += loss
