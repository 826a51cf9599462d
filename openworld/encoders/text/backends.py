"""Three ways from token ids to token vectors, fastest first."""

from pathlib import Path
from typing import Any, Protocol

import numpy as np
import safetensors.numpy

from openworld.encoders.graph import Graph
from openworld.encoders.hub import SAFETENSORS, has_gpu, load_transformer, read_config, weights_in
from openworld.encoders.running import open_session

CPU_BATCH_TOKENS = 256  # keeps a layer's activations in a core's cache
GPU_BATCH_TOKENS = 8_192


class Backend(Protocol):
    batch_tokens: int
    side_by_side: bool

    @property
    def words(self) -> np.ndarray | None:
        """The embedding of each token id."""

    def run(self, ids: np.ndarray) -> np.ndarray:
        """From (passages, length) ids, with no padding, to (passages, length, width) vectors."""


def backend_for(folder: Path) -> Backend:
    weights, config = weights_in(folder), read_config(folder, "config.json")
    if weights != folder / SAFETENSORS:
        return ExportedModel(str(weights))
    if Bert.can_run(config) and not has_gpu():
        return Bert(folder, config)
    return TorchTextModel(folder)


class Bert:
    """The BERT architecture, which MiniLM, E5, BGE and GTE share, as our own graph."""

    batch_tokens = CPU_BATCH_TOKENS
    side_by_side = True

    @staticmethod
    def can_run(config: dict[str, Any]) -> bool:
        return (
            (config.get("model_type"), config.get("hidden_act")) == ("bert", "gelu")
            and config.get("position_embedding_type", "absolute") == "absolute"
            and config.get("architectures") == ["BertModel"]
            and "bfloat16" not in (config.get("dtype"), config.get("torch_dtype"))
        )

    def __init__(self, folder: Path, config: dict[str, Any]) -> None:
        weights = safetensors.numpy.load_file(folder / SAFETENSORS)
        self.words = weights["embeddings.word_embeddings.weight"]
        positions, types = (weights[f"embeddings.{name}_embeddings.weight"] for name in ("position", "token_type"))
        self._positions = positions.astype(np.float32) + types[0]

        graph = Graph(weights, config, config["hidden_size"])
        x = graph.norm(graph.tokens, "embeddings.LayerNorm")
        for layer in (f"encoder.layer.{number}" for number in range(config["num_hidden_layers"])):
            y = graph.linear(graph.attention(x, f"{layer}.attention.self"), f"{layer}.attention.output.dense")
            x = graph.norm(graph.op("Add", x, y), f"{layer}.attention.output.LayerNorm")
            y = graph.linear(graph.gelu_layer(x, f"{layer}.intermediate.dense"), f"{layer}.output.dense")
            x = graph.norm(graph.op("Add", x, y), f"{layer}.output.LayerNorm")
        self._layers = graph.compile(x)

    def run(self, ids: np.ndarray) -> np.ndarray:
        return self._layers(self.words[ids] + self._positions[: ids.shape[1]])


class ExportedModel:
    """A model that comes only as an ONNX file. It gets one passage at a time, as a quantised one mixes its batch."""

    batch_tokens = 1
    words = None
    side_by_side = True

    def __init__(self, path: str) -> None:
        self._session = open_session(path, unsigned_weights=True)

    def run(self, ids: np.ndarray) -> np.ndarray:
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        wanted = {source.name: inputs[source.name] for source in self._session.get_inputs()}
        return np.asarray(self._session.run(None, wanted)[0], np.float32)


class TorchTextModel:
    """Any architecture that transformers knows, and every model when there is a GPU."""

    side_by_side = False

    def __init__(self, folder: Path) -> None:
        self._model = load_transformer(folder)
        self.words = self._model.get_input_embeddings().weight.detach().cpu().numpy()
        self.batch_tokens = GPU_BATCH_TOKENS if has_gpu() else CPU_BATCH_TOKENS

    def run(self, ids: np.ndarray) -> np.ndarray:
        import torch

        with torch.inference_mode():
            tokens = torch.from_numpy(ids).to(self._model.device)
            output = self._model(input_ids=tokens, attention_mask=torch.ones_like(tokens))
        return np.asarray(output.last_hidden_state.cpu())
