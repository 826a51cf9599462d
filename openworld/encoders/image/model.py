"""A vision model: resize, normalise, run, and keep the summary of the whole image."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from openworld.encoders.hub import ModelFiles, has_gpu, load_transformer, loading, read_config
from openworld.encoders.image.codec import pixels_of, resized
from openworld.encoders.image.dinov2 import Dinov2
from openworld.encoders.running import run_all, unit_length

SIDE = 168  # for DINOv2, which reads any size: half the work of 224, while below it accuracy falls steeply
USUAL_SIDE = 224  # for a model that does not say
GPU_BATCH = 32

_CLASS_TOKEN = re.compile("cls_token|class_embedding")


class Preprocessor:
    def __init__(self, folder: Path) -> None:
        colours = read_config(folder, "preprocessor_config.json")
        self._mean, self._std = (np.array(colours[key], np.float32) for key in ("image_mean", "image_std"))

    def __call__(self, pixels: np.ndarray, height: int, width: int) -> np.ndarray:
        image: np.ndarray = resized(pixels, 3, height, width) / np.float32(255)
        return np.asarray((image - self._mean[:, None, None]) / self._std[:, None, None])


class VisionModel:
    def __init__(self, folder: Path) -> None:
        config, self._prepare = read_config(folder, "config.json"), Preprocessor(folder)
        self._side = SIDE if config["model_type"] == "dinov2" else config.get("image_size", USUAL_SIDE)
        ours = Dinov2.can_run(config) and not has_gpu()
        self._run = Dinov2(folder, config["num_hidden_layers"]) if ours else TorchVisionModel(folder)
        self._batch = GPU_BATCH if has_gpu() else 1
        self._width = self._summaries([np.zeros((1, 1), np.uint8)]).shape[1]

    def embed(self, contents: Sequence[bytes]) -> np.ndarray:
        batches = [map(pixels_of, contents[at : at + self._batch]) for at in range(0, len(contents), self._batch)]
        vectors = run_all(self._summaries, batches, side_by_side=isinstance(self._run, Dinov2))
        return np.concatenate([np.empty((0, self._width), np.float32), *vectors])

    def _summaries(self, photos: Iterable[np.ndarray]) -> np.ndarray:
        images = np.stack([self._prepare(pixels, self._side, self._side) for pixels in photos])
        return unit_length(self._run(images[0])[:1] if isinstance(self._run, Dinov2) else self._run(images))


@lru_cache(maxsize=4)
def vision_model(files: ModelFiles) -> VisionModel:
    with loading(files.name, "images"):
        return VisionModel(files.folder)


class TorchVisionModel:
    """Any vision transformer or convolutional network that transformers knows, and every model on a GPU."""

    def __init__(self, folder: Path) -> None:
        self._model = load_transformer(folder)
        self._has_class_token = any(map(_CLASS_TOKEN.search, self._model.state_dict()))  # Swin has none

    def __call__(self, images: np.ndarray) -> np.ndarray:
        import torch

        with torch.inference_mode():
            states = self._model(pixel_values=torch.from_numpy(images).to(self._model.device)).last_hidden_state
        if states.ndim == 4:
            return np.asarray(states.mean(dim=(2, 3)).cpu())
        return np.asarray((states[:, 0] if self._has_class_token else states.mean(dim=1)).cpu())
