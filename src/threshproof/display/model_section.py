"""The parts of a page that say which model it is about: its kind, points, scope and hash."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from importlib.metadata import version
from itertools import groupby, islice
from typing import Any

from threshproof.circuit.lowering import compiled
from threshproof.circuit.steps import CardSteps
from threshproof.core.decimals import between, typed
from threshproof.core.numbers import Number
from threshproof.core.wording import joined, plural, shown
from threshproof.display.page import Section
from threshproof.model.derived import score_of
from threshproof.model.description import values_text
from threshproof.model.features import Feature, Numeric
from threshproof.model.model import Model
from threshproof.results.factors import in_full, points

_MOST_FEATURES = 200
_MOST_LINES = 2000
_MOST_SCORES = 10
_FEW_NAMES = 12
_LINES_IN_VIEW = 30
_SHORT_NUMBER = 7

_Writer = Callable[[Number], str]


def introduction(model: Model) -> str:
    features, classes = plural(len(model.features), "feature"), model.classes
    if model.is_additive or model.has_steps:
        kind = f"adds up points for {features}"
    else:
        hidden = [f"{len(layer):,}" for layer in model.layers[:-1]]
        layers = "hidden layers" if len(hidden) > 1 else "a hidden layer"
        kind = f"is a network over {features}, with {layers} of {joined(hidden)} units"
    if len(classes) > _FEW_NAMES:
        return f"The model {kind}. It gives each input one of {len(classes):,} classes."
    return f"The model {kind}. It gives each input the class {joined(map(shown, classes), 'or')}."


def about_points(model: Model) -> Section:
    """For a model that adds up points."""
    title, lines = "The model's points", _points if model.is_additive else _steps
    table: list[dict[str, Any]] = []
    if len(model.features) <= _MOST_FEATURES and len(model.layers[-1]) <= _MOST_SCORES:
        table = list(islice(lines(model, _short), _MOST_LINES + 1))
    if not 0 < len(table) <= _MOST_LINES:
        return Section(title, [_decision(model)], covers="The table is too large for this page.")
    paragraphs = [_decision(model)]
    is_rounded = any(cell.count("≈") for line in table for cell in list(line.values())[2:])
    if is_rounded:
        paragraphs.append(
            "Points marked ≈ are rounded here. Every answer uses them in full, so near a tie "
            "a sum of the rounded ones can mislead."
        )
    if not model.is_additive:
        paragraphs.append(
            "Where points are a range, the imported table does not settle them. "
            "Every claim holds wherever in that range they lie."
        )
    exact = list(lines(model, in_full)) if is_rounded and model.cutoff is not None else []
    return Section(
        title,
        paragraphs,
        table=table,
        details=("The points in full", exact),
        covers=f"Covers {len(model.features):,} of {plural(len(model.features), 'feature')}.",
        fold=_LINES_IN_VIEW,
    )


def about_scope(model: Model, digest: str) -> Section:
    paragraphs = [
        "The scope is the set of inputs that the claims on this page are about. A row or property "
        "that names a value beyond a range inferred from data widens it for its own answer.",
        repr(model.scope),
        *(f"Only inputs that meet this rule are considered: {rule}." for rule in model.rules),
    ]
    if model.rounds:
        paragraphs.append(
            "The model was imported from a source that rounds. "
            "Every claim holds whichever way that rounding goes."
        )
    paragraphs.append(
        f"The model's SHA-256 hash, by which its certificates name it, is {digest}. "
        f"This page is by threshproof {version('threshproof')}."
    )
    runs = groupby(model.features, key=lambda feature: values_text(feature, _MOST_FEATURES))
    table, listed = [], 0
    for values, alike in islice(runs, _MOST_FEATURES):
        names = [shown(feature.name) for feature in alike]
        ends = f"the {len(names):,} features from {names[0]} to {names[-1]}"
        table.append(
            {"Feature": ends if len(names) > _FEW_NAMES else ", ".join(names), "Values": values}
        )
        listed += len(names)
    covers = f"The table lists {listed:,} of {plural(len(model.features), 'feature')}."
    return Section("Scope and hash", paragraphs, table=table, covers=covers)


def _short(amount: Number) -> str:
    """In full if that is short, and otherwise rounded and marked so."""
    full, rounded = in_full(amount), points(amount)
    is_short = len(full) <= _SHORT_NUMBER and "/" not in full
    mark = "≈ " if amount < 0 else "≈"
    return full if is_short else mark * (Fraction(rounded) != amount) + rounded


def _decision(model: Model) -> str:
    if len(model.layers[-1]) > 1:
        return f"The class with the most points wins, and the {model.ties} of any that tie."
    cutoff, (low, high) = in_full(model.cutoff or 0), map(shown, model.classes)
    reached = f"of {cutoff} or more" if model.ties == "last" else f"above {cutoff}"
    return f"The cut-off: a total {reached} gives class {high}. Any other gives {low}."


def _points(model: Model, write: _Writer) -> Iterator[dict[str, Any]]:
    """A line for each bin. Neighbours whose points read the same share one."""
    layer, is_single = model.layers[0], len(model.layers[0]) == 1
    heads = ["Points"] if is_single else [f"Points for {shown(c)}" for c in model.classes]

    def amount(stored: Number) -> str:
        return write(Fraction(stored, layer.scale))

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


def _steps(model: Model, write: _Writer) -> Iterator[dict[str, Any]]:
    """The same for a card in which some points are in doubt."""
    last, steps = model.layers[-1], CardSteps(compiled(model))

    def cell(feature: int | None, code: Number = 0, base: Number = 0) -> str:
        ends = (Fraction(end + base, last.scale) for end in steps.points(feature, code))
        return " to ".join(dict.fromkeys(map(write, ends)))

    base = last.biases[0] + (model.cutoff or 0) * last.scale
    yield {"Feature": "base points", "Value": "", "Points": cell(None, base=base)}
    for index, feature in enumerate(model.features):
        lines = ((words, cell(index, code)) for words, code, _ in _bins(feature))
        for text, alike in groupby(lines, key=lambda line: line[1]):
            values = "; ".join(words for words, _ in alike)
            yield {"Feature": shown(feature.name), "Value": values, "Points": text}


def _bins(feature: Feature) -> Iterator[tuple[str, Number, bool]]:
    """Each bin in words, a code in it, and whether it has others. Special values come last."""
    if isinstance(feature, Numeric):
        for low, high in feature.axis.cells(feature.cuts, feature.ordinary):
            yield between(typed(low, feature.dtype), typed(high, feature.dtype)), low, low < high
        codes = list(feature.special_codes)
    else:
        codes = sorted(range(len(feature.values)), key=feature.special_codes.__contains__)
    yield from ((shown(feature.value(code)), code, False) for code in codes)
