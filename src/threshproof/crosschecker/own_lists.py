"""The user's own lists of reasons, from a function, a dict, or `explain`'s JSON."""

from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from typing import Any, TypeAlias

from threshproof.core.budget import Budget
from threshproof.core.errors import InputError, located, quoted
from threshproof.core.numbers import Number
from threshproof.formats.files import parse_json, read_text
from threshproof.model.model import Model
from threshproof.results.base import Results
from threshproof.results.explanations import Explanation

Listed: TypeAlias = Iterable[Mapping[str, Any]] | Explanation
Against: TypeAlias = (
    Callable[[Any, Any], Listed] | Mapping[Any, Any] | Results[Explanation] | str | PathLike[str]
)
Codes: TypeAlias = dict[int, Number]

_NOT_OF_A_CLASS = ("row", "rather_than", "flips", "epsilon", "precision")


def lists_of(model: Model, against: Against, budget: Budget) -> list[list[Codes]]:
    """Each class's reasons, in the user's order. A class that is left out has none."""
    if callable(against):
        return [_read(model, label, against(model, label), budget) for label in model.classes]
    if isinstance(against, str | PathLike):
        with located(against):
            return _from_data(model, parse_json(read_text(against), exactly=False), budget)
    return _from_data(model, against.to_json() if isinstance(against, Results) else against, budget)


def _from_data(model: Model, data: object, budget: Budget) -> list[list[Codes]]:
    if not isinstance(data, Mapping):
        raise InputError(
            "expected a function, a dict from each class to its reasons, or explain's JSON, "
            f"not {quoted(data)}"
        )
    is_explained = "results" in data and "results" not in model.classes
    lists: dict[int, list[Codes]] = {}
    for label, reasons in _entries(data["results"]) if is_explained else data.items():
        if (own := model.class_index(label)) in lists:
            raise InputError(f"class {quoted(label)} has two lists")
        lists[own] = _read(model, label, reasons, budget)
    return [lists.get(own, []) for own in range(len(model.classes))]


def _entries(results: object) -> Iterable[tuple[Any, Any]]:
    if not isinstance(results, list):
        raise InputError(f'"results" must be a list, not {quoted(results)}')
    for number, entry in enumerate(results, 1):
        if not isinstance(entry, Mapping) or not {"class", "reasons"} <= entry.keys():
            raise InputError(f'result {number} needs a "class" and its "reasons"')
        if entry.get("kind", "reason") != "reason" or any(key in entry for key in _NOT_OF_A_CLASS):
            raise InputError(f"result {number} is about a row; run explain with no rows")
        yield entry["class"], entry["reasons"]


def _read(model: Model, label: Any, reasons: object, budget: Budget) -> list[Codes]:
    if isinstance(reasons, Explanation):
        reasons = reasons.reasons
    if not isinstance(reasons, Iterable) or isinstance(reasons, str | Mapping):
        raise InputError(f"class {quoted(label)}: expected a list of dicts, not {quoted(reasons)}")
    found = []
    for number, reason in enumerate(reasons, 1):
        budget.check()
        with located(f"class {quoted(label)}, reason {number}"):
            found.append(_codes(model, reason))
    return found


def _codes(model: Model, reason: object) -> Codes:
    if not isinstance(reason, Mapping):
        raise InputError(f"expected a dict from feature to value, not {quoted(reason)}")
    codes = model.scope.codes(reason)
    for feature, code in codes.items():
        if not model.scope.axes[feature].has(code):
            name = model.names[feature]
            raise InputError(f"feature {quoted(name)}: {quoted(reason[name])} is out of its range")
    return codes
