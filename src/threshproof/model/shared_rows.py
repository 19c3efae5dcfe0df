"""Weights of units that are the steps of one sum, and so differ only in their biases."""

from typing import Any

import numpy as np

from threshproof.model.matrices import Array, Matrix


class SharedRows(Matrix):
    """Each row of `values` is the weights of `steps` units in a row."""

    def __init__(self, values: Array, steps: int) -> None:
        self.values, self.steps = values, steps
        self.shape = values.shape[0] * steps, values.shape[1]

    def apply(self, inputs: Array) -> Array:
        sums = self.values @ inputs.astype(self.values.dtype, copy=False)
        return np.repeat(sums, self.steps, axis=0)

    def back(self, outputs: Array) -> Array:
        pulls = outputs.astype(self.values.dtype, copy=False)
        pulls = pulls.reshape(len(self.values), self.steps, -1).sum(axis=1)
        return np.asarray(self.values.T @ pulls)

    def rows(self, units: Array) -> Array:
        return self.values.take(units // self.steps, axis=0)

    @property
    def layout(self) -> tuple[Any, ...]:
        return self.values.shape, self.steps
