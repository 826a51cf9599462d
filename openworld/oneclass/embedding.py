"""A Deep SVDD embedding with one fixed centre per class. Only training and images need torch."""

import math
from dataclasses import dataclass, replace

import numpy as np

from openworld.oneclass.weights import LEAK, Weights, layers

_DIMENSIONS = 32
_BATCH_SIZE, _WEIGHT_DECAY = 128, 1e-6
_PRETRAINING_SHARE = 0.15
_LEAST_EPOCHS = 4  # a set too large for this many is sampled


@dataclass(frozen=True)
class _Recipe:
    filters: tuple[int, ...]
    widths: tuple[int, ...]
    learning_rate: float
    most_epochs: int  # more passes only memorise a small set
    most_work: float  # multiply-adds of all forward passes; it caps the time without a clock, so runs repeat


_MLP = _Recipe((), (256, 128, _DIMENSIONS), learning_rate=4e-3, most_epochs=60, most_work=3e10)
_CNN = _Recipe((16, 32), (128, _DIMENSIONS), learning_rate=1e-3, most_epochs=30, most_work=2e11)


def train_embedding(inputs: np.ndarray, classes: np.ndarray, *, seed: int = 0) -> dict[str, np.ndarray]:
    """Weights of a bias-free network that draws each row to its class's centre, starting from an autoencoder.

    `inputs` are already scaled: (n, d) trains an MLP and (n, C, H, W) a small CNN. `classes` holds n integers.
    A lone class has the paper's centre, the mean of the first pass. Several have random unit vectors.
    """
    from openworld.oneclass import sphere, training

    rng = np.random.default_rng(seed)
    recipe = _CNN if inputs.ndim == 4 else _MLP
    phi = sphere.draw_phi(inputs.shape[1:], recipe.filters, recipe.widths, rng)

    affordable_rows = int(recipe.most_work / _work_per_row(training.weights_of(phi), inputs.shape[2:]))
    rows = rng.permutation(len(inputs))[: max(_BATCH_SIZE, affordable_rows // _LEAST_EPOCHS)]
    epochs = min(recipe.most_epochs, max(_LEAST_EPOCHS, affordable_rows // len(rows)))
    pretraining_epochs = math.ceil(_PRETRAINING_SHARE * epochs)
    schedule = training.Schedule(pretraining_epochs, _BATCH_SIZE, recipe.learning_rate, _WEIGHT_DECAY)
    x = training.to_tensor(inputs[rows])
    sphere.pretrain(phi, x, schedule, rng)
    sphere.shrink_to_unit_length(phi, x)

    names, members = np.unique(classes, return_inverse=True)
    if len(names) == 1:
        centres = sphere.first_pass_centre(phi, x).expand(len(x), -1)
    else:
        centres = training.to_tensor(_unit_vectors(len(names), rng)[members[rows]])
    sphere.contract(phi, x, centres, replace(schedule, epochs=epochs - pretraining_epochs), rng)
    return training.weights_of(phi)


def embed(weights: Weights, inputs: np.ndarray) -> np.ndarray:
    """φ of each row, of shape (n, k). An MLP runs in NumPy, in the precision of `inputs`."""
    if layers(weights, "conv"):
        from openworld.oneclass import sphere, training

        return training.to_array(training.infer(sphere.Phi(weights), training.to_tensor(inputs)))
    *hidden, last = layers(weights, "dense")
    for matrix in hidden:
        inputs = inputs @ matrix.T
        np.maximum(inputs, LEAK * inputs, out=inputs)
    return np.asarray(inputs @ last.T)


def _work_per_row(weights: Weights, sides: tuple[int, ...]) -> float:
    convolutions = sum(kernel.size * math.prod(sides) / 4**n for n, kernel in enumerate(layers(weights, "conv")))
    return float(convolutions + sum(matrix.size for matrix in layers(weights, "dense")))


def _unit_vectors(count: int, rng: np.random.Generator) -> np.ndarray:
    """Orthogonal while the dimensions allow it, so that no two classes start out closer than the others."""
    vectors = rng.standard_normal((count, _DIMENSIONS))
    if count <= _DIMENSIONS:
        vectors = np.linalg.qr(vectors.T)[0].T
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
