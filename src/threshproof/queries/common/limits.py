"""Makes a question's `time_limit` cover all of its work, the preparing of a large model too."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar, cast

from threshproof.model.budget import Stopped, cut_off_after
from threshproof.results.base import Unanswered

P = ParamSpec("P")
R = TypeVar("R")


def limited(question: Callable[P, R]) -> Callable[P, R]:
    """A question that the limit stops before anything is known gives an Unanswered result."""

    @wraps(question)
    def ask(*arguments: P.args, **options: P.kwargs) -> R:
        with cut_off_after(cast(float | None, options.get("time_limit"))) as is_outermost:
            try:
                return question(*arguments, **options)
            except Stopped as stop:
                if not is_outermost:
                    raise
                return cast(R, Unanswered(stopped=stop.limit))

    return ask
