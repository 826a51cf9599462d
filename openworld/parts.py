"""The unit in which fitted state is stored: arrays and JSON, addressed by content and never pickled."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import orjson
import safetensors.numpy

_META = "__meta__"


@dataclass(frozen=True, eq=False)
class Part:
    """An immutable piece of a model. A piece that a change leaves alone is the same object, so it is stored once."""

    arrays: Mapping[str, np.ndarray] = field(default_factory=dict)
    meta: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def digest(self) -> str:
        return digest_of(self.to_bytes())

    def to_bytes(self) -> bytes:
        meta = np.frombuffer(orjson.dumps(self.meta, option=orjson.OPT_SORT_KEYS), np.uint8)
        arrays = {name: np.asarray(array, order="C") for name, array in self.arrays.items()}
        return safetensors.numpy.save(arrays | {_META: meta})

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        arrays = safetensors.numpy.load(data)
        meta = orjson.loads(arrays.pop(_META).tobytes())
        part = cls(arrays, meta)
        part.__dict__["digest"] = digest_of(data)
        return part


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
