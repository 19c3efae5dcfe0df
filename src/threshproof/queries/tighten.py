"""`tighten`: a neuron's search tree, leaf by leaf, with the bounds that the leaves give."""

from collections.abc import Iterator

from threshproof.model.errors import InputError, no_such
from threshproof.model.model import Model
from threshproof.results.shares import Step
from threshproof.search.neuron.threshold import Additive
from threshproof.search.neuron.tree import ORDERS, Leaf, Order, search


def tighten(neuron: Model, *, order: Order = "best-first") -> Iterator[Step]:
    """The search tree's leaves, lazily, each with the bounds so far on the passing inputs.

    "best-first" tightens them fastest. "depth-first" also sets the largest weight first, and needs
    no more memory as it goes. "input" is depth-first in the inputs' own order.
    """
    if order not in ORDERS:
        raise no_such("order", order, ORDERS)
    if not neuron.is_neuron or neuron.rules:
        raise InputError("the search tree is for a neuron: two classes, binary features, no rule")
    return _steps(neuron, order)


def tree(neuron: Model, order: Order) -> tuple[list[int], Iterator[Leaf]]:
    """The search of a neuron's test, in which a feature is on when it favours the second class."""
    test = Additive.lead(neuron.unrounded, 1, 0, surely=True).whole
    weights, doubt = dict(zip(test.items, test.weights, strict=True)), neuron.layers[0].rounding
    return search(weights, test.need, len(neuron.features), order, sum(doubt))


def _steps(neuron: Model, order: Order) -> Iterator[Step]:
    lead = Additive.lead(neuron.unrounded, 1, 0, surely=True)
    items, leaves = tree(neuron, order)
    for depth, taken, passes, lower, upper in leaves:
        bits = [taken >> place & 1 for place in range(depth)]
        codes = {
            f: (lead.best if bit else lead.worst)[f] for f, bit in zip(items, bits, strict=False)
        }
        helpful = [feature for feature, bit in zip(items, bits, strict=False) if bit == passes]
        yield Step(
            lower,
            upper,
            neuron.classes[passes],
            neuron.values(codes, codes),
            neuron.values(codes, helpful),
        )
