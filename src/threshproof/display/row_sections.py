"""The sections of a page about rows: their classes, reasons, recourse and robustness."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from threshproof import pictures
from threshproof.core.labels import Value
from threshproof.core.wording import joined, limit_note, outward, plural, shown, span, stated
from threshproof.display.page import Picture, Section
from threshproof.display.sections import own_scope
from threshproof.model.model import Model
from threshproof.pictures import Tile, black_and_white
from threshproof.results.base import Result
from threshproof.results.explanations import Explanation, Values
from threshproof.results.factors import Ranked, points
from threshproof.results.recourse import Recourse
from threshproof.results.robustness import Radius, RowVerdict
from threshproof.rows.images import Image

_MOST_ERRORS = 1000


class Census(NamedTuple):
    """What became of every row, whether or not the page has room for it."""

    names: Sequence[str]
    """Of the rows that are shown."""
    labels: Sequence[Value]
    """None where rounding decides the class, or the row has an error."""
    errors: Mapping[int, str]

    def paragraphs(self) -> list[str]:
        total, counts = len(self.labels), Counter(self.labels)
        unsure = counts.pop(None, 0) - len(self.errors)
        parts = [f"{n:,} with class {shown(label)}" for label, n in counts.most_common()]
        parts += [f"{unsure:,} whose class depends on rounding"] * bool(unsure)
        parts += [f"{len(self.errors):,} that could not be read"] * bool(self.errors)
        rest = (
            f"The table has the first {len(self.names):,}; "
            "the commands explain, recourse and verify write a file with them all."
        )
        counted = f"There {'is' if total == 1 else 'are'} {plural(total, 'row')}: {joined(parts)}."
        return [counted, *[rest] * (len(self.names) < total)]

    def details(self) -> tuple[str, list[dict[str, str]]]:
        errors = [{"Error": self.errors[n]} for n in sorted(self.errors)[:_MOST_ERRORS]]
        which = "The" if len(errors) == len(self.errors) else f"The first {len(errors):,}"
        return f"{which} rows that could not be read", errors


def about_rows(
    model: Model,
    pairs: Sequence[tuple[Result, Result]],
    census: Census,
    frozen: Sequence[str],
    image: tuple[int, int] | None,
) -> Section:
    """Each pair is a row's Explanation and Recourse, or what stands in for them."""
    paragraphs = [
        *census.paragraphs(),
        "A reason is a set of the row's values that forces its class whatever the other features "
        "are, within their ranges. The change is the smallest one that gives "
        + (f"class {shown(model.classes[1])}" if len(model.classes) == 2 else "another class")
        + f", and leaves {joined(map(shown, frozen))} alone" * bool(frozen)
        + ".",
    ]
    ranked = next((why for why, _ in pairs if isinstance(why, Ranked)), None)
    if ranked:
        paragraphs.append(
            f"For a row without class {shown(ranked.wanted)}, the factors are the features that "
            "cost it the most points against their best ordinary values."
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
        line["Reason"] = f"{sentence} (proved {quality}){own_scope(why, model)}"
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
            "Each row, its reason and its smallest change.",
            pictures.tiles(rows[start : start + 3], image, ("on", "off")),
        )
        for start in range(0, len(rows), 3)
        if image
    ]
    return Section("Reasons and recourse", paragraphs, drawn, table, census.details())


def _ranking(why: Ranked) -> dict[str, str]:
    cells = {}
    if why.total is not None:
        cells["Total"] = points(why.total, apart_from=why.model.cutoff or 0)
    if why.label != why.wanted and why.factors:
        losses = "\n".join(f"{shown(name)}: {points(lost)}" for name, lost in why.factors)
        forces = {True: "proved enough", False: "not enough", None: "not known to be enough"}
        cells["Factors"] = f"{losses}\n({forces[why.sufficient]} to force the class)"
    return cells


def _change(result: Result, is_image: bool) -> str:
    if not isinstance(result, Recourse) or result.outcome == "unknown":
        return "not settled"
    if result.outcome != "found":
        return "none is needed" if result.outcome == "unneeded" else "none is possible (proved)"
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
    near = next((x.neighbourhood for x in answers if isinstance(x, RowVerdict)), None)
    paragraphs = [
        f"Proved means that every input {near} of the row has the row's class. "
        "Refuted means that one does not: the counterexample."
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
    paragraphs += census.paragraphs()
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
            how = f"a change to {plural(len(moves), 'value')}" if image else stated(moves)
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
    return Section("Robustness", paragraphs, drawn, table, census.details())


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
