"""GOAD's transformations T(x, m), its network f, its loss and its score (Bergman and Hoshen, ICLR 2020)."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from itertools import pairwise, product

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from openworld.oneclass import training
from openworld.oneclass.training import BatchNorm, Schedule, convolution, linear, to_array, to_tensor
from openworld.oneclass.weights import Weights, draw_convolutions, layers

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
    maps = rng.standard_normal((count, projection, columns)).astype(np.float32)
    return {"maps": maps} | _dense_layers([projection, *widths], count, rng)


def image_network(channels: int, filters: Sequence[int], widths: Sequence[int], rng: np.random.Generator) -> Weights:
    """A plain CNN that a CPU can train, in place of the paper's WideResNet. It halves the sides when it widens."""
    weights = draw_convolutions([channels, *filters], [5] + [3] * (len(filters) - 1), rng)
    return weights | _dense_layers([filters[-1], *widths], len(_pixel_sources(1, 1)), rng)


class FeatureNetwork(nn.Module):
    """f(T(x, m)) for every m, of shape (n, M, k)."""

    def __init__(self, weights: Weights) -> None:
        super().__init__()
        self.maps = nn.Buffer(to_tensor(weights["maps"])) if "maps" in weights else None
        self.convolutions, self.dense = nn.Sequential(), nn.Sequential()
        for kernel, moments in zip(layers(weights, "conv"), layers(weights, "moments"), strict=True):
            stride = 2 if len(kernel) > kernel.shape[1] else 1
            self.convolutions.extend([convolution(kernel, stride), BatchNorm(moments), nn.LeakyReLU(_LEAK, True)])
        for matrix in layers(weights, "dense"):
            self.dense.extend([linear(matrix), nn.LeakyReLU(_LEAK)])

    def forward(self, x: Tensor) -> Tensor:
        with training.fast_products(self.training):
            if self.maps is not None:
                z = functional.linear(x, self.maps.flatten(0, 1)).view(len(x), *self.maps.shape[:2])
            else:
                z = self.convolutions(geometric_views(x).flatten(0, 1)).permute(0, 2, 3, 1).mean((1, 2))
                z = torch.unflatten(z, 0, (len(x), -1))
            return torch.as_tensor(self.dense(z), dtype=x.dtype)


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


def train(weights: Weights, inputs: Tensor, schedule: Schedule, rng: np.random.Generator) -> dict[str, np.ndarray]:
    f, head = FeatureNetwork(weights), linear(weights["head"])
    head.bias = nn.Parameter(to_tensor(np.zeros(head.out_features)))

    def loss(rows: Tensor) -> Tensor:
        z = f(inputs[rows])
        with training.fast_products(True):
            logits: Tensor = head(z)
        cross_entropy = -logits.float().log_softmax(2).diagonal(dim1=1, dim2=2).mean()
        return cross_entropy + _TRIPLET_WEIGHT * triplet_centre_loss(z)

    training.descend(nn.ModuleList([f, head]), loss, len(inputs), schedule, rng)
    training.settle(f, inputs, views=head.out_features)
    return {**weights, **training.weights_of(f), "head": to_array(head.weight)}


def mean_features(weights: Weights, items: np.ndarray) -> np.ndarray:
    """The centres c_m."""
    return to_array((reduce(torch.add, (z.sum(0) for z in _features(weights, items))) / len(items)).float())


def distances(weights: Weights, items: np.ndarray) -> Distances:
    centres = to_tensor(weights["centres"]).double()
    to_own, to_any = [], []
    for z in _features(weights, items):
        squared = _squared_distances(z, centres)
        to_own.append(squared.diagonal(dim1=1, dim2=2).clone())
        to_any.append(_soft_minimum(squared))
    return Distances(to_array(torch.cat(to_own)), to_array(torch.cat(to_any)))


def _soft_minimum(values: Tensor) -> Tensor:
    """−log Σ exp(−value) over the last axis. Negligible terms are raised, as exp is slow where it underflows."""
    least = values.amin(-1, keepdim=True)
    return least.squeeze(-1) - (least - values).clamp_(min=_NEGLIGIBLE_EXPONENT).exp_().sum(-1).log()


def _features(weights: Weights, items: np.ndarray) -> Iterator[Tensor]:
    """In batches, as float64. A table is in float64 throughout, so that a row's score does not depend on its batch."""
    precision = torch.float64 if "maps" in weights else torch.float32
    f = FeatureNetwork(weights).to(precision).requires_grad_(False).eval()
    for batch in torch.split(torch.from_numpy(items), max(1, _VIEWS_AT_ONCE // len(weights["head"]))):
        yield f(batch.to(training.device(), precision)).double()


def _squared_distances(z: Tensor, centres: Tensor) -> Tensor:
    return functional.linear(z, -2 * centres, centres.square().sum(1)).add_(z.square().sum(2, keepdim=True))


def _dense_layers(widths: Sequence[int], count: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """f's last layers, and the classifier on top that only the cross-entropy uses, by Glorot's draw for rectifiers."""
    names = [*(f"dense{layer}" for layer in range(len(widths) - 1)), "head"]
    shapes = zip(names, pairwise([*widths, count]), strict=True)
    return {name: rng.normal(0, 2 / math.sqrt(sum(sizes)), sizes[::-1]) for name, sizes in shapes}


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
