"""The case study: a sparse and a dense neuron that tell two digits apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import median
from typing import Any

import numpy as np

from threshproof import pictures
from threshproof.circuit.lowering import compiled
from threshproof.core.budget import Budget, Overdue, Stopped, watcher
from threshproof.core.wording import joined, plural, span, stated
from threshproof.crosschecker.run import crosscheck
from threshproof.display.page import Picture, Section, publish
from threshproof.display.sections import about_crosscheck
from threshproof.experiments import mnist
from threshproof.experiments.mnist import unrounded
from threshproof.formats.files import PathLike, make_folder
from threshproof.formats.models import save
from threshproof.greedy.tree import ORDERS, Order
from threshproof.model.model import Model
from threshproof.model.neuron import Neuron
from threshproof.pictures import Panel, Tile
from threshproof.queries.bounds import bounds
from threshproof.queries.explain import explain
from threshproof.queries.tighten import tree
from threshproof.results.base import Status, Written
from threshproof.results.explanations import Explanation
from threshproof.results.shares import Bounds
from threshproof.results.verdicts import CrossCheck

_REASONS = 3
_LEAVES = 5000
_SAMPLE = 20
_FLIPS = 30
_CHECK_SECONDS = {"sparse": 12, "dense": 36}


@dataclass
class _Findings:
    model: Model
    accuracy: float
    reasons: Sequence[Explanation]
    shares: Sequence[Bounds]
    checked: CrossCheck

    def to_json(self) -> dict[str, Any]:
        return {
            "accuracy": self.accuracy,
            "weights": len(compiled(self.model).used),
            "reasons": [result.to_json() for result in self.reasons],
            "bounds": [result.to_json() for result in self.shares],
            "crosscheck": self.checked.to_json(),
        }

    @property
    def headline(self) -> str:
        weights = plural(len(compiled(self.model).used), "non-zero weight")
        return f"The {self.model.name}, has {weights} and a test accuracy of {self.accuracy:.2%}."

    def table(self) -> list[dict[str, Any]]:
        return [
            {
                "Digit": result.label,
                "Shortest reasons": _described(result),
                "Share of all images": span(*share.probability),
            }
            for result, share in zip(self.reasons, self.shares, strict=True)
        ]

    def __str__(self) -> str:
        lines = [self.headline]
        for row in self.table():
            lines.append(f"Digit {row['Digit']}: share of all images {row['Share of all images']}.")
            lines.append(f"  Shortest reasons: {row['Shortest reasons']}.")
        return "\n  ".join([*lines, f"Cross-check: {self.checked.summary}"])


def _described(result: Explanation) -> str:
    if max(map(len, result.reasons), default=0) <= 6:
        return "; ".join(map(stated, result.reasons)) or "none"
    return joined(str(len(reason)) for reason in result.reasons) + " pixels"


def study(
    path: PathLike, *, digits: Sequence[int] = (0, 1), time_limit: float | None = None
) -> Written:
    budget, report = Budget(time_limit, float("inf")), watcher.get()
    found: dict[str, _Findings] = {}
    try:
        for done, kind in enumerate(("sparse", "dense")):
            report(2 * done, 5, f"training, explaining and bounding the {kind} neuron")
            model, accuracy = mnist.neuron(digits, sparse=kind == "sparse")
            reasons, shares = explain(model, k=_REASONS), bounds(model, gap=1e-6)
            report(2 * done + 1, 5, "cross-checking it with SAT and SMT")
            checked = crosscheck(model, time_limit=min(_CHECK_SECONDS[kind], budget.remaining / 3))
            found[kind] = _Findings(model, accuracy, reasons, shares, checked)
            budget.check()
        report(4, 5, "drawing")
        return _write_up(path, digits, found, time_limit is not None)
    except (Stopped, Overdue) as stop:
        facts = {kind: each.to_json() for kind, each in found.items()}
        about = "\n".join(map(str, found.values()))
        return Written(files=[], about=about, facts=facts, stopped=stop.limit)


def _write_up(
    path: PathLike, digits: Sequence[int], found: dict[str, _Findings], is_hurried: bool
) -> Written:
    folder, test = make_folder(path), mnist.load("test").only(digits)
    sizes, shorter = _shorter_reasons(found["dense"].model, test)
    reasons_picture = pictures.tiles(
        [_class_tiles(found["sparse"], test), _row_tiles(found["dense"].model, test)]
    )
    sections = [
        Section(
            "Reasons",
            [
                "A reason is a set of pixels that forces the decision, "
                "whatever all the other pixels are."
            ],
            [Picture("reasons", _REASONS_CAPTION, reasons_picture)],
        ),
        *(
            Section(f"The {kind} neuron", [each.headline], table=each.table())
            for kind, each in found.items()
        ),
        shorter,
        _tightening(found),
        Section(
            "The search tree",
            [
                "The search sets the input with the largest weight until the test is trivial. "
                "Each leaf gives one reason."
            ],
            [
                Picture(
                    "tree",
                    "The whole tree of a neuron with three inputs.",
                    pictures.search_tree(Neuron([3, 2, -4], 1, names="abc")),
                )
            ],
        ),
        *(
            about_crosscheck(each.checked, f"Cross-check of the {kind} neuron")
            for kind, each in found.items()
        ),
    ]
    files = publish(
        folder, f"Why is this a {min(digits)} and not a {max(digits)}?", mnist.CREDIT, sections
    )
    for kind, each in found.items():
        save(each.model, folder / f"{kind}.json")
    return Written(
        files=[*files, *(str(folder / f"{kind}.json") for kind in found)],
        about="\n".join([*map(str, found.values()), *shorter.paragraphs[1:]]),
        facts={"digits": sorted(digits), "median_sizes": sizes}
        | {k: f.to_json() for k, f in found.items()},
        parts=Status.ANSWERED
        if all(each.checked.agree for each in found.values())
        else Status.REFUTED,
        stopped=found["dense"].checked.stopped if is_hurried else None,
    )


_REASONS_CAPTION = (
    "Top: the sparse neuron's three shortest reasons for each digit, each over a test image "
    "that it covers. Bottom: the dense neuron's shortest reason for each of six test images."
)


def _class_tiles(found: _Findings, test: mnist.Digits) -> tuple[str, list[Tile]]:
    tiles = []
    for result in found.reasons:
        own = test.pixels[test.labels == result.label]
        for place, reason in enumerate(result.reasons):
            codes = found.model.scope.codes(reason)
            covered = own[(own[:, list(codes)] == list(codes.values())).all(axis=1)]
            title = f"{plural(len(reason), 'pixel')} force {result.label}\n"
            title += f"covers {len(covered) / len(own):.0%} of the {result.label}s"
            tiles.append(
                Tile(title, covered[place % len(covered)] if len(covered) else np.zeros(784), codes)
            )
    return "sparse neuron", tiles


def _examples(test: mnist.Digits, each: int) -> Any:
    return np.concatenate(
        [test.pixels[test.labels == digit][:each] for digit in np.unique(test.labels)]
    )


def _row_tiles(model: Model, test: mnist.Digits) -> tuple[str, list[Tile]]:
    results = [explain(model, row) for row in _examples(test, _REASONS)]
    return "dense neuron", [
        Tile.of(f"{len(r.reason)} pixels force {r.label}", model, r.point, r.reason)
        for r in results
        if r.reason
    ]


def _shorter_reasons(model: Model, test: mnist.Digits) -> tuple[dict[str, float], Section]:
    rows, options = _examples(test, _SAMPLE // 2), dict[str, dict[str, Any]]()
    options["certain"] = {}
    options["probability 0.99"] = {"precision": 0.99}
    options["probability 0.99, fitted"] = {"precision": 0.99, "distribution": test.pixels}
    options[f"against {_FLIPS} flips"] = {"flips": _FLIPS}
    results = {
        name: [explain(model, row, **option) for row in rows] for name, option in options.items()
    }
    sizes = {name: median(len(r.reason or ()) for r in each) for name, each in results.items()}
    lines = [
        (
            f"test image of a {results['certain'][row].label}",
            [
                Tile.of(
                    f"{name}\n{plural(len(each[row].reason or ()), 'pixel')}",
                    model,
                    rows[row],
                    each[row].reason or {},
                )
                for name, each in results.items()
            ],
        )
        for row in (0, _SAMPLE // 2)
    ]
    paragraphs = [
        "A certain reason must withstand every other image, so on the dense neuron it is long. Far "
        "fewer pixels give the digit with a certified probability, when the others are fair coin "
        "flips or follow their own frequencies (fitted), or withstand a limited number of flips.",
        f"Median pixels in a dense reason, over {_SAMPLE} test images: "
        + "; ".join(f"{name}: {size:g}" for name, size in sizes.items())
        + ".",
    ]
    return sizes, Section(
        "Shorter reasons with a guarantee",
        paragraphs,
        [
            Picture(
                "shorter", "Four kinds of reason for the same two images.", pictures.tiles(lines)
            )
        ],
    )


def _decided_shares(model: Model, order: Order, most: int) -> Any:
    """The shares of the inputs that are known to pass, and to fail, after each leaf."""
    walk = tree(unrounded(model), order)[1]
    shares = [
        (0.5**leaf.depth * leaf.passes, 0.5**leaf.depth * (not leaf.passes))
        for leaf in islice(walk, most)
    ]
    return np.cumsum(shares, axis=0).T


def _tightening(found: dict[str, _Findings]) -> Section:
    panels = []
    for kind, each in found.items():
        series = []
        for order in ORDERS:
            passing, failing = _decided_shares(each.model, order, _LEAVES)
            curves = [passing, 1 - failing] if kind == "sparse" else [passing + failing]
            series.append((order, range(1, len(passing) + 1), curves))
        y = (
            f"bounds on the share of digit {each.model.classes[1]}"
            if kind == "sparse"
            else "share of the images decided"
        )
        panels.append(
            Panel(f"{kind} neuron", "explanations found", y, series, log_y=kind == "dense")
        )
    text = (
        "Each explanation settles some images, which raises the lower bound or cuts the upper one. "
        "On the dense neuron no order gets far, so its bounds come from other certified methods."
    )
    return Section(
        "Tightening bounds",
        [text],
        [Picture("tightening", "The bounds under each search order.", pictures.charts(panels))],
    )
