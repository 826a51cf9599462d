"""Finds a pretrained model's files: in a folder, in the Hugging Face cache, or else by downloading them."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from openworld.encoders.packing import first_line
from openworld.errors import OpenWorldError

SAFETENSORS, ONNX = "model.safetensors", "onnx/model.onnx"
WEIGHT_FILES = (SAFETENSORS, ONNX, "model.onnx")  # in order of preference; pickled weights are never read
LONGEST_WAIT = 86_400  # seconds; the hub's HTTP client overflows on a setting of over 24 days, meant as "for ever"

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


@dataclass(frozen=True)
class ModelFiles:
    name: str
    folder: Path
    fingerprint: str  # of the weights and of every file that shapes a vector

    @property
    def revision(self) -> str | None:
        """The hub's commit, after which its cache names the folder."""
        return None if Path(self.name).is_absolute() else self.folder.name


def resolve_model(name: str) -> str:
    """A folder as an absolute path, so that the world opens from anywhere; a Hugging Face name as it is."""
    if isinstance(name, str | Path) and name:
        if os.path.isdir(folder := os.path.expanduser(name)):  # noqa: PTH111, PTH112 - Path raises on odd names
            return str(_checked(Path(folder).resolve()))
        if _HUB_NAME.fullmatch(str(name)):
            return str(name)
    raise OpenWorldError(f"encoder {name!r} is neither a folder nor a Hugging Face name such as 'owner/model'")


def find_model(name: str, files: Sequence[str], revision: str | None = None) -> ModelFiles:
    folder = model_folder(name, *files, revision=revision)
    present = [path for pattern in ("config.json", *files) for path in sorted(folder.glob(pattern))]
    stamps = tuple(
        (path, path.stat().st_mtime_ns, path.stat().st_size) for path in [*present, weights_in(folder)] if path
    )
    return ModelFiles(name, folder, _fingerprint(stamps))


@lru_cache(maxsize=16)
def _fingerprint(stamps: tuple[tuple[Path, int, int], ...]) -> str:
    """Files are read again only when their time or size has changed."""
    total = hashlib.sha256()
    for path, _, _ in stamps:
        with path.open("rb") as file:
            total.update(hashlib.file_digest(file, "sha256").digest())
    return total.hexdigest()[:16]


def model_folder(name: str, companion: str, *optional: str, revision: str | None = None) -> Path:
    """Where the model is, with the `companion` that it must have and the `optional` files that it does have.

    A model that is cached whole never touches the network.
    """
    if Path(name).is_absolute():
        return _checked(Path(name), companion)
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import constants

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, LONGEST_WAIT)
    from huggingface_hub import get_cached_repo_tree, snapshot_download

    def fetch(*weights: str, offline: bool = False) -> Path:
        wanted = ["config.json", companion, *optional, *weights]
        return Path(snapshot_download(name, revision=revision, allow_patterns=wanted, local_files_only=offline))

    with suppress(Exception):  # the client tells a missing file from one that never existed only by this listing
        get_cached_repo_tree(name, revision=revision)
        return _checked(fetch(offline=True), companion)
    try:
        for weights in WEIGHT_FILES:
            if weights_in(folder := fetch(weights)):
                break
    except Exception as error:  # the hub's, its HTTP client's and the disk's have no common base
        raise OpenWorldError(
            f"cannot download the model {name!r} ({first_line(error).split('. ')[0]}); check the name and the network, "
            f"or run `hf download {name} --local-dir FOLDER` on a connected machine and give that folder as the encoder"
        ) from error
    return _checked(folder, companion)


def weights_in(folder: Path) -> Path | None:
    return next((folder / name for name in WEIGHT_FILES if (folder / name).exists()), None)


def read_config(folder: Path, name: str) -> Any:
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

    logging.disable_progress_bar()
    model = AutoModel.from_pretrained(folder, use_safetensors=True, trust_remote_code=False, local_files_only=True)
    return model.float().to("cuda" if has_gpu() else "cpu").eval()


def _checked(folder: Path, *companions: str) -> Path:
    missing = [name for name in ("config.json", *companions) if not (folder / name).exists()]
    if weights_in(folder) is None:
        missing.append(" or ".join(WEIGHT_FILES))
    if missing:
        raise OpenWorldError(f"{str(folder)!r} holds no model for this kind of data: it has no {', no '.join(missing)}")
    return folder
