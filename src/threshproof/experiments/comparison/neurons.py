"""The neurons that methods are compared on, and the comparison of explanations' quality."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from threshproof.circuit.lowering import compiled
from threshproof.core.errors import InputError, no_such
from threshproof.experiments import mnist
from threshproof.experiments.mnist import unrounded
from threshproof.greedy.threshold import Threshold
from threshproof.model.model import Model
from threshproof.model.neuron import Neuron
from threshproof.queries.explain import explain
from threshproof.queries.tighten import neuron_gains

FAMILIES = ("ties", "geometric", "heavy-tails", "centred")
_MOST_INPUTS = 100_000
_ROWS = 200


class Subject(NamedTuple):
    name: str
    model: Model
    family: str = ""
    seed: int | None = None
    rows: Any = None
    """Real inputs, if there are any."""


def from_family(family: str, size: int, seed: int) -> Subject:
    if family not in FAMILIES:
        raise no_such("family", family, FAMILIES)
    if not 1 <= size <= _MOST_INPUTS or seed < 0:
        raise InputError(f"a size must be from 1 to {_MOST_INPUTS:,}, and a seed 0 or more")
    random = np.random.default_rng([seed, size, FAMILIES.index(family)])
    sizes = {
        "ties": random.integers(1, 6, size).astype(float),
        "geometric": 0.8 ** (np.arange(size) % 400) * random.uniform(1, 1.1, size),
        "heavy-tails": random.pareto(1.2, size) + 0.01,
        "centred": np.abs(random.normal(size=size)),
    }[family]
    weights = sizes * random.choice([-1, 1], size)
    offset = 0 if family == "centred" else 0.2 * np.linalg.norm(weights)
    return Subject(f"{family} {size}", Neuron(weights, weights.sum() / 2 + offset), family, seed)


def from_digits(digits: Sequence[int]) -> list[Subject]:
    rows = mnist.load("test").only(digits).pixels[:_ROWS]
    neurons = (unrounded(mnist.neuron(digits, sparse=sparse)[0]) for sparse in (True, False))
    return [Subject(neuron.name, neuron, rows=rows) for neuron in neurons]


def from_file(name: str, model: Model) -> Subject:
    if not model.is_neuron:
        raise InputError(f"{name}: compare takes neurons: two classes and binary features")
    return Subject(name, unrounded(model).replace(rules=()))


def as_given(name: str, model: Model) -> Subject:
    """Any model, with its rules, under exact arithmetic."""
    return Subject(name, unrounded(model) if model.rounds else model)


def quality(subject: Subject, seed: int) -> dict[str, Any]:
    """How often an attribution's top features, as many as our reason has, do not force a class.

    For a linear model with independent features, a SHAP value is exactly weight x (value - mean).
    """
    neuron, rows = subject.model, subject.rows
    size = len(neuron.features)
    rows = (
        np.random.default_rng(seed).integers(0, 2, (min(_ROWS, 10**6 // (size + 1)), size))
        if rows is None
        else rows
    )
    slopes = compiled(neuron).beats(1, 0, surely=True).slopes
    largest = max(map(abs, slopes.values()), default=1)
    weights, means = np.array([slopes.get(f, 0) / largest for f in range(size)]), rows.mean(axis=0)
    failures = dict.fromkeys(
        ("our reason", "|weight x value|", "|SHAP|", "SHAP towards the class"), 0
    )
    for row in rows:
        result = explain(neuron, neuron.scope.values(row.tolist()))
        winner, reason = (
            neuron.class_index(result.label),
            list(map(neuron.scope.index, result.reasons[0])),
        )
        test = Threshold.keeping(neuron_gains(neuron, winner), result.point or ())
        gains, shap = dict(zip(test.items, test.weights, strict=True)), weights * (row - means)
        rankings = (np.abs(weights * row), np.abs(shap), shap * (2 * winner - 1))
        tops = [np.argsort(-scores, kind="stable")[: len(reason)].tolist() for scores in rankings]
        for name, kept in zip(failures, [reason, *tops], strict=True):
            failures[name] += sum(gains.get(feature, 0) for feature in kept) < test.need
    kind = "random" if subject.rows is None else "test images"
    return {"model": subject.name, "rows": f"{len(rows)} {kind}"} | {
        k: f"{n / len(rows):.1%}" for k, n in failures.items()
    }
