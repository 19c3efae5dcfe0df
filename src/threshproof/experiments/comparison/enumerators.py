"""The enumerators that can be compared. Each lists the reasons of one class of a model."""

import base64
import pickle
import sys
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, TypeAlias

from joblib import wrap_non_picklable_objects

from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.core.errors import InputError, located
from threshproof.experiments.comparison.runs import Method
from threshproof.model.model import Model
from threshproof.queries.explain.reasons import ReasonRequest
from threshproof.results.explanations import Explanation
from threshproof.search.listing import Wanted
from threshproof.solvers.engines import Engine

Enumerator: TypeAlias = Callable[[Model, Any], Any]
"""A user's function. Given a model and a class, it gives that class's reasons as dicts."""


def _by_engine(engine: Engine, model: Model, label: Any, budget: Budget) -> Explanation:
    request = ReasonRequest(Wanted(k=None), engine=engine)
    answer = request.of_class(model, model.class_index(label), budget)
    if not answer.complete:
        raise Stopped(answer.stopped or Limit.METHOD)
    return answer


ENUMERATORS: dict[str, Method[Explanation]] = {
    "greedy": Method(partial(_by_engine, "greedy"), "threshproof.greedy.solver"),
    "sat": Method(partial(_by_engine, "sat"), "threshproof.solvers.sat", "python-sat"),
    "smt": Method(partial(_by_engine, "smt"), "threshproof.solvers.smt", "z3-solver"),
    "cp-sat": Method(partial(_by_engine, "cp-sat"), "ortools.sat.python.cp_model", "ortools"),
}


def packed(name: str, function: Enumerator, model: Model) -> str:
    """A function and its model as text. It goes only to a run's process, and is never stored.

    Lambdas and the functions of a script or notebook travel by value. Others are imported there,
    so the search path goes too.
    """
    try:
        call = pickle.dumps(wrap_non_picklable_objects(partial(function, model), False))
    except Exception as error:
        raise InputError(
            f"the method {name} cannot be sent to another process: {error}; "
            "make that object inside the function"
        ) from None
    return base64.b64encode(pickle.dumps((sys.path, call))).decode()


def unpacked(text: str) -> Callable[[Any], Any]:
    """What `packed` made, as a function of the class."""
    sys.path[:], call = pickle.loads(base64.b64decode(text))
    function: Callable[[Any], Any] = pickle.loads(call)
    return function


def reasons_in(answer: object) -> list[Any]:
    """A generator does its work here."""
    if isinstance(answer, Explanation):
        return list(answer.reasons)
    if not isinstance(answer, Iterable) or isinstance(answer, str | Mapping):
        raise InputError(f"it returned {type(answer).__name__}, not a list of dicts")
    return list(answer)


def as_keys(model: Model, label: Any, reasons: Iterable[Any]) -> list[str]:
    """Each reason as text, such as "0=1 4=0", which is the same however it was written."""
    keys = []
    for number, reason in enumerate(reasons, 1):
        with located(f"class {label}, reason {number}"):
            if not isinstance(reason, Mapping):
                raise InputError(f"it is {type(reason).__name__}, not a dict")
            codes = sorted(model.scope.codes(reason).items())
        keys.append(" ".join(f"{feature}={code}" for feature, code in codes))
    return keys


def from_key(model: Model, key: str) -> Mapping[str, Any]:
    pairs = (literal.split("=") for literal in key.split())
    codes = {int(feature): int(code) for feature, code in pairs}
    return model.scope.values(codes, codes)
