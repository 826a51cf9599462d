"""Finds a pretrained model's files: in a folder, in the Hugging Face cache, or else by downloading them."""

import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from openworld.encoders.packing import first_line
from openworld.errors import OpenWorldError

SAFETENSORS, ONNX = "model.safetensors", "onnx/model.onnx"
WEIGHT_FILES = (SAFETENSORS, ONNX, "model.onnx")  # in order of preference; pickled weights are never read

_SETTINGS = ["*.json", "vocab.txt", "merges.txt"]
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def resolve_model(name: str) -> str:
    """A folder as an absolute path, so that the world opens from anywhere; a Hugging Face name as it is."""
    if isinstance(name, str | Path) and name:
        if os.path.isdir(folder := os.path.expanduser(name)):  # noqa: PTH111, PTH112 - Path raises on odd names
            return str(_checked(Path(folder).resolve()))
        if _HUB_NAME.fullmatch(str(name)):
            return str(name)
    raise OpenWorldError(f"encoder {name!r} is neither a folder nor a Hugging Face name such as 'owner/model'")


def model_folder(name: str) -> Path:
    """Where the model's files are. The network is touched only when they are not all on this machine."""
    if Path(name).is_absolute():
        return _checked(Path(name))
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    for weights in WEIGHT_FILES:
        if isinstance(cached := try_to_load_from_cache(name, weights), str):
            folder = Path(cached.removesuffix(str(Path(weights))))
            if (folder / "config.json").exists():
                return folder
    try:
        # The weights come last, so that having them means having everything.
        folder = Path(snapshot_download(name, allow_patterns=_SETTINGS))
        for weights in WEIGHT_FILES:
            if weights_in(folder) is None:
                snapshot_download(name, allow_patterns=weights)
    except Exception as error:  # the hub's, its HTTP client's and the disk's have no common base
        raise OpenWorldError(
            f"cannot download the model {name!r} ({first_line(error)}); check the name and the network, or run "
            f"`hf download {name} --local-dir FOLDER` on a connected machine and give that folder as the encoder"
        ) from error
    return _checked(folder)


def weights_in(folder: Path) -> Path | None:
    return next((folder / name for name in WEIGHT_FILES if (folder / name).exists()), None)


def settings(folder: Path, name: str) -> Any:
    """One of the model's JSON files; empty when it has none."""
    return json.loads((folder / name).read_bytes()) if (folder / name).exists() else {}


@contextmanager
def loading(name: str, purpose: str) -> Iterator[None]:
    """Turns whatever a damaged or unsuitable model makes the libraries raise into one line."""
    try:
        yield
    except OpenWorldError:
        raise
    except Exception as error:
        raise OpenWorldError(
            f"cannot use {name!r} to encode {purpose} ({first_line(error)}); download it again or choose another model"
        ) from error


def has_gpu() -> bool:
    """Whether torch can use CUDA. Importing torch takes seconds, so the driver is looked for first."""
    if shutil.which("nvidia-smi") is None:
        return False
    import torch

    return torch.cuda.is_available()


def load_transformer(folder: Path) -> Any:
    """The model on torch, on the GPU if there is one. Code that comes with a model is never run."""
    from transformers import AutoModel
    from transformers.utils import logging

    logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    model = AutoModel.from_pretrained(folder, use_safetensors=True, trust_remote_code=False, local_files_only=True)
    return model.float().to("cuda" if has_gpu() else "cpu").eval()


def _checked(folder: Path) -> Path:
    if not (folder / "config.json").exists() or weights_in(folder) is None:
        raise OpenWorldError(f"{folder} holds no model: it needs config.json, and {' or '.join(WEIGHT_FILES)}")
    return folder
