"""The study of a small step network that tells all ten digits apart."""

from statistics import median

from threshproof.circuit.lowering import exact_class
from threshproof.core.axes import moved
from threshproof.core.budget import Budget, Limit, watcher
from threshproof.core.wording import plural, span
from threshproof.display import pictures
from threshproof.display.page import Picture, Section, publish
from threshproof.display.pictures import Tile
from threshproof.display.tables import as_text
from threshproof.experiments import mnist
from threshproof.formats.files import PathLike, make_folder
from threshproof.formats.models import save
from threshproof.queries.bounds import bounds
from threshproof.queries.explain import explain
from threshproof.queries.robustness import robustness
from threshproof.results.base import Written

_DIGITS = (0, 2, 3, 4, 5, 7)
_REASON_SECONDS = 10
_FLIPS = 3


def study(path: PathLike, *, time_limit: float | None = None) -> Written:
    budget, report, steps = Budget(time_limit, float("inf")), watcher.get(), len(_DIGITS) + 2
    report(0, steps, "training the network")
    (model, accuracy), test = mnist.network(), mnist.load("test")
    reasons, changes, table, spans, facts = [], [], [], [], []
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
            {"reason": why.to_json(), "robustness": flips.to_json(), "bounds": near.to_json()}
        )
        table.append(
            {
                "Class": why.label,
                "Reason": f"{len(why.reason)} pixels, {'minimal' if why.minimal else 'sufficient'}",
                "Fewest flips": span(flips.lower, flips.upper or 784),
                f"Images within {_FLIPS} flips that keep the class": span(*near.count),
            }
        )
    report(steps - 1, steps, "drawing")
    headline = f"The {model.name} has a test accuracy of {accuracy:.2%}. "
    headline += f"Its median reason keeps {median(len(t.marks) for t in reasons):g} pixels."
    drawn = pictures.tiles(
        [("reason", reasons), ("smallest change", changes)], legend=("on", "off")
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
                    "Top: pixels that force the class. Bottom: the fewest flips that change it.",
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
        facts={"accuracy": accuracy, "rows": facts},
        stopped=budget.spent or (Limit.TIME if is_cut else None),
    )
