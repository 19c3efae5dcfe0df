"""A circuit as SMT-LIB linear arithmetic. Feature i is `x{i}`; users' text is never a symbol."""

from collections.abc import Iterable

from threshproof.circuit.circuit import Circuit
from threshproof.circuit.gates import Gate
from threshproof.core.axes import BIT, Ball, Domain
from threshproof.core.budget import Budget
from threshproof.core.numbers import Number, to_text
from threshproof.encoding.terms import score_at, term_at


class Script:
    """The declarations and assertions of a circuit, in `lines`.

    A feature with a table has a 0/1 selector for each cell, of which exactly one is 1. In a
    `relaxed` script every number is real, so it has more solutions and is much easier to refute.
    """

    def __init__(self, circuit: Circuit, budget: Budget, *, relaxed: bool = False) -> None:
        self.circuit, self._relaxed = circuit, relaxed
        self.lines: list[str] = []
        self._cells: dict[int, Domain] = {}
        self._places = {gate: place for place, gate in enumerate(circuit.gates)}
        cuts = circuit.cuts()
        for feature, axis in enumerate(circuit.axes):
            budget.check()
            self.lines.append(f"(declare-const x{feature} {self.sort(feature)})")
            if self.sort(feature) != "Bool":
                self._declare_cells(feature, axis.cells(cuts.get(feature, ())))
        for place, gate in enumerate(circuit.gates):
            budget.check()
            passes, fails = self._tests(gate)
            if gate is circuit.output:
                self.lines.append(f"(assert {passes})")
            else:
                self.lines.append(f"(declare-const g{place} Bool)")
                self.lines.append(f"(assert (ite g{place} {passes} {fails}))")

    def sort(self, feature: int) -> str:
        axis = self.circuit.axes[feature]
        if self._relaxed or axis.dtype != "int":
            return "Real"
        return "Bool" if axis == BIT else "Int"

    def _declare_cells(self, feature: int, cells: Domain) -> None:
        name, sort = f"x{feature}", self.sort(feature)
        if len(cells) == 1:
            self.lines.append(f"(assert {self._between(feature, *cells[0])})")
            return
        self._cells[feature] = cells
        selectors = [f"{name}_{place}" for place in range(len(cells))]
        whole = "Real" if self._relaxed else "Int"
        for selector in selectors:
            self.lines.append(f"(declare-const {selector} {whole})")
            self.lines.append(f"(assert (>= {selector} {_numeral(0, whole)}))")
        self.lines.append(f"(assert (= {_sum(selectors, whole)} {_numeral(1, whole)}))")
        low, high = (
            _sum(
                (
                    self._selected(feature, place, cell[end], sort)
                    for place, cell in enumerate(cells)
                ),
                sort,
            )
            for end in (0, 1)
        )
        self.lines.append(f"(assert (<= {low} {name} {high}))")

    def _selected(self, feature: int, place: int, factor: Number, sort: str) -> str:
        selector = f"x{feature}_{place}"
        cast = f"(to_real {selector})" if sort == "Real" and not self._relaxed else selector
        return f"(* {_numeral(factor, sort)} {cast})"

    def _tests(self, gate: Gate) -> tuple[str, str]:
        """The formulas "the gate passes" and "it fails"."""
        whole = self.circuit.whole(gate)
        sort = "Int" if whole and not self._relaxed else "Real"
        zero, constant, terms = _numeral(0, sort), gate.constant, []
        for feature in gate.features:
            name, own, table = f"x{feature}", self.sort(feature), gate.tables.get(feature)
            if own == "Bool":
                off, on = (_numeral(term_at(gate, feature, code), sort) for code in (0, 1))
                terms.append(f"(ite {name} {on} {off})")
                continue
            if slope := gate.slopes.get(feature):
                terms.append(
                    f"(* {_numeral(slope, sort)} {name if own == sort else f'(to_real {name})'})"
                )
            if table and feature in self._cells:
                scores = enumerate(score_at(table, low) for low, _ in self._cells[feature])
                terms += [
                    self._selected(feature, place, score, sort) for place, score in scores if score
                ]
            elif table:
                constant += score_at(table, self.circuit.axes[feature].domain[0][0])
        for link, weight in gate.links.items():
            terms.append(f"(ite g{self._places[link]} {_numeral(weight, sort)} {zero})")
        total, limit = _sum(terms, sort), _numeral(-constant, sort)
        if whole:
            least = gate.strict - constant
            on, off = _numeral(least, sort), _numeral(least - 1, sort)
            return f"(>= {total} {on})", f"(<= {total} {off})"
        passes, fails = (">", "<=") if gate.strict else (">=", "<")
        return f"({passes} {total} {limit})", f"({fails} {total} {limit})"

    def _between(self, feature: int, low: Number, high: Number) -> str:
        name, sort = f"x{feature}", self.sort(feature)
        if sort == "Bool":
            return "true" if low < high else name if low else f"(not {name})"
        return f"(<= {_numeral(low, sort)} {name} {_numeral(high, sort)})"

    def within(self, feature: int, domain: Domain) -> str:
        """The formula "the feature's code is in `domain`"."""
        sort = "Real" if self._relaxed else "Int"
        spans = " ".join(self._between(feature, *span) for span in domain)
        excluded = " ".join(
            f"(<= x{feature}_{place} {_numeral(0, sort)})"
            for place, (low, high) in enumerate(self._cells.get(feature, ()))
            if not any(low <= stop and start <= high for start, stop in domain)
        )
        return f"(and true (or false {spans}) {excluded})"

    def near(self, ball: Ball) -> str:
        """The formula of a ball."""
        sort = "Real" if self._relaxed else "Int"
        one, changes = _numeral(1, sort), []
        for feature, code in enumerate(ball.centre):
            cells = self._cells.get(feature, ())
            if (code, code) in cells:
                changes.append(f"(- {one} x{feature}_{cells.index((code, code))})")
            elif self._relaxed and self.circuit.axes[feature] == BIT:
                changes.append(f"(- {one} x{feature})" if code else f"x{feature}")
            else:
                changes.append(
                    f"(ite {self._between(feature, code, code)} {_numeral(0, sort)} {one})"
                )
        return f"(<= {_sum(changes, sort)} {_numeral(ball.radius, sort)})"


def _numeral(value: Number, sort: str) -> str:
    point = ".0" * (sort == "Real")
    text = to_text(abs(value.numerator)) + point
    if value.denominator > 1:
        text = f"(/ {text} {to_text(value.denominator)}{point})"
    return f"(- {text})" if value < 0 else text


def _sum(terms: Iterable[str], sort: str) -> str:
    parts = list(terms) or [_numeral(0, sort)]
    return parts[0] if len(parts) == 1 else f"(+ {' '.join(parts)})"
