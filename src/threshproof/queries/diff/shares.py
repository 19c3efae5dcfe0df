"""The share of a distribution on which two models differ."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from typing import Any

from threshproof.circuit.circuit import Circuit
from threshproof.circuit.gates import all_of
from threshproof.circuit.simplify import confine
from threshproof.conditions.properties import Equality
from threshproof.model.budget import Budget, Limit, Stopped, paced
from threshproof.model.errors import InputError
from threshproof.model.marginals import Interval, Population, population
from threshproof.model.model import Model
from threshproof.model.rows import Rows
from threshproof.queries.common import violations
from threshproof.queries.common.methods import one_test, rules
from threshproof.queries.common.shares import within_rules
from threshproof.results.shares import Share
from threshproof.results.verdicts import Verdict
from threshproof.results.wording import plural


def weighed(first: Model, second: Model, distribution: Any) -> tuple[Population, str]:
    """The inputs of two aligned models under a distribution, and that in words."""
    words = "the given distribution"
    if not isinstance(distribution, Mapping):
        distribution, words = _frequencies(Rows(first, distribution))
    apart = Circuit(first.axes, all_of([first.allowed, *second.sums]))
    return within_rules(population(first, distribution, apart=apart)), words


def _frequencies(rows: Rows) -> tuple[dict[str, Counter[Any]], str]:
    """A row that only one of the models takes cannot show them to differ, so it has no weight."""
    counts, errors = {name: Counter[Any]() for name in rows.model.names}, list[InputError]()
    for number in paced(range(len(rows))):
        try:
            row = rows[number]
        except InputError as error:
            errors.append(error)
            continue
        for feature, code in zip(row.model.features, row.point, strict=True):
            counts[feature.name][feature.value(code)] += 1
    if len(errors) == len(rows):
        why = f": {errors[0]}" if errors else ""
        raise InputError(f"the distribution has no row that both models take{why}")
    kept = plural(len(rows) - len(errors), "row")
    left = f" (without {len(errors):,} more, such as {errors[0]})" if errors else ""
    return counts, f"independent features with their frequencies in {kept}{left}"


def with_share(verdict: Verdict, inputs: Population, budget: Budget) -> Verdict:
    """The verdict with bounds on the probability of a difference, and what kept them apart."""
    claim, model, found = verdict.claim, verdict.model, Interval()
    with suppress(Stopped):
        if isinstance(claim, Equality) and one_test(model, 0) and one_test(claim.other, 0):
            found = violations._between_planes(claim, inputs, budget.share(1.2))
        if found.gap > violations._GAP:
            sides = (confine(model.axes, claim.breach(surely=s), model) for s in (True, False))
            sure, maybe = (violations._share(side, inputs, budget.within(1)) for side in sides)
            least, most = violations._share(rules(model), inputs, budget.within(1))
            found &= Interval(
                sure.lower / most if most else most, maybe.upper / least if least else Fraction(1)
            )
    limit = (budget.spent or Limit.SIZE) if found.gap > violations._GAP else None
    return replace(verdict, violations=Share(found), stopped=verdict.stopped or limit)
