"""`report`: everything worth knowing about a model, on one page."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from threshproof.conditions.properties import NamedProperty
from threshproof.crosschecker.run import crosscheck
from threshproof.display import sections
from threshproof.display.page import as_html
from threshproof.display.robustness import about_robustness
from threshproof.formats.files import PathLike, write
from threshproof.model.budget import Budget, watcher
from threshproof.model.errors import InputError
from threshproof.model.images import Image
from threshproof.model.model import Model
from threshproof.model.neighbourhood import Neighbourhood
from threshproof.model.rows import Row, Rows
from threshproof.queries.bounds import bounds
from threshproof.queries.common.limits import limited
from threshproof.queries.explain import explain
from threshproof.queries.inspect import inspect
from threshproof.queries.recourse import recourse
from threshproof.queries.robustness import robustness
from threshproof.queries.verify import verify
from threshproof.queries.verify_all import verify_all
from threshproof.results.base import BadRow, Result, Status, Written
from threshproof.results.verdicts import Verdict

MOST_ROWS = 200
_MOST_IMAGES = 12
_CHECKED_ROWS = 2
_DEFAULT_SECONDS = 60


@limited
def report(
    model: Model,
    rows: Any = None,
    *,
    path: PathLike,
    suite: Sequence[NamedProperty] = (),
    frozen: Iterable[str] = (),
    image: tuple[int, int] | None = None,
    epsilon: Any = None,
    flips: int | None = None,
    time_limit: float | None = None,
) -> Written:
    """Write one HTML file: the model, bounds, features, rows, properties and cross-check.

    Rows are drawn as pictures if `image` gives a width and height, if the model's input has an
    image's shape, or if there are 784 unnamed features. With `epsilon` or `flips`, each row is
    verified within them. Grey and colour images otherwise get the least epsilon that alters them.
    The page says where the time limit left an answer partial.
    """
    budget, picture = Budget(time_limit, _DEFAULT_SECONDS), Image.of(model, image)
    is_near = epsilon is not None or flips is not None
    if is_near and rows is None:
        raise InputError("epsilon and flips need the rows to look around")
    if is_near:
        Neighbourhood.of(model, epsilon, flips)  # so that a bad one stops the work at once
    # A reason for a grey image would be nearly all of it, and a network's shares stay wide open.
    is_shaded = picture is not None and not (model.is_binary and picture.channels == 1)
    is_surveyed = model.is_additive or not is_shaded
    batch = Rows(model, [] if rows is None else rows)
    shown = [_row(batch, n) for n in range(min(len(batch), _MOST_IMAGES if picture else MOST_ROWS))]
    drawing = 0.5 + bool(picture) * len(shown) / 8
    budget = budget.within(max(budget.remaining - drawing, budget.remaining / 2))
    watcher.get()(0, 4, "rows")
    about_rows, nearby = [], list[Result]()
    if shown and not is_shaded:
        size = picture and (picture.width, picture.height)
        pairs = _reasons(model, shown, list(frozen), bool(picture), budget.share(2 + is_near))
        about_rows.append(sections.about_rows(model, pairs, len(batch), size))
    if shown and (is_near or is_shaded):
        turn = budget.share(2 if is_surveyed or suite else 1)
        nearby = _nearby(model, shown, epsilon, flips, turn)
        about_rows.append(about_robustness(model, nearby, len(batch), picture))
    watcher.get()(1, 4, "properties and bounds")
    verdicts = verify_all(suite, time_limit=budget.remaining / (3 if is_surveyed else 1))
    page = [*about_rows, *([sections.about_properties(model, verdicts)] if suite else [])]
    answers: list[Result] = [*verdicts, *nearby]
    failures = [str(x) for x in (*verdicts, *nearby) if x.status and isinstance(x, Verdict)]
    is_refuted = any(answer.status == Status.REFUTED for answer in answers)
    if is_surveyed:
        shares = bounds(model, time_limit=min(budget.remaining / 4, 5))
        watcher.get()(2, 4, "features")
        inspection = inspect(model, time_limit=budget.remaining / 3)
        watcher.get()(3, 4, "cross-check")
        good = [row.model.values(row.point) for row in shown if isinstance(row, Row)]
        checked = crosscheck(model, good[:_CHECKED_ROWS] or None, time_limit=budget.remaining)
        surveys = sections.about_bounds(shares), sections.about_features(inspection)
        page = [*surveys, *page, sections.about_crosscheck(checked)]
        answers = [checked, inspection, shares[0], *answers]
        failures += [checked.summary] * (not checked.agree)
        is_refuted |= not checked.agree
    lead = "What this model decides, why, and what has been proved about it."
    write(path, as_html(model.name or "Model report", lead, [sections.about_model(model), *page]))
    errors = [row.error for row in shown if isinstance(row, BadRow)]
    status = Status.BAD_INPUT if errors else Status.REFUTED if is_refuted else Status.ANSWERED
    is_cut = time_limit is not None or budget.spent == "interrupted"
    stopped = next((answer.stopped for answer in answers if answer.stopped and is_cut), None)
    about = "\n".join([*errors, *failures])
    return Written(files=[str(path)], about=about, parts=status, stopped=stopped)


def _row(batch: Rows, number: int) -> Row | BadRow:
    try:
        return replace(batch[number], number=None)
    except InputError as error:
        return BadRow(row=number, error=str(error))


def _reasons(
    model: Model, rows: Sequence[Row | BadRow], frozen: list[str], is_image: bool, budget: Budget
) -> list[tuple[Result, Result]]:
    pairs: list[tuple[Result, Result]] = []
    for row in rows:
        if isinstance(row, BadRow):
            pairs.append((row, row))
            continue
        seconds = budget.remaining / (len(rows) - len(pairs)) / 2
        why = explain(model, row, widen=not is_image and not model.is_binary, time_limit=seconds)
        pairs.append((why, recourse(model, row, frozen=frozen, time_limit=seconds)))
    return pairs


def _nearby(
    model: Model, rows: Sequence[Row | BadRow], epsilon: Any, flips: int | None, budget: Budget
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
