"""The methods that can be compared. Each yields bounds on a neuron's number of passing inputs."""

import importlib.util
from collections.abc import Callable
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from threshproof.crosschecker.counts import covered_count
from threshproof.experiments.comparison import peers
from threshproof.experiments.comparison.peers import Counts
from threshproof.model.budget import Budget, Limit, Stopped
from threshproof.model.marginals import population
from threshproof.model.model import Model
from threshproof.queries.common.shares import within_gap
from threshproof.queries.explain.of_class import class_reasons
from threshproof.queries.tighten import tree
from threshproof.results.shares import Share
from threshproof.search.neuron.counting.narrowing import narrow
from threshproof.search.neuron.counting.tally import tally_of
from threshproof.search.neuron.threshold import Additive

R = TypeVar("R")


class Method(NamedTuple, Generic[R]):
    run: Callable[..., R]
    """A counter takes a neuron, a gap and a budget. A verifier takes a claim and a budget."""
    module: str = "numpy"
    """What it needs. This is imported before the clock starts."""
    package: str = "numpy"
    is_certain: bool = True

    @property
    def is_installed(self) -> bool:
        return importlib.util.find_spec(self.module.partition(".")[0]) is not None


def _merged(only: Any, neuron: Model, gap: float, budget: Budget) -> Counts:
    inputs = population(neuron)
    tally = tally_of(neuron.beats(1, 0, surely=True), 0, neuron.axes, inputs.marginals, budget)
    for found, _ in narrow(tally, within_gap(gap), budget, only):
        yield Share.of(found, inputs.size).count or (0, 0)


def _tree(order: Any, neuron: Model, gap: float, budget: Budget) -> Counts:
    return ((leaf.lower, leaf.upper) for leaf in tree(neuron, order)[1])


def _by_reasons(engine: Any, neuron: Model, gap: float, budget: Budget) -> Counts:
    """List every passing reason with a solver, and count the inputs that they cover."""
    listing = class_reasons(neuron, 1, engine, None, None, budget)
    if not listing.complete:
        raise Stopped(listing.stopped or Limit.TIME)
    count = covered_count(neuron, listing.sets)
    yield count, count


def _enumeration(neuron: Model, gap: float, budget: Budget) -> Counts:
    """Every input in turn, 65,536 at a time."""
    test, size = Additive.lead(neuron, 1, 0, surely=True).whole, len(neuron.features)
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


METHODS: dict[str, Method[Counts]] = {
    "default": Method(partial(_merged, None)),
    **{name: Method(partial(_merged, name)) for name in ("graph", "halves", "grid", "contour")},
    **{order: Method(partial(_tree, order)) for order in ("best-first", "depth-first", "input")},
    "sat": Method(partial(_by_reasons, "sat"), "threshproof.solvers.sat", "python-sat"),
    "smt": Method(partial(_by_reasons, "smt"), "threshproof.solvers.smt", "z3-solver"),
    "enumeration": Method(_enumeration),
    "exact": Method(peers.by_exact, "exact", "Exact"),
    "ganak": Method(peers.by_ganak, "pyganak", "pyganak"),
    "approxmc": Method(peers.by_approxmc, "pyapproxmc", "pyapproxmc", is_certain=False),
    "cp-sat": Method(peers.by_cp_sat, "ortools.sat.python.cp_model", "ortools"),
    "dd": Method(peers.by_dd, "dd", "dd"),
}
