"""A run in the race of encodings: write the CNF, and have a SAT solver answer it."""

import json
import time
from collections.abc import Callable
from functools import partial

from threshproof.core.budget import Budget
from threshproof.encoding.clauses import ENCODINGS, CnfEncoding
from threshproof.experiments.comparison.runs import Method
from threshproof.model.model import Model
from threshproof.queries.encode import encode
from threshproof.solvers.cnf_solutions import timed_count

MOST_SOLUTIONS = 1000
"""One input of a class is found at once in any encoding, so the solver lists up to so many."""


def _encode_and_solve(
    encoding: CnfEncoding, model: Model, question: str, tell: Callable[..., None], budget: Budget
) -> None:
    """Tells the size first, so that it is known even if the solver runs out of time."""
    if question:
        near = json.loads(question)
        write = partial(encode, model, around=near.pop("row"), **near)
    else:
        write = partial(encode, model, label=model.classes[-1])
    # Every encoding starts with the variables of the OPB file, which has a solution for each input.
    shared = int(write(to="opb", time_limit=budget.remaining).split(maxsplit=3)[2])
    started = time.perf_counter()
    text = write(to="cnf", encoding=encoding, time_limit=budget.remaining)
    seconds = time.perf_counter() - started
    header, *lines = (line for line in text.splitlines() if not line.startswith("c"))
    variables, clauses = map(int, header.split()[2:])
    tell(answer={"variables": variables, "clauses": clauses, "encode seconds": seconds})
    cnf = (list(map(int, line.split()[:-1])) for line in lines)
    found, seconds = timed_count(cnf, shared, 1 if question else MOST_SOLUTIONS, budget)
    tell(answer={"solutions": found, "solve seconds": seconds})


ENCODERS: dict[str, Method[None]] = {
    name: Method(
        partial(_encode_and_solve, name), "threshproof.solvers.cnf_solutions", "python-sat"
    )
    for name in ENCODINGS
}
