"""The counters that can be compared. Each yields bounds on a neuron's number of passing inputs.

Ours come first. Each other tool is given the encoding that suits it best.
"""

import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from typing import Any

import numpy as np

from threshproof.circuit.diagram import reduced_diagram
from threshproof.circuit.lowering import compiled
from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.crosschecker.counts import covered_count
from threshproof.encoding.clauses import Clauses
from threshproof.encoding.constraints import Constraint, System
from threshproof.experiments.comparison.runs import Method
from threshproof.greedy.counting.narrowing import narrow
from threshproof.greedy.counting.tally import tally_of
from threshproof.greedy.threshold import Threshold
from threshproof.greedy.tree import ORDERS, Order
from threshproof.model.model import Model
from threshproof.queries.explain.reasons import class_reasons
from threshproof.queries.measure import population
from threshproof.queries.tighten import neuron_gains, tree
from threshproof.results.shares import Share
from threshproof.rows.distributions import within_gap
from threshproof.search.listing import Wanted
from threshproof.solvers.engines import Engine

CountBounds = Iterator[tuple[int, int]]

_MOST_NODES = 50_000


def _merged(only: Any, neuron: Model, gap: float, budget: Budget) -> CountBounds:
    inputs = population(neuron, neuron.scope)
    gate = compiled(neuron).beats(1, 0, surely=True)
    tally = tally_of(gate, 0, neuron.scope.axes, inputs.marginals, budget)
    for found, _ in narrow(tally, within_gap(gap), budget, only):
        yield Share.of(found, inputs.size).count or (0, 0)


def _tree(order: Order, neuron: Model, gap: float, budget: Budget) -> CountBounds:
    return ((leaf.lower, leaf.upper) for leaf in tree(neuron, order)[1])


def _by_reasons(engine: Engine, neuron: Model, gap: float, budget: Budget) -> CountBounds:
    """List every passing reason with a solver, and count the inputs that they cover."""
    listing = class_reasons(neuron, 1, engine, Wanted(k=None), budget)
    if not listing.complete:
        raise Stopped(listing.stopped or Limit.TIME)
    count = covered_count(neuron, listing.sets)
    yield count, count


def _enumeration(neuron: Model, gap: float, budget: Budget) -> CountBounds:
    """Every input in turn, 65,536 at a time."""
    test, size = Threshold.of_class(neuron_gains(neuron)), len(neuron.features)
    sums = np.zeros(1, np.int64 if test.total < 2**62 else object)
    for weight in test.weights[:16]:
        sums = np.concatenate((sums, sums + weight))
    rest, idle = test.weights[16:], size - len(test.weights)
    lower, upper = 0, 2**size
    for bits in range(2 ** len(rest)):
        need = test.need - sum(weight for place, weight in enumerate(rest) if bits >> place & 1)
        passing = int((sums >= min(max(need, 0), test.total + 1)).sum())
        lower, upper = lower + (passing << idle), upper - (len(sums) - passing << idle)
        yield lower, upper


# Other tools


def _test(neuron: Model) -> tuple[Threshold, int]:
    """Positive weights, largest first, and the number of inputs that have no weight."""
    test = Threshold.of_class(neuron_gains(neuron))
    if not 0 < test.need <= test.total:
        raise Stopped(Limit.METHOD)
    return test, len(neuron.features) - len(test.weights)


def _by_exact(neuron: Model, gap: float, budget: Budget) -> CountBounds:
    """Exact takes the constraint itself, with integers of any size."""
    (test, idle), solver = _test(neuron), import_module("exact").Exact([("verbosity", "0")])
    names = [f"x{place}" for place in range(len(test.weights))]
    for name in names:
        solver.addVariable(name)
    solver.addConstraint(list(zip(test.weights, names, strict=True)), True, test.need)
    state, count = solver.count(names)
    if state not in ("SAT", "UNSAT"):
        raise Stopped(Limit.METHOD)
    yield count << idle, count << idle


def _clauses(test: Threshold, budget: Budget) -> Sequence[Sequence[int]]:
    """The reduced diagram's clauses where it is small, and otherwise the adder's.

    In both, the variables after the inputs are functions of the inputs.
    """
    size = len(test.weights)
    with suppress(Stopped):
        nodes, root = reduced_diagram(
            [(0, w) for w in test.weights], test.need, _MOST_NODES, budget.share(4)
        )
        first = size + 1
        clauses = [[-first], [first + 1], [first + root]]
        for node, (depth, children) in enumerate(nodes, first + 2):
            (low, high), on = (first + child for child in children), depth + 1
            clauses += [[-low, node], [-high, -on, node], [high, -node], [low, on, -node]]
        return clauses
    constraint = Constraint(dict(enumerate(test.weights, 1)), test.need)
    return Clauses(System(size, [constraint]), budget).clauses


def _by_ganak(neuron: Model, gap: float, budget: Budget) -> CountBounds:
    (test, idle), counter = _test(neuron), import_module("pyganak").Counter()
    counter.add_clauses(list(map(list, _clauses(test, budget))))
    counter.set_sampling_set(list(range(1, len(test.weights) + 1)))
    count = counter.count() << idle
    yield count, count


def _by_approxmc(neuron: Model, gap: float, budget: Budget) -> CountBounds:
    """An estimate, within a factor of 1.8 with probability 0.8."""
    (test, idle), counter = _test(neuron), import_module("pyapproxmc").Counter()
    for clause in _clauses(test, budget):
        counter.add_clause(list(clause))
    cell, hashes = counter.count(list(range(1, len(test.weights) + 1)))
    yield cell << hashes + idle, cell << hashes + idle


def _by_cp_sat(neuron: Model, gap: float, budget: Budget) -> CountBounds:
    """CP-SAT lists the solutions. Weights past its 64 bits are rounded down, and then up."""
    cp_model, (test, idle) = import_module("ortools.sat.python.cp_model"), _test(neuron)
    shift = max(0, test.total.bit_length() - 60)
    counts = []
    for sign in (1, -1)[: 1 + bool(shift)]:
        model, solver, callback = (
            cp_model.CpModel(),
            cp_model.CpSolver(),
            cp_model.CpSolverSolutionCallback,
        )
        terms = [
            sign * (sign * weight >> shift) * model.new_bool_var("") for weight in test.weights
        ]
        model.add(sum(terms) >= -(-test.need >> shift))
        counts.append(0)

        def found(_: Any) -> None:
            counts[-1] += 1

        solver.parameters.enumerate_all_solutions, solver.parameters.num_workers = True, 1
        if solver.solve(
            model, type("Counter", (callback,), {"on_solution_callback": found})()
        ) not in (cp_model.OPTIMAL, cp_model.INFEASIBLE):
            raise Stopped(Limit.METHOD)
    yield counts[0] << idle, counts[-1] << idle


def _by_dd(neuron: Model, gap: float, budget: Budget) -> CountBounds:
    """dd builds the diagram, largest weight first, with CUDD where its wheel has that."""
    test, idle = _test(neuron)
    size = len(test.weights)
    with suppress(ImportError):
        import_module("dd.cudd")
    library = import_module("dd")
    manager = getattr(library, "cudd", None) if size < 53 else None  # CUDD counts in floats
    manager = (manager or import_module("dd.autoref")).BDD()
    sys.setrecursionlimit(4 * size + 1000)
    manager.configure(reordering=False)
    manager.declare(*(f"x{place}" for place in range(size)))

    @cache
    def build(depth: int, need: int) -> Any:
        if not 0 < need <= test.total - test.prefix[depth]:
            return manager.true if need <= 0 else manager.false
        high, low = build(depth + 1, need - test.weights[depth]), build(depth + 1, need)
        return manager.ite(manager.var(f"x{depth}"), high, low)

    count = int(manager.count(build(0, test.need), size)) << idle
    yield count, count


COUNTERS: dict[str, Method[CountBounds]] = {
    "default": Method(partial(_merged, None)),
    **{name: Method(partial(_merged, name)) for name in ("graph", "halves", "grid", "contour")},
    **{order: Method(partial(_tree, order)) for order in ORDERS},
    "sat": Method(partial(_by_reasons, "sat"), "threshproof.solvers.sat", "python-sat"),
    "smt": Method(partial(_by_reasons, "smt"), "threshproof.solvers.smt", "z3-solver"),
    "enumeration": Method(_enumeration),
    "exact": Method(_by_exact, "exact", "Exact"),
    "ganak": Method(_by_ganak, "pyganak", "pyganak"),
    "approxmc": Method(_by_approxmc, "pyapproxmc", "pyapproxmc", is_certain=False),
    "cp-sat": Method(_by_cp_sat, "ortools.sat.python.cp_model", "ortools"),
    "dd": Method(_by_dd, "dd", "dd"),
}
