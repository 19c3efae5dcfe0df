"""The verifiers that can be compared, and the questions as they travel to a run's process."""

import hashlib
import json
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple, get_args

from threshproof.circuit.oracle import Engine
from threshproof.conditions.properties import Outcome, Property
from threshproof.experiments.comparison.methods import Method
from threshproof.experiments.comparison.plain import plain_verdict
from threshproof.formats.document import read_json, write_json
from threshproof.formats.files import PathLike, read_bytes
from threshproof.formats.vnnlib import read_instances
from threshproof.model.budget import Budget, Stopped
from threshproof.model.errors import located
from threshproof.model.model import Model
from threshproof.model.neighbourhood import Neighbourhood
from threshproof.model.numbers import to_text
from threshproof.model.rows import Rows
from threshproof.queries.common.verdicts import Choice, decide

_ROW_SECONDS = 10.0
_LIBRARIES = {
    "sat": ("threshproof.solvers.sat", "python-sat"),
    "smt": ("threshproof.solvers.smt", "z3-solver"),
    "cp-sat": ("ortools.sat.python.cp_model", "ortools"),
}
_SEARCH = ("threshproof.search.network.branching", "numpy")


def _ours(engine: Choice, claim: Property, budget: Budget) -> str:
    found = decide(claim, engine, budget)
    if found.stopped:
        raise Stopped(found.stopped)
    return found.verdict


VERIFIERS = {
    "default": Method(partial(_ours, "auto"), *_SEARCH),
    **{x: Method(partial(_ours, x), *_LIBRARIES.get(x, _SEARCH)) for x in get_args(Engine)},
    "plain-cp-sat": Method(plain_verdict, *_LIBRARIES["cp-sat"]),
}


class Problem(NamedTuple):
    """A question in JSON, with the text of its model unless it names files."""

    name: str
    model: str
    question: str
    seconds: float


def from_instances(path: PathLike) -> Iterator[Problem]:
    @cache
    def digest(file: Path) -> str:  # so that a run is not resumed once its files have changed
        with located(file):
            return hashlib.sha256(read_bytes(file)).hexdigest()

    for instance in read_instances(path):
        files = [file.resolve() for file in instance.paths]
        question = {"files": list(map(str, files)), "digests": list(map(digest, files))}
        name = f"{instance.network} {instance.spec}"
        yield Problem(name, "", json.dumps(question), instance.seconds)


def from_rows(model: Model, rows: Any, epsilon: Any, flips: int | None) -> Iterator[Problem]:
    near, text = Neighbourhood.of(model, epsilon, flips), write_json(model)
    if isinstance(near.epsilon, tuple):
        epsilon = {name: to_text(size) for name, size in near.epsilon}
    elif near.epsilon is not None:
        epsilon = to_text(near.epsilon)
    for number, row in enumerate(Rows(model, rows)):
        question = {"row": row.model.values(row.point), "epsilon": epsilon, "flips": near.flips}
        yield Problem(f"row {number}", text, json.dumps(question), _ROW_SECONDS)


def claim_of(model_text: str, question_text: str) -> Property:
    """What a Problem claims."""
    question = json.loads(question_text)
    if "files" in question:
        from threshproof.queries.vnnlib import verify_spec

        network, spec = question["files"]
        return verify_spec(network, spec, "greedy", Budget(0)).claim  # with no time, it only reads
    model = read_json(model_text)
    row = Rows(model, question["row"])[0]
    near = Neighbourhood.of(model, question["epsilon"], question["flips"]).around(
        row.model, row.point
    )
    return Outcome(near.model, near.inputs, row.model.decide(row.point), always=True)
