"""`report`: everything worth knowing about a model, on one page."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from threshproof.checker.claims import digest
from threshproof.circuit.bins import EndlessBinError
from threshproof.circuit.decisions import predict
from threshproof.core.budget import Budget, watcher
from threshproof.core.errors import InputError
from threshproof.core.labels import Value
from threshproof.core.wording import plural, row_name
from threshproof.crosschecker.run import crosscheck
from threshproof.display import sections
from threshproof.display.model_section import about_points, about_scope, introduction
from threshproof.display.page import as_html
from threshproof.display.row_sections import Census, about_decisions, about_robustness, about_rows
from threshproof.formats.files import PathLike, write
from threshproof.model.document import to_document
from threshproof.model.model import Model
from threshproof.properties.outcomes import NamedProperty
from threshproof.queries.bounds import bounds
from threshproof.queries.explain import explain
from threshproof.queries.inspect import inspect
from threshproof.queries.options import Epsilon
from threshproof.queries.recourse import recourse
from threshproof.queries.robustness import robustness
from threshproof.queries.run import limited
from threshproof.queries.verify import verify
from threshproof.queries.verify_all import verify_all
from threshproof.results.base import BadRow, Result, Status, Written
from threshproof.results.explanations import Explanation
from threshproof.results.shares import Bounds
from threshproof.results.verdicts import Verdict
from threshproof.rows.images import Image
from threshproof.rows.neighbourhoods import Neighbourhood
from threshproof.rows.reader import ManyRows, OneRow, Row, Rows

_MOST_ROWS, _MOST_FOR_A_NETWORK, _MOST_IMAGES = 1000, 200, 12
_MOST_FITTED_CELLS = 10**6
_MANY_FEATURES = 1000
_CARD_FACTORS = 4
_USEFUL_SECONDS = 0.05
_PRECISION = 0.95
_CHECKED_ROWS = 2
_FEW_ERRORS = 20
_DEFAULT_SECONDS = 60


@limited
def report(
    model: Model,
    rows: "OneRow | ManyRows | None" = None,
    *,
    path: PathLike,
    suite: Sequence[NamedProperty] = (),
    frozen: Iterable[str] = (),
    image: tuple[int, int] | None = None,
    epsilon: "Epsilon | None" = None,
    flips: int | None = None,
    top: int | None = None,
    id: str | None = None,
    time_limit: float | None = None,
) -> Written:
    """Write one HTML file: what was refuted, proved and left open, then the evidence and the scope.

    Rows are drawn as pictures if `image` gives a width and height, if the model's input has an
    image's shape, or if there are 784 unnamed features. With `epsilon` or `flips`, each row is
    verified within them. Grey and colour images otherwise get the least epsilon that alters them.
    Those are drawn with a reason of precision 0.95.
    Rows go by their `id`, and have `top` factors as in `explain`: four for a scorecard, unless
    that is given. Each part says what it covered, and what the time limit cut short.
    """
    budget, picture = Budget(time_limit, _DEFAULT_SECONDS), Image.of(model, image)
    is_near = epsilon is not None or flips is not None
    if is_near and rows is None:
        raise InputError("epsilon and flips need the rows to look around")
    if is_near:
        Neighbourhood.of(model, epsilon, flips)  # so that a bad one stops the work at once
    # A certain reason for a grey image is nearly all of it, and a network's shares stay wide open.
    is_shaded = picture is not None and not (model.scope.is_binary and picture.channels == 1)
    is_surveyed = model.is_additive or not is_shaded
    if rows is None and (id is not None or top is not None):
        raise InputError("id and top are about rows, and there are none")
    if top is not None and len(model.classes) > 2:
        raise InputError("a report has factors for two classes only; ask explain for them")
    batch, frozen = Rows(model, [] if rows is None else rows, id), list(frozen)
    is_light = model.is_additive and len(model.features) <= _MANY_FEATURES
    most = _MOST_IMAGES if picture else _MOST_ROWS if is_light else _MOST_FOR_A_NETWORK
    faults: dict[int, str] = {}
    classes = predict(batch, faults).tolist() if len(batch) else []
    shown = [_row(batch, number, faults) for number in range(min(len(batch), most))]
    names = [row_name(n, batch.ids[n] if batch.ids else None) for n in range(len(shown))]
    census = Census(names, classes, faults)
    drawing = 0.5 + bool(picture) * len(shown) / 8
    budget = budget.within(max(budget.remaining - drawing, budget.remaining / 2))
    watcher.get()(0, 4, "rows")
    of_rows, nearby = [], list[Result]()
    if shown and not is_shaded:
        size = picture and (picture.width, picture.height)
        top = _CARD_FACTORS if top is None and model.cutoff is not None else top
        asked = {"top": top, "widen": not picture and not model.scope.is_binary}
        if model.source and model.source.vectorizer and top is None:
            asked = {"active": True}  # a certain reason would list thousands of absent words
        pairs = _reasons(model, shown, classes, frozen, asked, budget.share(2 + is_near))
        of_rows.append(about_rows(model, pairs, census, frozen, size))
    if shown and (is_near or is_shaded):
        turn = budget.share(2 if is_surveyed or suite else 1)
        likely = _likely(model, shown, turn.share(2)) if is_shaded else [None] * len(shown)
        nearby = _nearby(model, shown, epsilon, flips, turn)
        of_rows.append(about_robustness(model, nearby, likely, census, picture))
    watcher.get()(1, 4, "properties and bounds")
    verdicts = verify_all(suite, time_limit=budget.remaining / (3 if is_surveyed else 1))
    page = [about_decisions(model, census)] if shown else []
    page += [sections.about_properties(model, verdicts)] if suite else []
    page += of_rows
    omitted = ["Properties: none were given."] * (not suite)
    omitted += ["Rows: none were given."] * (not shown)
    answers: list[Result] = [*verdicts, *nearby]
    failures = [str(x) for x in (*verdicts, *nearby) if x.status and isinstance(x, Verdict)]
    is_refuted = any(answer.status == Status.REFUTED for answer in answers)
    unfinished = None
    if is_surveyed:
        shares, refusal = _of_all_inputs(model, budget)
        fitted = _under_the_frequencies(model, batch, faults, budget)
        watcher.get()(2, 4, "features")
        inspection = inspect(model, time_limit=budget.remaining / 3)
        watcher.get()(3, 4, "cross-check")
        good = [row.scope.values(row.point) for row in shown if isinstance(row, Row)]
        checked = crosscheck(model, good[:_CHECKED_ROWS] or None, time_limit=budget.remaining)
        checked = replace(checked, total=len(batch)) if good else checked
        labels = [label for n, label in enumerate(census.labels) if n not in faults]
        page += [
            sections.about_features(inspection),
            sections.about_bounds(shares, fitted, labels, refusal),
            sections.about_crosscheck(checked),
        ]
        answers = [checked, inspection, *shares[:1], *fitted[:1], *answers]
        unfinished = inspection.stopped if inspection.unfinished else None
        failures += inspection.about_unfinished
        failures += [checked.summary] * (not checked.agree)
        is_refuted |= not checked.agree
    else:
        omitted.append("The features' influence, the classes' shares and the cross-check.")
    page += [about_points(model)] if model.is_additive or model.has_steps else []
    page.append(about_scope(model, digest(to_document(model))))
    write(path, as_html(model.name or "Model report", introduction(model), page, omitted))
    errors = [faults[number] for number in sorted(faults)]
    if len(errors) > _FEW_ERRORS:
        errors[_FEW_ERRORS:] = [f"... and {len(errors) - _FEW_ERRORS:,} more bad rows"]
    status = Status.BAD_INPUT if errors else Status.REFUTED if is_refuted else Status.ANSWERED
    is_cut = time_limit is not None or budget.spent == "interrupted"
    stopped = next((answer.stopped for answer in answers if answer.stopped and is_cut), unfinished)
    about = "\n".join([*errors, *failures])
    return Written(files=[str(path)], about=about, parts=status, stopped=stopped)


def _row(batch: Rows, number: int, faults: Mapping[int, str]) -> Row | BadRow:
    if number in faults:
        return BadRow(row=number, error=faults[number])
    return replace(batch[number], number=None)


def _seconds_for_bounds(model: Model, budget: Budget) -> float:
    """A network's bounds take all the time that they get, and gain little from more."""
    return min(budget.remaining / 4, 5 if model.is_additive or model.has_steps else 2)


def _of_all_inputs(model: Model, budget: Budget) -> tuple[Sequence[Bounds], str]:
    """The classes' shares of all inputs, or why there are none."""
    try:
        return bounds(model, time_limit=_seconds_for_bounds(model, budget)), ""
    except EndlessBinError as error:
        return [], str(error)


def _under_the_frequencies(
    model: Model, batch: Rows, faults: Mapping[int, str], budget: Budget
) -> Sequence[Bounds]:
    """The classes' probabilities if each feature by itself followed its frequencies in the rows."""
    good = [number for number in range(len(batch)) if number not in faults]
    used = good[: _MOST_FITTED_CELLS // (len(model.features) + 1) + 1]
    if not used:
        return []
    rows = [row.scope.values(row.point) for row in map(batch.__getitem__, used)]
    shares = bounds(model, distribution=rows, time_limit=_seconds_for_bounds(model, budget))
    words = f"the {'first ' * (len(used) < len(good))}{plural(len(used), 'row')}"
    words += " that could be read" * bool(faults)
    return [replace(x, measure=x.measure and replace(x.measure, fitted=words)) for x in shares]


def _reasons(
    model: Model,
    rows: Sequence[Row | BadRow],
    labels: Sequence[Value],
    frozen: list[str],
    asked: Any,
    budget: Budget,
) -> list[tuple[Result, Result]]:
    """Nothing says which class is the good one, so every row gets a change to another."""
    pairs: list[tuple[Result, Result]] = []
    for row, label in zip(rows, labels, strict=False):
        if isinstance(row, BadRow):
            pairs.append((row, row))
            continue
        share = max(budget.remaining / (len(rows) - len(pairs)), _USEFUL_SECONDS)
        seconds = min(share, budget.remaining) / 2
        why = explain(model, row, **asked, time_limit=seconds)
        others = [other for other in model.classes if other != label]
        goal = others[0] if len(others) == 1 else None
        pairs.append((why, recourse(model, row, label=goal, frozen=frozen, time_limit=seconds)))
    return pairs


def _likely(model: Model, rows: Sequence[Row | BadRow], budget: Budget) -> list[Explanation | None]:
    """A short reason for each row, as far as time allows. One that is cut short is of no use."""
    reasons: list[Explanation | None] = []
    for row in rows:
        why: Any = None
        if isinstance(row, Row) and not budget.spent:
            with suppress(EndlessBinError):
                why = explain(model, row, precision=_PRECISION, time_limit=budget.remaining)
        reasons.append(why if why and why.reasons and not why.stopped else None)
    return reasons


def _nearby(
    model: Model,
    rows: Sequence[Row | BadRow],
    epsilon: "Epsilon | None",
    flips: int | None,
    budget: Budget,
) -> list[Result]:
    answers: list[Any] = []
    for row in rows:
        seconds = budget.remaining / (len(rows) - len(answers))
        if isinstance(row, BadRow):
            answers.append(row)
        elif epsilon is None and flips is None:
            answers.append(robustness(model, row, norm="inf", time_limit=seconds))
        else:
            found = verify(model, around=row, epsilon=epsilon, flips=flips, time_limit=seconds)
            answers.append(replace(found, row=len(answers)))
    return answers
