"""The section of a page that says which model it is about: its hash, scope and points."""

from collections.abc import Iterator
from fractions import Fraction
from importlib.metadata import version
from itertools import groupby, islice
from typing import Any

from threshproof.circuit.lowering import compiled
from threshproof.circuit.steps import CardSteps
from threshproof.core.decimals import between, typed
from threshproof.core.numbers import Number
from threshproof.core.wording import joined, plural, shown, span
from threshproof.display.page import Section
from threshproof.model.derived import score_of
from threshproof.model.description import values_text
from threshproof.model.features import Feature, Numeric
from threshproof.model.model import Model
from threshproof.results.factors import in_full

_MOST_FEATURES = 200
_MOST_LINES = 2000
_MOST_SCORES = 10


def about_model(model: Model, digest: str) -> Section:
    hidden = joined(str(len(layer)) for layer in model.layers[:-1])
    has_points = model.is_additive or model.has_steps
    kind = (
        "adds up a score from"
        if has_points
        else f"is a network, with hidden layers of {hidden} units, over"
    )
    paragraphs = [
        f"The model {kind} {plural(len(model.features), 'feature')}, "
        f"and gives one of the classes {joined(map(shown, model.classes))}.",
        f"Its SHA-256 hash, by which its certificates name it, is {digest}. "
        f"This page is by threshproof {version('threshproof')}.",
    ]
    if model.rounds:
        paragraphs.append(
            "It was imported from a library that rounds. "
            "Every claim below holds whichever way that rounding goes."
        )
    paragraphs += filter(None, [model.scope.sentence])
    paragraphs += [f"Only inputs that meet this rule are considered: {x}." for x in model.rules]
    table = [
        {"Feature": shown(f.name), "Values": values_text(f, _MOST_FEATURES)}
        for f in model.features[:_MOST_FEATURES]
    ]
    summary = "The scope: each feature and its values"
    if len(table) < len(model.features):
        summary = f"The scope of the first {len(table)} features"
    points: list[dict[str, Any]] = []
    if has_points and len(model.features) <= _MOST_FEATURES:
        points = list(islice((_points if model.is_additive else _steps)(model), _MOST_LINES + 1))
        if len(points) > _MOST_LINES or len(model.layers[-1]) > _MOST_SCORES:
            points = []
    if points:
        paragraphs.append(_decision(model))
    elif has_points:
        paragraphs.append("Its table of points is too large for this page.")
    return Section("The model", paragraphs, table=points, details=(summary, table))


def _decision(model: Model) -> str:
    if len(model.layers[-1]) > 1:
        return f"The class with the most points wins, and the {model.ties} of any that tie."
    cutoff, (low, high) = in_full(model.cutoff or 0), map(shown, model.classes)
    reached = f"{cutoff} or more" if model.ties == "last" else f"above {cutoff}"
    return f"The cut-off: a total of {reached} gives class {high}. Any other gives {low}."


def _points(model: Model) -> Iterator[dict[str, Any]]:
    """A line for each bin. Neighbours with the same points share one."""
    layer, is_single = model.layers[0], len(model.layers[0]) == 1
    heads = ["Points"] if is_single else [f"Points for {shown(c)}" for c in model.classes]

    def amount(stored: Number) -> str:
        number = Fraction(stored, layer.scale)
        return span(number, number) if model.cutoff is None else in_full(number)

    def cell(feature: Feature, weight: Any, code: Number, is_range: bool) -> str:
        slope = getattr(weight, "slope", weight) * is_range
        fixed = score_of(feature, weight, feature.value(code), sloped=not is_range)
        parts = [amount(fixed)] * bool(fixed or not slope)
        return " + ".join(parts + [f"{amount(slope)} per unit"] * bool(slope))

    base = [amount(bias + (model.cutoff or 0) * layer.scale) for bias in layer.biases]
    yield {"Feature": "base points", "Value": ""} | dict(zip(heads, base, strict=True))
    for index, feature in enumerate(model.features):
        lines = (
            (words, [cell(feature, row[index], code, is_range) for row in layer.weights])
            for words, code, is_range in _bins(feature)
        )
        for cells, alike in groupby(lines, key=lambda line: line[1]):
            values = "; ".join(words for words, _ in alike)
            yield {"Feature": shown(feature.name), "Value": values} | dict(
                zip(heads, cells, strict=True)
            )


def _steps(model: Model) -> Iterator[dict[str, Any]]:
    """The same for a card in which some points are in doubt."""
    last, steps = model.layers[-1], CardSteps(compiled(model))

    def cell(feature: int | None, code: Number = 0, base: Number = 0) -> str:
        ends = (Fraction(end + base, last.scale) for end in steps.points(feature, code))
        return " to ".join(dict.fromkeys(map(in_full, ends)))

    base = last.biases[0] + (model.cutoff or 0) * last.scale
    yield {"Feature": "base points", "Value": "", "Points": cell(None, base=base)}
    for index, feature in enumerate(model.features):
        lines = ((words, cell(index, code)) for words, code, _ in _bins(feature))
        for points, alike in groupby(lines, key=lambda line: line[1]):
            values = "; ".join(words for words, _ in alike)
            yield {"Feature": shown(feature.name), "Value": values, "Points": points}


def _bins(feature: Feature) -> Iterator[tuple[str, Number, bool]]:
    """Each bin in words, a code in it, and whether it has others. Special values come last."""
    if isinstance(feature, Numeric):
        for low, high in feature.axis.cells(feature.cuts, feature.ordinary):
            yield between(typed(low, feature.dtype), typed(high, feature.dtype)), low, low < high
        codes = list(feature.special_codes)
    else:
        codes = sorted(range(len(feature.values)), key=feature.special_codes.__contains__)
    yield from ((shown(feature.value(code)), code, False) for code in codes)
