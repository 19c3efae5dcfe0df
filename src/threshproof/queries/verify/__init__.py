"""`verify`: prove a property for every input, or refute it with one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Unpack, overload

from threshproof.conditions.trees import Stated
from threshproof.core.budget import Budget
from threshproof.core.errors import InputError, quoted
from threshproof.formats.files import PathLike
from threshproof.model.model import Model
from threshproof.properties.claims import CLAIMS, stated_property
from threshproof.properties.effects import Effect
from threshproof.queries.choose import Choice
from threshproof.queries.options import BatchOptions, Epsilon, Label, check_engine, given, refuse
from threshproof.queries.run import limited, run_one
from threshproof.queries.trust import names_its_solver
from threshproof.queries.verdicts import decide
from threshproof.results.base import Results
from threshproof.results.robustness import RowVerdict, RowVerdicts
from threshproof.results.verdicts import Verdict
from threshproof.results.vnnlib import InstanceVerdict, SpecVerdict
from threshproof.rows.labels import true_classes
from threshproof.rows.neighbourhoods import Neighbourhood
from threshproof.rows.reader import ManyRows, OneRow, Rows

if TYPE_CHECKING:
    from onnx import ModelProto


class _AroundOptions(BatchOptions, total=False):
    epsilon: Epsilon | None
    flips: int | None
    ignores: str | Sequence[str] | None
    labels: object
    engine: Choice


@overload
def verify(
    model: Model,
    condition: Stated | None = None,
    *,
    then: Label = None,
    never: Label = None,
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
def verify(model: Model, *, around: ManyRows, **options: Unpack[_AroundOptions]) -> RowVerdicts: ...
@overload
def verify(
    model: Model, *, around: object, **options: Unpack[_AroundOptions]
) -> RowVerdict | RowVerdicts: ...
@overload
def verify(
    model: Model | PathLike | ModelProto,
    *,
    vnnlib: PathLike,
    engine: Choice = "auto",
    time_limit: float | None = None,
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
@names_its_solver
def verify(
    model: Model | PathLike | ModelProto | None = None,
    condition: Stated | None = None,
    *,
    then: Label = None,
    never: Label = None,
    ignores: str | Sequence[str] | None = None,
    increasing: str | None = None,
    decreasing: str | None = None,
    count: bool = True,
    around: object = None,
    epsilon: Epsilon | None = None,
    flips: int | None = None,
    labels: object = None,
    id: str | None = None,
    vnnlib: PathLike | None = None,
    instances: PathLike | None = None,
    output: PathLike | None = None,
    engine: Choice = "auto",
    time_limit: float | None = None,
    jobs: int = 1,
) -> Verdict | RowVerdicts | Results[InstanceVerdict]:
    """Prove a claim for every input that meets `condition`, or refute it with a counterexample.

    The condition is a text, a tree from `col`, or a dict of values such as a reason.
    State exactly one claim:

    - `then`: the class is this one. `never`: it is not.
    - `ignores`: no change to this feature, or to any of a list of them, alters the class.
    - `increasing`, `decreasing`: more of this feature never lowers, or never raises, the class.

    With `count`, a refuted claim about the class comes with bounds on how many inputs break it.
    They are counted when they are first read or printed.

    Or ask one of these instead:

    - `around`: whether each of these rows keeps its class for all inputs within `epsilon` of it
      (one number, a dict by feature, or an array in the input's shape), within `flips` changed
      features, or both. The rows share the time, and what one leaves goes to the others. `id` is
      the column that names each row. With `labels`, the rows' true classes or the column that has
      them, the results have `accuracy` and `certified_accuracy`.
    - `around` with `ignores`: whether each row keeps its class when only those features change.
      It is "vacuous" for a row in which the rules let none of them change.
    - `vnnlib`: whether no input meets this VNN-LIB file. `model` is then an ONNX file, or a model
      that was imported from one.
    - `instances`: run this VNN-COMP list of networks, specs and seconds, with no `model`. The table
      of verdicts is kept in the file `output`, and a later run resumes from it.

    `engine` is the solver that answers, and `time_limit` is the seconds for the whole call. `jobs`
    is the number of worker processes for rows or instances, or -1 for every core.
    """
    claims = dict(zip(CLAIMS, (then, never, ignores, increasing, decreasing), strict=True))
    check_engine(engine, takes_auto=True)
    stated = given(condition=condition) + [kind for kind in claims if claims[kind] is not None]
    near = given(around=around, epsilon=epsilon, flips=flips, labels=labels)
    if instances is not None:
        from threshproof.queries.verify.instances import verify_instances

        refuse("instances", given(model=model, vnnlib=vnnlib) + stated + near)
        return verify_instances(instances, output, engine, time_limit, jobs)
    if output is not None:
        raise InputError("output is for the table of a list of instances")
    if vnnlib is not None and model is not None:
        from threshproof.queries.verify.vnnlib import verify_spec

        refuse("vnnlib", stated + near)
        return run_one(partial(verify_spec, model, vnnlib, engine), time_limit)
    if not isinstance(model, Model):
        raise InputError(f"verify needs a model, not {quoted(model)}")
    if around is not None:
        from threshproof.queries.verify.around import AroundRequest

        refuse("around", [kind for kind in stated if kind != "ignores"])
        request = AroundRequest(Neighbourhood.of(model, epsilon, flips, ignores), engine)
        around = list(around) if isinstance(around, Iterator) else around  # to be read twice
        rows = Rows(model, around, id)
        classes = None if labels is None else true_classes(rows, around, labels)
        return request.of_rows(rows, classes, time_limit, jobs)
    if labels is not None:
        raise InputError("labels need the rows to look around")
    if near or id is not None:
        raise InputError("epsilon, flips and id need the rows to look around")
    return run_one(partial(_of_claim, model, condition, claims, count, engine), time_limit)


def _of_claim(
    model: Model,
    condition: Stated | None,
    claims: dict[str, Any],
    count: bool,
    engine: Choice,
    budget: Budget,
) -> Verdict:
    verdict = decide(stated_property(model, condition, claims), engine, budget)
    if not count or verdict.verdict != "refuted" or isinstance(verdict.claim, Effect):
        return verdict
    from threshproof.queries.violations import counted_later

    return counted_later(verdict, budget)
