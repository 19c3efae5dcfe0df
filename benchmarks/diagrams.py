"""Diagrams of networks, and how soon one that is too large is refused."""

import json
from functools import partial

from common import main, reference, row, timed

import threshproof as tp
from threshproof.model.budget import Stopped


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


if __name__ == "__main__":
    main(networks)
