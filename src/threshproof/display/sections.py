"""Answers as sections of a page, for a reader who will never run the tool."""

from collections import Counter
from collections.abc import Iterable, Sequence

from threshproof import pictures
from threshproof.core.labels import Value
from threshproof.core.wording import joined, limit_note, plural, shown, span
from threshproof.display.page import Picture, Section
from threshproof.model.features import Numeric
from threshproof.model.model import Model
from threshproof.results.base import Scoped
from threshproof.results.shares import Bounds
from threshproof.results.surveys import FeatureFacts, Inspection
from threshproof.results.verdicts import CrossCheck, Verdict

_TOP_FEATURES = 15
_MOST_WORDS = 25


def about_bounds(
    results: Sequence[Bounds], fitted: Sequence[Bounds], labels: Sequence[Value], refusal: str
) -> Section:
    """`fitted` has the probabilities under the rows' frequencies, and `labels` the rows' classes.

    There are no `results` if there is a `refusal` to count all inputs.
    """
    table = [{"Class": shown(result.label)} for result in results or fitted]
    paragraphs = []

    def add(column: str, cells: Iterable[str], about: str = "") -> None:
        for line, cell in zip(table, cells, strict=True):
            line[column] = cell
        paragraphs.extend([f"{column}: {about}"] * bool(about))

    if fitted and (measure := fitted[0].measure):
        read, counts = len(labels), Counter(labels)
        add(
            "Share of the rows",
            (f"{counts[x.label] / read:.1%} ({counts[x.label]:,} of {read:,})" for x in fitted),
            "how many of the rows that could be read surely have the class.",
        )
        add(
            "Probability if features were independent",
            (span(*result.probability) for result in fitted),
            f"this takes {measure.words}. Real features depend on each other, "
            "so it can be far from the share of the rows.",
        )
    if results and (measure := results[0].measure):
        add(
            "Share of all inputs",
            (span(*result.probability) for result in results),
            f"this takes {measure.words}, however unusual an input is, so it is not the "
            "share in real data. Each true share certainly lies within its bounds.",
        )
        add("Number of inputs", (span(*x.count) if x.count else "not countable" for x in results))
        add("Kind", ("exact" if result.exact else "certified bounds" for result in results))
        if results[0].count and measure.by_bin:
            paragraphs.append("A number that may have decimals counts once for each of its bins.")
    paragraphs += [f"All inputs were not counted: {refusal}."] * bool(refusal)
    stopped = next((result.stopped for result in (*results, *fitted) if result.stopped), None)
    return Section("How often each class is given", paragraphs + limit_note(stopped), table=table)


def about_features(inspection: Inspection) -> Section:
    ranked, idle = inspection.ranked[:_TOP_FEATURES], inspection.never_matter
    paragraphs = [
        "A feature's influence is the chance that changing it alone, "
        "in a random input, changes the class.",
        *filter(None, [inspection.about_measure]),
        *inspection.about_unfinished,
    ]
    if len(ranked) < len(inspection.ranked):
        paragraphs.append(f"The table has {len(ranked)} of {len(inspection.ranked):,} features.")
    if idle:
        names = (
            joined(map(shown, idle)) if len(idle) <= _MOST_WORDS else plural(len(idle), "feature")
        )
        paragraphs.append(f"Proved never to change the class: {names}.")
    table = [
        {
            "Feature": shown(facts.name),
            "Effect": _effect(inspection.model, facts),
            "Influence": _influence(facts),
        }
        for facts in ranked
    ]
    drawn = [
        (f.name, (float(f.influence.lower), float(f.influence.upper)))
        for f in ranked
        if f.influence and not f.stopped
    ]
    charts = []
    if len(drawn) > 1:
        labels, spans = zip(*drawn, strict=True)
        charts.append(
            Picture(
                "influence",
                "Only the features whose influence is finished."
                if inspection.unfinished
                else "The most influential features.",
                pictures.intervals(labels, spans, "influence"),
            )
        )
    return Section(
        "The features that matter", paragraphs + limit_note(inspection.stopped), charts, table
    )


def _influence(facts: FeatureFacts) -> str:
    text = span(*facts.influence, digits=3) if facts.influence else "not computed"
    return text + " (unfinished)" * bool(facts.stopped)


def _effect(model: Model, facts: FeatureFacts) -> str:
    feature = model.features[model.scope.index(facts.name)]
    if facts.direction == "vacuous":
        return "the rules never let it change alone"
    if facts.direction not in ("up", "down"):
        return "depends on the value" if facts.matters else "not settled"
    favoured = shown(model.classes[-1 if facts.direction == "up" else 0])
    goal = favoured if len(model.classes) == 2 else f"the classes towards {favoured}"
    if isinstance(feature, Numeric):
        return f"more favours {goal}"
    last = feature.value(feature.ordinary[-1][1])
    return f"{'moving towards ' * (len(feature.values) > 2)}{shown(last)} favours {goal}"


def own_scope(result: Scoped, model: Model) -> str:
    """What an answer assumes, where that is not what the page has said of the model."""
    sentence = result.scope.sentence.removeprefix(model.scope.sentence).strip()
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
    text = (
        "Proved means true for every input in the model's scope. "
        "Vacuous means that no input meets the condition."
    )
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
        result.summary,
        "A greedy search answered the questions listed below, and two independent solvers, SAT and "
        "SMT, were asked to find or confirm its answers. Nothing else was cross-checked.",
    ]
    paragraphs += [f"Not checked: {'; '.join(result.unchecked)}."] * bool(result.unchecked)
    return Section(title, paragraphs, details=("Every question and answer", table))
