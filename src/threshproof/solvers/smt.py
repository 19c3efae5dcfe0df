"""The SMT engine: Z3 over the same SMT-LIB text that `encode` writes.

Numbers reach Z3 as text, at any size. Its own pseudo-Boolean operators stop at 32 bits.
"""

import math
import re
from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from functools import partial
from typing import Any

import z3

from threshproof.circuit.problem import Problem
from threshproof.core.axes import Ball, Box, Domain, Point, contains
from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.core.errors import InternalError
from threshproof.core.numbers import Number
from threshproof.encoding.smtlib import Script
from threshproof.solvers.blocking import BlockingSolver
from threshproof.solvers.waiting import watched

_SLICE_SECONDS = 60
_MOST_MEGABYTES = 2048
_WIDE = 40
# Reading a model's text is thirty times as fast as asking for each value.
_DEFINITION = re.compile(r"\(define-fun x(\d+) \(\) \w+\s+(true|false|[-(/ \n0-9.]+)")


class SmtSolver(BlockingSolver):
    """A wide sum is first solved over the reals.

    That refutes most empty regions at once, and its solutions are corners that seldom need more
    than rounding.
    """

    name = "smt"

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._circuit = problem.circuit
        self._sessions: list[_Session] = []
        self._blocked: list[Box] = []

    def _started(self, budget: Budget) -> list["_Session"]:
        if not self._sessions:
            circuit = self._circuit
            is_wide = any(len(g.slopes) + 3 * len(g.tables) > _WIDE for g in circuit.gates)
            is_shallow = not any(link.links for gate in circuit.gates for link in gate.links)
            relaxations = [True, False] if is_wide and is_shallow else [False]
            self._sessions = [_Session(Script(circuit, budget, relaxed=r), r) for r in relaxations]
        return self._sessions

    def block(self, box: Box, budget: Budget) -> None:
        self._blocked.append(box)
        session = self._started(budget)[-1]
        inside = " ".join(session.script.within(*item) for item in box.items())
        session.add(f"(assert (not (and true {inside})))")

    def search(self, box: Box, budget: Budget, ball: Ball | None) -> Point | None:
        for session in self._started(budget):
            while (codes := session.solve(box, ball, budget)) is not None:
                for point in self._roundings(codes):
                    if self._circuit.holds(point, box, ball) and not self._is_blocked(point):
                        return point
                if session is not self._sessions[-1]:
                    break
                self._exclude_gaps(session, codes)
            else:
                return None
        raise Stopped(Limit.METHOD)

    def _is_blocked(self, point: Point) -> bool:
        return any(all(contains(d, point[f]) for f, d in box.items()) for box in self._blocked)

    def _roundings(self, codes: list[Number]) -> Iterator[Point]:
        for way in ("nearest", "floor", "ceil"):
            yield tuple(
                code if isinstance(code, int) and axis.dtype == "int" else getattr(axis, way)(code)
                for axis, code in zip(self._circuit.axes, codes, strict=True)
            )

    def _exclude_gaps(self, session: "_Session", codes: list[Number]) -> None:
        """Z3's reals include those between two floats, which are not inputs."""
        gaps = [
            (feature, axis.domain[0][0], axis.floor(code), axis.ceil(code), axis.domain[-1][1])
            for feature, (axis, code) in enumerate(zip(self._circuit.axes, codes, strict=True))
            if axis.floor(code) != code
        ]
        if not gaps:
            raise InternalError("Z3 gave a solution that does not pass the circuit")
        for feature, least, below, above, most in gaps:
            session.add(
                f"(assert {session.script.within(feature, ((least, below), (above, most)))})"
            )


class _Session:
    """One Z3 solver, with a guard variable for each domain and ball that it is asked about."""

    def __init__(self, script: Script, relaxed: bool) -> None:
        self.script = script
        self._context = z3.Context()
        self._solver = new_solver(self._context, older_simplex=relaxed)
        self._unread = list(script.lines)
        self._guards: dict[tuple[int, Domain] | Ball, Any] = {}

    def add(self, line: str) -> None:
        self._unread.append(line)

    def _guard(self, key: tuple[int, Domain] | Ball) -> Any:
        if key not in self._guards:
            name = f"q{len(self._guards)}"
            formula = self.script.near(key) if isinstance(key, Ball) else self.script.within(*key)
            self.add(f"(declare-const {name} Bool) (assert (=> {name} {formula}))")
            self._guards[key] = z3.Bool(name, self._context)
        return self._guards[key]

    def solve(self, box: Box, ball: Ball | None, budget: Budget) -> list[Number] | None:
        guards = [*map(self._guard, box.items()), *([self._guard(ball)] if ball else [])]
        while self._unread:
            budget.check()
            self._solver.from_string("\n".join(self._unread[:20]))
            del self._unread[:20]
        while True:
            budget.check()
            self._solver.set("timeout", int(min(budget.remaining, _SLICE_SECONDS) * 1000) + 1)
            check = partial(self._solver.check, *guards)  # it keeps its own time and memory
            answer = watched(check, self._context.interrupt, Budget(math.inf, watch_memory=False))
            if answer == z3.unsat:
                return None
            if answer == z3.sat:
                found = dict(_DEFINITION.findall(self._solver.model().sexpr()))
                axes = enumerate(self.script.circuit.axes)
                return [
                    _number(found.get(str(f)), box.get(f, axis.domain), ball and ball.centre[f])
                    for f, axis in axes
                ]
            if self._solver.reason_unknown() not in ("timeout", "canceled"):
                raise stopped_by(self._solver)


def new_solver(context: Any, *, older_simplex: bool) -> Any:
    solver = z3.SimpleSolver(ctx=context)
    solver.set("max_memory", _MOST_MEGABYTES)
    solver.set("ctrl_c", False)  # its own handler can swallow the signal
    if older_simplex:
        solver.set("arith.solver", 2)  # it is far quicker on huge weights
    return solver


def stopped_by(solver: Any) -> Stopped:
    """The limit behind an answer of "unknown"."""
    return Stopped(Limit.MEMORY if "memory" in solver.reason_unknown() else Limit.METHOD)


def _number(text: str | None, domain: Domain, centre: Number | None) -> Number:
    """A value as Z3 prints it, such as `(- (/ 1.0 3.0))`. It prints none where any will do."""
    if text is None:
        return centre if centre is not None and contains(domain, centre) else domain[0][0]
    if text in ("true", "false"):
        return int(text == "true")
    top, *bottom = (int(Decimal(digits)) for digits in re.findall(r"[0-9.]+", text))
    value = Fraction(-top if "-" in text else top, *bottom)
    return value.numerator if value.denominator == 1 else value
