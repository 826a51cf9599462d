"""Small images as maps of their edges and colours, which needs no download."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from openworld.encoders.base import Encoded
from openworld.encoders.features import Features, commonest
from openworld.encoders.image.codec import pixels_of, resized

MAX_SIDE = 32  # finer pixels add more noise to a distance than shape
GRID = 8  # cells a side; pooling over a cell forgives a shift of a pixel or two
DIRECTIONS = 8
FAINT_EDGE = 1e-3  # an image with only edges this weak counts as blank, and its noise is not amplified
CHUNK_IMAGES = 256  # keeps the full-size maps in the cache


@dataclass(frozen=True)
class PixelEncoder(Features):
    """Every image is brought to the commonest size among the examples, at most MAX_SIDE a side.

    Its vector is a GRID × GRID picture with a channel for each direction of edge, and the colour channels.
    """

    tag = "pixels"
    shape: tuple[int, int, int] = (0, 0, 0)  # channels, height, width

    @property
    def fitted(self) -> bool:
        return all(self.shape)

    @property
    def learns(self) -> bool:
        return True

    @property
    def picture_shape(self) -> tuple[int, int, int]:
        channels, height, width = self.shape
        return DIRECTIONS + channels, min(height, GRID), min(width, GRID)

    def _fit(self, contents: Sequence[bytes], labels: Sequence[str] | None) -> Self:
        shapes = [pixels_of(content).shape for content in contents]
        height, width = commonest(shape[:2] for shape in shapes)
        channels = 3 if any(len(shape) == 3 for shape in shapes) else 1
        return type(self)((channels, min(height, MAX_SIDE), min(width, MAX_SIDE)))

    def _encode(self, contents: Sequence[bytes]) -> Encoded:
        maps = np.empty((len(contents), *self.picture_shape), np.float32)
        for at in range(0, len(contents), CHUNK_IMAGES):
            chunk = contents[at : at + CHUNK_IMAGES]
            images = np.stack([resized(pixels_of(content), *self.shape) for content in chunk]) / np.float32(255)
            colours = _pooled(images)
            maps[at : at + len(chunk), :DIRECTIONS] = _normalised(_pooled(_edges(images.mean(axis=1))))
            maps[at : at + len(chunk), DIRECTIONS:] = colours / colours[0].size ** 0.5
        return Encoded(maps.reshape(-1, int(np.prod(self.picture_shape))), {})

    def describe(self) -> Mapping[str, str]:
        channels, height, width = self.shape
        size = f"{width} × {height} {'grey' if channels == 1 else 'colour'} " if self.fitted else ""
        return {"image": f"{size}pixels and their edges"}


def _edges(grey: np.ndarray) -> np.ndarray:
    """Each pixel's Sobel gradient, split between the two nearest compass directions: (n, DIRECTIONS, h, w)."""
    padded: np.ndarray = np.pad(grey, ((0, 0), (1, 1), (1, 1)), mode="edge")
    dx, dy = _sobel(padded), _sobel(padded.mT).mT
    straight: list[np.ndarray] = [x - abs(y) for x, y in ((dx, dy), (-dx, dy), (dy, dx), (-dy, dx))]
    diagonal: list[np.ndarray] = [np.minimum(x, y) for x in (dx, -dx) for y in (dy, -dy)]
    edges: np.ndarray = np.stack(straight + diagonal, axis=1)
    edges[:, len(straight) :] *= 2**0.5
    return edges.clip(0)


def _sobel(padded: np.ndarray) -> np.ndarray:
    """Along the last axis."""
    steps: np.ndarray = padded[:, :, 2:] - padded[:, :, :-2]
    above, level, below = steps[:, :-2], steps[:, 1:-1], steps[:, 2:]
    smoothed: np.ndarray = above + 2 * level + below
    return smoothed


def _pooled(maps: np.ndarray) -> np.ndarray:
    down, across = _cell_weights(maps.shape[-2]), _cell_weights(maps.shape[-1])
    pooled: np.ndarray = down @ maps @ across.T
    return pooled


def _cell_weights(pixels: int) -> np.ndarray:
    """One Gaussian per cell, half a cell wide: (cells, pixels)."""
    cells = min(pixels, GRID)
    places: np.ndarray = np.arange(0.5, pixels) * cells / pixels
    offsets: np.ndarray = places - np.arange(0.5, cells).reshape(-1, 1)
    weights: np.ndarray = np.exp(-2 * offsets**2)
    weights /= weights.sum(axis=1, keepdims=True)
    return weights.astype(np.float32)


def _normalised(strengths: np.ndarray) -> np.ndarray:
    """Square roots of each image's shares, so that neither contrast nor one strong edge decides a distance."""
    totals = (strengths + FAINT_EDGE).sum(axis=(1, 2, 3), keepdims=True)
    roots: np.ndarray = np.sqrt(strengths / totals)
    return roots
