"""The Deep SVDD network φ and its training (Ruff et al., ICML 2018), for the detector and the encoders alike.

Three guards keep φ from mapping everything to its centre: the centre is fixed and not zero, no layer learns a
bias, and the activation is unbounded.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from openworld.oneclass import training
from openworld.oneclass.training import BatchNorm, Schedule, convolution, infer, linear
from openworld.oneclass.weights import LEAK, Weights, draw, draw_convolutions, layers

_FILTER_SIZE, _DECODER_FILTER_SIZE = 5, 3
# Zero weights would reach a centre coordinate near zero for free, so each is kept at least this far from it.
_LEAST_CENTRE_COORDINATE = 0.1
_EPOCHS_PER_RADIUS = 5


class Phi(nn.Module):
    """An MLP for items of shape (d,). For (C, H, W), a LeNet."""

    def __init__(self, weights: Weights) -> None:
        super().__init__()
        self.convolutions = nn.Sequential()
        for kernel, moments in zip(layers(weights, "conv"), layers(weights, "moments"), strict=True):
            # Pooling commutes with the activation, and going first leaves it a quarter of the work.
            pooling = nn.MaxPool2d(2, ceil_mode=True)
            self.convolutions.extend([convolution(kernel), BatchNorm(moments), pooling, nn.LeakyReLU(LEAK)])
        self.dense = _mlp(layers(weights, "dense"))

    def forward(self, x: Tensor) -> Tensor:
        with training.fast_products(self.training):
            x = self.convolutions(x)
        return torch.as_tensor(self.dense(x.flatten(1).float()))


def draw_phi(shape: Sequence[int], filters: Sequence[int], widths: Sequence[int], rng: np.random.Generator) -> Phi:
    weights = draw_convolutions([shape[0], *filters], [_FILTER_SIZE] * len(filters), rng)
    sizes = pairwise([math.prod(_pooled_shape(shape, filters)), *widths])
    return Phi(weights | {f"dense{n}": draw(rng, outputs, inputs) for n, (inputs, outputs) in enumerate(sizes)})


def pretrain(phi: Phi, inputs: Tensor, schedule: Schedule, rng: np.random.Generator) -> None:
    """Trains φ as the encoder of an autoencoder, whose decoder mirrors it and is then dropped."""
    weights = training.weights_of(phi)
    pooled = _pooled_shape(inputs.shape[1:], [len(kernel) for kernel in layers(weights, "conv")])
    dense = _mlp([draw(rng, *matrix.T.shape) for matrix in reversed(layers(weights, "dense"))])
    upsampling = nn.Sequential()
    for kernel in reversed(layers(weights, "conv")):
        mirrored = draw(rng, 4 * kernel.shape[1], len(kernel), _DECODER_FILTER_SIZE, _DECODER_FILTER_SIZE)
        upsampling.extend([nn.LeakyReLU(LEAK), convolution(mirrored), nn.PixelShuffle(2)])

    def loss(rows: Tensor) -> Tensor:
        x = inputs[rows]
        decoded = dense(phi(x)).view(-1, *pooled)
        with training.fast_products(True):
            decoded = upsampling(decoded)
        return _squared_distances(decoded[tuple(map(slice, x.shape))].float(), x).mean()

    training.descend(nn.ModuleList([phi, dense, upsampling]), loss, len(inputs), schedule, rng)
    training.settle(phi, inputs)


def shrink_to_unit_length(phi: Phi, inputs: Tensor) -> None:
    """An autoencoder leaves its codes at any scale. This spares the steps that would only bring them down."""
    length = infer(phi, inputs).square().sum(1).mean().sqrt()
    next(phi.dense[-1].parameters()).data /= length.clamp(min=1)


def first_pass_centre(phi: Phi, inputs: Tensor) -> Tensor:
    mean = infer(phi, inputs).mean(0)
    return mean.abs().clamp(min=_LEAST_CENTRE_COORDINATE).copysign(mean)


def contract(phi: Phi, inputs: Tensor, centres: Tensor, schedule: Schedule, rng: np.random.Generator) -> None:
    """The one-class objective, mean ‖φ(x) − c‖², with each row's own centre in `centres`."""

    def loss(rows: Tensor) -> Tensor:
        return _squared_distances(phi(inputs[rows]), centres[rows]).mean()

    training.descend(phi, loss, len(inputs), schedule, rng)
    training.settle(phi, inputs)


def contract_softly(
    phi: Phi, inputs: Tensor, centre: Tensor, nu: float, schedule: Schedule, rng: np.random.Generator
) -> None:
    """The soft-boundary objective, R² + 1/(νn) Σ max(0, ‖φ(x) − c‖² − R²), in turns over the weights and R."""
    squared_radius = 0.0

    def loss(rows: Tensor) -> Tensor:
        return squared_radius + (_squared_distances(phi(inputs[rows]), centre) - squared_radius).relu().mean() / nu

    def fit_radius(epoch: int) -> None:
        nonlocal squared_radius
        if epoch % _EPOCHS_PER_RADIUS == 0:
            training.settle(phi, inputs)
            distances = _squared_distances(infer(phi, inputs), centre)
            squared_radius = float(np.quantile(training.to_array(distances), 1 - nu))

    training.descend(phi, loss, len(inputs), schedule, rng, after_epoch=fit_radius)
    training.settle(phi, inputs)


def _squared_distances(a: Tensor, b: Tensor) -> Tensor:
    return (a - b).square().flatten(1).sum(1)


def _mlp(matrices: Sequence[np.ndarray]) -> nn.Sequential:
    return nn.Sequential(*[layer for matrix in matrices for layer in (nn.LeakyReLU(LEAK), linear(matrix))][1:])


def _pooled_shape(shape: Sequence[int], filters: Sequence[int]) -> tuple[int, ...]:
    if not filters:
        return tuple(shape)
    return (filters[-1], *(math.ceil(side / 2 ** len(filters)) for side in shape[1:]))
