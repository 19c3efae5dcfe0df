"""Certified probabilities and exact counts."""

import tempfile
from itertools import combinations

import numpy as np
from common import main, megabytes, reference, row, timed

import threshproof as tp
from threshproof.experiments import mnist


def normal(size, deviations=0):
    weights = np.random.default_rng(size).normal(size=size)
    return tp.Neuron(weights, weights.sum() / 2 + deviations * np.linalg.norm(weights) / 2)


def digit_pairs():
    neurons = [mnist.neuron(pair, sparse=False)[0] for pair in combinations(range(10), 2)]
    for neuron in list(neurons):
        centred = tp.Layer(
            [neuron.weights], [-sum(neuron.weights) / 2], rounding=[neuron.worst_error]
        )
        neurons.append(neuron.replace(layers=[centred]))
    for gap in (1e-3, 1e-6):
        runs = [timed(lambda n=n, gap=gap: tp.bounds(n, gap=gap)[1], 1) for n in neurons]
        slowest = neurons[np.argmax([seconds for seconds, _ in runs])]
        memory = megabytes(lambda n=slowest, gap=gap: tp.bounds(n, gap=gap))
        widest = float(max(result.probability.gap for _, result in runs))
        row(
            f"gap {gap:g}, worst of 45 dense digit pairs, as trained and centred",
            f"{max(s for s, _ in runs):.2f} s, {memory:.0f} MB, gap {widest:.1e}",
        )


def tail():
    neuron = normal(784, 9.1)
    seconds, (lower, upper) = timed(lambda: tp.bounds(neuron, ratio=1.001)[1].probability)
    row(
        f"a tail probability of {float(lower):.1e}, 784 inputs",
        f"{seconds:.2f} s, ratio {float(upper / lower):.5f}",
    )


def wide():
    neuron = normal(10_000)
    seconds, result = timed(lambda: tp.bounds(neuron, gap=1e-4)[1])
    row("10,000 inputs, centred", f"{seconds:.2f} s, gap {float(result.probability.gap):.1e}")


def exact():
    neuron, limit = normal(40, 0.3), 15
    seconds, result = timed(lambda: tp.bounds(neuron, gap=0)[1])
    with tempfile.TemporaryDirectory() as folder:
        peers = ["exact", "ganak", "approxmc", "cp-sat", "dd"]
        runs = tp.compare(folder, {"forty": neuron}, methods=peers, gap=0, run_seconds=limit).facts[
            "results"
        ]
    ends = ", ".join(f"{r['method']} {r['end']} at {r['seconds']:.0f} s" for r in runs)
    row("exact count, 40 float weights", f"{seconds:.2f} s, exact: {result.exact}; {ends}")


def listing(name, model, engines):
    for engine in engines:
        tp.explain(tp.Neuron([1], 1), engine=engine)  # loads the library
        seconds, classes = timed(lambda e=engine: tp.explain(model, k=None, engine=e), 0)
        count = sum(len(each.reasons) for each in classes)
        row(
            f"the {count:,} reasons of {name}, by {engine}",
            f"{seconds:.2f} s, {count / seconds:,.0f} a second",
            f"complete: {all(each.complete for each in classes)}",
        )


def votes_reasons():
    model = tp.load(reference("neurons/votes.neuron"))
    listing("votes.neuron", model, ["greedy", "sat", "smt", "cp-sat"])


def many_reasons():
    weights = np.random.default_rng(0).integers(-(2**20), 2**20, 21).tolist()
    model = tp.Neuron(weights, sum(weights) // 2)
    listing("a centred 21-input neuron", model, ["greedy", "sat", "cp-sat"])


def cross_check():
    model = tp.load(reference("neurons/votes.neuron"))
    seconds, result = timed(lambda: tp.crosscheck(model), 0)
    row("`crosscheck` of votes.neuron", f"{seconds:.2f} s, complete: {result.complete}")


if __name__ == "__main__":
    main(digit_pairs, tail, wide, exact, votes_reasons, many_reasons, cross_check)
