"""Answers as sections of a page, for a reader who will never run the tool."""

from collections.abc import Sequence
from typing import Any

from threshproof.display import pictures
from threshproof.display.page import Picture, Section
from threshproof.display.pictures import Tile
from threshproof.model.features import Numeric, ordinary
from threshproof.model.model import Model
from threshproof.results.base import Result, Scoped
from threshproof.results.explanations import Explanation
from threshproof.results.recourse import Recourse
from threshproof.results.scope import Scope, values_text
from threshproof.results.shares import Bounds
from threshproof.results.surveys import FeatureFacts, Inspection
from threshproof.results.verdicts import CrossCheck, Verdict
from threshproof.results.wording import joined, limit_note, plural, shown, span

_MOST_FEATURES = 60
_TOP_FEATURES = 15
_MOST_WORDS = 25


def about_model(model: Model) -> Section:
    hidden = joined(str(len(layer)) for layer in model.layers[:-1])
    kind = (
        "adds up a score from"
        if model.is_additive
        else f"is a network, with hidden layers of {hidden} units, over"
    )
    paragraphs = [
        f"The model {kind} {plural(len(model.features), 'feature')}, "
        f"and gives one of the classes {joined(map(shown, model.classes))}."
    ]
    if model.rounds:
        paragraphs.append(
            "It was imported from a library that rounds. "
            "Every claim below holds whichever way that rounding goes."
        )
    paragraphs += filter(None, [Scope.of(model).sentence])
    paragraphs += [f"Only inputs that meet this rule are considered: {x}." for x in model.rules]
    table = [
        {"Feature": shown(f.name), "Values": values_text(f, _MOST_FEATURES)}
        for f in model.features[:_MOST_FEATURES]
    ]
    summary = (
        "The features and their values"
        if len(table) == len(model.features)
        else f"The first {len(table)} features"
    )
    return Section("The model", paragraphs, details=(summary, table))


def about_bounds(results: Sequence[Bounds]) -> Section:
    table = [
        {
            "Class": shown(result.label),
            "Share of all inputs": span(*result.probability),
            "Number of inputs": span(*result.count) if result.count else "not countable",
            "Kind": "exact" if result.exact else "certified bounds",
        }
        for result in results
    ]
    text = (
        "Here every possible input counts the same, however unusual, so these are not the shares "
        "in real data. Each true share certainly lies within its bounds."
    )
    return Section(
        "How often each class is given", [text, *limit_note(results[-1].stopped)], table=table
    )


def about_features(inspection: Inspection) -> Section:
    ranked, idle = inspection.ranked[:_TOP_FEATURES], inspection.never_matter
    paragraphs = [
        "A feature's influence is the chance that changing it alone, "
        "in a random input, changes the class."
    ]
    if idle:
        names = (
            joined(map(shown, idle)) if len(idle) <= _MOST_WORDS else plural(len(idle), "feature")
        )
        paragraphs.append(f"Proved never to change the class: {names}.")
    table = [
        {
            "Feature": shown(facts.name),
            "Effect": _effect(inspection.model, facts),
            "Influence": span(*facts.influence, digits=3) if facts.influence else "not computed",
        }
        for facts in ranked
    ]
    drawn = [
        (f.name, (float(f.influence.lower), float(f.influence.upper)))
        for f in ranked
        if f.influence
    ]
    charts = []
    if len(drawn) > 1:
        labels, spans = zip(*drawn, strict=True)
        charts.append(
            Picture(
                "influence",
                "The most influential features.",
                pictures.intervals(labels, spans, "influence"),
            )
        )
    return Section(
        "The features that matter", paragraphs + limit_note(inspection.stopped), charts, table
    )


def _effect(model: Model, facts: FeatureFacts) -> str:
    feature = model.features[model.index(facts.name)]
    if facts.direction == "vacuous":
        return "the rules never let it change alone"
    if facts.direction not in ("up", "down"):
        return "depends on the value" if facts.matters else "not settled"
    favoured = shown(model.classes[-1 if facts.direction == "up" else 0])
    goal = favoured if len(model.classes) == 2 else f"the classes towards {favoured}"
    if isinstance(feature, Numeric):
        return f"more favours {goal}"
    last = feature.value(ordinary(feature)[-1][1])
    return f"{'moving towards ' * (len(feature.values) > 2)}{shown(last)} favours {goal}"


def about_rows(
    model: Model, pairs: Sequence[tuple[Result, Result]], total: int, image: tuple[int, int] | None
) -> Section:
    """Each pair is a row's Explanation and Recourse, or what stands in for them."""
    paragraphs = [
        "A reason is a set of the row's values that forces its class whatever the other features "
        "are, within their ranges. The change is the smallest one that gives the other class."
    ]
    paragraphs += [f"These are the first {len(pairs)} of {total:,} rows."] * (len(pairs) < total)
    table: list[dict[str, Any]] = []
    rows: list[tuple[str, list[Tile]]] = []
    for number, (why, change) in enumerate(pairs):
        if not isinstance(why, Explanation) or why.reason is None or why.point is None:
            table.append({"Row": number, "Class": "", "Reason": str(why), "Smallest change": ""})
            continue
        quality = "shortest" if why.shortest else "minimal" if why.minimal else "sufficient"
        sentence = plural(len(why.reason), "pixel") if image else why.sentence()
        moves = change.changes if isinstance(change, Recourse) else {}
        table.append(
            {
                "Row": number,
                "Class": shown(why.label),
                "Reason": f"{sentence} (proved {quality}){own_scope(why, model)}",
                "Smallest change": _change(change, bool(image)),
            }
        )
        if image:
            tiles = [
                Tile("the input", why.point, {}),
                Tile.of(f"reason: {sentence}", why.model, why.point, why.reason),
            ]
            tiles += [
                Tile.of(f"change: {plural(len(moves), 'pixel')}", why.model, why.point, moves)
            ] * bool(moves)
            rows.append((f"row {number}: class {shown(why.label)}"[:24], tiles))
    drawn = [
        Picture(
            f"rows{start}",
            "Each row, its reason and its smallest change.",
            pictures.tiles(rows[start : start + 3], image, ("on", "off")),
        )
        for start in range(0, len(rows), 3)
        if image
    ]
    return Section("Reasons and recourse", paragraphs, drawn, table)


def own_scope(result: Scoped, model: Model) -> str:
    """What an answer assumes, where that is not what the page has said of the model."""
    sentence = result.scope.sentence
    return "" if sentence == Scope.of(model).sentence else f". {sentence}"


def _change(result: Result, is_image: bool) -> str:
    if not isinstance(result, Recourse) or result.outcome == "unknown":
        return "not settled"
    if result.outcome != "found":
        return "none is needed" if result.outcome == "unneeded" else "none is possible (proved)"
    text = plural(len(result.changes), "pixel") if is_image else result.records()[0]["changes"]
    return f"{text}{'' if result.smallest else ' (a smaller one may exist)'}"


def about_properties(model: Model, verdicts: Sequence[Verdict]) -> Section:
    table = [
        {
            "Name": verdict.name,
            "Property": record["property"] + own_scope(verdict, model),
            "Verdict": verdict.verdict,
            "Evidence": record["example"] or " ".join(limit_note(verdict.stopped)),
        }
        for verdict in verdicts
        for record in verdict.records()
    ]
    text = "Proved means true for every input. Vacuous means that no input meets the condition."
    return Section("Properties", [text], table=table)


def about_crosscheck(result: CrossCheck, title: str = "What was cross-checked") -> Section:
    words = {True: "confirmed", False: "DISAGREES", None: "open"}
    table = [
        {
            "Subject": c.subject,
            "Engine": c.engine,
            "Question": c.asked,
            "Answer": c.found,
            "Result": "answered" if c.engine == "greedy" and c.agrees else words[c.agrees],
        }
        for c in result.checks
    ]
    paragraphs = [
        "A greedy search found the answers, and two independent solvers, SAT and SMT, "
        "were asked to find or confirm them.",
        result.summary,
    ]
    paragraphs += [f"Not checked: {'; '.join(result.unchecked)}."] * bool(result.unchecked)
    return Section(title, paragraphs, details=("Every question and answer", table))
