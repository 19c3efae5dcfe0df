"""The study of a small step network that tells all ten digits apart."""

import math
from contextlib import suppress
from statistics import median
from typing import Any, NamedTuple

from threshproof import pictures
from threshproof.circuit.lowering import compiled, exact_class
from threshproof.core.axes import moved
from threshproof.core.budget import Budget, Limit, Stopped, watcher
from threshproof.core.wording import plural, span
from threshproof.display.page import Picture, Section, publish
from threshproof.display.tables import as_text
from threshproof.experiments import mnist
from threshproof.formats.files import PathLike, make_folder
from threshproof.formats.models import save
from threshproof.model.model import Model
from threshproof.network.tightening import Tightening
from threshproof.pictures import Panel, Tile
from threshproof.queries.bounds import bounds
from threshproof.queries.bounds.estimates import estimates
from threshproof.queries.explain import explain
from threshproof.queries.measure import population
from threshproof.queries.robustness import robustness
from threshproof.results.base import Written
from threshproof.results.shares import Estimate, interval_json
from threshproof.rows.distributions import Interval

_DIGITS = (0, 2, 3, 4, 5, 7)
_REASON_SECONDS = 30
"""Enough for most of the certain reasons to end minimal."""
_FLIPS = 3
_PRECISION = 0.95
_NOISE = 0.005
_BOXES = [2**power for power in range(14)]
"""Work is counted in boxes and not in seconds, so that the picture is the same on any machine."""
_SAMPLES = 20_000


def study(path: PathLike, *, time_limit: float | None = None) -> Written:
    budget, report, steps = Budget(time_limit, float("inf")), watcher.get(), len(_DIGITS) + 3
    report(0, steps, "training the network")
    (model, accuracy), test = mnist.network(), mnist.load("test")
    reasons, shorts, changes, table, spans, facts = [], [], [], [], [], []
    for done, digit in enumerate(_DIGITS):
        report(done + 1, steps, f"explaining a {digit}")
        row, seconds = (
            test.pixels[test.labels == digit][0],
            min(_REASON_SECONDS, budget.remaining / (steps - done) / 3),
        )
        why, flips = (
            explain(model, row, time_limit=seconds),
            robustness(model, row, time_limit=seconds),
        )
        likely = explain(
            model, row, precision=_PRECISION, distribution=test.pixels, time_limit=seconds
        )
        shorts.append(Tile.of(f"{len(likely.reason)} pixels", model, row, likely.reason))
        near = bounds(model, around=row, flips=_FLIPS, time_limit=seconds)[why.label]
        reasons.append(
            Tile.of(
                f"{len(why.reason)} pixels force {why.label}"
                + f" (it is a {digit})" * (why.label != digit),
                model,
                row,
                why.reason,
            )
        )
        witness = flips.witness or {}
        after = exact_class(model, model.scope, moved(row.tolist(), model.scope.codes(witness)))
        changes.append(Tile.of(f"{plural(len(witness), 'flip')}: now {after}", model, row, witness))
        spans.append((float(near.probability.lower), float(near.probability.upper)))
        facts.append(
            {
                "reason": why.to_json(),
                "likely": likely.to_json(),
                "robustness": flips.to_json(),
                "bounds": near.to_json(),
            }
        )
        table.append(
            {
                "Class": why.label,
                "Reason": f"{len(why.reason)} pixels, {'minimal' if why.minimal else 'sufficient'}",
                "Short reason": f"{len(likely.reason)} pixels, "
                + f"{'estimated' if likely.confidence else 'certified'} {likely.least_precision}",
                "Fewest flips": span(flips.lower, flips.upper or 784),
                f"Images within {_FLIPS} flips that keep the class": span(*near.count),
            }
        )
    report(steps - 2, steps, "tightening bounds")
    panels, stages = [], []
    for done, digit in enumerate(noisy := _DIGITS[:3]):
        row = test.pixels[test.labels == digit][0]
        stages.append(_Tightening.of(model, row, budget.share(len(noisy) - done + 1)))
        panels.append(stages[-1].panel(f"the {digit}"))
    report(steps - 1, steps, "drawing")
    headline = f"The {model.name} has a test accuracy of {accuracy:.2%}. "
    headline += f"Its median reason keeps {median(len(t.marks) for t in reasons):g} pixels. "
    headline += f"For an estimated probability of {_PRECISION}, "
    headline += f"it keeps {median(len(t.marks) for t in shorts):g}."
    drawn = pictures.tiles(
        [
            ("certain reason", reasons),
            (f"{_PRECISION} reason, estimated", shorts),
            ("smallest change", changes),
        ],
        legend=("on", "off"),
    )
    bars = pictures.intervals(
        [f"the {digit}" for digit in _DIGITS],
        spans,
        f"share of the images within {_FLIPS} flips that keep the class",
    )
    sections = [
        Section(
            "Reasons and adversarial changes",
            [headline],
            [
                Picture(
                    "network",
                    "Top: pixels that force the class. Middle: pixels that make it likely, if each "
                    "other pixel is on as often as in the test images; that is an estimate from "
                    "samples, not a proof. Bottom: the fewest flips that change it.",
                    drawn,
                )
            ],
            table,
        ),
        Section(
            "Bounds",
            ["Every image near each one is accounted for; nothing is sampled."],
            [Picture("network-bounds", "How stable each decision is.", bars)],
        ),
        Section(
            "Bounds that tighten",
            [
                f"Each pixel is flipped with probability {_NOISE}, so there are too many images to "
                "count. The bounds are certified, and the sampled lines are an estimate. "
                "A line at 0 is not drawn."
            ],
            [
                Picture(
                    "network-tightening", "How often the class changes.", pictures.charts(panels)
                )
            ],
        ),
    ]
    folder = make_folder(path)
    files = publish(folder, "A step network on MNIST", mnist.CREDIT, sections)
    save(model, folder / "network.json")
    is_cut = time_limit is not None and any(
        part["stopped"] for each in facts for part in each.values()
    )
    return Written(
        files=[*files, str(folder / "network.json")],
        about=f"{headline}\n{as_text(table)}",
        facts={
            "accuracy": accuracy,
            "rows": facts,
            "tightening": [each.to_json() for each in stages],
        },
        stopped=budget.spent or (Limit.TIME if is_cut else None),
    )


class _Tightening(NamedTuple):
    """How often a row's class survives noise: bounds by the number of boxes, and an estimate."""

    intervals: dict[int, Interval]
    estimate: Estimate

    @staticmethod
    def of(model: Model, row: Any, budget: Budget) -> "_Tightening":
        place = model.class_index(model.predict(row)[0])
        chances = {name: abs(int(on) - _NOISE) for name, on in zip(model.names, row, strict=True)}
        inputs, intervals = population(model, model.scope, chances), {}
        estimate = estimates(inputs, None, _SAMPLES, budget.share(2))[place]
        with suppress(Stopped):
            boxes = Tightening(compiled(model), inputs.marginals, budget)
            for count in _BOXES:
                boxes.run(0, budget, splits=count - 1)
                intervals[count] = boxes.bounds()[place]
        return _Tightening(intervals, estimate)

    def panel(self, title: str) -> Panel:
        """The chance of another class is small, so it is drawn on a log scale."""
        boxes, kept = list(self.intervals), self.intervals.values()
        low, high, _, confidence = self.estimate
        sampled = f"sampled with {confidence:.0%} confidence"
        curves: dict[str, list[Any]] = {
            "certified upper bound": [1 - each.lower for each in kept],
            "certified lower bound": [1 - each.upper for each in kept],
            f"at most, {sampled}": [1 - low for _ in kept],
            f"at least, {sampled}": [1 - high for _ in kept],
        }
        series = [
            (name, boxes, [[float(chance) or math.nan for chance in curve]])
            for name, curve in curves.items()
        ]
        return Panel(title, "boxes", "chance of another class", series, log_y=True, style="lines")

    def to_json(self) -> dict[str, Any]:
        found = [{"boxes": count} | interval_json(each) for count, each in self.intervals.items()]
        return {"bounds": found, "estimate": self.estimate._asdict()}
