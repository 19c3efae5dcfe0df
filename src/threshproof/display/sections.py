"""Answers as sections of a page, for a reader who will never run the tool."""

from collections.abc import Sequence

from threshproof.display import pictures
from threshproof.display.page import Picture, Section
from threshproof.model.features import Numeric, ordinary
from threshproof.model.model import Model
from threshproof.results.base import Scoped
from threshproof.results.scope import Scope
from threshproof.results.shares import Bounds
from threshproof.results.surveys import FeatureFacts, Inspection
from threshproof.results.verdicts import CrossCheck, Verdict
from threshproof.results.wording import joined, limit_note, plural, shown, span

_TOP_FEATURES = 15
_MOST_WORDS = 25


def about_bounds(
    results: Sequence[Bounds], fitted: Sequence[Bounds] = (), rows: str = ""
) -> Section:
    """`fitted` has the shares under the frequencies in some `rows`."""
    table = [
        {
            "Class": shown(result.label),
            **({"Share under the data": span(*fitted[place].probability)} if fitted else {}),
            "Share of all inputs": span(*result.probability),
            "Number of inputs": span(*result.count) if result.count else "not countable",
            "Kind": "exact" if result.exact else "certified bounds",
        }
        for place, result in enumerate(results)
    ]
    paragraphs = [
        f"Under the data, each feature independently follows its frequencies in {rows}."
    ] * bool(fitted)
    paragraphs.append(
        "Among all inputs every possible one counts the same, however unusual, so those are not "
        "the shares in real data. Each true share certainly lies within its bounds."
    )
    if results[0].count and any(axis.dtype != "int" for axis in results[0].model.axes):
        paragraphs.append("A number that may have decimals counts once for each of its bins.")
    stopped = results[-1].stopped or (fitted[-1].stopped if fitted else None)
    return Section("How often each class is given", paragraphs + limit_note(stopped), table=table)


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


def own_scope(result: Scoped, model: Model) -> str:
    """What an answer assumes, where that is not what the page has said of the model."""
    sentence = result.scope.sentence.removeprefix(Scope.of(model).sentence).strip()
    return sentence and f". {sentence}"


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
