"""A network's stored form: arrays named conv0, moments0, dense0 and so on. They need no torch."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

Weights = Mapping[str, np.ndarray]

LEAK = 0.1  # the slope of the leaky ReLU in the Deep SVDD paper


def layers(weights: Weights, kind: str) -> list[np.ndarray]:
    """The entries named kind0, kind1, … in order, whatever order storage gave them back in."""
    return [weights[f"{kind}{layer}"] for layer in range(sum(name.startswith(kind) for name in weights))]


def draw(rng: np.random.Generator, *shape: int) -> np.ndarray:
    """A weight of shape (outputs, inputs, ...), as torch's layers draw theirs, but not from its global state."""
    bound = math.prod(shape[1:]) ** -0.5
    return rng.uniform(-bound, bound, shape)


def draw_convolutions(channels: Sequence[int], sizes: Sequence[int], rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Each with the state of its batch norm: a row of means and a row of variances."""
    weights = {}
    for layer, ((inputs, outputs), size) in enumerate(zip(pairwise(channels), sizes, strict=True)):
        weights[f"conv{layer}"] = draw(rng, outputs, inputs, size, size)
        weights[f"moments{layer}"] = np.stack([np.zeros(outputs), np.ones(outputs)])
    return weights
