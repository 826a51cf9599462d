"""Signal windows as log spectra, so that where in its cycle a window starts does not matter."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from openworld.encoders.arrays import window_of
from openworld.encoders.base import Encoded
from openworld.encoders.features import Features, commonest

MIN_SEGMENT, MAX_SEGMENT = 32, 1_024  # samples; between them a segment is half a window, so three are averaged
MAX_SEGMENT_SAMPLES = 8_192  # over all channels, which bounds the width of a vector
FLOOR_SHARE = 0.1  # of the median amplitude; what tells faults apart is often in the quiet bands
DYNAMIC_RANGE = 1e3  # from the mean amplitude down to the lowest floor, under which a clean tone has only rounding
LEVEL_BINS = 2  # the lowest frequencies hold the signal's offset, which says nothing about its noise
CHUNK_SAMPLES = 1_000_000  # transformed at a time, which bounds the memory that a batch needs


@dataclass(frozen=True, eq=False)
class SpectrumEncoder(Features):
    """log(1 + amplitude / floor) per channel and frequency, with the amplitudes averaged as in Welch's method."""

    tag = "spectrum"
    shape: tuple[int, ...] = ()  # samples, channels
    floors: tuple[float, ...] = ()  # one a channel, which makes its unit irrelevant

    @property
    def fitted(self) -> bool:
        return bool(self.shape)

    @property
    def learns(self) -> bool:
        return True

    def _fit(self, contents: Sequence[bytes], labels: Sequence[str] | None) -> Self:
        windows = [window_of(content) for content in contents]
        shape = self.shape or commonest(window.shape for window in windows)
        amplitudes = _amplitudes([window for window in windows if window.shape == shape], shape)
        if not len(amplitudes):
            return self
        varying = amplitudes[:, :, LEVEL_BINS:]
        quiet, loud = np.median(varying, axis=(0, 2)), np.median(varying.mean(axis=2), axis=0)
        floors = np.maximum(FLOOR_SHARE * quiet, loud / DYNAMIC_RANGE)
        return type(self)(shape, tuple(np.where(floors > 0, floors, 1).tolist()))

    def _encode(self, contents: Sequence[bytes]) -> Encoded:
        windows = [window_of(content) for content in contents]
        errors = {
            row: f"the window has {_in_words(window.shape)}, and this world's have {_in_words(self.shape)}"
            for row, window in enumerate(windows)
            if window.shape != self.shape
        }
        silence = np.zeros(self.shape, np.float32)
        amplitudes = _amplitudes([silence if row in errors else w for row, w in enumerate(windows)], self.shape)
        spectra = np.log1p(amplitudes / np.array(self.floors)[:, None]).astype(np.float32)
        return Encoded(spectra.reshape(-1, spectra.shape[1] * spectra.shape[2]), errors)

    def describe(self) -> Mapping[str, str]:
        return {"signal": f"log spectrum of {_in_words(self.shape)}" if self.fitted else "log spectrum"}


def _amplitudes(windows: Sequence[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """Shaped (windows, channels, frequencies)."""
    samples, channels = shape
    segment = min(max(samples // 2, MIN_SEGMENT), samples, MAX_SEGMENT, MAX_SEGMENT_SAMPLES // channels)
    taper = np.hanning(segment + 1)[:-1]
    starts = np.linspace(0, samples - segment, -(-2 * samples // segment) - 1).astype(int)  # half overlapping
    amplitudes = np.empty((len(windows), channels, segment // 2 + 1))
    step = max(1, CHUNK_SAMPLES // (samples * channels))
    for at in range(0, len(windows), step):
        segments = sliding_window_view(np.stack(windows[at : at + step]), segment, axis=1)[:, starts]
        amplitudes[at : at + step] = np.sqrt(np.mean(np.abs(np.fft.rfft(segments * taper)) ** 2, axis=1))
    return amplitudes


def _in_words(shape: tuple[int, ...]) -> str:
    samples, channels = shape
    return f"{samples} samples" + (f" in {channels} channels" if channels > 1 else "")
