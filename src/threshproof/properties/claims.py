"""The property that a user states with a condition and one keyword."""

from typing import Any

from threshproof.conditions.parser import parsed
from threshproof.conditions.trees import Stated
from threshproof.core.errors import InputError, no_such
from threshproof.model.binding import bind, widened_for
from threshproof.model.model import Model
from threshproof.properties.effects import Effect
from threshproof.properties.outcomes import NO_CONDITION, Outcome, Property
from threshproof.rows.neighbourhoods import named_features

CLAIMS = ("then", "never", "ignores", "increasing", "decreasing")


def stated_property(model: Model, condition: Stated | None, claims: dict[str, Any]) -> Property:
    """The property for exactly one of: then, never, ignores, increasing, decreasing."""
    for kind in set(claims).difference(CLAIMS):
        raise no_such("option", kind, CLAIMS)
    given = [(kind, value) for kind, value in claims.items() if value is not None]
    if len(given) != 1:
        raise InputError(f"state exactly one of {', '.join(CLAIMS)}")
    [(kind, value)] = given
    stated = NO_CONDITION if condition is None else parsed(condition)
    scope = widened_for(model.scope, stated)
    bound = bind(stated, scope)
    if kind in ("then", "never"):
        return Outcome(model, scope, bound, model.class_index(value), kind == "then")
    first, *others = named_features(scope, kind, value)
    return Effect(model, scope, bound, first, kind, tuple(others))  # type: ignore[arg-type]
