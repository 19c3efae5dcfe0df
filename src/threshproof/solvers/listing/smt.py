"""The formula as linear arithmetic for Z3. Numbers reach it as text, at any size.

Each Boolean is tied to a real that is 0 or 1, so the simplex method bounds the sum before all the
Booleans have values.
"""

import threading
from collections.abc import Iterator
from functools import partial

import z3

from threshproof.core.budget import Budget
from threshproof.core.numbers import to_text
from threshproof.solvers.listing.formula import Chosen, Formula, Lister
from threshproof.solvers.smt import new_solver, stopped_by
from threshproof.solvers.waiting import watched


def _extend(found: list[Chosen], formula: Formula, count: int, budget: Budget) -> None:
    context, is_stopped = z3.Context(), threading.Event()
    solver = new_solver(context, older_simplex=True)
    solver.from_string("\n".join(_lines(formula)))
    literals = [z3.Bool(f"x{place}", context) for place in range(len(formula.weights))]
    negations = [z3.Not(literal) for literal in literals]
    declarations = [literal.decl() for literal in literals]
    # The C interface takes a fraction of the time of the Python objects around it.
    ref, true = context.ref(), z3.BoolVal(True, context)

    def block(chosen: Chosen) -> None:
        terms = (z3.Ast * len(chosen))(*(negations[place].ast for place in chosen))
        z3.Z3_solver_assert(ref, solver.solver, z3.Z3_mk_or(ref, len(chosen), terms))

    def solutions() -> None:
        for chosen in formula.known:
            block(chosen)
        while len(found) < count and not is_stopped.is_set():
            answer = z3.Z3_solver_check(ref, solver.solver)
            if answer == z3.Z3_L_FALSE:
                return
            if answer != z3.Z3_L_TRUE:
                raise stopped_by(solver)
            model = solver.model()
            value = partial(z3.Z3_model_get_const_interp, ref, model.model)
            values = [value(each.ast).value for each in declarations]
            found.append(tuple([p for p, each in enumerate(values) if each == true.ast.value]))
            block(found[-1])

    def stop() -> None:
        is_stopped.set()
        context.interrupt()

    watched(solutions, stop, budget)


def _lines(formula: Formula) -> Iterator[str]:
    places = range(len(formula.weights))
    yield "(declare-const s Real)"
    for place, weight in enumerate(formula.weights):
        x, y = f"x{place}", f"y{place}"
        yield f"(declare-const {x} Bool) (declare-const {y} Real)"
        yield f"(assert (>= {y} 0.0)) (assert (<= {y} 1.0))"
        yield f"(assert (=> {x} (>= {y} 1.0))) (assert (or {x} (<= {y} 0.0)))"
        yield f"(assert (=> {x} (<= s {_real(formula.need + weight - 1)})))"
    terms = (f"(* {_real(weight)} y{place})" for place, weight in enumerate(formula.weights))
    yield f"(assert (= s (+ 0.0 0.0 {' '.join(terms)})))"
    yield f"(assert (>= s {_real(formula.need)})) (assert (<= s {_real(formula.below - 1)}))"
    if formula.most < len(places):
        yield f"(assert (<= (+ 0.0 {' '.join(f'y{p}' for p in places)}) {_real(formula.most)}))"


def _real(number: int) -> str:
    return f"{to_text(number)}.0" if number >= 0 else f"(- {to_text(-number)}.0)"


LISTER = Lister(_extend, 250)
