"""Deep SVDD's one-class objective on a small MLP, in NumPy: importing torch takes longer than such a fit."""

import math
from collections.abc import Sequence
from itertools import count

import numpy as np

from openworld.oneclass.weights import LEAK

_MOMENTUM, _MEMORY, _EPSILON = 0.9, 0.999, 1e-8  # Adam's
_FINE_TUNING_FROM, _FINE_TUNING_RATE = 0.6, 0.1


def activations(matrices: Sequence[np.ndarray], inputs: np.ndarray) -> list[np.ndarray]:
    """The inputs, each hidden layer, and φ."""
    found = [inputs]
    for matrix in matrices[:-1]:
        hidden = found[-1] @ matrix.T
        found.append(np.maximum(hidden, LEAK * hidden, out=hidden))
    return [*found, found[-1] @ matrices[-1].T]


def contract(
    matrices: Sequence[np.ndarray],
    inputs: np.ndarray,
    centres: np.ndarray,
    *,
    epochs: int,
    batch_size: int,
    learning_rate: float,
    rng: np.random.Generator,
) -> None:
    """Adam on mean ‖φ(x) − c‖², with each row's own centre in `centres`. It changes `matrices` in place."""
    means, squares = ([np.zeros_like(matrix) for matrix in matrices] for _ in range(2))
    steps = count(1)
    for epoch in range(epochs):
        rate = learning_rate * (_FINE_TUNING_RATE if epoch >= _FINE_TUNING_FROM * epochs else 1)
        for rows in np.array_split(rng.permutation(len(inputs)), math.ceil(len(inputs) / batch_size)):
            step = next(steps)
            size = rate * math.sqrt(1 - _MEMORY**step) / (1 - _MOMENTUM**step)
            gradients = _gradients(matrices, inputs[rows], centres[rows])
            for matrix, gradient, mean, square in zip(matrices, gradients, means, squares, strict=True):
                mean += (1 - _MOMENTUM) * (gradient - mean)
                square += (1 - _MEMORY) * (gradient * gradient - square)
                np.subtract(matrix, size * mean / (np.sqrt(square) + _EPSILON), out=matrix)


def _gradients(matrices: Sequence[np.ndarray], inputs: np.ndarray, centres: np.ndarray) -> list[np.ndarray]:
    *layers, outputs = activations(matrices, inputs)
    errors, gradients = 2 * (outputs - centres) / len(inputs), list[np.ndarray]()
    for depth in reversed(range(len(matrices))):
        gradients.insert(0, errors.T @ layers[depth])
        if depth:
            errors = errors @ matrices[depth] * np.maximum(layers[depth] > 0, LEAK, dtype=np.float32)
    return gradients
