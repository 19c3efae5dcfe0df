"""The section of a page on what it takes to alter each row's class."""

from collections.abc import Sequence
from typing import Any

from threshproof.display import pictures
from threshproof.display.page import Picture, Section
from threshproof.display.rows import Census
from threshproof.display.sections import own_scope
from threshproof.model.features import Feature, Numeric
from threshproof.model.images import Image
from threshproof.model.model import Model
from threshproof.results.around import Radius, RowVerdict
from threshproof.results.base import Result
from threshproof.results.explanations import Values
from threshproof.results.wording import limit_note, outward, plural, shown, span, stated

_ROWS_IN_A_PICTURE = 3


def about_robustness(
    model: Model, answers: Sequence[Result], census: Census, image: Image | None
) -> Section:
    """Each answer is a row's RowVerdict or Radius, or what stands in for it."""
    near = next((x.neighbourhood for x in answers if isinstance(x, RowVerdict)), None)
    paragraphs = [
        f"Proved means that every input {near} of the row has the row's class. "
        "Refuted means that one does not: the counterexample."
        if near
        else "The class is proved to hold when no number moves by as much as the lower bound. "
        "The change that is shown alters it, and moves none by more than the upper bound."
    ]
    paragraphs += census.paragraphs()
    column = "Verdict" if near else "Least move that alters it"
    table, changes = list[dict[str, Any]](), list[pictures.Change]()
    for name, answer in zip(census.names, answers, strict=True):
        if not isinstance(answer, RowVerdict | Radius) or answer.label is None:
            table.append({"Row": name, "Class": "", column: "", "Evidence": str(answer)})
            continue
        outcome, moves = _outcome(answer)
        notes = limit_note(answer.stopped)
        row = answer.model.values(answer.point or ())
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
            changes.append(
                pictures.Change(
                    f"row {name}"[:24], title, _numbers(answer.model, row), words, after
                )
            )
    ends = [end for feature in model.features for end in _ends(feature)] if image else []
    drawn = [
        Picture(
            f"changes{start}",
            "Each row, its counterexample, and their difference: light rises, dark falls.",
            pictures.changes(
                changes[start : start + _ROWS_IN_A_PICTURE], image, min(ends), max(ends)
            ),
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
    return list(map(float, model.codes(values).values()))


def _ends(feature: Feature) -> tuple[float, float]:
    return (float(feature.low), float(feature.high)) if isinstance(feature, Numeric) else (0, 1)
