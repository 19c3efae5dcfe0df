"""Answers as sections of a page, for a reader who will never run the tool."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from fractions import Fraction

from threshproof.core.budget import Limit
from threshproof.core.labels import Value
from threshproof.core.wording import abridged, joined, limit_note, outward, plural, shown, span
from threshproof.display.page import Bar, Finding, Kind, Section
from threshproof.model.features import Numeric
from threshproof.model.model import Model
from threshproof.properties.effects import Effect
from threshproof.results.base import Scoped
from threshproof.results.shares import Bounds
from threshproof.results.surveys import FeatureFacts, Inspection
from threshproof.results.verdicts import CrossCheck, Verdict

KINDS: dict[str, Kind] = {
    "refuted": "Refuted",
    "proved": "Proved",
    "unknown": "Left open",
    "vacuous": "Left open",
}
"""Where each verdict goes among the findings."""

_TOP_FEATURES = 15
_FEW = 6
_WIDE = Fraction(1, 100)
"""Bounds on a share that are further apart than this leave it open."""


def percent(lower: Fraction, upper: Fraction) -> str:
    """Bounds are rounded outward. One number is marked if rounded, and never rounded up to 100%."""
    if lower == upper and not 0 < 1 - lower < _WIDE / 10:
        return span(100 * lower, 100 * upper, digits=3).replace("about ", "≈") + "%"
    lower = lower if lower * 10**4 > upper else Fraction(0)
    low, high = outward(100 * lower, up=False, digits=3), outward(100 * upper, up=True, digits=3)
    return f"{low}% to {high}%"


def first_few(names: Sequence[str]) -> str:
    more = [f"{len(names) - _FEW:,} more"] * (len(names) > _FEW)
    return joined([*names[:_FEW], *more])


def limit_notes(limits: Iterable[Limit | None]) -> str:
    """A sentence for each limit that was met."""
    return " ".join(note for limit in dict.fromkeys(limits) for note in limit_note(limit))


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
        shares = [(Fraction(counts[x.label], read), counts[x.label]) for x in fitted]
        add(
            "Share of the rows",
            (f"{percent(share, share)} ({count:,} of {read:,})" for share, count in shares),
            "how many of the rows that could be read surely have the class.",
        )
        add(
            "Probability if features were independent",
            (percent(*result.probability) for result in fitted),
            f"this takes {measure.words}. Real features depend on each other, "
            "so it can be far from the share of the rows.",
        )
    if results and (measure := results[0].measure):
        add(
            "Share of all inputs",
            (percent(*result.probability) for result in results),
            f"this takes {measure.words}, however unusual an input is, so it is not the "
            "share in real data.",
        )
        if all(result.count for result in results):
            add(
                "Number of inputs",
                (span(*result.count, digits=3) for result in results if result.count),
                "a number that may have decimals counts once for each of its bins."
                * bool(measure.by_bin),
            )
    drawn = [result.estimate for result in results if result.estimate and result.estimate.samples]
    if drawn:
        add(
            "Estimated share",
            map(_estimate, results),
            "the share of all inputs, judged from random samples with confidence "
            f"{min(estimate.confidence for estimate in drawn)}. It proves nothing.",
        )
    every = [*results, *fitted]
    limits = limit_notes(result.stopped for result in every)
    covers = ["Covers every class."] * bool(table)
    if not all(result.exact for result in every):
        ranges = "Apart from the estimates, each range" if drawn else "Each range"
        covers.append(f"{ranges} certainly holds the true figure. {limits}".strip())
    findings = []
    if refusal:
        paragraphs.append(f"All inputs were not counted: {refusal}.")
        findings.append(Finding("Not checked", "Each class's share of all inputs."))
    gap = max((result.probability.gap for result in every), default=0)
    if gap > _WIDE and limits:
        width = f"The bounds are up to {math.ceil(100 * gap)} percentage points"
        findings.append(
            Finding("Left open", "How often each class is given.", f"{width} apart. {limits}")
        )
    return Section(
        "How often each class is given",
        paragraphs,
        table=table,
        covers=" ".join(covers),
        findings=findings,
    )


def _estimate(result: Bounds) -> str:
    if not result.estimate or not result.estimate.samples:
        return ""
    return percent(Fraction(result.estimate.low), Fraction(result.estimate.high))


def about_features(inspection: Inspection) -> Section:
    ranked, idle = inspection.ranked, list(map(shown, inspection.never_matter))
    total = plural(len(inspection.features), "feature")
    listed = [f for f in ranked if f.influence or f.stopped or f.matters or f.direction]
    listed = listed[:_TOP_FEATURES]
    finished = {f.name: f.influence.upper for f in ranked if f.influence and not f.stopped}
    table = [
        {
            "Feature": shown(f.name),
            "Effect": _effect(inspection.model, f),
            "Influence": Bar(_influence(f), float(finished[f.name]))
            if f.name in finished
            else _influence(f),
        }
        for f in listed
    ]
    paragraphs = [
        "A feature's influence is the chance that changing it alone, in a random input, changes "
        f"the class. {inspection.about_measure}",
        "Where a change favours a class, it is proved never to work against that class. "
        "This leaves out missing and other special values.",
        *inspection.about_unfinished,
    ] * bool(table)
    findings, limit = [], limit_notes([inspection.stopped])
    if idle:
        text = f"The class never changes with {len(idle):,} of {total}: {first_few(idle)}."
        paragraphs.append(f"Proved: t{text[1:]}")
        findings.append(Finding("Proved", text))
    if left := len(ranked) - len(finished):
        kind: Kind = "Left open" if limit else "Not checked"
        findings.append(Finding(kind, f"The influence of {left:,} of {total}.", limit))
    covers = f"Covers the influence of {len(finished) + len(idle):,} of {total}."
    covers += f" The table lists {len(table):,}." * (0 < len(table) < len(inspection.features))
    return Section(
        "The features that matter",
        paragraphs,
        table=table,
        covers=f"{covers} {limit}".strip(),
        findings=findings,
    )


def _influence(facts: FeatureFacts) -> str:
    text = percent(*facts.influence) if facts.influence else "not computed"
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
    values = [
        shown(x) for code, x in enumerate(feature.values) if code not in feature.special_codes
    ]
    if len(values) == 2:
        return f"{values[1]} rather than {values[0]} favours {goal}"
    if len(values) > _FEW:
        return "depends on the value"
    return f"a later one of {', '.join(values)} favours {goal}"


def own_scope(result: Scoped, model: Model) -> str:
    """What an answer assumes, where that is not what the page has said of the model."""
    order = result.scope.sentence.removeprefix(result.scope.about_inputs)
    sentence = (result.scope.apart_from(model.scope) + order).strip()
    return sentence and f". {sentence}"


def about_properties(model: Model, verdicts: Sequence[Verdict]) -> Section:
    table = [
        {
            "Name": verdict.name,
            "Property": record["property"] + own_scope(verdict, model),
            "Verdict": verdict.verdict,
            "Evidence": record["example"] or _why_open(verdict),
        }
        for verdict in verdicts
        for record in verdict.records()
    ]
    paragraphs = [
        "Proved means true for every input in the scope, and not just for the rows. "
        "Refuted means that some input breaks it: the counterexample, which need not be a real row."
    ]
    if any(isinstance(x.claim, Effect) and x.claim.kind != "ignores" for x in verdicts):
        order = ", ".join(map(shown, model.classes))
        paragraphs.append(f"From lowest to highest, the classes are {order}.")
    findings, counts = [], []
    for word, kind in KINDS.items():
        alike = [line for line in table if line["Verdict"] == word]
        counts += [f"{len(alike):,} {word}"] * bool(alike)
        for line in alike[:_FEW]:
            note = f"Claim: {abridged(line['Property'], 'the table').rstrip('.')}."
            note += f" {line['Evidence']}" * (kind == "Left open")
            findings.append(Finding(kind, f"The property “{line['Name']}”.", note))
        if alike[_FEW:]:
            findings.append(Finding(kind, f"... and {len(alike) - _FEW:,} more ({word})."))
    covers = f"Covers every property that was given: {joined(counts)}."
    return Section("Properties", paragraphs, table=table, covers=covers, findings=findings)


def _why_open(verdict: Verdict) -> str:
    if verdict.verdict == "vacuous":
        return "No allowed input puts it to the test, so it says nothing about the model."
    return limit_notes([verdict.stopped])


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
        "A greedy search answered the questions listed below, and two independent solvers, SAT and "
        "SMT, were asked to find or confirm its answers. Nothing else was cross-checked.",
    ]
    paragraphs = [*paragraphs, result.summary] if table else []
    paragraphs += [f"Not checked: {'; '.join(result.unchecked)}."] * bool(result.unchecked)
    finding = _crosscheck_finding(result)
    return Section(
        title,
        paragraphs,
        details=("Every question and answer", table),
        covers=f"{finding.text} {finding.note}".strip(),
        findings=[finding],
    )


def _crosscheck_finding(result: CrossCheck) -> Finding:
    if not result.agree:
        note = "That is a fault in threshproof, so do not rely on this page."
        return Finding("Refuted", result.summary, note)
    limit = limit_notes([result.stopped])
    if not any(check.agrees and check.engine != "greedy" for check in result.checks):
        return Finding("Left open", "The cross-check confirmed nothing.", limit)
    part = f"{result.covered:,} of {result.total:,} {result.subjects}"
    text = f"Independent solvers rechecked answers about {part}, and found no disagreement."
    return Finding("Cross-checked", text, limit)
