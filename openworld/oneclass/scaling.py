"""Scales that are fitted on the training items: per column for a table, and one for all pixels of images."""

from collections.abc import Mapping

import numpy as np

# Scaled values are cut here, far beyond any threshold, so that float32 networks cannot overflow.
_FARTHEST = 1e9
# A spread this small beside the values themselves is rounding noise.
_NOISE = 1e-12


def standard(items: np.ndarray, *, mean: float = 0.0) -> dict[str, np.ndarray]:
    """To that mean and variance 1. A column of 0s and 1s keeps its step, or one rare category would drown the rest."""
    axis = _axis(items)
    is_flag = ((items == 0) | (items == 1)).all(axis) & (items.ndim == 2)
    scale = _scale(items.mean(axis), np.where(is_flag, 1, items.std(axis)))
    return scale | {"shift": scale["shift"] - mean * scale["spread"]}


def unit_range(items: np.ndarray) -> dict[str, np.ndarray]:
    """To [0, 1]."""
    axis = _axis(items)
    return _scale(items.min(axis), np.ptp(items, axis))


def scaled(items: np.ndarray, scale: Mapping[str, np.ndarray]) -> np.ndarray:
    values: np.ndarray = items - scale["shift"]
    values /= scale["spread"]
    return values.clip(-_FARTHEST, _FARTHEST, out=values)


def contrast_normalised(images: np.ndarray) -> np.ndarray:
    """L1 global contrast normalisation: each image gets mean 0 and mean absolute value 1."""
    centred: np.ndarray = images - images.mean((1, 2, 3), keepdims=True)
    contrast = np.abs(centred).mean((1, 2, 3), keepdims=True)
    centred /= np.where(contrast > _NOISE * np.abs(images[:, :1, :1, :1]), contrast, np.inf)
    return centred


def _axis(items: np.ndarray) -> int | None:
    return 0 if items.ndim == 2 else None


def _scale(shift: np.ndarray, spread: np.ndarray) -> dict[str, np.ndarray]:
    varies = spread > _NOISE * np.abs(shift)
    return {"shift": np.atleast_1d(shift), "spread": np.atleast_1d(np.where(varies, spread, 1.0))}
