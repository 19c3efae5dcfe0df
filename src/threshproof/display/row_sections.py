"""The sections of a page about rows: their classes, reasons, recourse and robustness."""

from collections import Counter
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from threshproof import pictures
from threshproof.core.labels import Value
from threshproof.core.numbers import Number
from threshproof.core.wording import joined, limit_note, outward, plural, shown, span, stated
from threshproof.display.page import Bar, Finding, Picture, Section
from threshproof.display.sections import KINDS, first_few, limit_notes, own_scope, percent
from threshproof.model.model import Model
from threshproof.pictures import Tile, black_and_white
from threshproof.results.active import ActiveCounts
from threshproof.results.base import Result
from threshproof.results.explanations import Explanation, Values
from threshproof.results.factors import Ranked, points
from threshproof.results.recourse import Recourse
from threshproof.results.robustness import Radius, RowVerdict
from threshproof.rows.images import Image

_MOST_ERRORS = 1000
_ROWS_IN_VIEW = 8
_FEW_CLASSES = 4
_FEW_LINES = 15


class Census(NamedTuple):
    """What became of every row, whether or not the page has room for it."""

    names: Sequence[str]
    """Of the rows that are shown."""
    labels: Sequence[Value]
    """None where rounding decides the class, or the row has an error."""
    errors: Mapping[int, str]

    @property
    def covers(self) -> str:
        """The sentence with which a section about the rows that are shown begins."""
        total = len(self.labels)
        first = "the first " * (len(self.names) < total)
        bad = sum(number < len(self.names) for number in self.errors)
        unread = f", but for {bad:,} that could not be read" * bool(bad)
        return f"Covers {first}{len(self.names):,} of {plural(total, 'row')}{unread}."

    def among(self, count: int) -> str:
        """Such as "3 of the first 200 rows"."""
        rows = plural(len(self.names), "row")
        if len(self.names) == len(self.labels):
            return f"{count:,} of {rows}"
        return f"the first {rows}" if count == len(self.names) else f"{count:,} of the first {rows}"


def _which(names: Sequence[str]) -> str:
    return f"Row{'s' * (len(names) > 1)} {first_few(names)}."


def about_decisions(model: Model, census: Census) -> Section:
    """A count of all the rows by class."""
    total, bad, counts = len(census.labels), len(census.errors), Counter(census.labels)
    rows, unsure = plural(total, "row"), counts[None] - bad
    is_few = len(model.classes) <= _FEW_CLASSES and bad < total
    outcomes = [(f"class {shown(c)}", counts[c]) for c in model.classes if is_few or counts[c]]
    outcomes += [("no certain class", unsure)] * bool(unsure)
    table: list[dict[str, Any]] = []
    for outcome, count in outcomes:
        share = Fraction(count, total - bad)
        bar = Bar(percent(share, share), float(share))
        table.append({"Decision": outcome, "Rows": f"{count:,}", "Share": bar})
    covers, findings = f"Covers {total:,} of {rows}.", []
    if unsure:
        note = "It depends on how the deployed model rounds."
        findings.append(Finding("Left open", f"The class of {unsure:,} of {rows}.", note))
    if bad:
        table.append({"Decision": "could not be read", "Rows": f"{bad:,}", "Share": ""})
        covers += f" Shares are of the {total - bad:,} that could be read." * (bad < total)
        findings.append(Finding("Not checked", f"{bad:,} of {rows}, which could not be read."))
    if len(census.names) < total:
        text = f"The last {total - len(census.names):,} of {rows}: they were only counted by class."
        note = "The commands explain, recourse and verify can answer for every row."
        findings.append(Finding("Not checked", text, note))
    errors = [{"Error": census.errors[n]} for n in sorted(census.errors)[:_MOST_ERRORS]]
    which = "The" if len(errors) == bad else f"The first {len(errors):,}"
    return Section(
        "How the rows were decided",
        table=table,
        details=(f"{which} rows that could not be read", errors),
        covers=covers,
        findings=findings,
    )


def about_rows(
    model: Model,
    pairs: Sequence[tuple[Result, Result]],
    census: Census,
    frozen: Sequence[str],
    image: tuple[int, int] | None,
) -> Section:
    """Each pair is a row's Explanation and Recourse, or what stands in for them."""
    active = next((why for why, _ in pairs if isinstance(why, ActiveCounts)), None)
    claim = f"keeps the class when {active.condition}" if active else "forces the class"
    paragraphs = [
        f"A reason is a set of conditions that the row meets, and that {claim}"
        + " whatever the other features are" * (not active)
        + ". None is shorter than a shortest one, and a minimal one has no feature to spare.",
        "The smallest change gives the row "
        + ("the other class" if len(model.classes) == 2 else "another class")
        + " by moving the fewest features"
        + f", and leaves {joined(map(shown, frozen))} alone" * bool(frozen)
        + ".",
    ]
    ranked = next((why for why, _ in pairs if isinstance(why, Ranked)), None)
    if ranked:
        paragraphs.append(
            f"A row of class {shown(model.classes[0])} also has factors: the features that fall "
            "furthest short of their highest points, special values aside, and by how much. "
            "A number marked ≈ is rounded, but never across the cut-off."
        )
    heads = ["Row", "Class", *["Total"] * bool(ranked and model.cutoff is not None)]
    heads += [*["Factors"] * bool(ranked), "Reason", "Smallest change"]
    table: list[dict[str, Any]] = []
    rows: list[tuple[str, list[Tile]]] = []
    for name, label, (why, change) in zip(census.names, census.labels, pairs, strict=False):
        line = dict.fromkeys(heads, "") | {
            "Row": name,
            "Class": "" if label is None else shown(label),
        }
        table.append(line)
        if not isinstance(why, Explanation) or why.reason is None or why.point is None:
            line["Reason"] = str(why)
            continue
        quality = "shortest" if why.shortest else "minimal" if why.minimal else "sufficient"
        sentence = plural(len(why.reason), "pixel") if image else why.sentence()
        if why.widened and 0 < len(why.reason) <= _FEW_LINES:
            sentence = "\n".join(f"{shown(f)} is {x}" for f, x in why.widened[0].items())
        gap = " " if image else "\n"
        line["Reason"] = f"{sentence}{gap}(proved {quality}){own_scope(why, model)}"
        line["Smallest change"] = _change(change, bool(image))
        if isinstance(why, Ranked):
            line |= _ranking(why)
        if image:
            moves = change.changes if isinstance(change, Recourse) else {}
            tiles = [
                Tile("the input", why.point, {}),
                Tile.of(f"reason: {sentence}", why.model, why.point, why.reason),
            ]
            tiles += [
                Tile.of(f"change: {plural(len(moves), 'pixel')}", why.model, why.point, moves)
            ] * bool(moves)
            rows.append((f"row {name}: class {shown(why.label)}"[:24], tiles))
    drawn = [
        Picture(
            f"rows{start}",
            "Each row, its reason, and a change that alters its class.",
            pictures.tiles(rows[start : start + 3], image, ("on", "off")),
        )
        for start in range(0, len(rows), 3)
        if image
    ]
    findings = _row_findings(pairs, census, frozen, claim)
    cut = [f"Left open: t{x.text[1:]} {x.note}" for x in findings if x.kind == "Left open"]
    return Section(
        "Reasons and recourse",
        paragraphs,
        drawn,
        table,
        covers=" ".join([census.covers, *cut]),
        findings=findings,
        fold=_ROWS_IN_VIEW,
    )


def _row_findings(
    pairs: Sequence[tuple[Result, Result]], census: Census, frozen: Sequence[str], claim: str
) -> list[Finding]:
    explained, stuck, cut, limits = 0, [], [], []
    classes = Counter[Value]()
    for name, label, (why, change) in zip(census.names, census.labels, pairs, strict=False):
        explained += isinstance(why, Explanation) and why.reason is not None
        if isinstance(change, Recourse) and change.outcome == "impossible":
            stuck.append(name)
            classes[label] += 1
        if label is not None and (why.stopped or change.stopped):
            cut.append(name)
            limits += [why.stopped, change.stopped]
    findings = []
    if explained:
        text = f"A reason that {claim}, for {census.among(explained)}."
        findings.append(Finding("Proved", text))
    if stuck:
        allowed = f"change that leaves {first_few(list(map(shown, frozen)))} alone"
        text = f"No {allowed if frozen else 'change'} alters the class of "
        counts = joined(f"{n:,} of class {shown(label)}" for label, n in classes.most_common())
        note = f"{_which(stuck)} That is {counts}."
        note += " Changes to missing or other special values were not considered."
        findings.append(Finding("Proved", f"{text}{census.among(len(stuck))}.", note))
    if cut:
        text = f"The shortest reason or smallest change, for {census.among(len(cut))}."
        findings.append(Finding("Left open", text, limit_notes(limits)))
    return findings


def _marked(amount: Number | float, apart_from: Number = 0) -> str:
    text = points(amount, apart_from)
    is_same = float(text) == amount if isinstance(amount, float) else Fraction(text) == amount
    return text if is_same else f"≈{text}"


def _ranking(why: Ranked) -> dict[str, str]:
    cells = {}
    if why.total is not None:
        cells["Total"] = _marked(why.total, apart_from=why.model.cutoff or 0)
    if why.label != why.wanted and why.factors:
        losses = "\n".join(f"{shown(name)}: {_marked(lost)}" for name, lost in why.factors)
        forces = {True: "proved enough", False: "not enough", None: "not known to be enough"}
        cells["Factors"] = f"{losses}\n({forces[why.sufficient]} to force the class)"
    return cells


def _change(result: Result, is_image: bool) -> str:
    if not isinstance(result, Recourse) or result.outcome == "unknown":
        return "not settled"
    if result.outcome != "found":
        return "none is possible (proved)"
    text = plural(len(result.changes), "pixel") if is_image else result.records()[0]["changes"]
    return f"{text}{'' if result.smallest else ' (a smaller one may exist)'}"


_ROWS_IN_A_PICTURE = 3


def about_robustness(
    model: Model,
    answers: Sequence[Result],
    reasons: Sequence[Explanation | None],
    census: Census,
    image: Image | None,
) -> Section:
    """Each answer is a row's RowVerdict or Radius, or what stands in for it.

    A row of an image may have a likely reason, which is drawn beside its counterexample.
    """
    near = _neighbourhood(answers)
    paragraphs = [
        f"Proved means that every input {near} of the row has the row's class. "
        "Refuted means that one does not: the counterexample. An epsilon is how far each number "
        "may move, and a flip is a change to one feature."
        if near
        else "The class is proved to hold when no number moves by as much as the lower bound. "
        "The change that is shown alters it, and moves none by more than the upper bound."
    ]
    if some := next(filter(None, reasons), None):
        paragraphs.append(
            "A reason keeps some pixels, and the others are drawn at random. Its probability is "
            "that of the row's class. Where that is an estimate, it comes from samples and proves "
            f"nothing. {some.about_measure}"
        )
    column = "Verdict" if near else "Least move that alters it"
    table, changes = list[dict[str, Any]](), list[pictures.ChangedImage]()
    for name, answer, why in zip(census.names, answers, reasons, strict=True):
        if not isinstance(answer, RowVerdict | Radius) or answer.label is None:
            table.append({"Row": name, "Class": "", column: "", "Evidence": str(answer)})
            continue
        outcome, moves = _outcome(answer)
        notes = limit_note(answer.stopped)
        row = answer.model.scope.values(answer.point or ())
        [other] = answer.model.predict(row | moves) if moves else [None]
        becomes = "another class" if other is None else f"class {shown(other)}"
        if moves:
            how = (
                f"a change to {plural(len(moves), 'value')}" if image else stated(moves, whole=True)
            )
            notes.insert(0, f"It has {becomes} {'after' if image else 'when'} {how}.")
        evidence = (" ".join(notes).rstrip(".") + own_scope(answer, model)).lstrip(". ")
        table.append(
            {"Row": name, "Class": shown(answer.label), column: outcome, "Evidence": evidence}
        )
        if image:
            after = _numbers(answer.model, row | moves) if moves else None
            title = f"class {shown(answer.label)}"[:24]
            words = becomes[:24] if moves else outcome
            masks = [why.drawn(image)] if why else []
            shaded = pictures.Shaded(f"row {name}"[:24], title, _numbers(answer.model, row), masks)
            changes.append(pictures.ChangedImage(shaded, words, after))
    ends = black_and_white(model.features) if image else (0, 1)
    drawn = [
        Picture(
            f"changes{start}",
            f"Each row, {'its reason, ' * any(reasons)}its counterexample, and their difference: "
            "light rises, dark falls.",
            pictures.changes(changes[start : start + _ROWS_IN_A_PICTURE], image, *ends),
        )
        for start in range(0, len(changes), _ROWS_IN_A_PICTURE)
        if image
    ]
    findings = _near_findings(answers, census)
    limits = limit_notes(answer.stopped for answer in answers)
    covers = f"{census.covers} {limits}".strip()
    if image and any(reasons):
        covers += f" A reason was found for {sum(why is not None for why in reasons):,}."
    return Section(
        "Robustness", paragraphs, drawn, table, covers=covers, findings=findings, fold=_ROWS_IN_VIEW
    )


def _neighbourhood(answers: Sequence[Result]) -> str:
    """Such as "within an epsilon of 2", or nothing if the answers are radii."""
    near = next((x.neighbourhood for x in answers if isinstance(x, RowVerdict)), None)
    if near is None or near.epsilon is None or isinstance(near.epsilon, tuple):
        return str(near or "")
    return str(near).replace("within", "within an epsilon of")


def _near_findings(answers: Sequence[Result], census: Census) -> list[Finding]:
    named = [
        (name, answer)
        for name, label, answer in zip(census.names, census.labels, answers, strict=False)
        if label is not None
    ]
    findings = []
    if near := _neighbourhood(answers):
        meanings = {
            "refuted": "Some input that near has another class.",
            "proved": "Every input that near has the row's class.",
        }
        for word, meaning in meanings.items():
            if names := [n for n, x in named if isinstance(x, RowVerdict) and x.verdict == word]:
                text = f"Robustness {near}, for {census.among(len(names))}."
                findings.append(Finding(KINDS[word], text, f"{_which(names)} {meaning}"))
    if radii := [x.lower for _, x in named if isinstance(x, Radius) and x.lower]:
        least = outward(min(radii), up=False, digits=3)
        text = f"The class holds while no number moves by as much as {least}"
        findings.append(Finding("Proved", f"{text}, for {census.among(len(radii))}."))
    left = [(name, answer) for name, answer in named if _is_open(answer)]
    if left:
        what = f"Robustness {near}" if near else "The least move that alters the class"
        note = f"{_which([name for name, _ in left])} {limit_notes(x.stopped for _, x in left)}"
        findings.append(Finding("Left open", f"{what}, for {census.among(len(left))}.", note))
    return findings


def _is_open(answer: Result) -> bool:
    if isinstance(answer, RowVerdict):
        return answer.verdict not in ("proved", "refuted")
    return bool(answer.stopped)


def _outcome(answer: RowVerdict | Radius) -> tuple[str, Values]:
    if isinstance(answer, RowVerdict):
        return answer.verdict, answer.counterexample or {}
    if answer.lower is None:
        return "none does", {}
    if answer.upper is None:
        return f"at least {outward(answer.lower, up=False, digits=3)}", {}
    return span(answer.lower, answer.upper, digits=3), answer.witness or {}


def _numbers(model: Model, values: Values) -> list[float]:
    """A number is its own code, and the two states of a binary feature are 0 and 1."""
    return list(map(float, model.scope.codes(values).values()))
