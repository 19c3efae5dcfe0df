"""The features whose change reaches a goal: why-nots, fewest flips and recourse all ask this."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from threshproof.circuit.circuit import Ball
from threshproof.circuit.gates import Gate
from threshproof.circuit.oracle import Engine, Oracle
from threshproof.circuit.simplify import Question
from threshproof.model.axes import Box, Point, contains, pinned
from threshproof.model.budget import Budget, Limit, Stopped
from threshproof.model.errors import InternalError
from threshproof.model.evaluation import Evaluation
from threshproof.model.model import Model
from threshproof.queries.common.engines import Replayed
from threshproof.queries.common.listings import Listing, Literals, by_duality, from_tests, take
from threshproof.queries.common.methods import leads, under_rules
from threshproof.queries.common.portfolio import clause_learner, counts, find
from threshproof.search.neuron.threshold import Additive, Threshold

_FIRST_SLICE = 0.5
_BRIEF_SECONDS = 2


class Goal(NamedTuple):
    """To leave the class `own`: for any other, for `target`, or just to rank below `target`."""

    own: int
    target: int | None = None
    outright: bool = True

    def gate(self, model: Model, *, surely: bool) -> Gate:
        if self.target is None:
            return model.avoids(self.own, surely=surely)
        if self.outright:
            return model.gives(self.target, surely=surely)
        return model.beats(self.target, self.own, surely=surely)

    def is_met(self, model: Model, point: Point) -> bool:
        """Whether the model itself surely meets the goal at a point."""
        if self.target is None:
            return self.own not in model.possible(point)
        if self.outright and len(model.classes) > 2:
            return model.possible(point) == [self.target]
        loser = 1 - self.target if self.outright else self.own
        return not Evaluation(model, point).can_beat(loser, self.target)


class Nearest(NamedTuple):
    """No point is nearer than `lower`. With no `witness` and no limit, there is no point at all."""

    lower: int
    witness: Point | None
    stopped: Limit | None = None


def changed(point: Point, other: Point) -> list[int]:
    return [feature for feature, code in enumerate(other) if code != point[feature]]


def nearest(oracle: Oracle, centre: Point, box: Box, budget: Budget, known: Nearest) -> Nearest:
    """The oracle's point that differs from `centre` in the fewest features.

    Radii near the answer are the hard ones, so both bounds close in with short attempts first.
    """
    lower, witness = known.lower, known.witness
    upper = len(centre) + 1 if witness is None else len(changed(centre, witness))
    seconds = _FIRST_SLICE
    try:
        while lower < upper:
            hard: list[int] = []
            for from_below in (True, False):
                while True:
                    low = lower if from_below else max([lower, *(radius + 1 for radius in hard)])
                    high = min([upper, *hard]) if from_below else upper
                    if low >= high:
                        break
                    radius = min((low + high - from_below) // 2, 2 * low + 1, high - 1)
                    attempt = budget if upper - lower == 1 else budget.within(seconds)
                    try:
                        found = oracle.find(box, attempt, Ball(centre, radius))
                    except Stopped as stop:
                        if stop.limit != Limit.TIME:
                            raise
                        budget.check()
                        hard.append(radius)
                        continue
                    if found is None:
                        lower = radius + 1
                    else:
                        witness, upper = found, len(changed(centre, found))
            seconds *= 3
    except Stopped as stop:
        return Nearest(lower, witness, stop.limit)
    return Nearest(lower, witness)


@dataclass
class Changes:
    """The ways from `point` to the goal within `box`, changing at most `flips` features."""

    model: Model
    point: Point
    goal: Goal
    engine: Engine = "greedy"
    box: Box = field(default_factory=dict)
    flips: int | None = None
    doubted: bool = False
    """Whether some question has had an answer that depends on rounding."""
    helped: bool = False
    """Whether a solver may help the greedy engine to find the fewest changes."""

    @property
    def rivals(self) -> list[int]:
        own, target, _ = self.goal
        return self.model.rivals(own) if target is None else [target]

    def oracle(self, budget: Budget, *, surely: bool) -> Oracle:
        model, surely = self.model, surely and self.model.rounds

        if surely not in self._oracles:
            circuit, box, _ = model.memo(
                ("question", self.goal, surely),
                lambda: under_rules(model, self.goal.gate(model, surely=surely)),
            )
            self._oracles[surely] = Replayed(self.engine, circuit, budget, box)
        return self._oracles[surely]

    @cached_property
    def _oracles(self) -> dict[bool, Oracle]:
        """Oracles learn, so each row has its own and one cannot sway the next."""
        return {}

    def find(self, box: Box, budget: Budget, *, surely: bool) -> Point | None:
        """A point that meets the goal, or without `surely`, one that may."""
        ball = None if self.flips is None else Ball(self.point, self.flips)
        box = {**self.box, **box}
        found = self.oracle(budget, surely=False).find(box, budget, ball)
        if found is None or not self.model.rounds or self.goal.is_met(self.model, found):
            return found
        certain = self.oracle(budget, surely=True).find(box, budget, ball)
        self.doubted |= certain is None
        return certain if surely or certain is not None else found

    def keeping_all_but(self, freed: Sequence[int]) -> Box:
        return pinned(self.point, sorted(set(range(len(self.point))).difference(freed)))

    @cached_property
    def _additive(self) -> list[Additive]:
        """The goal as a single sum, surely and then maybe, if the greedy rule applies."""
        model, (own, target, outright) = self.model, self.goal
        winners = self.rivals
        losers = model.rivals(target) if target is not None and outright else [own]
        if self.engine != "greedy" or len(winners + losers) > 2 or not self._is_ruled(self.point):
            return []
        return leads(model, winners[0], losers[0], self.box)

    def _is_ruled(self, point: Point) -> bool:
        return not self.model.rules or self.model.ruled.holds(point)

    @cached_property
    def _tests(self) -> list[Threshold]:
        return [additive.changing(self.point) for additive in self._additive]

    def _after(self, moves: Literals) -> Point:
        return tuple(map(moves.get, range(len(self.point)), self.point))

    def reaches(self, moves: Literals) -> bool:
        """Whether some moves keep to the box and the rules, and surely meet the goal."""
        point = self._after(moves)
        inside = all(contains(domain, point[feature]) for feature, domain in self.box.items())
        return inside and self._is_ruled(point) and self.goal.is_met(self.model, point)

    def witness(self, moves: Literals) -> Point:
        """The point after some moves, replayed on the model."""
        if not self.reaches(moves):
            raise InternalError("a change that was found does not alter the class as it should")
        return self._after(moves)

    def fewest(self, budget: Budget) -> Nearest:
        if self._tests:
            sure, maybe = (test.fewest(test.need) for test in (self._tests[0], self._tests[-1]))
            moves = {f: self._additive[0].best[f] for f in self._tests[0].items[:sure]}
            found = Nearest(len(self.point) + 1 if maybe is None else maybe, None)
            found = found if sure is None else found._replace(witness=self.witness(moves))
            return found._replace(stopped=None if sure == maybe else Limit.ROUNDING)
        found = Nearest(0, None)
        try:
            found = self._by_sweeps(budget)
            found = nearest(self.oracle(budget, surely=False), self.point, self.box, budget, found)
            if found.witness is not None and not self.goal.is_met(self.model, found.witness):
                found = Nearest(found.lower, None)
                far = nearest(self.oracle(budget, surely=True), self.point, self.box, budget, found)
                limit = far.stopped or (Limit.ROUNDING if far.lower > found.lower else None)
                found = Nearest(found.lower, far.witness, limit)
        except Stopped as stop:
            return found._replace(stopped=stop.limit)
        if found.witness is not None:
            self.witness(dict(enumerate(found.witness)))
        return found

    def _by_sweeps(self, budget: Budget) -> Nearest:
        """A start for a deep network: what a brief search finds, and then each radius in full.

        A solver soon refutes the radii that are too small, but seldom finds a witness.
        """
        model, own = self.model, self.goal.own
        is_plain = (
            self.engine == "greedy" and self.goal.target is None and not (self.box or model.rules)
        )
        if len(model.layers) < 3 or not is_plain:
            return Nearest(0, None)
        from threshproof.search.network.enumeration import counterexample_within

        brief = budget.share(4).within(_BRIEF_SECONDS)
        lower, witness, stopped = nearest(
            self.oracle(budget, surely=False), self.point, {}, brief, Nearest(0, None)
        )

        def by_solver(ball: Ball) -> Point | None:
            question = Question(model.circuit(self.goal.gate(model, surely=False)), {}, ball)
            return find(question, clause_learner(), budget.share(5).within(_BRIEF_SECONDS))[0]

        def by_sweep(ball: Ball) -> Point | None:
            return counterexample_within(model, ball, own, budget.share(1.3))

        for within in [by_solver] * (self.helped and counts(model)) + [by_sweep] if stopped else ():
            with suppress(Stopped):
                while lower < len(changed(self.point, witness) if witness else self.point):
                    found = within(Ball(self.point, lower))
                    lower, witness = (lower + 1, witness) if found is None else (lower, found)
        return Nearest(lower, witness)

    def listing(self, k: int | None, costs: Sequence[int] | None, budget: Budget) -> Listing:
        """The minimal sets of features to change, each with codes that meet the goal."""
        if self._tests and (costs is None or (k == 1 and self.flips is None)):
            best = self._additive[0].best
            return from_tests(self._tests, best, k, costs, budget, self.flips, self.witness)
        first = self.fewest(budget)
        moves = {} if first.witness is None else self._moves(first.witness)
        if first.witness is None or (self.flips is not None and len(moves) > self.flips):
            is_settled = not first.stopped or (self.flips is not None and first.lower > self.flips)
            return Listing(complete=True) if is_settled else Listing(stopped=first.stopped)
        listing = Listing(
            [moves], not first.stopped, not first.stopped and not costs, False, first.stopped
        )
        if k != 1 or costs:
            listing = listing.replaced_by(
                take(self._minimal_sets(costs, budget), k, budget, peek=False)
            )
        return listing.doubted() if self.doubted else listing

    def _moves(self, witness: Point) -> Literals:
        return {feature: witness[feature] for feature in changed(self.point, witness)}

    def _minimal_sets(self, costs: Sequence[int] | None, budget: Budget) -> Iterator[Literals]:
        features, last = self.model.used, self.point

        def probe(freed: list[int]) -> list[int] | None:
            nonlocal last
            found = self.find(self.keeping_all_but(freed), budget, surely=True)
            last = found or last
            return [f for f in features if f not in freed] if found is None else None

        for _ in by_duality(features, probe, costs, budget):
            yield self._moves(self.witness(dict(enumerate(last))))


def switching_on(model: Model, point: Point, own: int, engine: Engine = "greedy") -> Changes:
    """The ways from all inputs off to the class `own`, by those that are on in `point`."""
    off = (0,) * len(point)
    box = pinned(off, [feature for feature, code in enumerate(point) if not code])
    return Changes(model, off, Goal(own, own), engine, box)
