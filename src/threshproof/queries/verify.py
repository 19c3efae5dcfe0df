"""`verify`: prove a property for every input, or refute it with one."""

from collections.abc import Sequence
from typing import Any, TypedDict, Unpack, overload

from threshproof.conditions.claims import stated_property
from threshproof.conditions.effects import Effect
from threshproof.conditions.trees import Condition
from threshproof.formats.files import PathLike
from threshproof.model.budget import Budget
from threshproof.model.errors import InputError, quoted
from threshproof.model.model import Model
from threshproof.model.neighbourhood import Neighbourhood
from threshproof.model.rows import ManyRows, OneRow, Rows
from threshproof.queries.common.engines import check_engine
from threshproof.queries.common.limits import limited
from threshproof.queries.common.verdicts import Choice, decide
from threshproof.results.around import RowVerdict
from threshproof.results.base import Results
from threshproof.results.specs import InstanceVerdict, SpecVerdict
from threshproof.results.verdicts import Verdict


class _AroundOptions(TypedDict, total=False):
    epsilon: Any
    flips: int | None
    id: str | None
    engine: Choice
    time_limit: float | None
    jobs: int


@overload
def verify(
    model: Model,
    condition: Condition | str | None = None,
    *,
    then: Any = None,
    never: Any = None,
    ignores: str | Sequence[str] | None = None,
    increasing: str | None = None,
    decreasing: str | None = None,
    count: bool = True,
    engine: Choice = "auto",
    time_limit: float | None = None,
) -> Verdict: ...
@overload
def verify(  # type: ignore[overload-overlap]
    model: Model, *, around: OneRow, **options: Unpack[_AroundOptions]
) -> RowVerdict: ...
@overload
def verify(
    model: Model, *, around: ManyRows, **options: Unpack[_AroundOptions]
) -> Results[RowVerdict]: ...
@overload
def verify(
    model: Model, *, around: object, **options: Unpack[_AroundOptions]
) -> RowVerdict | Results[RowVerdict]: ...
@overload
def verify(
    model: Any, *, vnnlib: PathLike, engine: Choice = "auto", time_limit: float | None = None
) -> SpecVerdict: ...
@overload
def verify(
    *,
    instances: PathLike,
    output: PathLike | None = None,
    engine: Choice = "auto",
    time_limit: float | None = None,
    jobs: int = 1,
) -> Results[InstanceVerdict]: ...
@limited
def verify(
    model: Any = None,
    condition: Condition | str | None = None,
    *,
    then: Any = None,
    never: Any = None,
    ignores: str | Sequence[str] | None = None,
    increasing: str | None = None,
    decreasing: str | None = None,
    count: bool = True,
    around: Any = None,
    epsilon: Any = None,
    flips: int | None = None,
    id: str | None = None,
    vnnlib: PathLike | None = None,
    instances: PathLike | None = None,
    output: PathLike | None = None,
    engine: Choice = "auto",
    time_limit: float | None = None,
    jobs: int = 1,
) -> Verdict | Results[RowVerdict] | Results[InstanceVerdict]:
    """Whether, for all inputs that meet `condition`, one of these holds:

    - `then`: the class is this one. `never`: it is not.
    - `ignores`: no change to this feature, or to any of a list of them, alters the class.
    - `increasing`, `decreasing`: more of this feature never lowers, or never raises, the class.

    With `count`, a refuted claim about the class comes with bounds on how many inputs break it.
    They are counted when they are first read or printed.

    `around` asks instead whether each of some rows keeps its class for all inputs within `epsilon`
    of it (one number, or a dict by feature), within `flips` changed features, or both. The rows
    share `time_limit`, and the time that one leaves goes to the others.

    `vnnlib` asks whether no input meets a VNN-LIB file, where `model` is an ONNX file or a model
    from one. `instances`, with no model, runs VNN-COMP's list of networks, specs and seconds. It
    keeps its table in `output`, and resumes from that.
    """
    claims = {
        "then": then,
        "never": never,
        "ignores": ignores,
        "increasing": increasing,
        "decreasing": decreasing,
    }
    if engine != "auto":
        check_engine(engine)
    of_a_model = {"condition": condition, "around": around, "epsilon": epsilon, "flips": flips}
    if instances is not None:
        from threshproof.queries.instances import verify_instances

        _refuse("instances", model=model, vnnlib=vnnlib, **of_a_model, **claims)
        return verify_instances(instances, output, engine, time_limit, jobs)
    if output is not None:
        raise InputError("output is for the table of a list of instances")
    if vnnlib is not None and model is not None:
        from threshproof.queries.vnnlib import verify_spec

        _refuse("vnnlib", **of_a_model, **claims)
        return verify_spec(model, vnnlib, engine, Budget(time_limit))
    if not isinstance(model, Model):
        raise InputError(f"verify needs a model, not {quoted(model)}")
    if around is not None:
        from threshproof.queries.around import verify_around

        _refuse("around", condition=condition, **claims)
        near = Neighbourhood.of(model, epsilon, flips)
        return verify_around(Rows(model, around, id), near, engine, time_limit, jobs)
    if epsilon is not None or flips is not None or id is not None:
        raise InputError("epsilon, flips and id need the rows to look around")
    budget = Budget(time_limit)
    verdict = decide(stated_property(model, condition, claims), engine, budget)
    if not count or verdict.verdict != "refuted" or isinstance(verdict.claim, Effect):
        return verdict
    from threshproof.queries.common.violations import counted_later

    return counted_later(verdict, budget)


def _refuse(question: str, **options: Any) -> None:
    if given := [name for name, value in options.items() if value is not None]:
        raise InputError(f"{question} cannot be combined with {given[0]}")
