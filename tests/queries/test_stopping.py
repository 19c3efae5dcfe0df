"""An engine that stops at drawn calls. Whatever is still claimed must be true."""

import math
from contextlib import contextmanager
from itertools import count, product
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import threshproof as tp
from tests.support import brute, strategies
from tests.support.faults import plant
from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.results.base import Unanswered
from threshproof.results.explanations import Range
from threshproof.search.bisection import Bisection, FewestFlips
from threshproof.search.deletion import Deletion
from threshproof.search.solver import Solver
from threshproof.solvers.portfolio import Portfolio


class Asked(Solver):
    """Puts a solver's turn in a portfolio through `find`, so that the turn can be stopped."""

    def __init__(self, solver):
        super().__init__(solver.problem)
        self.name, self._solver = solver.name, solver

    def search(self, box, budget, ball):
        return self._solver.find(box, budget, ball)


@contextmanager
def stopping(calls, limit=Limit.TIME, *, for_good=False, checks=(), as_large=False):
    """The engine stops at some `calls`, counted from 0, and with `for_good` at all later ones.

    A budget runs out at each of `checks`, which reaches the methods that ask no engine.
    With `as_large`, a small model gets the methods for one with many features.
    """
    find, check, asked, checked = Solver.find, Budget.check, count(), count()
    start = Portfolio.__init__

    def find_or_stop(solver, box, budget, ball=None):
        call = next(asked)
        if call in calls or (for_good and call > max(calls, default=math.inf)):
            if for_good:
                budget._deadline = -math.inf
            raise Stopped(Limit.METHOD if for_good else limit)
        return find(solver, box, budget, ball)

    def check_or_expire(budget):
        if next(checked) in checks:
            budget._deadline = -math.inf
        check(budget)

    def with_turns_that_stop(portfolio, problem, greedy, turns):
        start(portfolio, problem, greedy, [x._replace(solver=Asked(x.solver)) for x in turns])

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Solver, "find", find_or_stop)
        patch.setattr(Portfolio, "find", find)
        patch.setattr(Portfolio, "__init__", with_turns_that_stop)
        patch.setattr(Budget, "check", check_or_expire)
        for module in ("search.solver", "network.branch_and_bound") if as_large else ():
            patch.setattr(f"threshproof.{module}.FEW_LITERALS", 0)
        yield


def is_truthful(found, listed, truth):
    """Each listed set holds a true minimal one, and each flag that is set is so."""
    assert all(any(each <= claimed for each in truth) for claimed in listed)
    assert not found.minimal or set(listed) <= set(truth)
    assert not found.complete or set(listed) == set(truth)
    if found.shortest:
        assert list(map(len, listed)) == sorted(map(len, truth))[: len(listed)]


def inputs_of(model, point, *classes):
    """The allowed inputs that may have another class than the point's, and those that do."""
    own = brute.decide(model, point)
    possible = {p: brute.possible(model, p) for p in brute.allowed(model)}
    maybe = [p for p, each in possible.items() if each != [own]]
    return maybe, [p for p in maybe if own not in possible[p]]


def reasons(model, point, k, flips=None):
    found = tp.explain(model, model.scope.values(point), k=k, flips=flips)
    listed, truth = brute.positions(model, found.reasons), brute.reasons(model, point, flips)
    is_truthful(found, listed, truth)
    if found.needed:
        needed = [f for f in listed[0] if not any(each <= listed[0] - {f} for each in truth)]
        assert found.needed <= len(needed)


def local_reasons(model, point, k):
    reasons(model, point, k, flips=1)


def why_nots(model, point, k):
    found = tp.explain(model, model.scope.values(point), k=k, why_not=True)
    is_truthful(found, brute.positions(model, found.reasons), brute.why_nots(model, point))
    _, sure = inputs_of(model, point)
    assert all(brute.point_of(model, witness, point) in sure for witness in found.witnesses)


def is_inside(model, point, extents):
    def has(feature, extent, value):
        if not isinstance(extent, Range):
            return value in extent
        if value is None:
            return extent.missing
        low = feature.low if extent.low is None else extent.low
        return low <= value <= (feature.high if extent.high is None else extent.high)

    values = brute.values(model, point)
    return all(has(f, extents[f.name], values[f.name]) for f in model.features if f.name in extents)


def widened(model, point, k):
    maybe, _ = inputs_of(model, point)
    for extents in tp.explain(model, model.scope.values(point), k=k, widen=True).widened:
        assert not any(is_inside(model, other, extents) for other in maybe)


def class_reasons(model, point, k):
    allowed = [set(enumerate(each)) for each in brute.allowed(model)]
    for winner, found in enumerate(tp.explain(model, k=k)):
        listed = [frozenset(model.scope.codes(reason).items()) for reason in found.reasons]
        is_truthful(found, listed, brute.class_reasons(model, winner))
        assert all(any(reason <= each for each in allowed) for reason in listed)


def active(model, point, k):
    if not model.scope.is_binary:
        return
    found, own = (
        tp.explain(model, model.scope.values(point), active=True),
        brute.decide(model, point),
    )
    below = [p for p in brute.allowed(model) if all(map(int.__le__, p, point))]
    kept = brute.point_of(model, found.reason, (0,) * len(point))
    assert kept in below and brute.possible(model, kept) == [own]
    if found.minimal or found.shortest:
        assert sum(kept) == min(sum(p) for p in below if own in brute.possible(model, p))


def relevance(model, point, k):
    found, truth = tp.relevance(model, model.scope.values(point)), brute.reasons(model, point)
    for group in ("every", "some", "none"):
        for feature in map(model.scope.index, getattr(found, group)):
            times = sum(feature in reason for reason in truth)
            assert group == ("none" if not times else "every" if times == len(truth) else "some")


def robustness(model, point, k):
    found, (maybe, sure) = tp.robustness(model, model.scope.values(point)), inputs_of(model, point)
    assert all(found.lower is not None and brute.distance(point, p) >= found.lower for p in maybe)
    if found.upper is not None:
        witness = brute.point_of(model, found.witness, point)
        assert witness in sure and brute.distance(point, witness) == found.upper


def recourse(model, point, k):
    target = (brute.decide(model, point) + 1) % len(model.classes)
    found = tp.recourse(model, model.scope.values(point), label=target)
    distances = [
        brute.distance(point, other)
        for other in brute.allowed(model)
        if target in brute.possible(model, other)
        and all(
            a == b or b not in f.special_codes
            for f, a, b in zip(model.features, point, other, strict=True)
        )
    ]
    assert found.outcome != "impossible" or not distances
    if found.outcome == "found":
        changed = brute.point_of(model, found.changes, point)
        assert changed in brute.allowed(model) and brute.possible(model, changed) == [target]
        assert not found.smallest or len(found.changes) == min(distances)


def verify(model, point, k):
    own, (maybe, sure) = brute.decide(model, point), inputs_of(model, point)
    for engine in ("greedy", "auto"):
        found = tp.verify(model, then=own, engine=engine, count=False)
        assert found.verdict != "vacuous" and (found.verdict != "proved" or not maybe)
        assert found.verdict != "refuted" or brute.point_of(model, found.counterexample) in sure


def diff(model, point, k):
    exact = brute.unrounded(model)
    other = exact.replace(ties="first" if model.ties == "last" else "last")
    differing = [
        p for p in brute.allowed(model) if brute.decide(exact, p) != brute.decide(other, p)
    ]
    found = tp.diff(exact, other, engine="greedy")
    assert found.verdict != "vacuous" and (found.verdict != "proved" or not differing)
    assert found.verdict != "refuted" or brute.point_of(model, found.counterexample) in differing


def coverage(model, point, k):
    allowed = brute.allowed(model)
    rows = [model.scope.values(each) for each in [point, *allowed[:: len(allowed) // 3 + 1]]]
    part = dict(list(rows[0].items())[::2])
    for found in (tp.coverage(model, rows), tp.coverage(model, rows, reason=part)):
        if isinstance(found, Unanswered):
            continue
        pinned = [{name: [value] for name, value in each.items()} for each in found.reasons]
        for label, extents in zip(found.labels, found.widened or pinned, strict=True):
            inside = [p for p in allowed if is_inside(model, p, extents)]
            assert label is None or all(brute.possible(model, p) == [label] for p in inside)


QUESTIONS = [
    *(reasons, local_reasons, why_nots, widened, class_reasons, active, relevance),
    *(robustness, recourse, verify, diff, coverage),
]


def ask(question, model, point, k, **stops):
    with stopping(**stops):
        question(model, point, k)


@pytest.mark.parametrize("question", QUESTIONS)
@settings(max_examples=settings.default.max_examples // 3)
@given(strategies.any_models(kinds=("binary", "special", "int"), rounding=True), st.data())
def test_a_limit_makes_no_claim_stronger(question, model, data):
    point = data.draw(strategies.points(model))
    if len(brute.possible(model, point)) > 1:
        model = brute.unrounded(model)
    random = Random(data.draw(st.integers()))
    for _ in range(3):
        ask(
            question,
            model,
            point,
            random.choice([1, 2, None]),
            calls={random.randrange(most) for most in random.sample([1, 2, 4, 8, 16, 32], 2)},
            limit=random.choice([Limit.TIME, Limit.MEMORY]),
            for_good=random.random() < 0.3,
            as_large=random.random() < 0.5,
            checks={random.randrange(most) for most in (4, 40) if random.random() < 0.2},
        )


def stop_at_each_call(question):
    """A network whose row takes two flips to alter, and has reasons of three sizes."""
    hidden = tp.Layer([[3, 2, 2, 1, 1], [1, -1, 2, -2, 1], [0, 1, 1, 1, -1]], [-5, 0, -1])
    model = tp.Model([tp.Binary(name) for name in "abcde"], [hidden, tp.Layer([[2, 1, 1]], [-2])])
    ways = [{"limit": Limit.TIME}, {"limit": Limit.MEMORY}, {"for_good": True}]
    for call, way, k, large in product(range(8), ways, (1, None), (True, False)):
        for calls in ({call}, {call, call + 1}):
            ask(question, model, (1, 1, 1, 0, 1), k, calls=calls, as_large=large, **way)


@pytest.mark.parametrize("question", [reasons, why_nots, robustness, recourse])
def test_a_limit_at_any_one_call_makes_no_claim_stronger(question):
    stop_at_each_call(question)


FREED = "self.kept -= set(queue[0]); self._settle(set(queue[0]))"


@pytest.mark.parametrize(
    ("question", "function", "old", "new"),
    [
        (robustness, Bisection.run, "undecided[size] = stop.limit", "self.lower = size + 1"),
        (recourse, FewestFlips.nearest, "witness, stop.limit)", "witness)"),
        (why_nots, Solver.changes, "complete=not stopped", "complete=True"),
        (reasons, Deletion.run, "waiting.append(queue[0])", FREED),
        (reasons, Solver._by_deletion, "= False, None", "= True, None"),
    ],
)
def test_a_limit_that_is_taken_for_an_answer_is_noticed(question, function, old, new, monkeypatch):
    plant(monkeypatch, function, old, new)
    with pytest.raises(AssertionError):
        stop_at_each_call(question)
