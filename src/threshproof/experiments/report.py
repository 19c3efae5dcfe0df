"""`report`: everything worth knowing about a model, on one page."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from threshproof.conditions.properties import NamedProperty
from threshproof.crosschecker.run import crosscheck
from threshproof.display import sections
from threshproof.display.page import as_html
from threshproof.formats.files import PathLike, write
from threshproof.model.budget import Budget, watcher
from threshproof.model.errors import InputError
from threshproof.model.features import unnamed
from threshproof.model.model import Model
from threshproof.model.rows import Rows
from threshproof.queries.bounds import bounds
from threshproof.queries.common.limits import limited
from threshproof.queries.explain import explain
from threshproof.queries.inspect import inspect
from threshproof.queries.recourse import recourse
from threshproof.queries.verify_all import verify_all
from threshproof.results.base import BadRow, Result, Status, Written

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
    time_limit: float | None = None,
) -> Written:
    """Write one HTML file: the model, bounds, features, rows, properties and cross-check.

    Rows are drawn as pictures if `image` gives a width and height, or if there are 784 unnamed
    binary features. The page says where the time limit left an answer partial.
    """
    budget, frozen = Budget(time_limit, _DEFAULT_SECONDS), list(frozen)
    if image is None and model.takes_bits and model.names == tuple(f.name for f in unnamed(784)):
        image = (28, 28)
    if image and (math.prod(image) != len(model.features) or not model.is_binary):
        raise InputError(
            f"an image of {image[0]}x{image[1]} needs {math.prod(image)} binary features"
        )
    batch = Rows(model, [] if rows is None else rows)
    shown = min(len(batch), _MOST_IMAGES if image else MOST_ROWS)
    budget = budget.within(
        max(budget.remaining - 0.5 - bool(image) * shown / 8, budget.remaining / 2)
    )  # drawing
    pairs: list[tuple[Result, Result]] = []
    good, for_rows = [], budget.share(2)
    watcher.get()(0, 4, "rows")
    for number in range(shown):
        try:
            row = replace(batch[number], number=None)
        except InputError as error:
            pairs.append((BadRow(row=number, error=str(error)),) * 2)
            continue
        good.append(row.model.values(row.point))
        seconds = for_rows.remaining / (shown - number) / 2
        why = explain(model, row, widen=not image and not model.is_binary, time_limit=seconds)
        pairs.append((why, recourse(model, row, frozen=frozen, time_limit=seconds)))
    watcher.get()(1, 4, "properties and bounds")
    verdicts = verify_all(suite, time_limit=budget.remaining / 3)
    shares = bounds(model, time_limit=min(budget.remaining / 4, 5))
    watcher.get()(2, 4, "features")
    inspection = inspect(model, time_limit=budget.remaining / 3)
    watcher.get()(3, 4, "cross-check")
    checked = crosscheck(model, good[:_CHECKED_ROWS] or None, time_limit=budget.remaining)
    page = [
        sections.about_model(model),
        sections.about_bounds(shares),
        sections.about_features(inspection),
    ]
    page += [sections.about_rows(model, pairs, len(batch), image)] if pairs else []
    page += [sections.about_properties(model, verdicts)] if suite else []
    lead = "What this model decides, why, and what has been proved about it."
    write(
        path,
        as_html(model.name or "Model report", lead, [*page, sections.about_crosscheck(checked)]),
    )
    errors = [why.error for why, _ in pairs if isinstance(why, BadRow)]
    is_refuted = not checked.agree or any(verdict.verdict == "refuted" for verdict in verdicts)
    status = Status.BAD_INPUT if errors else Status.REFUTED if is_refuted else Status.ANSWERED
    notes = [
        *errors,
        *(str(verdict) for verdict in verdicts if verdict.status),
        *[checked.summary] * (not checked.agree),
    ]
    is_cut = time_limit is not None or budget.spent == "interrupted"
    stopped = next(
        (r.stopped for r in (checked, inspection, shares[0], *verdicts) if r.stopped), None
    )
    return Written(
        files=[str(path)], about="\n".join(notes), parts=status, stopped=stopped if is_cut else None
    )
