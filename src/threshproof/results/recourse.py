"""The changes that give a row another class."""

from dataclasses import dataclass, field
from typing import Any, Literal

from threshproof.model.axes import Box
from threshproof.model.labels import Value
from threshproof.results.explanations import AboutRow, Values
from threshproof.results.wording import joined, shown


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
