"""Answers about what it takes to change a class."""

from dataclasses import dataclass, field
from typing import Any, Literal

from threshproof.model.axes import Box
from threshproof.model.labels import Value
from threshproof.model.marginals import Interval
from threshproof.results.base import Scoped
from threshproof.results.explanations import AboutRow, Values
from threshproof.results.shares import Count, Share, interval_json
from threshproof.results.wording import as_json, joined, plural, shown, span, stated


@dataclass(frozen=True, kw_only=True, repr=False)
class Robustness(AboutRow):
    """Bounds on the fewest features whose change alters a row's class.

    `witness` lists the changes of `upper` features that do. `upper` is None if none is known, and
    `lower` is None too if there is none.
    """

    lower: int | None
    upper: int | None = None
    witness: Values | None = None

    def _facts(self) -> dict[str, Any]:
        return self._json(
            flips={"lower": self.lower, "upper": self.upper}, witness=as_json(self.witness)
        )

    def _records(self) -> list[dict[str, Any]]:
        witness = stated(self.witness, "becomes") if self.witness else ""
        bounds = {"flips lower": self.lower, "flips upper": self.upper}
        return [
            {
                "row": self.row,
                "class": self.label,
                **bounds,
                "witness": witness,
                "stopped": self.stopped,
            }
        ]

    def __str__(self) -> str:
        if self.lower is None:
            return self._text(" cannot be changed.", [])
        if self.upper is None or self.witness is None:
            return self._text(f" takes at least {plural(self.lower, 'change')} to alter.", [])
        amount = "exactly " if self.lower == self.upper else f"{self.lower} to "
        example = f"For example, {stated(self.witness, 'becomes')}."
        return self._text(f" takes {amount}{plural(self.upper, 'change')} to alter.", [example])


@dataclass(frozen=True, kw_only=True, repr=False)
class RobustnessProfile(Scoped):
    """The distribution, over all inputs, of the fewest feature changes that alter the class.

    `shares[k - 1]` is the share of inputs that take exactly `k`. All is empty for a constant model.
    """

    shares: list[Share]
    mean: Interval | None
    maximum: Count | None

    def _records(self) -> list[dict[str, Any]]:
        return [{"flips": flips, **share.to_json()} for flips, share in enumerate(self.shares, 1)]

    def _facts(self) -> dict[str, Any]:
        return {
            "distribution": self._records(),
            "mean": self.mean and interval_json(self.mean),
            "maximum": self.maximum and self.maximum._asdict(),
            "stopped": self.stopped,
        }

    def __str__(self) -> str:
        if self.mean is None or self.maximum is None:
            return "\n  ".join(["The class is the same for every input.", *self._notes()])
        lines = [
            f"Changes needed to alter the class: "
            f"mean {span(*self.mean)}, maximum {span(*self.maximum)}."
        ]
        shares = list(enumerate(self.shares, 1))
        common = [(k, share) for k, share in shares if share.probability.lower > 1e-6 or k <= 10]
        lines += [f"{flips:>4}: {share}" for flips, share in common]
        lines += [f"{len(shares) - len(common)} rarer or less certain lines are in the JSON."] * (
            len(common) < len(shares)
        )
        return "\n  ".join(lines + self._notes())


@dataclass(frozen=True, kw_only=True, repr=False)
class Recourse(AboutRow):
    """The change of the fewest or cheapest features that gives a row the class `target`.

    A `target` of None means any other class. `smallest` says that it is proved to be so.
    """

    outcome: Literal["found", "impossible", "unknown", "unneeded"]
    changes: Values = field(default_factory=dict)
    target: Value = None
    smallest: bool = False
    box: Box = field(default_factory=dict)
    """The values that the features were allowed."""

    def _facts(self) -> dict[str, Any]:
        return self._json(
            status=self.outcome, changes=self.changes, target=self.target, smallest=self.smallest
        )

    def _steps(self) -> str:
        before = self.model.values(self.point or (), map(self.model.index, self.changes))
        return joined(
            f"{shown(n)} from {shown(before[n])} to {shown(v)}" for n, v in self.changes.items()
        )

    def _records(self) -> list[dict[str, Any]]:
        changes = self._steps() if self.changes else ""
        return [
            {
                "row": self.row,
                "class": self.label,
                "status": self.outcome,
                "changes": changes,
                "stopped": self.stopped,
            }
        ]

    def __str__(self) -> str:
        goal = "another class" if self.target is None else f"class {shown(self.target)}"
        if self.outcome == "unneeded":
            return self._text(" already; no change is needed.", []).split("\n")[0]
        endings = {
            "found": f". For {goal}, change {self._steps()}.",
            "impossible": f". No allowed change gives {goal} (proved).",
            "unknown": f". It is not known whether any allowed change gives {goal}.",
        }
        doubt = ["A smaller change may exist."] * (self.outcome == "found" and not self.smallest)
        return self._text(endings[self.outcome], doubt)
