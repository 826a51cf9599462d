"""A Deep SVDD embedding with one fixed centre per class. Only images need torch."""

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from openworld.oneclass import perceptron
from openworld.oneclass.weights import Weights, draw, layers

DIMENSIONS = 32
_BATCH_SIZE, _WEIGHT_DECAY = 128, 1e-6
_PRETRAINING_SHARE = 0.15
_LEAST_EPOCHS, _MOST_EPOCHS = 4, 30  # a set too large for the least is sampled; more than the most only memorise
_MLP_WIDTHS, _MLP_RATE = (256, 128, DIMENSIONS), 4e-3
_CNN_FILTERS, _CNN_WIDTHS, _CNN_RATE = (16, 32), (128, DIMENSIONS), 1e-3
# Multiply-adds of all forward passes. They cap the time without a clock, so runs repeat.
_MLP_WORK, _CNN_WORK = 2e10, 2e11


def train_embedding(inputs: np.ndarray, classes: np.ndarray, *, seed: int = 0) -> dict[str, np.ndarray]:
    """Weights of a bias-free network that draws each row to its class's centre, a random unit vector.

    `inputs` are already scaled: (n, d) trains an MLP, and (n, C, H, W) a small CNN that starts as an autoencoder.
    `classes` holds n integers.
    """
    rng = np.random.default_rng(seed)
    names, members = np.unique(classes, return_inverse=True)
    centres = _unit_vectors(len(names), rng)[members]
    train: Callable[..., dict[str, np.ndarray]] = _train_cnn if inputs.ndim == 4 else _train_mlp
    return train(inputs, centres, rng)


def embed(weights: Weights, inputs: np.ndarray) -> np.ndarray:
    """φ of each row, of shape (n, k)."""
    if layers(weights, "conv"):
        from openworld.oneclass import sphere, training

        return training.to_array(training.infer(sphere.Phi(weights), training.to_tensor(inputs)))
    return perceptron.activations(layers(weights, "dense"), inputs)[-1]


def _train_mlp(inputs: np.ndarray, centres: np.ndarray, rng: np.random.Generator) -> dict[str, np.ndarray]:
    sizes = pairwise([inputs.shape[1], *_MLP_WIDTHS])
    matrices = [draw(rng, outputs, width).astype(np.float32) for width, outputs in sizes]
    rows, epochs = _affordable(len(inputs), _MLP_WORK / sum(matrix.size for matrix in matrices), rng)
    perceptron.contract(
        matrices, inputs[rows], centres[rows], epochs=epochs, batch_size=_BATCH_SIZE, learning_rate=_MLP_RATE, rng=rng
    )
    return {f"dense{layer}": matrix for layer, matrix in enumerate(matrices)}


def _train_cnn(inputs: np.ndarray, centres: np.ndarray, rng: np.random.Generator) -> dict[str, np.ndarray]:
    from openworld.oneclass import sphere, training

    phi = sphere.draw_phi(inputs.shape[1:], _CNN_FILTERS, _CNN_WIDTHS, rng)
    drawn, pixels = training.weights_of(phi), math.prod(inputs.shape[2:])
    work = sum(kernel.size * pixels / 4**depth for depth, kernel in enumerate(layers(drawn, "conv")))
    work += sum(matrix.size for matrix in layers(drawn, "dense"))
    rows, epochs = _affordable(len(inputs), _CNN_WORK / work, rng)
    schedule = training.Schedule(math.ceil(_PRETRAINING_SHARE * epochs), _BATCH_SIZE, _CNN_RATE, _WEIGHT_DECAY)
    x = training.to_tensor(inputs[rows])
    sphere.pretrain(phi, x, schedule, rng)
    sphere.shrink_to_unit_length(phi, x)
    sphere.contract(phi, x, training.to_tensor(centres[rows]), replace(schedule, epochs=epochs - schedule.epochs), rng)
    return training.weights_of(phi)


def _affordable(count: int, passes: float, rng: np.random.Generator) -> tuple[np.ndarray, int]:
    """The rows to train on and the epochs, given how many passes of one row the work allows."""
    rows = rng.permutation(count)[: max(_BATCH_SIZE, int(passes / _LEAST_EPOCHS))]
    return rows, min(_MOST_EPOCHS, max(_LEAST_EPOCHS, int(passes / len(rows))))


def _unit_vectors(count: int, rng: np.random.Generator) -> np.ndarray:
    """Orthogonal while the dimensions allow it, so that no two classes start out closer than the others."""
    vectors = rng.standard_normal((count, DIMENSIONS))
    if count <= DIMENSIONS:
        vectors = np.linalg.qr(vectors.T)[0].T
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), np.float32)
