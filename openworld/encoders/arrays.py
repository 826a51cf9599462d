"""Items that are arrays of numbers: vectors, which need no encoding, and signal windows."""

import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from openworld.encoders.base import Encoded, Packed
from openworld.encoders.features import Features, commonest
from openworld.encoders.packing import is_data_frame, pack_each
from openworld.errors import OpenWorldError

MAX_WIDTH = 65_536  # eight times the widest embeddings in common use
MAX_SAMPLES = 4_194_304  # in a window, over all its channels: 87 s of 48 kHz audio
MAX_CHANNELS = 256  # a dense EEG cap
MIN_SAMPLES = 8  # fewer have no spectrum to speak of

_FLOAT = np.dtype("<f4")
_CHANNELS = struct.Struct("<I")


class VectorCodec:
    """Stores little-endian float32."""

    def pack(self, items: Any) -> Packed:
        if is_data_frame(items):
            items = items.to_numpy()
        if isinstance(items, np.ndarray) and items.ndim == 2 and items.dtype.kind in "fiub":
            matrix = _float32(items)
            if 0 < matrix.shape[1] <= MAX_WIDTH and np.isfinite(matrix).all():
                return Packed(matrix.view(f"V{matrix.shape[1] * _FLOAT.itemsize}").ravel().tolist(), {})
        return pack_each(items, self._pack_one, "a 2-D array or a list of vectors")

    def unpack(self, content: bytes) -> np.ndarray:
        return np.frombuffer(content, _FLOAT).copy()

    def _pack_one(self, item: Any) -> bytes:
        vector = _numbers(item, "vector", MAX_WIDTH)
        if vector.ndim != 1:
            raise OpenWorldError(f"a vector must be a flat list of numbers, but this has shape {vector.shape}")
        return vector.tobytes()


class SignalCodec:
    """Stores the number of channels, then float32 samples. The longer axis of a 2-D window is time."""

    def pack(self, items: Any) -> Packed:
        windows = items.to_numpy() if is_data_frame(items) else items
        return pack_each(windows, self._pack_one, "an array or a list of windows")

    def unpack(self, content: bytes) -> np.ndarray:
        """Shaped (samples,) for one channel and (samples, channels) for several."""
        window = window_of(content).copy()
        return window[:, 0] if window.shape[1] == 1 else window

    def _pack_one(self, item: Any) -> bytes:
        window = _numbers(item, "window", MAX_SAMPLES)
        if window.ndim > 2:
            raise OpenWorldError(f"a window must be (samples,) or (samples, channels), not shape {window.shape}")
        window = window.reshape(len(window), -1)
        if window.shape[1] > len(window):
            window = window.T
        samples, channels = window.shape
        if samples < MIN_SAMPLES:
            raise OpenWorldError(f"a window needs at least {MIN_SAMPLES} samples, and this has {samples}")
        if channels > MAX_CHANNELS:
            raise OpenWorldError(f"the window has {channels} channels, and the limit is {MAX_CHANNELS}")
        return _CHANNELS.pack(channels) + window.tobytes()


def window_of(content: bytes) -> np.ndarray:
    """A read-only (samples, channels) view of a stored window."""
    return np.frombuffer(content, _FLOAT, offset=_CHANNELS.size).reshape(-1, *_CHANNELS.unpack_from(content))


@dataclass(frozen=True)
class VectorEncoder(Features):
    """Vectors as given. Fitting only settles their width."""

    tag = "vector"
    width: int = 0
    embeddings: bool | None = None  # presumed, unless the user has asked for Deep SVDD

    @property
    def verbatim(self) -> bool:
        return True

    @property
    def pretrained(self) -> bool:
        return bool(self.embeddings)

    @property
    def fitted(self) -> bool:
        return self.width > 0

    def _fit(self, contents: Sequence[bytes], labels: Sequence[str] | None) -> Self:
        (width,) = commonest((len(content) // _FLOAT.itemsize,) for content in contents)
        return replace(self, width=width)

    def _encode(self, contents: Sequence[bytes]) -> Encoded:
        size, errors = self.width * _FLOAT.itemsize, {}
        if set(map(len, contents)) - {size}:
            errors = {
                row: f"the vector has {len(content) // _FLOAT.itemsize} numbers, and this world's have {self.width}"
                for row, content in enumerate(contents)
                if len(content) != size
            }
            contents = [bytes(size) if row in errors else content for row, content in enumerate(contents)]
        return Encoded(np.frombuffer(bytearray().join(contents), _FLOAT).reshape(-1, self.width), errors)

    def describe(self) -> Mapping[str, str]:
        return {"vector": f"{self.width} numbers, as given" if self.fitted else "as given"}


def _numbers(item: Any, noun: str, limit: int) -> np.ndarray:
    try:
        array = item if isinstance(item, np.ndarray) else np.asarray(item, float)
        if array.size > limit:
            raise OpenWorldError(f"the {noun} has {array.size:,} numbers, and the limit is {limit:,}")
        if array.ndim == 0 or array.dtype.kind not in "fiubOU":
            raise TypeError
        array = _float32(array)
    except TypeError, ValueError, OverflowError:
        raise OpenWorldError(f"a {noun} must be a list or array of real numbers") from None
    if array.size == 0:
        raise OpenWorldError(f"the {noun} is empty")
    if not np.isfinite(array).all():
        raise OpenWorldError(f"the {noun} holds NaN, an infinite value or one too large for float32")
    return array


def _float32(array: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):  # what overflows becomes infinite, and is refused as that
        return np.ascontiguousarray(array, _FLOAT)
