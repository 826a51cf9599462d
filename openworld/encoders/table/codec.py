"""Stores a row as JSON with sorted keys, and reads stored rows back as flat cells."""

import math
import unicodedata
from collections.abc import Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Any
from uuid import UUID

import numpy as np
import orjson

from openworld.encoders.base import Packed
from openworld.encoders.packing import a_type, is_data_frame, pack_each
from openworld.errors import OpenWorldError

MAX_COLUMNS = 10_000
MAX_ROW_BYTES = 1_000_000
MAX_NESTING = 16  # levels of objects and lists in a cell

_EXACT_INTEGERS = 2**53  # beyond this a float is no longer the integer that it looks like
_ALREADY_PLAIN = frozenset({str, int, bool, type(None)})  # most cells, which then cost no call
_EXPECTED = "a DataFrame or a list of dicts"


class TableCodec:
    def pack(self, items: Any) -> Packed:
        if is_data_frame(items):
            names = [str(name) for name in items.columns]
            if len(names) > MAX_COLUMNS:
                raise OpenWorldError(f"the table has {len(names):,} columns, and the limit is {MAX_COLUMNS:,}")
            _check_names(tuple(names))
            cells = items.to_numpy(dtype=object)
            rows = np.where(items.isna().to_numpy(dtype=bool), None, cells)
            items = (dict(zip(names, row.tolist(), strict=True)) for row in rows)
        return pack_each(items, self._pack_one, _EXPECTED)

    def unpack(self, content: bytes) -> dict[str, Any]:
        return dict(orjson.loads(content))

    def _pack_one(self, item: Any) -> bytes:
        if not isinstance(item, Mapping):
            raise OpenWorldError(f"a row must be a dict from column to value, not {a_type(item)}; pass {_EXPECTED}")
        if not item:
            raise OpenWorldError("the row has no columns")
        try:
            content = orjson.dumps(_plain_row(item, MAX_NESTING), option=orjson.OPT_SORT_KEYS)
        except orjson.JSONEncodeError as error:
            raise OpenWorldError(f"the row cannot be stored: {error}") from None
        if len(content) > MAX_ROW_BYTES:
            raise OpenWorldError(f"the row takes {len(content):,} bytes, and the limit is {MAX_ROW_BYTES:,}")
        return content


def key_of(name: str) -> str:
    """Names match whatever their case, their outer spaces and the way their accents are encoded."""
    return unicodedata.normalize("NFC", name).strip().casefold()


def cells_of(content: bytes) -> dict[str, Any]:
    """A stored row, with the fields of a nested object as columns named `outer.inner`."""
    row: dict[str, Any] = orjson.loads(content)
    return row if content.find(b"{", 1) < 0 else _flat(row, "")


def _flat(row: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    cells = {}
    for name, value in row.items():
        cells.update(_flat(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value})
    return cells


@lru_cache(maxsize=16)
def _check_names(names: tuple[str, ...]) -> None:
    seen: dict[str, str] = {}
    for name in names:
        if key_of(name) in seen:
            raise OpenWorldError(f"columns {seen[key_of(name)][:60]!r} and {name[:60]!r} share a name; rename one")
        seen[key_of(name)] = name


def _plain_row(row: Mapping[Any, Any], depth: int) -> dict[str, Any]:
    if len(row) > MAX_COLUMNS:
        raise OpenWorldError(f"the row has {len(row):,} columns, and the limit is {MAX_COLUMNS:,}")
    names = tuple(map(str, row))
    _check_names(names)
    cells = [value if type(value) in _ALREADY_PLAIN else _plain(value, depth) for value in row.values()]
    return dict(zip(names, cells, strict=True))


def _plain(value: Any, depth: int) -> Any:
    """As JSON holds it. 3.0 becomes 3, since a gap elsewhere in a batch turns a column's integers into floats."""
    if isinstance(value, float):
        if value.is_integer() and abs(value) < _EXACT_INTEGERS:
            return int(value)
        return float(value) if math.isfinite(value) else None if math.isnan(value) else str(value)
    if isinstance(value, str | int) or value is None:
        return value
    if isinstance(value, Mapping | list | tuple | np.ndarray):
        if depth == 0:
            raise OpenWorldError(f"the row is nested more than {MAX_NESTING} levels deep")
        if isinstance(value, Mapping):
            return _plain_row(value, depth - 1)
        elements = value.ravel() if isinstance(value, np.ndarray) else value
        if len(elements) > MAX_ROW_BYTES:
            raise OpenWorldError(f"the row is over the limit of {MAX_ROW_BYTES:,} bytes")
        return [_plain(element, depth - 1) for element in elements]
    return _plain_scalar(value)


def _plain_scalar(value: Any) -> Any:
    if type(value).__name__ in ("NAType", "NaTType"):  # pandas' gaps
        return None
    if isinstance(value, np.datetime64):
        return None if np.isnat(value) else str(value)
    if isinstance(value, np.timedelta64):
        return _plain(float(value / np.timedelta64(1, "s")), 0)
    if isinstance(value, np.floating | Decimal):
        return _plain(float(value), 0)
    if isinstance(value, np.integer | np.bool_):
        return value.item()
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return _plain(value.total_seconds(), 0)
    if isinstance(value, UUID):
        return str(value)
    raise OpenWorldError(f"a cell must be a number, a string, a boolean, a date or empty, not {a_type(value)}")
