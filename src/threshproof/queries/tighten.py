"""`tighten`: a neuron's search tree, leaf by leaf, with the bounds that the leaves give."""

from collections.abc import Iterator

from threshproof.model.errors import InputError, no_such
from threshproof.model.model import Model
from threshproof.results.shares import Step
from threshproof.search.neuron.threshold import Additive
from threshproof.search.neuron.tree import ORDERS, Order, leaves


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


def _steps(neuron: Model, order: Order) -> Iterator[Step]:
    lead, size = Additive.lead(neuron.unrounded, 1, 0, surely=True), len(neuron.features)
    items, walk = leaves(lead.whole, order)
    lower, upper, doubt = 0, 2**size, sum(neuron.layers[0].rounding)
    for depth, taken, passes, margin in walk:
        if margin < doubt:  # the deployed model might round this leaf the other way
            continue
        lower, upper = lower + (passes << size - depth), upper - ((not passes) << size - depth)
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
