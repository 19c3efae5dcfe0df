"""The fewest flips for each row of an additive model, on arrays."""

from collections.abc import Iterator
from functools import partial

from threshproof.model.budget import Budget
from threshproof.model.rows import Rows
from threshproof.queries.common.batches import Part
from threshproof.queries.common.changes import Changes, Goal
from threshproof.queries.common.gains import Chosen, by_gains
from threshproof.results.changes import Robustness
from threshproof.search.neuron.selection import fewest_flips
from threshproof.search.neuron.terms import Terms


def flips_in_bulk(rows: Rows, budget: Budget) -> Iterator[Part]:
    result = partial(_replayed, Terms.of(rows.model))
    return (by_gains(fewest_flips, result, rows, start, budget) for start in rows.starts)


def _replayed(terms: Terms, chosen: Chosen) -> Robustness:
    row, own, features, place = chosen
    model, rival = row.model, row.model.rivals(own)[place]
    moves = {feature: terms.lead(model, own, rival, feature).worst for feature in features}
    witness = Changes(model, row.point, Goal(own)).witness(moves)
    return Robustness(
        label=model.classes[own],
        row=row.number,
        model=model,
        point=row.point,
        lower=len(moves),
        upper=len(moves),
        witness=model.values(witness, moves),
    )
