"""A distribution over the inputs that two models share."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from threshproof.model.budget import paced
from threshproof.model.errors import InputError
from threshproof.model.marginals import Population, population
from threshproof.model.model import Model
from threshproof.model.rows import Rows
from threshproof.queries.common.methods import rules
from threshproof.queries.common.shares import within_rules
from threshproof.results.wording import plural


def weighed(first: Model, second: Model, distribution: Any) -> tuple[Population, str]:
    """The inputs of two aligned models under a distribution, and that in words."""
    fitted = ""
    if not isinstance(distribution, Mapping):
        distribution, fitted = _frequencies(Rows(first, distribution))
    inputs = within_rules(population(first, distribution, rules=rules(first), other=second))
    if not fitted:
        return inputs, "the given distribution"
    inputs = inputs._replace(measure=replace(inputs.measure, fitted=fitted, stated=()))
    return inputs, f"independent features with their frequencies in {fitted}"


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
    return counts, f"{kept}{left}"
