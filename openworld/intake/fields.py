"""The ids, times and metadata that come with items."""

import secrets
import time
from collections.abc import Callable, Iterable, Mapping
from datetime import date, datetime
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np
import orjson

from openworld.errors import BadRowError, OpenWorldError

T = TypeVar("T")

MAX_ID_LENGTH = 600  # characters; at four bytes each this still fits a PostgreSQL index entry
MAX_METADATA_BYTES = 1_000_000
MAX_METADATA_DEPTH = 32
LAST_TIME = 32_503_680_000  # the year 3000; a larger number is milliseconds given as seconds


def one_per_item(values: Iterable[Any] | None, count: int, name: str) -> list[Any]:
    if values is None:
        return [None] * count
    listed = as_list(values, name)
    if len(listed) != count:
        raise OpenWorldError(f"There are {count} items and {len(listed)} {name}; give one for each item.")
    return listed


def as_list(values: Iterable[Any], name: str) -> list[Any]:
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise OpenWorldError(f"The {name} must be a list, not a single {type(values).__name__}.")
    return list(values)


def parse_each(values: list[Any], parse: Callable[[Any], T], errors: dict[int, str]) -> list[T | None]:
    """A value that does not parse becomes None, and its cause goes into `errors`."""
    parsed: list[T | None] = [None] * len(values)
    for place, value in enumerate(values):
        if value is not None:
            try:
                parsed[place] = parse(value)
            except OpenWorldError as error:
                errors.setdefault(place, str(error))
    return parsed


def with_new_ids(ids: list[str | None]) -> list[str]:
    """New ids rise with time, which keeps the index on them cheap to extend."""
    stem = f"{time.time_ns() // 1_000_000:x}{secrets.token_hex(3)}"
    return [item_id or f"{stem}-{place}" for place, item_id in enumerate(ids)]


def parse_id(value: Any) -> str:
    if not isinstance(value, str) and (isinstance(value, bool) or not isinstance(value, Integral)):
        raise OpenWorldError(f"An id must be text or a whole number, not {value!r:.40}.")
    text = str(value)
    if not 0 < len(text) <= MAX_ID_LENGTH:
        raise OpenWorldError(f"An id must have 1 to {MAX_ID_LENGTH} characters, not {len(text)}.")
    return storable(text, "An id")


def storable(text: str, what: str) -> str:
    if not text.isprintable() and any(character == "\0" or "\ud800" <= character <= "\udfff" for character in text):
        raise OpenWorldError(f"{what} cannot hold a NUL or a lone surrogate: {text!r:.60}.")
    return text


def parse_time(value: Any) -> float | None:
    """Seconds since the epoch; None for a gap. A time without a zone is local time."""
    if value != value or (isinstance(value, str) and not value.strip()):  # NaN and NaT are not themselves
        return None
    try:
        moment = value.astype("datetime64[us]").item() if isinstance(value, np.datetime64) else value
        if isinstance(moment, str | date):
            moment = datetime.fromisoformat(str(moment).strip()).timestamp()
        if isinstance(moment, Real) and not isinstance(moment, bool) and 0 <= float(moment) <= LAST_TIME:
            return float(moment)
    except (ValueError, OverflowError, OSError):
        pass
    raise OpenWorldError(f"Cannot read {value!r:.40} as a time after 1970; use ISO 8601, or seconds since the epoch.")


def required_time(value: Any) -> float:
    seconds = parse_time(value)
    if seconds is None:
        raise OpenWorldError("A time is needed, and this one is empty.")
    return seconds


def pack_metadata(value: Any) -> bytes:
    if not isinstance(value, Mapping):
        raise OpenWorldError(f"Metadata must be a dict, not a {type(value).__name__}.")
    try:
        data = orjson.dumps(dict(value), default=str, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS)
    except TypeError as error:
        raise OpenWorldError(f"Metadata must fit in JSON: {error}.") from error
    if len(data) > MAX_METADATA_BYTES:
        raise OpenWorldError(f"Metadata takes {len(data):,} bytes; the limit is {MAX_METADATA_BYTES:,}.")
    if data.count(b"{") + data.count(b"[") > MAX_METADATA_DEPTH and _too_deep(value):
        raise OpenWorldError(f"Metadata is nested more than {MAX_METADATA_DEPTH} levels deep; flatten it.")
    return data


def _too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_METADATA_DEPTH):
        inner = (each.values() if isinstance(each, Mapping) else each for each in level)
        level = [each for values in inner for each in values if isinstance(each, Mapping | list | tuple)]
    return bool(level)


def unpack_metadata(data: bytes | None) -> dict[str, Any] | None:
    return None if data is None else dict(orjson.loads(data))


def raise_first(errors: Mapping[int, str]) -> None:
    if errors:
        place = min(errors)
        more = f" ({len(errors):,} rows are bad in all.)" if len(errors) > 1 else ""
        raise BadRowError(place, errors[place] + more)


def whole_number(value: Any, name: str) -> int:
    """For counts, cursors and numbered ids."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not 0 <= int(value) < 2**62:
        raise OpenWorldError(f"{name} must be a whole number from 0 up, not {value!r:.40}.")
    return int(value)


def optional_number(value: Any, name: str) -> int | None:
    return None if value is None else whole_number(value, name)
