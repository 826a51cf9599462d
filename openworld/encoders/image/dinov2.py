"""DINOv2 (Oquab et al., 2023) as our own 8-bit graph, for images of any shape."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from openworld.encoders.graph import CompiledGraph, Graph
from openworld.encoders.hub import SAFETENSORS, read_config

CUBIC = -0.75  # the coefficient of torch's bicubic interpolation


class Dinov2:
    """Runs only the first `depth` layers. The model's last layer ends with its norm."""

    @staticmethod
    def can_run(config: Mapping[str, Any]) -> bool:
        return config.get("architectures") == ["Dinov2Model"] and not config.get("use_swiglu_ffn")

    def __init__(self, folder: Path, depth: int) -> None:
        config, weights = read_config(folder, "config.json"), safetensors.numpy.load_file(folder / SAFETENSORS)
        self.patch: int = config["patch_size"]
        projection = weights["embeddings.patch_embeddings.projection.weight"].reshape(config["hidden_size"], -1)
        graph = Graph(weights, config, projection.shape[1])
        self._project = graph.compile(graph.op("MatMul", graph.tokens, projection.T.astype(np.float32)))
        self._layers = _layers(weights, config, depth)
        positions = weights["embeddings.position_embeddings"][0].astype(np.float32)
        self._class_token = positions[:1] + weights["embeddings.cls_token"][0]
        self._positions = positions[1:] + weights["embeddings.patch_embeddings.projection.bias"]
        self._offsets = lru_cache(maxsize=8)(self._resampled_positions)

    def __call__(self, image: np.ndarray) -> np.ndarray:
        """For one (3, height, width) image in whole patches: the class token and then the patches."""
        rows, columns = (side // self.patch for side in image.shape[1:])
        patches = image.reshape(3, rows, self.patch, columns, self.patch).transpose(1, 3, 0, 2, 4)
        tokens = self._project(patches.reshape(1, rows * columns, -1))[0] + self._offsets(rows, columns)
        return np.asarray(self._layers(np.vstack([self._class_token, tokens], dtype=np.float32)[None])[0])

    def _resampled_positions(self, rows: int, columns: int) -> np.ndarray:
        trained = round(len(self._positions) ** 0.5)
        by_row: np.ndarray = _bicubic(trained, rows) @ self._positions.reshape(trained, -1)
        by_patch: np.ndarray = _bicubic(trained, columns) @ by_row.reshape(rows, trained, -1)
        return by_patch.reshape(rows * columns, -1)


def _layers(weights: Mapping[str, np.ndarray], config: Mapping[str, Any], depth: int) -> CompiledGraph:
    graph = Graph(weights, config, config["hidden_size"])
    x = graph.tokens
    for layer in (f"encoder.layer.{number}" for number in range(depth)):
        y = graph.attention(graph.norm(x, f"{layer}.norm1"), f"{layer}.attention.attention")
        y = graph.linear(y, f"{layer}.attention.output.dense", weights[f"{layer}.layer_scale1.lambda1"])
        x = graph.op("Add", x, y)
        y = graph.gelu_layer(graph.norm(x, f"{layer}.norm2"), f"{layer}.mlp.fc1")
        y = graph.linear(y, f"{layer}.mlp.fc2", weights[f"{layer}.layer_scale2.lambda1"])
        x = graph.op("Add", x, y)
    return graph.compile(graph.norm(x, "layernorm") if depth == config["num_hidden_layers"] else x)


def _bicubic(old: int, new: int) -> np.ndarray:
    """The (new, old) matrix that resamples one axis."""
    centres = (np.arange(new)[:, None] + 0.5) * old / new - 0.5
    taps = np.floor(centres).astype(int) + np.arange(-1, 3)
    x = np.abs(centres - taps)
    weights = np.where(x <= 1, ((CUBIC + 2) * x - CUBIC - 3) * x**2 + 1, CUBIC * (((x - 5) * x + 8) * x - 4))
    matrix = np.zeros((new, old), np.float32)
    np.add.at(matrix, (np.arange(new)[:, None], taps.clip(0, old - 1)), weights)
    return matrix
