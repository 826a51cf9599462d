"""The boundary: what a caller passes becomes clean arrays and names, or an error that names the row."""

from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np

from openworld.errors import BadRowError, OpenWorldError
from openworld.recognition.names import class_name
from openworld.recognition.sample import Role

_LARGEST = float(np.finfo(np.float32).max)


def as_vectors(vectors: Any, width: int | None) -> np.ndarray:
    """A finite float32 matrix with one row per item, `width` wide when that is given."""
    try:
        array = np.asarray(vectors)
    except TypeError, ValueError:
        raise _first_bad_row(vectors, width) from None
    if array.ndim and not len(array):
        return np.empty((0, width or 0), np.float32)
    if array.ndim != 2 or not array.shape[1]:
        raise OpenWorldError(f"vectors have shape {array.shape}; give one row of numbers per item, as in [vector]")
    if width is not None and array.shape[1] != width:
        raise _wrong_width(0, array.shape[1], width)
    if array.dtype != np.float32:
        array = _as_float32(array, vectors)
    if not np.isfinite(array).all():
        row = int(np.isfinite(array).all(axis=1).argmin())
        raise BadRowError(row, f"the vector holds NaN, infinity or a number beyond ±{_LARGEST:.1e}; fix or drop it")
    return array


def as_names(labels: Iterable[object], count: int) -> list[str]:
    if isinstance(labels, str | bytes) or not isinstance(labels, Iterable):
        raise OpenWorldError("labels must be a list with one label per vector")
    names = []
    for row, label in enumerate(labels):
        try:
            names.append(class_name(label))
        except OpenWorldError as error:
            raise BadRowError(row, str(error)) from None
    if len(names) != count:
        raise OpenWorldError(f"{count} vectors came with {len(names)} labels; give one label per vector")
    return names


def as_roles(roles: Any, count: int) -> np.ndarray:
    if roles is None:
        return np.full(count, Role.TYPICAL, np.uint8)
    array = np.asarray(roles)
    if array.shape != (count,) or not np.isin(array, list(Role)).all():
        raise OpenWorldError(f"roles must hold one Role for each of the {count} vectors")
    return array.astype(np.uint8)


def as_times(times: Any, count: int) -> np.ndarray:
    if times is None:
        return np.zeros(count)
    array = np.asarray(times)
    if array.shape != (count,) or array.dtype.kind not in "iufM" or not np.isfinite(array).all():
        raise OpenWorldError(f"times must hold one number for each of the {count} vectors, higher for a later label")
    return (array.astype("datetime64[us]") if array.dtype.kind == "M" else array).astype(float)


def as_rate(rate: object) -> float:
    if not isinstance(rate, Real) or not 0 < float(rate) < 1:
        raise OpenWorldError(f"the false alarm rate must be above 0 and below 1, such as 0.05; got {rate!r}")
    return float(rate)


def _as_float32(array: np.ndarray, given: Any) -> np.ndarray:
    if array.dtype.kind in "biufO":
        try:
            with np.errstate(over="ignore"):  # what overflows is infinite, and reported as such
                return array.astype(np.float32)
        except TypeError, ValueError, OverflowError:
            pass
    raise _first_bad_row(given if isinstance(given, list) else array, array.shape[1])


def _first_bad_row(rows: Iterable[Any], width: int | None) -> OpenWorldError:
    for row, values in enumerate(rows):
        if not isinstance(values, Iterable) or not all(isinstance(value, Real) for value in values):
            return BadRowError(row, "the vector is not a flat list of real numbers; fix or drop it")
        length = len(list(values))
        width = length if width is None else width
        if length != width:
            return _wrong_width(row, length, width)
    return OpenWorldError("vectors must be rows of real numbers that fit float32")


def _wrong_width(row: int, found: int, width: int) -> BadRowError:
    return BadRowError(row, f"the vector has {found} numbers where {width} are expected; use one encoder for all")
