"""A proof by the user's own solver is only as good as that solver, and its answer says so."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from threshproof.results.base import Results
from threshproof.solvers.program import External

P = ParamSpec("P")
R = TypeVar("R")


def attributed(answer: Any, engine: object) -> Any:
    """A result, or each of several, with the program that its proof rests on, if there is one."""
    if not isinstance(engine, External):
        return answer
    if not isinstance(answer, Results):
        return answer.resting_on(str(engine))
    return answer.mapped(lambda item: attributed(item, engine))


def names_its_solver(question: Callable[P, R]) -> Callable[P, R]:
    """For every public question that takes `engine`."""

    @wraps(question)
    def ask(*arguments: P.args, **options: P.kwargs) -> R:
        answer: R = attributed(question(*arguments, **options), options.get("engine"))
        return answer

    return ask
