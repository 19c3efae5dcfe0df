"""The binarised MNIST that ships with the package, and the models that the studies train on it."""

import warnings
from collections.abc import Sequence
from functools import cache
from importlib import resources
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from threshproof.core.errors import InputError
from threshproof.importers.arrays import from_arrays
from threshproof.model.model import Model
from threshproof.model.rounding import restated

SPARSE_C = 0.002
CREDIT = "The digits are from MNIST, by Yann LeCun, Corinna Cortes and Christopher Burges."


class Digits(NamedTuple):
    """Images as rows of 784 pixels, each 0 or 1, and their labels."""

    pixels: Any
    labels: Any

    def only(self, digits: Sequence[int]) -> "Digits":
        kept = np.isin(self.labels, digits)
        return Digits(self.pixels[kept], self.labels[kept])


@cache
def load(part: str) -> Digits:
    """The 60,000 "train" or the 10,000 "test" images."""
    with (
        resources.files(__package__).joinpath("data/mnist.npz").open("rb") as file,
        np.load(file) as arrays,
    ):
        return Digits(np.unpackbits(arrays[f"{part}_pixels"], axis=1), arrays[f"{part}_labels"])


def fit(digits: Sequence[int], *, sparse: bool) -> Any:
    """A logistic regression for two digits: scikit-learn's default, or with a strong L1 penalty."""
    from sklearn.linear_model import LogisticRegression

    if len(set(digits)) != 2 or not set(digits) <= set(range(10)):
        raise InputError("the digits must be two different ones from 0 to 9")
    options = (
        {"l1_ratio": 1, "C": SPARSE_C, "solver": "liblinear", "random_state": 0} if sparse else {}
    )
    pixels, labels = load("train").only(digits)
    with warnings.catch_warnings(action="ignore"):  # the default stops early on some pairs
        return LogisticRegression(**options).fit(pixels.astype(float), labels)


def neuron(digits: Sequence[int], *, sparse: bool) -> tuple[Model, float]:
    """That regression as a neuron, and its accuracy on the test images."""
    from threshproof.importers.scikit.importer import from_sklearn

    estimator, (pixels, labels) = fit(digits, sparse=sparse), load("test").only(digits)
    name = f"{'sparse' if sparse else 'dense'} neuron, {min(digits)} against {max(digits)}"
    return from_sklearn(estimator, data=pixels).replace(name=name), estimator.score(pixels, labels)


def unrounded(model: Model) -> Model:
    """The model under exact arithmetic."""
    return restated(model, model.scope.varied(is_exact=True)).varied(worst_error=0)


@threadpool_limits.wrap(1)  # type: ignore[untyped-decorator]
def network(hidden: int = 16, epochs: int = 12, seed: int = 0) -> tuple[Model, float]:
    """A step network with real weights, and its test accuracy.

    It is trained with Adam, passing gradients through each step as if it were a sigmoid. One
    thread does the sums, so that the result does not depend on the number of cores.
    """
    random, (pixels, labels) = np.random.default_rng(seed), load("train")
    shapes = [(784, hidden), (hidden,), (hidden, 10), (10,)]
    weights = [(0.1 * random.standard_normal(shape)).astype(np.float32) for shape in shapes]
    moments = [np.zeros((2, *shape), np.float32) for shape in shapes]
    batches = [b for _ in range(epochs) for b in random.permutation(len(labels)).reshape(-1, 200)]
    for step, batch in enumerate(batches):
        inputs = pixels[batch].astype(np.float32)
        sums = inputs @ weights[0] + weights[1]
        units = (sums >= 0).astype(np.float32)
        scores = units @ weights[2] + weights[3]
        errors = np.exp(scores - scores.max(axis=1, keepdims=True))
        errors /= errors.sum(axis=1, keepdims=True)
        errors[np.arange(len(batch)), labels[batch]] -= 1
        back = errors @ weights[2].T * (1 - np.tanh(sums / 2) ** 2) / 4
        gradients = [
            inputs.T @ back + 0.01 * weights[0],
            back.sum(axis=0),
            units.T @ errors,
            errors.sum(axis=0),
        ]
        for weight, (mean, square), gradient in zip(weights, moments, gradients, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            weight -= 0.02 * (1 - step / len(batches)) * mean / (np.sqrt(square) + 1e-6)
    weights[0][np.abs(weights[0]) < 1e-4] = 0  # pixels that no image uses
    pixels, labels = load("test")
    scores = (pixels @ weights[0].astype(float) + weights[1] >= 0) @ weights[2].astype(
        float
    ) + weights[3]
    model = from_arrays(weights[::2], weights[1::2], activation="step", domain="binary")
    return model.replace(name=f"784-{hidden}-10 step network"), float(
        (scores.argmax(axis=1) == labels).mean()
    )
