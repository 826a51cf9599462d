"""A vision model: resize, normalise, run, and keep the summary of the whole image."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from openworld.encoders.hub import load_transformer, loading, model_folder, settings
from openworld.encoders.image.codec import pixels_of, resized
from openworld.encoders.running import unit_length

SIDE = 224
BATCH = 8


class VisionModel:
    def __init__(self, folder: Path) -> None:
        config = settings(folder, "preprocessor_config.json")
        self._mean, self._std = (
            np.array(config[key], np.float32)[:, None, None] for key in ("image_mean", "image_std")
        )
        self._model = load_transformer(folder)
        self._width = self._run(np.zeros((1, 3, SIDE, SIDE), np.float32)).shape[1]

    def embed(self, contents: Sequence[bytes]) -> np.ndarray:
        vectors = np.empty((len(contents), self._width), np.float32)
        for at in range(0, len(contents), BATCH):
            images = np.stack([resized(pixels_of(content), 3, SIDE, SIDE) for content in contents[at : at + BATCH]])
            vectors[at : at + BATCH] = self._run((images / np.float32(255) - self._mean) / self._std)
        return unit_length(vectors)

    def _run(self, images: np.ndarray) -> np.ndarray:
        import torch

        with torch.inference_mode():
            states = self._model(pixel_values=torch.from_numpy(images).to(self._model.device)).last_hidden_state
        return np.asarray((states[:, 0] if states.ndim == 3 else states.mean(dim=(2, 3))).cpu())


@lru_cache(maxsize=4)
def vision_model(name: str) -> VisionModel:
    with loading(name, "images"):
        return VisionModel(model_folder(name))
