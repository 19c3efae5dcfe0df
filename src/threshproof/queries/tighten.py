"""`tighten`: a neuron's search tree, leaf by leaf, with the bounds that the leaves give."""

from collections.abc import Iterator
from functools import partial

from threshproof.circuit.gains import Gains
from threshproof.circuit.lowering import Goal, without_rounding
from threshproof.core.errors import InputError, no_such
from threshproof.greedy.threshold import Threshold
from threshproof.greedy.tree import ORDERS, Leaf, Order, search
from threshproof.model.model import Model
from threshproof.queries.choose import solve
from threshproof.results.shares import Count, Step, Steps


def tighten(neuron: Model, *, order: Order = "best-first") -> Steps:
    """The search tree's leaves, lazily, each with the bounds so far on the passing inputs.

    "best-first" tightens them fastest. "depth-first" also sets the largest weight first, and needs
    no more memory as it goes. "input" is depth-first in the inputs' own order.

    The result is an iterator. Its `plot()` draws the bounds as they tighten.
    """
    if order not in ORDERS:
        raise no_such("order", order, ORDERS)
    if not neuron.is_neuron or neuron.rules:
        raise InputError("the search tree is for a neuron: two classes, binary features, no rule")
    return Steps(neuron, _steps(neuron, order), partial(_counts, neuron, order))


def neuron_gains(neuron: Model, winner: int = 1) -> Gains:
    """The table of gains of a neuron against one of its classes, under exact arithmetic."""
    [gains] = solve(neuron, without_rounding(neuron, neuron.scope), Goal(winner)).tests
    return gains


def tree(neuron: Model, order: Order) -> tuple[list[int], Iterator[Leaf]]:
    """The search of a neuron's test, in which a feature is on when it favours the second class."""
    test = Threshold.of_class(neuron_gains(neuron))
    weights, doubt = dict(zip(test.items, test.weights, strict=True)), neuron.layers[0].rounding
    return search(weights, test.need, len(neuron.features), order, sum(doubt))


def _counts(neuron: Model, order: Order) -> Iterator[Count]:
    return (Count(least, most) for *_, least, most in tree(neuron, order)[1])


def _steps(neuron: Model, order: Order) -> Iterator[Step]:
    against = neuron_gains(neuron)
    items, leaves = tree(neuron, order)
    for depth, taken, passes, least, most in leaves:
        bits = [taken >> place & 1 for place in range(depth)]
        codes = {
            f: against.worst[f] if bit else against.best[f]
            for f, bit in zip(items, bits, strict=False)
        }
        helpful = [feature for feature, bit in zip(items, bits, strict=False) if bit == passes]
        yield Step(
            least,
            most,
            neuron.classes[passes],
            neuron.scope.values(codes, codes),
            neuron.scope.values(codes, helpful),
        )
