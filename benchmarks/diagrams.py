"""Whole networks: their diagrams, how soon one too large is refused, and their classes' reasons."""

import json
from functools import partial

from common import main, reference, row, timed

import threshproof as tp
from threshproof.core.budget import Stopped


def diagram_or_limit(model):
    try:
        return tp.diagram(model, time_limit=30)
    except Stopped as stop:
        return stop.limit


def networks():
    known = json.loads(reference("expected.json").read_text())["networks"]
    for name in (
        "mnist-16-25-20-10",
        "mnist-25-25-25-20-10",
        "mnist-100-100-10",
        "mnist-784-100-10",
    ):
        model = tp.from_onnx(reference(f"networks/{name}.onnx"), domain="binary")
        seconds, found = timed(partial(diagram_or_limit, model), 0)
        if isinstance(found, str):
            row(name, f"refused: {found}", f"{seconds:.1f} s")
            continue
        assert found.class_counts == [(n, n) for n in known[name]["class_counts"]]
        row(name, f"{len(found.nodes):,} nodes, with the right class counts", f"{seconds:.1f} s")


def class_reasons():
    model = tp.from_onnx(reference("networks/mnist-16-25-20-10.onnx"), domain="binary")
    seconds, found = timed(lambda: tp.explain(model), 0)
    assert all(each.shortest for each in found)
    row("mnist-16-25-20-10", "a shortest reason of each class", f"{seconds:.1f} s")


if __name__ == "__main__":
    main(networks, class_reasons)
