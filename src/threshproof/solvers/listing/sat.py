"""The formula as clauses for MiniCard. All its thresholds share one decision diagram."""

from pysat.solvers import Minicard

from threshproof.circuit.diagram import reduced_diagram
from threshproof.core.budget import Budget
from threshproof.solvers.listing.formula import Chosen, Formula, Lister
from threshproof.solvers.sat import MOST_NODES, is_satisfiable


def _extend(found: list[Chosen], formula: Formula, count: int, budget: Budget) -> None:
    size = len(formula.weights)
    clauses = _clauses(formula, budget)
    with Minicard() as solver:
        add_clause = solver.add_clause
        for clause in clauses:
            add_clause(clause)
        if formula.most < size:
            solver.add_atmost(list(range(1, size + 1)), formula.most)
        for chosen in formula.known:
            add_clause([-1 - place for place in chosen])
        while len(found) < count and is_satisfiable(solver, [], budget):
            budget.check()
            true = [literal for literal in solver.get_model()[:size] if literal > 0]
            found.append(tuple([literal - 1 for literal in true]))
            add_clause([-literal for literal in true])


def _clauses(formula: Formula, budget: Budget) -> list[tuple[int, ...]]:
    """The literals are the first variables. Then each node has one, for "the rest reach its need".

    An extra level on top of the diagram picks the threshold, so its children are their roots.
    """
    weights, need, below = formula.weights, formula.need, formula.below
    thresholds = [need, below, *(min(need + weight, below) for weight in weights)]
    scores = [[-threshold for threshold in thresholds], *((weight, 0) for weight in weights)]
    nodes, root = reduced_diagram(scores, 0, MOST_NODES, budget)
    roots = nodes.pop()[1] if nodes and nodes[-1][0] == 0 else (root,) * len(thresholds)
    false = len(weights) + 1
    reaches, exceeds, *spares = (false + node for node in roots)
    clauses: list[tuple[int, ...]] = [(-false,), (false + 1,), (reaches,), (-exceeds,)]
    clauses += [(-literal, -spare) for literal, spare in enumerate(spares, 1)]
    for own, (literal, (high, low)) in enumerate(nodes, false + 2):
        # Weights are positive, so what is enough without the literal is enough with it.
        on, off = false + high, false + low
        clauses += (-own, on), (-own, literal, off), (own, -off), (own, -literal, -on)
    return clauses


LISTER = Lister(_extend, 50)
