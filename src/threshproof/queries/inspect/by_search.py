"""What each feature does, where the inputs are too many to list."""

from contextlib import suppress

from threshproof.circuit.lowering import Goal, compiled
from threshproof.circuit.problem import Bracket
from threshproof.core.budget import Budget, Stopped
from threshproof.greedy.counting.each_item import has_small_table
from threshproof.greedy.counting.event import MOST_SUMS
from threshproof.greedy.prime_implicants import relevant_span
from threshproof.greedy.threshold import Threshold
from threshproof.model.model import Model
from threshproof.properties.effects import Effect
from threshproof.properties.outcomes import NO_CONDITION
from threshproof.queries.choose import neuron_tests, solve
from threshproof.queries.inspect.by_table import DIRECTIONS
from threshproof.queries.inspect.influences import (
    MOST_VALUES,
    NEVER,
    with_influences,
    with_marginals,
    with_neuron_shares,
    with_shares,
)
from threshproof.queries.measure import Population, class_sides
from threshproof.queries.verdicts import decide
from threshproof.results.surveys import FeatureFacts


def from_search(model: Model, inputs: Population | None, budget: Budget) -> list[FeatureFacts]:
    tests = neuron_tests(model, 1)
    known = _neuron_effects(model, tests, budget.share(4)) if tests else {}
    facts = [FeatureFacts(name, False, "none", None, NEVER) for name in model.names]
    has_one_score = len(model.classes) == 2 and bool(solve(model, model.scope, Goal(1)).one_test)
    has_sums = _has_few_sums(model)
    searches = budget.share(2 if has_one_score or has_sums else 1)
    used = compiled(model).used
    for done, index in enumerate(used):
        parts = max(1, (len(used) - done) / 4)
        effect = known.get(index) or _effect(model, index, searches.share(parts))
        facts[index] = FeatureFacts(model.names[index], *effect)
    is_plain = inputs and inputs.size and not model.rules and not compiled(model).rounds
    if tests and is_plain and has_small_table(tests.sure):
        with suppress(Stopped):
            return with_neuron_shares(model, tests.sure, facts, budget)
    if inputs and has_one_score:
        slopes = inputs.compiled.lead(1, 0, surely=True).slopes
        if all(len(inputs.marginals[index].pieces) <= MOST_VALUES for index in slopes):
            return with_shares(inputs, facts, budget)
        # Each share is slow when a distribution lists so many values, so the ranking goes first.
        return with_marginals(inputs, with_influences(inputs, facts, budget), budget)
    return with_influences(inputs, facts, budget) if inputs and has_sums else facts


def _has_few_sums(model: Model) -> bool:
    """Whether each class turns on so few sums that influences can be counted from the weights."""
    if len(model.classes) - 1 > MOST_SUMS or not compiled(model).allowed.is_box:
        return False
    sides = class_sides(model, model.scope, 0)
    return sides.counts_sums and sides.doubts is not None


def _neuron_effects(
    model: Model, tests: Bracket[Threshold], budget: Budget
) -> dict[int, tuple[bool | None, str | None]]:
    """An input matters if it can carry the sum from a sure failure to a sure pass."""
    test, against = tests.possible, compiled(model).weights(1).best
    low, high = relevant_span(test, budget, tests.gap(lambda each: each.need))
    effects: dict[int, tuple[bool | None, str | None]] = dict.fromkeys(test.items, (False, "none"))
    effects |= dict.fromkeys(test.items[:high], (None, None))
    return effects | {f: (True, "down" if against[f] else "up") for f in test.items[:low]}


def _effect(model: Model, index: int, budget: Budget) -> tuple[bool | None, str | None]:
    verdicts = []
    for kind in ("decreasing", "increasing", "ignores"):
        if budget.spent or (kind == "ignores" and "refuted" in verdicts):
            break
        claim = Effect(model, model.scope, NO_CONDITION, index, kind)
        verdicts.append(decide(claim, "greedy", budget.share(2)).verdict)
    if model.rules and verdicts[2:] == ["vacuous"]:
        return None, "vacuous"
    is_idle = verdicts[2:] in (["proved"], ["vacuous"])
    matters = True if "refuted" in verdicts else False if is_idle else None
    if len(verdicts) < 2 or "unknown" in verdicts[:2]:
        return matters, None
    return matters, DIRECTIONS[verdicts[0] == "refuted", verdicts[1] == "refuted"]
