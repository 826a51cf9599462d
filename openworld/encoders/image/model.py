"""A vision model: resize, normalise, run, and keep the summary of the whole image."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from openworld.encoders.graph import Graph
from openworld.encoders.hub import SAFETENSORS, has_gpu, load_transformer, loading, model_folder, read_config
from openworld.encoders.image.codec import pixels_of, resized
from openworld.encoders.running import run_all, unit_length

PREPROCESSOR = "preprocessor_config.json"
SIDE = 168  # for DINOv2, which reads any size: half the work of 224, while below it accuracy falls steeply
USUAL_SIDE = 224  # for a model that does not say
GPU_BATCH = 32
CUBIC = -0.75  # the coefficient of torch's bicubic interpolation

_CLASS_TOKEN = re.compile("cls_token|class_embedding")


class VisionModel:
    def __init__(self, folder: Path) -> None:
        config, colours = read_config(folder, "config.json"), read_config(folder, PREPROCESSOR)
        self._mean, self._std = (np.array(colours[key], np.float32) for key in ("image_mean", "image_std"))
        self._side = SIDE if config["model_type"] == "dinov2" else config.get("image_size", USUAL_SIDE)
        self._run = Dinov2(folder, config) if Dinov2.can_run(config) and not has_gpu() else TorchVisionModel(folder)
        self._batch = GPU_BATCH if has_gpu() else 1
        self._width = self._run(np.zeros((1, 3, self._side, self._side), np.float32)).shape[1]

    def embed(self, contents: Sequence[bytes]) -> np.ndarray:
        batches = [contents[at : at + self._batch] for at in range(0, len(contents), self._batch)]
        vectors = run_all(self._embed_batch, batches, side_by_side=isinstance(self._run, Dinov2))
        return np.concatenate([np.empty((0, self._width), np.float32), *vectors])

    def _embed_batch(self, contents: Sequence[bytes]) -> np.ndarray:
        images = np.stack([resized(pixels_of(content), 3, self._side, self._side) for content in contents])
        return unit_length(self._run((images / np.float32(255) - self._mean[:, None, None]) / self._std[:, None, None]))


@lru_cache(maxsize=4)
def vision_model(name: str) -> VisionModel:
    with loading(name, "images"):
        return VisionModel(model_folder(name, PREPROCESSOR))


class Dinov2:
    """DINOv2 as our own graph. Its summary is the class token."""

    @staticmethod
    def can_run(config: Mapping[str, Any]) -> bool:
        return config.get("architectures") == ["Dinov2Model"] and not config.get("use_swiglu_ffn")

    def __init__(self, folder: Path, config: Mapping[str, Any]) -> None:
        weights = safetensors.numpy.load_file(folder / SAFETENSORS)
        self._patch = config["patch_size"]
        projection = weights["embeddings.patch_embeddings.projection.weight"].reshape(config["hidden_size"], -1)
        offsets = _offsets(weights, SIDE // self._patch)

        graph = Graph(weights, config, projection.shape[1])
        x = graph.op("Add", graph.op("MatMul", graph.tokens, projection.T.astype(np.float32)), offsets)
        for layer in (f"encoder.layer.{number}" for number in range(config["num_hidden_layers"])):
            y = graph.attention(graph.norm(x, f"{layer}.norm1"), f"{layer}.attention.attention")
            y = graph.linear(y, f"{layer}.attention.output.dense", weights[f"{layer}.layer_scale1.lambda1"])
            x = graph.op("Add", x, y)
            y = graph.gelu_layer(graph.norm(x, f"{layer}.norm2"), f"{layer}.mlp.fc1")
            y = graph.linear(y, f"{layer}.mlp.fc2", weights[f"{layer}.layer_scale2.lambda1"])
            x = graph.op("Add", x, y)
        self._layers = graph.compile(graph.norm(x, "layernorm"))

    def __call__(self, images: np.ndarray) -> np.ndarray:
        """Takes one image, as its patches already fill a batch."""
        grid = SIDE // self._patch
        patches = images.reshape(3, grid, self._patch, grid, self._patch).transpose(1, 3, 0, 2, 4)
        tokens = np.pad(patches.reshape(1, grid * grid, -1), ((0, 0), (1, 0), (0, 0)))  # a blank for the class token
        return self._layers(tokens)[:, 0]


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


def _offsets(weights: Mapping[str, np.ndarray], grid: int) -> np.ndarray:
    """What is added to each projected token: the class token, the bias, and positions resampled to our grid."""
    first, *rest = weights["embeddings.position_embeddings"][0]
    trained_grid = round(len(rest) ** 0.5)
    resample = _bicubic(trained_grid, grid)
    rows = resample @ np.reshape(rest, (trained_grid, -1))
    positions = (resample @ rows.reshape(grid, trained_grid, -1)).reshape(grid * grid, -1)
    patches = positions + weights["embeddings.patch_embeddings.projection.bias"]
    return np.vstack([first + weights["embeddings.cls_token"][0], patches]).astype(np.float32)


def _bicubic(old: int, new: int) -> np.ndarray:
    """The (new, old) matrix that resamples one axis."""
    centres = (np.arange(new)[:, None] + 0.5) * old / new - 0.5
    taps = np.floor(centres).astype(int) + np.arange(-1, 3)
    x = np.abs(centres - taps)
    weights = np.where(x <= 1, ((CUBIC + 2) * x - CUBIC - 3) * x**2 + 1, CUBIC * (((x - 5) * x + 8) * x - 4))
    matrix = np.zeros((new, old))
    np.add.at(matrix, (np.arange(new)[:, None], taps.clip(0, old - 1)), weights)
    return matrix
