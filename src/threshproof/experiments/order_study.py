"""Does best-first order really need the fewest explanations? All 45 pairs of digits answer."""

from itertools import accumulate, combinations, islice
from typing import Any

from threshproof import pictures
from threshproof.circuit.lowering import compiled
from threshproof.core.budget import Budget, Limit, Overdue, Stopped, watcher
from threshproof.display.page import Picture, Section, publish
from threshproof.display.tables import as_csv, as_text
from threshproof.experiments import mnist
from threshproof.experiments.mnist import unrounded
from threshproof.formats.files import PathLike, make_folder, write
from threshproof.greedy.tree import ORDERS
from threshproof.pictures import Panel
from threshproof.queries.tighten import tree
from threshproof.queries.workers import fan_out
from threshproof.results.base import Written

_MOST = 300_000
_ABOUT = "The explanations that each order needs to decide half of all images, for a sparse neuron."


def _measure(digits: tuple[int, int]) -> dict[str, Any]:
    """An order that needs more than the most that are tried gets None."""
    model, accuracy = mnist.neuron(digits, sparse=True)
    record: dict[str, Any] = {
        "digits": f"{digits[0]} and {digits[1]}",
        "weights": len(compiled(model).used),
    }
    record["accuracy"] = round(accuracy, 4)
    for order in ORDERS:
        leaves = islice(tree(unrounded(model), order)[1], _MOST)
        shares = accumulate(0.5**leaf.depth for leaf in leaves)
        record[order] = next((n for n, share in enumerate(shares, 1) if share >= 0.5), None)
    return record


def study(path: PathLike, *, jobs: int = 1, time_limit: float | None = None) -> Written:
    pairs, records = list(combinations(range(10), 2)), list[dict[str, Any]]()
    budget, stopped = Budget(time_limit, float("inf")), None
    try:
        for record in fan_out(_measure, pairs, jobs):
            records.append(record)
            watcher.get()(len(records), len(pairs))
            budget.check()
    except (Stopped, Overdue) as stop:
        stopped = stop.limit if len(records) < len(pairs) else None
    if not records:
        raise Stopped(stopped or Limit.TIME)
    fewest = [min(record[order] or _MOST for order in ORDERS) for record in records]
    wins = {o: sum(r[o] == n for r, n in zip(records, fewest, strict=True)) for o in ORDERS}
    tally = ", ".join(f"{order} {count}" for order, count in wins.items())
    verdict = f"Fewest explanations, ties included, on {len(records)} pairs: {tally}."
    table = [record | {o: record[o] or f"over {_MOST}" for o in ORDERS} for record in records]
    about, facts = f"{_ABOUT}\n{as_text(table)}\n{verdict}", {"pairs": records, "wins": wins}
    if stopped:
        return Written(files=[], about=about, facts=facts, stopped=stopped)
    series = [
        (
            order,
            [r["weights"] for r in records if r[order]],
            [[r[order] for r in records if r[order]]],
        )
        for order in ORDERS
    ]
    panel = Panel(
        "Sparse neurons", "non-zero weights", "explanations", series, False, True, "points"
    )
    caption = f"A point for each pair and order, unless it needs over {_MOST:,}."
    section = Section(
        "Search orders",
        [_ABOUT, verdict],
        [Picture("orders", caption, pictures.charts([panel]))],
        table,
    )
    folder = make_folder(path)
    files = publish(folder, "Which order needs the fewest explanations?", mnist.CREDIT, [section])
    write(folder / "orders.csv", as_csv(records))
    return Written(files=[*files, str(folder / "orders.csv")], about=about, facts=facts)
