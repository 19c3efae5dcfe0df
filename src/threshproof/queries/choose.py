"""The one place where a method is picked, by the form that a problem has once it is lowered.

Questions ask a solver what it can do, and never what kind of model they were given.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Literal, TypeAlias

from threshproof.circuit.circuit import MOST_EXPANDED
from threshproof.circuit.lowering import Goal, compiled, lower
from threshproof.circuit.network import Network
from threshproof.circuit.problem import Bracket, Problem
from threshproof.core.axes import Axis, Ball, Box
from threshproof.greedy.solver import ThresholdSolver
from threshproof.greedy.threshold import Threshold
from threshproof.model.model import Model
from threshproof.model.scope import Scope
from threshproof.rows.reader import Rows
from threshproof.search.candidates import FEW_VALUES
from threshproof.search.sides import Sides
from threshproof.search.solver import Solver
from threshproof.solvers.engines import Engine, has_cp_sat, solver
from threshproof.solvers.enumerator import Enumerator
from threshproof.solvers.portfolio import Portfolio, Turn

Choice: TypeAlias = Engine | Literal["auto"]
Kernel: TypeAlias = Literal["bits", "gains"]
Counter: TypeAlias = Literal["boxes", "test", "sweep"]

_FEW_POINTS = 2**12
"""Branching is quicker than a truth table on no more."""
_MOST_CELLS = 2**26
"""Points times the features and gates at each: about half a second."""
_MOST_CUBES, _MOST_CUBE_WORK = 2**26, 2**32
"""Cubes, and inputs times weights. Each is about a second."""
_MOST_FOR_A_SOLVER = 2**20
"""With more weights, encoding them would take a solver's whole turn."""
_MOST_SWEPT_UNITS = 512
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


def choose_counter(model: Model, scope: Scope, ball: Ball | None, *, is_ruled: bool) -> Counter:
    """How `bounds` counts all the classes at once.

    Rules on two features are first split into boxes. Two classes with one test are counted from
    its weights. Any other model is swept, which classifies each input once for all its classes.
    """
    if is_ruled and not compiled(model, scope).allowed.is_box:
        return "boxes"
    is_one_test = ball is None and solve(model, scope, Goal(1), is_ruled=False).one_test
    return "test" if is_one_test else "sweep"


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
