"""Answers that say whether a claim is true."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from threshproof.core.errors import UnknownVerdictError
from threshproof.core.labels import Value
from threshproof.core.wording import (
    abridged,
    as_json,
    cut,
    joined,
    limit_note,
    plural,
    shown,
    stated,
)
from threshproof.model.model import Model
from threshproof.model.scope import Scope
from threshproof.properties.effects import Effect
from threshproof.properties.outcomes import Property
from threshproof.results.base import Result, Scoped, Status
from threshproof.results.explanations import Values
from threshproof.results.fields import (
    CLASS,
    RANGES_IF_ANY,
    Field,
    Fields,
    Lines,
    Record,
    is_empty,
    is_none,
    or_none,
)
from threshproof.results.shares import Share

VERDICT_FIELDS = Fields(
    "verdict",
    Field("counterexample", form=as_json),
    Field("property", "claim", form=str),
    "engine",
    "stopped",
    Field("name", unless=is_empty),
    Field("other", form=as_json, unless=is_empty),
    Field("classes", "labels", form=list, unless=is_empty),
    Field("violations", form=Share.to_json, unless=is_none),
)


@dataclass(frozen=True, kw_only=True, repr=False)
class Verdict(Scoped):
    """Whether a property holds: true if proved, false if refuted, and otherwise `bool` raises.

    "vacuous" means that no input, or pair of them, meets the condition, so nothing was checked.
    `other` is the second row of a counterexample that needs two, and `labels` has each one's class.
    """

    verdict: Literal["proved", "refuted", "unknown", "vacuous"]
    claim: Property = field(compare=False)
    model: Model = field(init=False, compare=False)
    scope: Scope = field(init=False, compare=False)
    counterexample: Values | None = None
    other: Values | None = None
    labels: Sequence[Value] = ()
    counting: Share | Callable[[], Share | None] | None = field(default=None, compare=False)
    """The `violations`, or the work that finds them."""
    engine: str | None = None
    name: str = ""

    _json = Fields(*VERDICT_FIELDS, RANGES_IF_ANY)
    _columns = Fields(
        "name", "verdict", Field("property", "claim", form=str), Field("example", "_example_text")
    )

    def __post_init__(self) -> None:
        vars(self).update(model=self.claim.model, scope=self.claim.assumed)

    @cached_property
    def violations(self) -> Share | None:
        """Bounds on the inputs that break the claim. They may be counted only when first read."""
        return self.counting() if callable(self.counting) else self.counting

    @property
    def example(self) -> Values | None:
        """The counterexample with a value for every feature, by the model's own names."""
        return self.counterexample

    def __bool__(self) -> bool:
        if self.verdict not in ("proved", "refuted"):
            raise UnknownVerdictError(f"neither proved nor refuted. {self}")
        return self.verdict == "proved"

    @property
    def status(self) -> Status:
        statuses = {
            "proved": Status.ANSWERED,
            "refuted": Status.REFUTED,
            "vacuous": Status.BAD_INPUT,
        }
        return statuses.get(self.verdict, Status.STOPPED)

    @property
    def _trusts_its_engine(self) -> bool:
        return self.verdict in ("proved", "vacuous")

    @property
    def _example_text(self) -> str:
        return " ".join(self._example(whole=True))

    @property
    def _claim_text(self) -> str:
        """The claim, with a long condition or list of features cut short."""
        text, condition = str(self.claim), str(self.claim.condition)
        if isinstance(self.claim, Effect):
            names = [shown(self.model.names[feature]) for feature in self.claim.twins]
            text = joined(cut(names)).join(text.rsplit(joined(names), 1))
        return text.replace(condition, abridged(condition), 1)

    def _cells(self) -> list[Record]:
        short = {"property": self._claim_text, "example": " ".join(self._example())}
        lines = super()._cells()
        return [{key: short.get(key, cell) for key, cell in line.items()} for line in lines]

    def _example(self, *, whole: bool = False) -> list[str]:
        if self.counterexample is None:
            return []
        first, *rest = (
            f"class {shown(label)}" if label is not None else "another class"
            for label in self.labels
        )
        classes = first if self.other else " against ".join([first, *rest])
        lines = [f"Counterexample, with {classes}: {stated(self.counterexample, whole=whole)}."]
        if self.other is not None:
            before, after = as_json(self.counterexample) or {}, as_json(self.other) or {}
            changed = {n: v for n, v in after.items() if v != before[n]}
            lines.append(f"It has {rest[0]} when {stated(changed, 'becomes', whole=whole)}.")
        return lines

    def __str__(self) -> str:
        notes = self._example()
        if self.verdict == "vacuous":
            subject = "No input meets the condition"
            if isinstance(self.claim, Effect):
                those = "those features" if self.claim.others else "that feature"
                subject = f"No two allowed inputs differ in {those} alone"
            notes.append(f"{subject}, so this says nothing about the model.")
        if self.name:
            notes += self._trust_note()
            line = [f"{self.verdict:8} {shown(self.name)}", *notes, *limit_note(self.stopped)]
            return "\n  ".join(["  ".join(line), *filter(None, [self.scope.sentence])])
        notes += [*self._count(), *self._notes()]
        return "\n  ".join([f"{self.verdict.capitalize()}: {self._claim_text}.", *notes])

    def _count(self) -> list[str]:
        if self.violations and not self.violations.probability.upper:
            odd = "special values" if self.violations.count else "special or single values"
            return [f"Broken only by {odd} that have no weight in counts."]
        return [f"Broken by {self.violations}."] if self.violations else []


class Check(NamedTuple):
    """One question put to one engine. `agrees` is None if it gave no answer."""

    subject: str
    engine: str
    asked: str
    found: str
    agrees: bool | None
    seconds: float


@dataclass(frozen=True)
class Fault:
    """What is wrong with a list of the reasons for the class `label` of a `model`.

    `place` is the reason's position in the list, from 0, or None if it is missing. An insufficient
    reason has a `witness`, which meets it and has another class. One that is not minimal is enough
    without the feature `spare`. A vacuous one is met by no input that the rules allow.
    """

    kind: Literal["insufficient", "not minimal", "repeated", "missing", "vacuous"]
    label: Value
    reason: Values
    place: int | None
    model: Model = field(compare=False, repr=False)
    witness: Values | None = None
    spare: str | None = None

    _json = Fields(
        "kind",
        CLASS,
        Field("reason", form=as_json),
        "place",
        Field("witness", form=as_json),
        "spare",
    )

    def to_json(self) -> Record:
        return self._json.record(self)

    def __str__(self) -> str:
        text = f"{abridged(str(as_json(self.reason)))} is {self.kind}"
        if self.witness is not None:
            return f"{text}, since {abridged(str(as_json(self.witness)))} has another class"
        if self.spare is not None:
            return f"{text}, since it does not need {shown(self.spare)}"
        return text + ", since no allowed input meets it" * (self.kind == "vacuous")


@dataclass(frozen=True, kw_only=True, repr=False)
class CrossCheck(Scoped):
    """What each engine was asked and found. `complete`: all three listed every reason.

    A solver answered on `covered` of the `total` `subjects`, which are "rows", "seeded rows" or
    "classes", or "" for a property. `compared` has the kinds of question that one answered.
    After a disagreement, `case` is a small Python program that reproduces it.
    """

    checks: list[Check]
    complete: bool
    unchecked: list[str]
    case: str | None = None
    subjects: str = ""
    covered: int = 0
    total: int = 0
    compared: list[str] = field(default_factory=list)
    fault: Fault | None = None
    """The first fault in the user's own lists."""
    shrunk: Fault | None = None
    """A fault of that kind that the user's function makes on a smaller model."""

    _json = Fields(
        "agree",
        "complete",
        "stopped",
        "subjects",
        "covered",
        "total",
        "compared",
        Field("checks", "_untimed_checks"),
        "unchecked",
        "case",
    )
    _columns = Fields(Lines("_untimed_checks"))

    @property
    def agree(self) -> bool:
        """Whether no answer contradicts another. See `status` for whether all were given."""
        return all(check.agrees is not False for check in self.checks)

    @property
    def status(self) -> Status:
        return super().status if self.agree else Status.REFUTED

    @property
    def _untimed_checks(self) -> list[Record]:
        """Without the times, so that the same call prints the same."""
        return [dict(zip(Check._fields[:-1], check, strict=False)) for check in self.checks]

    @property
    def summary(self) -> str:
        """The outcome, and how much it covers."""
        if not self.agree:
            return "THE ENGINES DISAGREE."
        is_whole = self.complete and not self.stopped
        head = "The engines agree" if is_whole else "No disagreement"
        if self.subjects:
            kinds = ["all reasons" if is_whole and k == "reasons" else k for k in self.compared]
            head += f" on {self.covered:,} of {self.total:,} {self.subjects}"
            head += f", about {joined(kinds)}" if kinds else ""
        sentences = [head]
        if not is_whole:
            answered = [check for check in self.checks if check.engine != "greedy"]
            confirmed = sum(check.agrees is True for check in answered)
            sentences.append(f"The solvers confirmed {confirmed} of {len(answered)} claims")
        if unanswered := sum(check.agrees is None for check in self.checks):
            sentences.append(f"A limit left {plural(unanswered, 'question')} open")
        if self.unchecked:
            sentences.append(f"It leaves out {plural(len(self.unchecked), 'check')}")
        return " ".join(f"{sentence}." for sentence in sentences)

    def __str__(self) -> str:
        lines, subject = [], None
        marks = {True: "ok", False: "WRONG", None: "open"}
        for check in self.checks:
            lines += [check.subject] * (check.subject != subject)
            outcome = f"{abridged(check.asked)}: {abridged(check.found)}"
            lines.append(f"  {marks[check.agrees]:5} {check.engine:6} {outcome}")
            subject = check.subject
        lines += [f"Not checked: {gap}." for gap in self.unchecked]
        lines += [self.summary, *self._notes()]
        return "\n".join([*lines, *(["To reproduce it:", self.case] if self.case else [])])

    def __repr__(self) -> str:
        """No line of a disagreement is left out."""
        return str(self) if self.status == Status.REFUTED else super().__repr__()


@dataclass(frozen=True, kw_only=True, repr=False)
class ListCheck(CrossCheck):
    """A cross-check of the user's own lists of reasons. `complete`: every class was judged."""

    _json = Fields(
        *CrossCheck._json,
        Field("fault", form=or_none(Fault.to_json)),
        Field("shrunk", form=or_none(Fault.to_json)),
    )

    @property
    def agree(self) -> bool:
        """Whether the lists were shown to be exactly the prime implicants."""
        return self.complete and super().agree

    @property
    def status(self) -> Status:
        if not super().agree:
            return Status.REFUTED
        return Status.ANSWERED if self.complete else Status.STOPPED

    @property
    def summary(self) -> str:
        if self.fault:
            return f"YOUR REASONS ARE WRONG for class {shown(self.fault.label)}."
        if self.status == Status.REFUTED:
            return super().summary
        if self.agree:
            return "Your reasons are exactly the prime implicants of each class."
        return (
            f"No fault was found, but only {self.covered:,} of {self.total:,} classes were judged."
        )

    def __str__(self) -> str:
        lines = [f"{check.subject}, {check.asked}: {check.found}." for check in self.checks]
        lines += [self.summary, *self._notes()]
        if self.shrunk and self.case:
            size = plural(len(self.shrunk.model.features), "feature")
            lines.append(f"Shrunk to {size}, for class {shown(self.shrunk.label)}: {self.shrunk}.")
            lines += ["To reproduce it:", self.case]
        return "\n".join(lines)


@dataclass(frozen=True, kw_only=True, repr=False)
class Checked(Result):
    """The checker's answer: the claims that it verified, or why it rejected the certificate."""

    accepted: bool
    claims: list[str]
    objection: str | None = None
    uncertified: list[str] = field(default_factory=list)
    """What the certificate says that it leaves out."""
    scope: str = ""
    """The inputs that the claims are about, in the checker's own words."""

    _json = Fields("accepted", "claims", "objection", "uncertified", "scope", "stopped")

    def __bool__(self) -> bool:
        if self.stopped:
            raise UnknownVerdictError(f"the check did not finish: {self.stopped}")
        return self.accepted

    @property
    def status(self) -> Status:
        return super().status if self.accepted or self.stopped else Status.REFUTED

    def __str__(self) -> str:
        ending = [f"Rejected: {self.objection}."] if self.objection else limit_note(self.stopped)
        lines = [f"Checked: {claim}." for claim in self.claims]
        lines += [f"Not certified: {gap}." for gap in self.uncertified]
        return "\n".join([*lines, *filter(None, [self.scope]), *ending])
