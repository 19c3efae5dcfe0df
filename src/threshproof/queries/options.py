"""The types and the checks of the options that several questions take."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypedDict, get_args

from threshproof.core.errors import InputError, located, no_such, quoted
from threshproof.core.labels import Value
from threshproof.core.numbers import Number, Numberlike, exact, to_integers
from threshproof.model.model import Model
from threshproof.solvers.engines import BuiltIn, has_cp_sat
from threshproof.solvers.program import External

if TYPE_CHECKING:  # numpy is imported only by questions that need it
    import numpy as np


class _Series(Protocol):
    def to_dict(self) -> object: ...


Label: TypeAlias = "Value | np.generic"
"""A class, or a feature's value."""
Amount: TypeAlias = "Numberlike | np.number"
Amounts: TypeAlias = "Mapping[str, Amount]"
"""A number for each of some features, by name."""
Epsilon: TypeAlias = "Amount | Amounts | _Series | Sequence[Any] | np.ndarray[Any, Any]"
"""One number, one for each of some features by name, or an array in the input's shape."""


class BatchOptions(TypedDict, total=False):
    """The keywords of every question about rows."""

    time_limit: float | None
    jobs: int
    id: str | None


def check_engine(engine: str | External, *, takes_auto: bool = False) -> None:
    if isinstance(engine, External):
        engine.check_installed()
    elif engine not in get_args(BuiltIn) and not (takes_auto and engine == "auto"):
        raise no_such("engine", engine, get_args(BuiltIn))
    if engine == "cp-sat" and not has_cp_sat():
        raise InputError('the cp-sat engine needs OR-Tools: pip install "threshproof[cp-sat]"')


def check_count(name: str, value: int | None, least: int) -> None:
    if value is not None and not (hasattr(value, "__index__") and value >= least):
        raise InputError(f"{name} must be a whole number, {least} or more, not {quoted(value)}")


def check_jobs(jobs: int) -> None:
    if jobs == 0:
        raise InputError("jobs must be 1 or more, or -1 for every core")


def check_id(id: str | None, rows: object) -> None:
    if id is not None and rows is None:
        raise InputError("id names a column of the rows, and there are none")


def given(**options: object) -> list[str]:
    """The names of the options that the user has set."""
    return [name for name, value in options.items() if value is not None and value is not False]


def refuse(question: str, others: Collection[str]) -> None:
    """Raises if there are any `others`, which do not go with a question."""
    for other in others:
        raise InputError(f"{question} cannot be combined with {other}")


def whole_costs(model: Model, costs: Amounts | None) -> tuple[list[int] | None, int]:
    """Each feature's cost, 1 unless given, times a common denominator; and that denominator."""
    if not costs:
        return None, 1
    prices: list[Number] = [1] * len(model.features)
    for name, cost in costs.items():
        with located(f"the cost of {quoted(name)}"):
            price = prices[model.scope.index(name)] = exact(cost)
            if price < 0:
                raise InputError("it is negative")
            if price > 10**300:
                raise InputError("it is above the limit of 1e300")
    return to_integers(prices)
