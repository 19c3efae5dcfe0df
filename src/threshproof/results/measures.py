"""The measure of a probability, as every answer words it and writes it in JSON."""

from collections.abc import Sequence
from typing import Any

from threshproof.model.marginals import Measure
from threshproof.results.wording import as_json, joined, plural, shown, stated

_FEW = 4


def measure_words(measure: Measure) -> str:
    """What follows "taking", such as "the features as independent and uniform"."""
    if measure.fitted:
        parts = [f"the features as independent, each with its frequencies in {measure.fitted}"]
    elif measure.stated:
        rest = " and the others uniform" * measure.has_uniform
        names = _names(measure.stated)
        parts = [f"the features as independent, with the stated probabilities for {names}{rest}"]
    else:
        parts = ["the features as independent and uniform"]
    if measure.by_bin:
        parts.append(f"with equally likely bins for {_names(measure.by_bin)}")
    conditions = [stated(measure.given)] if measure.given else []
    conditions += ["the input is that near the row"] * measure.is_near
    conditions += ["the rules hold"] * measure.is_ruled
    if conditions:
        parts.append(f"given that {' and that '.join(conditions)}")
    return ", ".join(parts)


def measure_sentence(measure: Measure) -> str:
    warning = " They are not rates among those rows." * bool(measure.fitted)
    return f"Probabilities take {measure_words(measure)}.{warning}"


def measure_json(measure: Measure) -> dict[str, Any]:
    kind = "fitted" if measure.fitted else "stated" if measure.stated else "uniform"
    optional = {
        "fitted_to": measure.fitted,
        "stated": list(measure.stated),
        "by_bin": list(measure.by_bin),
        "given": as_json(measure.given),
        "within_neighbourhood": measure.is_near,
        "within_rules": measure.is_ruled,
    }
    given = {key: value for key, value in optional.items() if value}
    return {"distribution": kind, "independent": True, **given}


def _names(names: Sequence[str]) -> str:
    return joined(map(shown, names)) if len(names) <= _FEW else plural(len(names), "feature")
