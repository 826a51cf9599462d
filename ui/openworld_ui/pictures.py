"""Arrays as pictures: thumbnails, waveforms, spectra and bars."""

import base64
import io

import htpy as h
import numpy as np
from htpy import Element
from PIL import Image

PIXELATED_SIDE = 48  # up to here an image is shown as sharp squares, since smoothing would only blur it
HEAT_COLOUR = "#ff2020"
CHANNELS_SHOWN = 3
VECTOR_BARS = 48
SPECTRUM_RANGE = 60  # decibels below the peak
_HEIGHT = 100  # of a drawing, in its own units; the style sheet stretches it


def thumbnail(pixels: np.ndarray, side: int, heatmap: np.ndarray | None = None) -> Element:
    image = Image.fromarray(pixels)
    small = max(image.size) <= PIXELATED_SIDE
    image.thumbnail((side, side))
    photo = h.img(src=_address(image, "png" if small else "jpeg"), alt="", class_={"pixelated": small})
    return h.span(".picture")[photo, heatmap is not None and _heat(heatmap, image.size)]


def _heat(heatmap: np.ndarray, size: tuple[int, int]) -> h.VoidElement:
    tint = Image.new("RGB", size, HEAT_COLOUR)
    tint.putalpha(Image.fromarray((255 * heatmap).astype(np.uint8)).resize(size))
    return h.img(".heat", src=_address(tint, "png"), alt="Where it differs from good parts")


def _address(image: Image.Image, format: str) -> str:
    image.save(file := io.BytesIO(), format)
    return f"data:image/{format};base64,{base64.b64encode(file.getvalue()).decode()}"


def signal(window: np.ndarray, points: int) -> Element:
    """The waveform over its spectrum, each scaled to fit, so the peak is given in figures."""
    channels = window.reshape(len(window), -1).T[:CHANNELS_SHOWN].astype(np.float64)
    waves = channels - channels.mean(axis=1, keepdims=True)
    peak = float(np.abs(waves).max())
    power = np.abs(np.fft.rfft(waves * np.hanning(waves.shape[1])))
    decibels = 20 * np.log10(np.maximum(power / (power.max() or 1), 10 ** (-SPECTRUM_RANGE / 20)))
    outlines = [_line(0.5 + _extremes(wave, points) / (2 * peak or 1)) for wave in waves]
    spectra = [_line(np.pad(1 + _pool(np.maximum, row, points) / SPECTRUM_RANGE, 1)) for row in decibels]
    return h.span(".signal")[
        h.small[h.span(".axis")["Waveform"], h.span[f"peak {peak:.3g}"]],
        _drawing("wave", outlines),
        h.small(".axis")["Spectrum, from low to high frequency"],
        _drawing("spectrum", spectra),
    ]


def vector(values: np.ndarray) -> Element:
    """Bars for its first numbers: like vectors have like outlines."""
    first = values[:VECTOR_BARS].astype(np.float64)
    heights = first / (np.abs(first).max() or 1) * _HEIGHT
    heights, base = (heights / 2, _HEIGHT // 2) if (first < 0).any() else (heights, _HEIGHT)
    bars = "".join(f"M{place + 0.5} {base}v{-height:.0f}" for place, height in enumerate(heights.tolist()))
    return _drawing("bars", [(bars, len(first))])


def _pool(reduce: np.ufunc, values: np.ndarray, count: int) -> np.ndarray:
    return np.asarray(reduce.reduceat(values, np.unique(np.linspace(0, len(values), count, endpoint=False, dtype=int))))


def _extremes(wave: np.ndarray, points: int) -> np.ndarray:
    """Each stretch's lowest and highest sample, so that no spike is lost."""
    if len(wave) <= 2 * points:
        return wave
    return np.stack([_pool(np.minimum, wave, points), _pool(np.maximum, wave, points)], axis=1).ravel()


def _line(shares: np.ndarray) -> tuple[str, int]:
    heights = np.rint((1 - shares) * _HEIGHT).astype(int).tolist()
    return "M" + " ".join(f"{place} {height}" for place, height in enumerate(heights)), max(len(heights) - 1, 1)


def _drawing(look: str, paths: list[tuple[str, int]]) -> Element:
    box = f"0 0 {paths[0][1]} {_HEIGHT}"
    return h.svg(class_=look, viewBox=box, preserveAspectRatio="none")[(h.path(d=path) for path, _ in paths)]
