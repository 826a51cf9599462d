"""What a model's publisher asks for around the transformer, read from its sentence-transformers files."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.numpy

from openworld.encoders.hub import SAFETENSORS, read_config
from openworld.encoders.running import unit_length

type Layer = Callable[[np.ndarray], np.ndarray]

TOKENIZER, LENGTHS, POOLING = "tokenizer.json", "sentence_bert_config.json", "1_Pooling/config.json"
MODULES, PROMPTS, TOKENIZER_SETTINGS = "modules.json", "config_sentence_transformers.json", "tokenizer_config.json"
FILES = (TOKENIZER, LENGTHS, MODULES, PROMPTS, TOKENIZER_SETTINGS, "[1-9]_*/config.json", f"[1-9]_*/{SAFETENSORS}")
MAX_WINDOW = 512  # tokens; attention's cost grows with its square

# From (passages, tokens, width), in the order in which sentence-transformers joins them.
POOLINGS: Mapping[str, Layer] = {
    "cls": lambda tokens: tokens[:, 0],
    "max": lambda tokens: tokens.max(axis=1),
    "mean": lambda tokens: tokens.mean(axis=1),
    "mean_sqrt_len_tokens": lambda tokens: tokens.sum(axis=1) / tokens.shape[1] ** 0.5,
    "weightedmean": lambda tokens: np.average(tokens, 1, np.arange(1, tokens.shape[1] + 1, dtype=np.float32)),
    "lasttoken": lambda tokens: tokens[:, -1],
}
_OLD_SWITCHES = ("cls_token", "max_tokens", "mean_tokens", "mean_sqrt_len_tokens", "weightedmean_tokens", "lasttoken")
_ACTIVATIONS: Mapping[str, Layer] = {"Identity": lambda x: x, "Tanh": np.tanh, "ReLU": lambda x: np.maximum(x, 0)}
_E5 = re.compile(r"\be5[-_](small|base|large)(?![-_]instruct)", re.IGNORECASE)


@dataclass(frozen=True)
class Recipe:
    window: int  # tokens, with the prompt and the model's marks
    poolings: Sequence[str] = ("mean",)
    layers: Sequence[Layer] = ()
    prompt: str = ""
    pools_prompt: bool = True
    lower_case: bool = False

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Raises ValueError for a part that it cannot follow."""
        pooling, layers = read_config(folder, POOLING), list[Layer]()
        for module in read_config(folder, MODULES):
            kind, path = module["type"].removeprefix("sentence_transformers."), folder / module["path"]
            match kind.rpartition(".")[2] if kind != module["type"] else kind:
                case "Transformer":
                    pass
                case "Pooling":
                    pooling = _settings(path)
                case "Dense":
                    layers.append(_dense(path))
                case "Normalize":
                    layers.append(unit_length)
                case other:
                    raise ValueError(f"its module {other} is not supported")
        if width := read_config(folder, PROMPTS).get("truncate_dim"):
            layers.append(lambda vectors: vectors[:, :width])
        lengths = read_config(folder, LENGTHS)
        limits = [
            lengths.get("max_seq_length") or read_config(folder, TOKENIZER_SETTINGS).get("model_max_length"),
            read_config(folder, "config.json").get("max_position_embeddings"),
            MAX_WINDOW,
        ]
        window, pools_prompt = int(min(filter(None, limits))), pooling.get("include_prompt", True)
        return cls(
            window, _poolings(pooling), layers, _prompt(folder), pools_prompt, bool(lengths.get("do_lower_case"))
        )

    def pool(self, tokens: np.ndarray) -> np.ndarray:
        vectors = np.hstack([POOLINGS[name](tokens) for name in self.poolings])
        for layer in self.layers:
            vectors = layer(vectors)
        return unit_length(vectors)


def _settings(module: Path) -> Any:
    if not (settings := read_config(module, "config.json")):
        raise ValueError(f"it has no {module.name}/config.json")
    return settings


def _poolings(settings: Mapping[str, Any]) -> list[str]:
    switched = [name for name, old in zip(POOLINGS, _OLD_SWITCHES, strict=True) if settings.get(f"pooling_mode_{old}")]
    modes = settings.get("pooling_mode") or switched or "mean"
    modes = [modes] if isinstance(modes, str) else list(modes)
    if unknown := set(modes) - POOLINGS.keys():
        raise ValueError(f"its pooling {unknown.pop()!r} is not supported")
    return modes


def _dense(module: Path) -> Layer:
    settings = _settings(module)
    activation = settings.get("activation_function", "Tanh").rpartition(".")[2]
    if activation not in _ACTIVATIONS:
        raise ValueError(f"its activation {activation} is not supported")
    if {settings.get(f"module_{end}_name") for end in ("input", "output")} - {None, "sentence_embedding"}:
        raise ValueError(f"its layer {module.name} does not work on the sentence vector")
    weights = safetensors.numpy.load_file(module / SAFETENSORS)

    def layer(x: np.ndarray) -> np.ndarray:
        y = _ACTIVATIONS[activation](x @ weights["linear.weight"].T + weights.get("linear.bias", 0))
        if settings.get("use_residual"):
            y += x @ weights["residual.weight"].T if "residual.weight" in weights else x
        return y

    return layer


def _prompt(folder: Path) -> str:
    """The default one, or the one for classifying. E5 asks for its own only in its card, so it goes by name."""
    settings = read_config(folder, PROMPTS)
    prompts = {name.casefold(): prompt for name, prompt in (settings.get("prompts") or {}).items()}
    for name in (settings.get("default_prompt_name") or "", "classification", "clustering"):
        if prompt := prompts.get(name.casefold()):
            return str(prompt)
    card = (folder / "README.md").read_text(errors="replace") if (folder / "README.md").exists() else ""
    title = re.search(r"^# .*", card, re.MULTILINE)
    named = f"{folder.parent.parent.name if folder.parent.name == 'snapshots' else folder.name} {title and title[0]}"
    return "query: " if _E5.search(named) else ""
