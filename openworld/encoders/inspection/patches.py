"""A photo as a grid of patch vectors, from the middle of DINOv2."""

from functools import lru_cache

import numpy as np

from openworld.encoders.hub import ModelFiles, loading
from openworld.encoders.image.dinov2 import Dinov2
from openworld.encoders.image.model import Preprocessor

DEPTH = 8  # of 12 layers; deeper ones tell what a thing is, and forget how its surface looks
FEWEST_PATCHES = 256
LEVELS = 127


def grid_for(height: int, width: int) -> tuple[int, int]:
    """Rows and columns of square patches. There are √pixels in all, so a larger photo is read more finely."""
    count = max(FEWEST_PATCHES, (height * width) ** 0.5)
    rows = round(min(count, max(1, (count * height / width) ** 0.5)))
    return rows, round(min(count, max(1, (count * width / height) ** 0.5)))


class PatchModel:
    def __init__(self, files: ModelFiles) -> None:
        self._prepare, self._network = Preprocessor(files.folder), Dinov2(files.folder, DEPTH)

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        """(rows, columns, width) in int8. Only a patch's direction counts, so each is scaled to fill the range."""
        rows, columns = grid_for(*pixels.shape[:2])
        image = self._prepare(pixels, rows * self._network.patch, columns * self._network.patch)
        patches: np.ndarray = self._network(image)[1:]
        peaks: np.ndarray = np.abs(patches).max(axis=1, keepdims=True)
        return np.asarray(np.rint(patches * (LEVELS / peaks)), np.int8).reshape(rows, columns, -1)


@lru_cache(maxsize=1)
def patch_model(files: ModelFiles) -> PatchModel:
    with loading(files.name, "images"):
        return PatchModel(files)
