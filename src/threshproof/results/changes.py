"""Answers about what it takes to change a class."""

from dataclasses import dataclass
from typing import Any

from threshproof.model.marginals import Interval
from threshproof.results.explanations import AboutRow, Values
from threshproof.results.shares import Count, Counted, Share, interval_json
from threshproof.results.witnesses import readable
from threshproof.results.wording import as_json, plural, span, stated


@dataclass(frozen=True, kw_only=True, repr=False)
class Robustness(AboutRow):
    """Bounds on the fewest features whose change alters a row's class.

    `witness` lists the changes of `upper` features that do. `upper` is None if none is known, and
    `lower` is None too if there is none.
    """

    lower: int | None
    upper: int | None = None
    witness: Values | None = None

    def __post_init__(self) -> None:
        vars(self)["witness"] = self.witness and readable(self.model, self.witness)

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
class RobustnessProfile(Counted):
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
