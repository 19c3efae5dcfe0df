"""Answers about VNN-LIB specifications."""

from dataclasses import dataclass, field
from decimal import Context, Decimal

from threshproof.core.axes import Point
from threshproof.core.budget import Limit
from threshproof.core.numbers import Number
from threshproof.core.wording import limit_note, plural, shown, stated
from threshproof.properties.outputs import Unreachable
from threshproof.results.base import Result, Status
from threshproof.results.explanations import Values
from threshproof.results.fields import (
    Fields,
)
from threshproof.results.verdicts import VERDICT_FIELDS, Verdict

_MOST_SHOWN = 20


def vnncomp_word(verdict: str, stopped: Limit | None) -> str:
    unknown = "timeout" if stopped == Limit.TIME else "unknown"
    return {"proved": "unsat", "refuted": "sat", "error": "error"}.get(verdict, unknown)


@dataclass(frozen=True, kw_only=True, repr=False)
class SpecVerdict(Verdict):
    """Whether no input in a spec's boxes has unsafe outputs. `counterexample` has X_0, X_1, ..."""

    claim: Unreachable = field(compare=False)
    point: Point | None = None
    decimals: Point | None = None
    """Numbers within the spec's own bounds that a runtime rounds to `point`."""
    headings: tuple[str, ...] = ()
    """The declarations of the input and of the output, if the spec is in VNN-LIB 2."""
    boxes: tuple["SpecVerdict", ...] = ()
    """The verdict on each box of a union, unless one refutes the spec: this is then that one."""

    _json = VERDICT_FIELDS  # the ranges are in the scope, and are too many to give twice

    @property
    def example(self) -> Values | None:
        return None if self.point is None else self.claim.scope.values(self.point)

    @property
    def about_class(self) -> Verdict | None:
        """The verdict on "the class is always this", if this one settles that. A tie may not."""
        claim = self.claim.implied
        if claim is None or (
            self.point and claim.winner in self.claim.compiled.possible(self.point)
        ):
            return None
        return Verdict(verdict=self.verdict, claim=claim, counterexample=self.example)

    def to_vnncomp(self) -> str:
        """The competition's result file. Each input is a decimal within the spec's bounds."""
        word = vnncomp_word(self.verdict, self.stopped)
        if self.point is None:
            return f"{word}\n"
        inputs = [_decimal(_in_full(x)) for x in self.decimals or ()]
        outputs = [
            _decimal(Decimal(f"{round(y, 45):.17g}")) for y in self.claim.outputs(self.point)
        ]
        if self.headings:
            return "\n".join([word, self.headings[0], *inputs, self.headings[1], *outputs, ""])
        lines = [f"(X_{i} {x})" for i, x in enumerate(inputs)]
        lines += [f"(Y_{i} {y})" for i, y in enumerate(outputs)]
        return f"{word}\n(" + "\n ".join(lines) + ")\n"

    def _example(self, *, whole: bool = False) -> list[str]:
        if self.counterexample is None:
            return []
        if whole or len(self.counterexample) <= _MOST_SHOWN:
            return [f"Counterexample: {stated(self.counterexample, whole=whole)}."]
        size = plural(len(self.counterexample), "input")
        return [f"The counterexample's {size} are in the JSON and in the result file."]


def _in_full(number: Number) -> Decimal:
    """A fraction whose decimal ends. It has no more digits than its two parts have bits."""
    top, bottom = number.numerator, number.denominator
    return Context(top.bit_length() + bottom.bit_length()).divide(top, bottom)


def _decimal(number: Decimal) -> str:
    text = f"{number:f}"
    return text if "." in text else f"{text}.0"


@dataclass(frozen=True, kw_only=True, repr=False)
class InstanceVerdict(Result):
    """One line of a list of instances. Its `verdict` is "error" if a file cannot be used.

    `counterexample` has the inputs as the result file gives them.
    `digest` tells whether the files and the time limit are the same when the list is resumed.
    """

    network: str
    spec: str
    verdict: str
    seconds: float = 0.0
    counterexample: Values | None = None
    error: str | None = None
    digest: str = ""

    _columns = Fields("network", "spec", "verdict", "seconds", "stopped", "error", "digest")
    _json = Fields(*_columns, "counterexample")

    @property
    def status(self) -> Status:
        statuses = {"proved": Status.ANSWERED, "refuted": Status.REFUTED, "unknown": Status.STOPPED}
        return statuses.get(self.verdict, Status.BAD_INPUT)

    @property
    def _trusts_its_engine(self) -> bool:
        return self.verdict == "proved"

    def __str__(self) -> str:
        notes = [self.error] if self.error else [*self._trust_note(), *limit_note(self.stopped)]
        return "  ".join([f"{self.verdict:8}{self.seconds:7.1f} s", shown(self.spec), *notes])
