"""GOAD's transformations T(x, m), its network f, its loss and its score (Bergman and Hoshen, ICLR 2020)."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from itertools import pairwise, product

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from openworld.oneclass import training
from openworld.oneclass.embedding import layers
from openworld.oneclass.training import Schedule, Weights

_LEAK, _MARGIN, _TRIPLET_WEIGHT = 0.2, 1.0, 0.1  # the paper's
_SHIFT = 0.25  # of the side; the paper's 8 pixels of 32
# Inference takes this many transformed items at a time, so that their distances and maps stay in the cache.
_VIEWS_AT_ONCE = 1024
_NEGLIGIBLE_EXPONENT = -50.0


@dataclass(frozen=True)
class Distances:
    """For each item and m, from f(T(x, m)): the squared distance d_m to c_m, and −log Σ exp(−d) over all centres."""

    to_own: np.ndarray
    to_any: np.ndarray

    def scores(self, log_epsilon: float) -> np.ndarray:
        """−Σ_m log P(m | T(x, m)), with P = (exp(−d_m) + ε) / (Σ exp(−d) + Mε). In logs, since exp(−d) underflows."""
        numerator = np.logaddexp(-self.to_own, log_epsilon)
        denominator = np.logaddexp(-self.to_any, log_epsilon + math.log(self.to_own.shape[1]))
        return np.asarray((denominator - numerator).sum(1))


def table_network(
    columns: int, count: int, projection: int, widths: Sequence[int], rng: np.random.Generator
) -> Weights:
    """`count` random maps W_m with standard normal entries, and an MLP."""
    maps = training.to_tensor(rng.standard_normal((count, projection, columns)))
    return {"maps": maps} | _dense_layers([projection, *widths], count, rng)


def image_network(channels: int, filters: Sequence[int], widths: Sequence[int], rng: np.random.Generator) -> Weights:
    """A plain CNN that a CPU can train, in place of the paper's WideResNet. It halves the sides when it widens."""
    weights = {}
    for layer, (inputs, outputs) in enumerate(pairwise([channels, *filters])):
        size = 3 if layer else 5
        weights[f"conv{layer}"] = training.draw(rng, outputs, inputs, size, size)
        weights[f"moments{layer}"] = training.new_moments(outputs)
    return weights | _dense_layers([filters[-1], *widths], len(_pixel_sources(1, 1)), rng)


def f(weights: Weights, x: Tensor, *, learning: bool = False) -> Tensor:
    """f(T(x, m)) for every m, of shape (n, M, k)."""
    with training.fast_products(learning):
        if "maps" in weights:
            z = functional.linear(x, weights["maps"].flatten(0, 1)).view(len(x), *weights["maps"].shape[:2])
        else:
            z = torch.unflatten(_convolved(weights, geometric_views(x).flatten(0, 1), learning), 0, (len(x), -1))
        for matrix in layers(weights, "dense"):
            z = functional.leaky_relu(functional.linear(z, matrix), _LEAK)
    return z.to(x.dtype)


def geometric_views(images: Tensor) -> Tensor:
    """(n, C, H, W) → (n, 72, C, side, side): 2 flips × 3 × 3 shifts × 4 quarter turns."""
    sources = _pixel_sources(*images.shape[2:])
    pixels = images.flatten(2).transpose(1, 2).index_select(1, sources.flatten())
    return torch.unflatten(pixels, 1, sources.shape).permute(0, 1, 4, 2, 3)


def triplet_centre_loss(z: Tensor) -> Tensor:
    """Mean of max(0, ‖z − c_m‖² + s − min over m′ ≠ m of ‖z − c_m′‖²), with the batch's own centres."""
    centres = z.mean(0)
    with torch.no_grad():
        squared = _squared_distances(z, centres)
        squared.diagonal(dim1=1, dim2=2).fill_(math.inf)
        rivals = squared.min(2).indices
    own, rival = (z - centres).square().sum(2), (z - functional.embedding(rivals, centres)).square().sum(2)
    return (own + _MARGIN - rival).relu().mean()


def train(weights: Weights, inputs: Tensor, schedule: Schedule, rng: np.random.Generator) -> None:
    def loss(rows: Tensor) -> Tensor:
        z = f(weights, inputs[rows], learning=True)
        with training.fast_products(True):
            logits = functional.linear(z, weights["head"], weights["head_bias"])
        cross_entropy = -logits.float().log_softmax(2).diagonal(dim1=1, dim2=2).mean()
        return cross_entropy + _TRIPLET_WEIGHT * triplet_centre_loss(z)

    training.descend(list(weights.values()), loss, len(inputs), schedule, rng)
    if layers(weights, "moments"):
        with torch.no_grad():
            f(weights, training.settling_batch(inputs, len(weights["head"])), learning=True)


def mean_features(weights: Weights, items: np.ndarray) -> Tensor:
    """The centres c_m."""
    return (reduce(torch.add, (z.sum(0) for z in _features(weights, items))) / len(items)).float()


def distances(weights: Weights, items: np.ndarray) -> Distances:
    centres = weights["centres"].double()
    to_own, to_any = [], []
    for z in _features(weights, items):
        squared = _squared_distances(z, centres)
        to_own.append(squared.diagonal(dim1=1, dim2=2).clone())
        to_any.append(_soft_minimum(squared))
    return Distances(torch.cat(to_own).cpu().numpy(), torch.cat(to_any).cpu().numpy())


def _soft_minimum(values: Tensor) -> Tensor:
    """−log Σ exp(−value) over the last axis. Negligible terms are raised, as exp is slow where it underflows."""
    least = values.amin(-1, keepdim=True)
    return least.squeeze(-1) - (least - values).clamp_(min=_NEGLIGIBLE_EXPONENT).exp_().sum(-1).log()


def _features(weights: Weights, items: np.ndarray) -> Iterator[Tensor]:
    """In batches, as float64. A table is in float64 throughout, so that a row's score does not depend on its batch."""
    precision = torch.float64 if "maps" in weights else torch.float32
    frozen = {name: weight.detach().to(precision) for name, weight in weights.items()}
    for batch in torch.split(torch.from_numpy(items), max(1, _VIEWS_AT_ONCE // len(weights["head"]))):
        yield f(frozen, batch.to(training.device(), precision)).double()


def _squared_distances(z: Tensor, centres: Tensor) -> Tensor:
    return functional.linear(z, -2 * centres, centres.square().sum(1)).add_(z.square().sum(2, keepdim=True))


def _convolved(weights: Weights, x: Tensor, learning: bool) -> Tensor:
    for kernel, moments in zip(layers(weights, "conv"), layers(weights, "moments"), strict=True):
        stride = 2 if len(kernel) > kernel.shape[1] else 1
        x = functional.conv2d(x, kernel, stride=stride, padding=kernel.shape[2] // 2)
        x = functional.leaky_relu(training.batch_norm(x, moments, learning), _LEAK, inplace=True)
    return x.permute(0, 2, 3, 1).mean((1, 2))


def _dense_layers(widths: Sequence[int], count: int, rng: np.random.Generator) -> Weights:
    """f's last layers, and the classifier on top of f that only the cross-entropy uses."""
    weights = {f"dense{n}": _xavier(outputs, inputs, rng) for n, (inputs, outputs) in enumerate(pairwise(widths))}
    head_bias = training.to_tensor(np.zeros(count)).requires_grad_()
    return weights | {"head": _xavier(count, widths[-1], rng), "head_bias": head_bias}


def _xavier(outputs: int, inputs: int, rng: np.random.Generator) -> Tensor:
    """Glorot's normal draw, with the gain for rectifiers."""
    return training.to_tensor(rng.normal(0, 2 / math.sqrt(inputs + outputs), (outputs, inputs))).requires_grad_()


@cache
def _pixel_sources(height: int, width: int) -> Tensor:
    """For each view, which pixel lands where. Mirrored pixels make an image square and fill what a shift uncovers."""
    side = max(height, width)
    shift = round(_SHIFT * side)
    padding = [(shift + (side - length) // 2, shift + (side - length + 1) // 2) for length in (height, width)]
    padded = np.pad(np.arange(height * width).reshape(height, width), padding, mode="symmetric")
    starts = (shift, 0, 2 * shift)
    views = [
        np.rot90(padded[:, ::flip][top : top + side, left : left + side], turns)
        for flip, top, left, turns in product((1, -1), starts, starts, range(4))
    ]
    return torch.from_numpy(np.stack(views)).to(training.device())
