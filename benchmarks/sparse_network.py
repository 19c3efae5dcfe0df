"""Neighbourhoods of 100 images in a sparse convolutional network, beside plain CP-SAT."""

import gzip
import json
import time
from collections import Counter

import numpy as np
from common import main, reference, row
from ortools.sat.python import cp_model

import threshproof as tp
from threshproof.circuit.circuit import Circuit
from threshproof.circuit.folding import OFF, ON, fold
from threshproof.circuit.layers import Unit
from threshproof.circuit.lowering import exact_class
from threshproof.circuit.simplify import as_step
from threshproof.properties.outcomes import Outcome
from threshproof.rows.neighbourhoods import Neighbourhood

NAME = "mnist-conv-sparse"


def network():
    model = tp.from_onnx(reference(f"networks/{NAME}.onnx.gz"), domain=(0, 255))
    pixels = gzip.decompress(reference("mnist/t10k-images-idx3-ubyte.gz").read_bytes())
    return model, np.frombuffer(pixels, np.uint8, offset=16).reshape(-1, 784)[:100]


def agreeing(verdicts, epsilon):
    """How many are decided. None may contradict a known verdict."""
    known = json.loads(reference("expected-images.json").read_text())[NAME]["verdicts_by_epsilon"]
    pairs = list(zip(verdicts, known[str(epsilon)], strict=True))
    assert all(ours == "unknown" or theirs in ("?", ours[0]) for ours, theirs in pairs)
    return sum(ours != "unknown" for ours in verdicts)


def ours(epsilon, engine="auto"):
    (model, images), started, used = network(), time.perf_counter(), time.process_time()
    results = [
        tp.verify(model, around=image, epsilon=epsilon, engine=engine, time_limit=10)
        for image in images
    ]
    seconds, used = time.perf_counter() - started, time.process_time() - used
    decided = agreeing([result.verdict for result in results], epsilon)
    engines = Counter(result.engine for result in results if result.verdict != "unknown")
    row(
        f"{NAME}, epsilon {epsilon}, engine {engine}",
        f"{decided} of 100 in {seconds:.1f} s ({used:.1f} s of processor)",
        ", ".join(f"{count} by {name}" for name, count in engines.most_common()),
    )


def on_two_workers(epsilon):
    """As one batch. The first run starts the workers, and the second finds them waiting."""
    for state in ("new", "running"):
        (model, images), started = network(), time.perf_counter()
        results = tp.verify(model, around=images, epsilon=epsilon, jobs=2)
        decided = agreeing([result.verdict for result in results], epsilon)
        row(
            f"{NAME}, epsilon {epsilon}, jobs=2",
            f"{decided} of 100 in {time.perf_counter() - started:.1f} s",
            f"on {state} workers",
        )


def plain_cp_sat(circuit):
    """One worker, no presolve or relaxation, and each unit as two enforced inequalities."""
    model, flags = cp_model.CpModel(), {}
    for gate in circuit.gates:
        flags[gate] = flag = model.new_bool_var("")
        if not gate.features:  # the others are the pixels that may be on either side of 128
            inputs = [flags[link] for link in gate.links]
            total = cp_model.LinearExpr.weighted_sum(inputs, list(gate.links.values()))
            model.add(total >= -gate.constant).only_enforce_if(flag)
            model.add(total < -gate.constant).only_enforce_if(~flag)
    model.add_bool_or([flags[circuit.output]])
    solver = cp_model.CpSolver()
    solver.parameters.merge_text_format(
        "num_workers: 1 cp_model_presolve: false cp_model_probing_level: 0 symmetry_level: 0 "
        "linearization_level: 0 max_time_in_seconds: 10"
    )
    status = solver.solve(model)
    verdict = {cp_model.INFEASIBLE: "proved", cp_model.OPTIMAL: "refuted"}.get(status, "unknown")
    return verdict, solver.wall_time


def folded(problem):
    """The question with its fixed inputs and decided units folded away, a gate at a time."""
    circuit, bounds, stages, axes = (
        problem.circuit,
        problem.bounds,
        problem.circuit.stages,
        problem.axes,
    )
    kinds = (bounds.on + 2 * ~(bounds.on | bounds.off)).tolist()
    states = [(OFF, ON, None)[kind] for kind in kinds]
    hidden = [[[states[n] for n in side.tolist()] for side in pair] for pair in stages.hidden]

    def known(gate):
        if type(gate) is Unit:
            return hidden[gate.depth][not gate.surely][gate.place]
        return states[stages.gate_numbers[gate]]

    def rewrite(gate):
        return gate if gate.links else as_step(gate, axes) or gate

    return Circuit(axes, fold(circuit.output, axes, problem.box, known, rewrite))


def theirs(epsilon):
    (model, images), started, used = network(), time.perf_counter(), time.process_time()
    answers = []
    for point in map(tuple, images.tolist()):
        near = Neighbourhood.of(model, epsilon, None).around(model, model.scope, point)
        own = exact_class(model, model.scope, point)
        problem = Outcome(model, near.scope, near.inputs, own, always=True).lower().possible
        answers.append(("proved", 0) if problem.bounds is None else plain_cp_sat(folded(problem)))
    seconds, used = time.perf_counter() - started, time.process_time() - used
    verdicts, solving = zip(*answers, strict=True)
    row(
        f"{NAME}, epsilon {epsilon}, plain CP-SAT",
        f"{agreeing(verdicts, epsilon)} of 100 in {seconds:.1f} s ({used:.1f} s of processor)",
        f"{sum(solving):.1f} s of that in the solver",
    )


def epsilon_26():
    ours(26)


def epsilon_51():
    ours(51)
    on_two_workers(51)
    theirs(51)


def by_sat():
    ours(51, "sat")


def epsilon_77():
    ours(77)


if __name__ == "__main__":
    main(epsilon_26, epsilon_51, by_sat, epsilon_77)
