"""The Deep SVDD network φ and its training (Ruff et al., ICML 2018), for the detector and the encoders alike.

Three guards keep φ from mapping everything to its centre: the centre is fixed and not zero, no layer learns a
bias, and the activation is unbounded.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from openworld.oneclass import training
from openworld.oneclass.embedding import LEAK, layers
from openworld.oneclass.training import Schedule, Weights

_FILTER_SIZE, _DECODER_FILTER_SIZE = 5, 3
# Zero weights would reach a centre coordinate near zero for free, so each is kept at least this far from it.
_LEAST_CENTRE_COORDINATE = 0.1
_EPOCHS_PER_RADIUS = 5


def new_network(
    shape: Sequence[int], filters: Sequence[int], widths: Sequence[int], rng: np.random.Generator
) -> Weights:
    """An MLP for items of shape (d,). For (C, H, W), a LeNet: one convolution and pooling per entry of `filters`."""
    weights = {}
    for layer, (inputs, outputs) in enumerate(pairwise([shape[0], *filters])):
        weights[f"conv{layer}"] = training.draw(rng, outputs, inputs, _FILTER_SIZE, _FILTER_SIZE)
        weights[f"moments{layer}"] = training.new_moments(outputs)
    features = math.prod(_pooled_shape(shape, filters))
    for layer, (inputs, outputs) in enumerate(pairwise([features, *widths])):
        weights[f"dense{layer}"] = training.draw(rng, outputs, inputs)
    return weights


def phi(weights: Weights, x: Tensor, *, learning: bool = False) -> Tensor:
    for kernel, moments in zip(layers(weights, "conv"), layers(weights, "moments"), strict=True):
        with training.fast_products(learning):
            x = functional.conv2d(x, kernel, padding=_FILTER_SIZE // 2)
        # Pooling commutes with the activation, and going first leaves it a quarter of the work.
        x = functional.max_pool2d(training.batch_norm(x, moments, learning), 2, ceil_mode=True)
        x = functional.leaky_relu(x, LEAK)
    return _dense(layers(weights, "dense"), x.flatten(1).float())


def outputs(weights: Weights, inputs: Tensor) -> Tensor:
    return training.infer(lambda batch: phi(weights, batch), inputs)


def pretrain(weights: Weights, inputs: Tensor, schedule: Schedule, rng: np.random.Generator) -> None:
    """Trains φ as the encoder of an autoencoder, whose decoder mirrors it and is then dropped."""
    convolutions = layers(weights, "conv")
    pooled = _pooled_shape(inputs.shape[1:], [len(kernel) for kernel in convolutions])
    matrices = [training.draw(rng, *matrix.T.shape) for matrix in reversed(layers(weights, "dense"))]
    kernels = [
        training.draw(rng, 4 * kernel.shape[1], len(kernel), _DECODER_FILTER_SIZE, _DECODER_FILTER_SIZE)
        for kernel in reversed(convolutions)
    ]

    def loss(rows: Tensor) -> Tensor:
        x = inputs[rows]
        decoded = _dense(matrices, phi(weights, x, learning=True)).view(-1, *pooled)
        for kernel in kernels:
            maps = functional.leaky_relu(decoded, LEAK).contiguous(memory_format=torch.channels_last)
            with training.fast_products(True):
                decoded = functional.conv2d(maps, kernel, padding=_DECODER_FILTER_SIZE // 2)
            decoded = functional.pixel_shuffle(decoded, 2)
        cropped = decoded[tuple(map(slice, x.shape))].float()
        return functional.mse_loss(cropped, x, reduction="sum") / len(x)

    training.descend([*weights.values(), *matrices, *kernels], loss, len(inputs), schedule, rng)
    _settle(weights, inputs)


def shrink_to_unit_length(weights: Weights, inputs: Tensor) -> None:
    """An autoencoder leaves its codes at any scale. This spares the steps that would only bring them down."""
    length = outputs(weights, inputs).square().sum(1).mean().sqrt()
    layers(weights, "dense")[-1].data /= length.clamp(min=1)


def first_pass_centre(weights: Weights, inputs: Tensor) -> Tensor:
    mean = outputs(weights, inputs).mean(0)
    return mean.abs().clamp(min=_LEAST_CENTRE_COORDINATE).copysign(mean)


def contract(weights: Weights, inputs: Tensor, centres: Tensor, schedule: Schedule, rng: np.random.Generator) -> None:
    """The one-class objective, mean ‖φ(x) − c‖², with each row's own centre in `centres`."""

    def loss(rows: Tensor) -> Tensor:
        return functional.mse_loss(phi(weights, inputs[rows], learning=True), centres[rows], reduction="sum") / len(
            rows
        )

    training.descend(list(weights.values()), loss, len(inputs), schedule, rng)
    _settle(weights, inputs)


def contract_softly(
    weights: Weights, inputs: Tensor, centre: Tensor, nu: float, schedule: Schedule, rng: np.random.Generator
) -> None:
    """The soft-boundary objective, R² + 1/(νn) Σ max(0, ‖φ(x) − c‖² − R²), in turns over the weights and R."""
    squared_radius = 0.0

    def loss(rows: Tensor) -> Tensor:
        distances = (phi(weights, inputs[rows], learning=True) - centre).square().sum(1)
        return squared_radius + (distances - squared_radius).relu().mean() / nu

    for epoch in training.epochs_of_descent(list(weights.values()), loss, len(inputs), schedule, rng):
        if epoch % _EPOCHS_PER_RADIUS == 0:
            _settle(weights, inputs)
            distances = (outputs(weights, inputs) - centre).square().sum(1)
            squared_radius = float(np.quantile(distances.cpu().numpy(), 1 - nu))
    _settle(weights, inputs)


@torch.no_grad()
def _settle(weights: Weights, inputs: Tensor) -> None:
    if layers(weights, "moments"):
        phi(weights, training.settling_batch(inputs), learning=True)


def _dense(matrices: Sequence[Tensor], x: Tensor) -> Tensor:
    for matrix in matrices[:-1]:
        x = functional.leaky_relu(functional.linear(x, matrix), LEAK)
    return functional.linear(x, matrices[-1])


def _pooled_shape(shape: Sequence[int], filters: Sequence[int]) -> tuple[int, ...]:
    if not filters:
        return tuple(shape)
    return (filters[-1], *(math.ceil(side / 2 ** len(filters)) for side in shape[1:]))
