"""The one place where a method is picked, by the form that a problem has once it is lowered.

Questions ask a solver what it can do, and never what kind of model they were given.
"""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial
from typing import Literal, NamedTuple, TypeAlias

from threshproof.circuit.circuit import MOST_EXPANDED
from threshproof.circuit.lowering import Goal, compiled, lower
from threshproof.circuit.network import Network
from threshproof.circuit.problem import Bracket, Problem
from threshproof.core.axes import Axis, Ball, Box
from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.greedy.solver import ThresholdSolver
from threshproof.greedy.threshold import Threshold
from threshproof.model.model import Model
from threshproof.model.scope import Scope
from threshproof.rows.distributions import Marginal
from threshproof.rows.reader import Rows
from threshproof.search.candidates import FEW_VALUES
from threshproof.search.shares import Counter
from threshproof.search.sides import Sides, class_by_class
from threshproof.search.solver import Solver
from threshproof.solvers.engines import Engine, has_cp_sat, solver
from threshproof.solvers.enumerator import Enumerator
from threshproof.solvers.portfolio import Portfolio, Turn

Choice: TypeAlias = Engine | Literal["auto"]
Kernel: TypeAlias = Literal["bits", "gains"]
Counting: TypeAlias = Literal["boxes", "proof or boxes", "test", "counters"]
Evidence: TypeAlias = Literal["weights", "terms", "network"]

BRIEF_SECONDS = 0.5
CLOSE = Fraction(1, 2**10)
"""Floats are too many to tell apart. Bounds that are this near, as a ratio, are an answer."""
_FEW_POINTS = 2**12
"""Branching is quicker than a truth table on no more."""
_MOST_CELLS = 2**26
"""Points times the features and gates at each: about half a second."""
_MOST_CUBES, _MOST_CUBE_WORK = 2**26, 2**32
"""Cubes, and inputs times weights. Each is about a second."""
_MOST_FOR_A_SOLVER = 2**20
"""With more weights, encoding them would take a solver's whole turn."""
_MOST_SWEPT = 2**36
"""A sweep of more inputs will not finish, so it gets only the time that other methods leave."""
_MOST_SWEPT_UNITS = 512
_MOST_SPLITTING = 2**20
"""Boxes times weights. It ends the count before the clock does, so that the bounds repeat."""
_FEW_INPUTS = 32
_SMALL_WEIGHT = 8


def solve(
    model: Model,
    scope: Scope,
    goal: Goal,
    engine: Choice = "greedy",
    box: Box | None = None,
    ball: Ball | None = None,
    *,
    is_ruled: bool = True,
    lists_all: bool = False,
) -> Sides:
    """Solvers for the inputs that meet a goal, within a box and a ball."""
    problems = lower(model, scope, goal, is_ruled=is_ruled)
    solvers = problems.map(lambda whole: choose(whole.within(box or {}, ball), engine, lists_all))
    return Sides(solvers, partial(goal.is_met, compiled(model, scope)))


def choose(problem: Problem, engine: Choice, lists_all: bool = False) -> Solver:
    """The solver for a problem. With `lists_all`, it will be asked for a whole class's reasons."""
    if engine not in ("greedy", "auto"):
        return _library(problem, engine, MOST_EXPANDED)
    if len(problem.tests) == 1:
        return ThresholdSolver(problem)
    greedy = _greedy(problem, lists_all, is_helped=engine == "auto")
    return Portfolio(problem, greedy, _turns(problem, greedy)) if engine == "auto" else greedy


def choose_for_distance(problem: Problem, engine: Engine, features: int) -> Solver:
    """The solver for a problem that bounds a distance, with helper axes after its `features`.

    Splitting boxes would take for ever along the edge of a sum of those.
    """
    has_sums = len(problem.circuit.axes) > features
    return choose(problem, "smt" if engine == "greedy" and has_sums else engine)


def choose_counting(
    model: Model, scope: Scope, ball: Ball | None, size: int | None, *, is_ruled: bool
) -> Counting:
    """How `bounds` counts so many inputs.

    Rules on two features are first split into boxes, though a large network's class may be provable
    only with them. Two classes with one test are counted from its weights. Any other model goes to
    the `choose_counters`.
    """
    from threshproof.network.exhaustive import QUICK_INPUTS

    network = compiled(model, scope)
    if is_ruled and not network.allowed.is_box:
        is_large = size is None or size > QUICK_INPUTS
        return "proof or boxes" if is_large and network.has_hidden_layers else "boxes"
    is_one_test = ball is None and solve(model, scope, Goal(1), is_ruled=False).one_test
    return "test" if is_one_test else "counters"


class CounterTurn(NamedTuple):
    """A counter works for so many seconds at most, and for one of so many parts of what is left."""

    counter: Counter
    seconds: float = math.inf
    parts: float = 1


class Counters(NamedTuple):
    turns: list[CounterTurn]
    is_small: bool
    """Whether the inputs can all be swept in seconds."""
    stopped: Limit | None = None
    """Why they cannot be swept at all, if so."""


def choose_counters(
    model: Model,
    scope: Scope,
    marginals: Sequence[Marginal],
    ball: Ball | None,
    proof: Counter,
    budget: Budget,
) -> Counters:
    """Who bounds all the classes at once, and in which order. `proof` tries to show there is one.

    The sweep goes last, and is kept half of the time if it can hope to finish.
    """
    from threshproof.network.exhaustive import QUICK_INPUTS, ExhaustiveSearch
    from threshproof.network.tightening import ByNeurons

    problem = lower(model, scope, Goal(0), is_ruled=False).possible.within({}, ball)
    sweeper, stopped = ExhaustiveSearch(problem), None
    sweeps = [CounterTurn(partial(sweeper.shares, marginals))]
    try:
        size = sweeper.sweep(marginals, budget).size
    except Stopped as stop:
        size, sweeps, stopped = _MOST_SWEPT + 1, [], stop.limit
    if size <= QUICK_INPUTS:
        return Counters(sweeps, True)
    parts, is_network = 2 if size <= _MOST_SWEPT else 1, compiled(model, scope).has_hidden_layers
    others = [solve(model, scope, Goal(c), is_ruled=False) for c in range(len(model.classes))]
    turns = [CounterTurn(proof, parts=1.1 * parts)]
    if not ball and others[0].counts_sums:
        turns = [CounterTurn(proof, BRIEF_SECONDS, 4 * parts)] if is_network else []
        turns.append(CounterTurn(partial(class_by_class, others, marginals), parts=parts))
    elif not ball and is_network:
        neurons = partial(ByNeurons(problem).shares, marginals)
        first = CounterTurn(neurons, BRIEF_SECONDS, 4 * parts)
        turns = [first, *turns, CounterTurn(neurons, parts=parts)]
    return Counters(turns + sweeps, False, stopped)


def choose_splitter(problem: Problem, model: Model, boxes: int) -> Solver:
    """The solver for a rough count of any problem, in at most so many boxes."""
    from threshproof.network.splitting import IntervalSplitting

    weights = sum(len(layer) * layer.width for layer in model.layers[:-1])
    work = weights + 100 * len(model.features) + 1
    return IntervalSplitting(problem, min(boxes, _MOST_SPLITTING // work + 1))


def choose_closeness(model: Model) -> Fraction:
    """How near the bounds on a float are brought. With no hidden layer, steps cost little."""
    return Fraction(1, 2**30) if model.is_additive else CLOSE


def choose_evidence(model: Model, scope: Scope) -> Evidence:
    """What a certificate's proofs rest on.

    The checker adds up the "weights" of a model with no hidden layer. Any other is a "network" to
    it, even one that was answered from its "terms" and so with no search.
    """
    if model.is_additive:
        return "weights"
    return "terms" if compiled(model, scope).has_terms else "network"


def choose_kernel(rows: Rows, engine: Choice = "greedy") -> Kernel | None:
    """The array method that answers most of a batch at once, before any solver is made.

    A few rows of two classes do without one. With more classes a search may find another answer
    that is as good, so even one row gets it.
    """
    model = rows.model
    if engine not in ("greedy", "auto"):
        return None
    if not (model.is_additive and model.features) or model.rules:
        return None
    if rows.bits is not None and len(model.classes) == 2:
        return "bits"
    return "gains" if rows.is_large or rows.bits is not None or len(model.classes) > 2 else None


def _library(problem: Problem, engine: Engine, most_weights: int) -> Solver:
    make = partial(solver, engine)
    if len(problem.tests) == 1:
        return Enumerator(problem, make)
    if not problem.circuit.units:
        return make(problem)
    from threshproof.solvers.folded import Folded

    return Folded(problem, str(engine), make, most_weights)


def _greedy(problem: Problem, lists_all: bool, *, is_helped: bool) -> Solver:
    from threshproof.network.branch_and_bound import BranchAndBound
    from threshproof.network.flip_by_flip import FlipByFlip
    from threshproof.network.several_tests import SeveralTests
    from threshproof.network.table_lookup import TableLookup

    network = problem.circuit.network
    if _has_few_cubes(problem) if lists_all else _has_few_points(problem.whole or problem):
        return TableLookup(problem)
    if problem.tests:
        return SeveralTests(problem)
    if network and _is_deep_and_plain(problem):
        helpers: list[Callable[[Problem], Solver]] = []
        if is_helped and _counts_units(network):
            helpers.append(partial(_library, engine=_learner(), most_weights=MOST_EXPANDED))
        return FlipByFlip(problem, helpers)
    return BranchAndBound(problem)


def _turns(problem: Problem, greedy: Solver) -> list[Turn]:
    """Who gets the time under "auto", and in which order."""
    from threshproof.network.attack import BriefAttack
    from threshproof.network.exhaustive import ExhaustiveSearch

    network = problem.circuit.network if problem.circuit.units else None
    learner, smt = (_library(problem, x, _MOST_FOR_A_SOLVER) for x in (_learner(), "smt"))
    is_binary = bool(network and network.scope.is_binary)
    is_counting = bool(network and _counts_units(network))
    first, turns = Turn(greedy, 2, 3), []
    is_small = bool(network and sum(map(len, network.layers)) <= _MOST_SWEPT_UNITS)
    if is_binary and is_small and problem.ball and _is_deep_and_plain(problem):
        turns.append(Turn(ExhaustiveSearch(problem), parts=3))
    if network and is_counting and _is_sparse(network):
        # A solver starts afresh in each turn, so it gets one long one. If the first layer only
        # cuts the features into bits, counts are all that is left, and it need not wait.
        if is_binary or max(network.sums[0].fan_ins) <= 1:
            first = Turn(BriefAttack(problem))
        return [*turns, first, Turn(learner, parts=1.1), Turn(greedy)]
    if problem.circuit.hidden_weights > _MOST_FOR_A_SOLVER:
        return [*turns, Turn(greedy)]
    brief = [] if is_counting and is_binary else [Turn(smt, 4, 3)]
    return [*turns, first, *brief, Turn(learner, parts=1.25), Turn(smt), Turn(greedy)]


def _learner() -> Engine:
    """The best clause learner that is installed."""
    return "cp-sat" if has_cp_sat() else "sat"


def _is_deep_and_plain(problem: Problem) -> bool:
    """Whether it asks only for another class of a network with two hidden layers or more."""
    network = problem.circuit.network
    return (
        bool(network and len(network.layers) > 2 and problem.leaves is not None) and not problem.box
    )


def _has_few_points(problem: Problem) -> bool:
    if not problem.circuit.units:
        return False
    points = 1
    for feature, wide in enumerate(problem.circuit.axes):
        axis = Axis(problem.box[feature], wide.dtype) if feature in problem.box else wide
        codes = axis.size or (1 if axis.domain[0][0] == axis.domain[-1][1] else _MOST_CELLS)
        points *= codes
        if codes > FEW_VALUES or points > _MOST_CELLS:
            return False
    width = len(problem.axes) + len(problem.circuit.stages.constants)
    return _FEW_POINTS < points <= _MOST_CELLS // width


def _has_few_cubes(problem: Problem) -> bool:
    network = problem.circuit.network
    sizes = [problem.axes[feature].size or 0 for feature in problem.features[:FEW_VALUES]]
    weights = sum(len(layer) * layer.width for layer in network.layers) if network else 0
    is_few = math.prod(size + 1 for size in sizes) <= _MOST_CUBES
    work = math.prod(sizes) * (weights + 100 * len(problem.axes))
    return is_few and max(sizes, default=0) <= FEW_VALUES and 0 < work <= _MOST_CUBE_WORK


def _counts_units(network: Network) -> bool:
    """Whether the units that read other units have small weights, which suits clause learning."""
    rows = [layer.entries(len(layer) // 2).values() for layer in network.layers[1:-1]]
    small = (max(map(abs, row), default=0) <= _SMALL_WEIGHT * math.gcd(*row) for row in rows)
    return bool(rows) and all(small)


def _is_sparse(network: Network) -> bool:
    """Whether the units that read other units read a few of many."""
    layers = network.layers[1:-1]
    read = sum(len(layer.entries(len(layer) // 2)) * len(layer) for layer in layers)
    is_wide = any(layer.width > 4 * _FEW_INPUTS for layer in layers)
    return is_wide and read <= _FEW_INPUTS * sum(map(len, layers))


def neuron_tests(model: Model, winner: int) -> Bracket[Threshold] | None:
    """The test whose minimal sets are a class's prime implicants, if the model is a neuron.

    The test of the `possible` side is the one whose sets are sure to give the class.
    """
    if len(model.classes) > 2 or not model.scope.is_binary:
        return None
    sides = solve(model, model.scope, Goal(winner))
    gains = sides.one_test
    return gains.map(Threshold.of_class) if gains and sides.doubts is not None else None
