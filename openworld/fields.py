"""The ids, times and metadata that come with items."""

import re
import secrets
import time
from collections.abc import Callable, Iterable, Mapping
from datetime import date, datetime
from numbers import Integral, Real
from typing import Any
from uuid import UUID

import numpy as np
import orjson

from openworld.encoders.packing import is_data_frame
from openworld.errors import BadRowError, OpenWorldError

MAX_ID_LENGTH = 600  # characters; at four bytes each this still fits a PostgreSQL index entry
EXACT_FLOATS = 2**53  # a larger float may have lost digits of the id that it was
MAX_NAME_OF_PERSON = 200
MAX_METADATA_BYTES = 1_000_000
MAX_METADATA_DEPTH = 32
LAST_TIME = 32_503_680_000  # the year 3000; a larger number is milliseconds given as seconds
_SECONDS = re.compile(r"\d{9,10}(\.\d+)?")  # from 1973 on; fewer digits may be a date


def one_per_item(values: Iterable[Any] | None, count: int, name: str) -> list[Any]:
    if values is None:
        return [None] * count
    if isinstance(values, set | frozenset):
        raise OpenWorldError(f"The {name} must be in the items' order, and a set has none; give a list.")
    listed = as_list(values, name)
    if len(listed) != count:
        raise OpenWorldError(f"There are {count} items and {len(listed)} {name}; give one for each item.")
    return listed


def as_list(values: Iterable[Any], name: str) -> list[Any]:
    if is_data_frame(values):  # iterating it would give the names of its columns
        raise OpenWorldError(f"The {name} must be a list or one column, such as frame['name'], not a DataFrame.")
    if isinstance(values, str | bytes | Mapping) or not np.iterable(values):
        raise OpenWorldError(f"The {name} must be a list, not a single {type(values).__name__}.")
    return list(values)


def is_gap(value: Any) -> bool:
    """None, or one of the ways in which numpy and pandas say so. NaN and NaT are not themselves."""
    if isinstance(value, Real | date | np.datetime64):
        return bool(value != value)
    return value is None or type(value).__name__ == "NAType"


def parse_each[T](values: list[Any], parse: Callable[[Any], T], errors: dict[int, str]) -> list[T | None]:
    """A gap becomes None. So does a value that does not parse, and its cause goes into `errors`."""
    parsed: list[T | None] = [None] * len(values)
    for place, value in enumerate(values):
        if value is not None:
            try:
                parsed[place] = parse(value)
            except OpenWorldError as error:
                if not is_gap(value):
                    errors.setdefault(place, str(error))
    return parsed


def with_new_ids(ids: list[str | None]) -> list[str]:
    """New ids rise with time, which keeps the index on them cheap to extend."""
    stem = f"{time.time_ns() // 1_000_000:x}{secrets.token_hex(3)}"
    return [item_id or f"{stem}-{place}" for place, item_id in enumerate(ids)]


def parse_id(value: Any) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < EXACT_FLOATS:
        value = int(value)  # pandas turns a column of whole numbers into floats when it has a gap
    if type(value) is not str and (isinstance(value, bool) or not isinstance(value, str | UUID | Integral)):
        raise OpenWorldError(f"An id must be text or a whole number, not {value!r:.40}.")
    text = str(value)
    if not 0 < len(text) <= MAX_ID_LENGTH:
        raise OpenWorldError(f"An id must have 1 to {MAX_ID_LENGTH} characters, not {len(text)}.")
    return storable(text, "An id")


def storable(text: str, what: str) -> str:
    if not text.isprintable() and any(character == "\0" or "\ud800" <= character <= "\udfff" for character in text):
        raise OpenWorldError(f"{what} cannot hold a NUL or a lone surrogate: {text!r:.60}.")
    return text


def person(name: Any) -> str | None:
    if name is not None and (not isinstance(name, str) or len(storable(name, "A person's name")) > MAX_NAME_OF_PERSON):
        raise OpenWorldError(f"A person's name must be text of at most {MAX_NAME_OF_PERSON} characters.")
    return name


def parse_time(value: Any) -> float | None:
    """Seconds since the epoch; None for a gap. A time without a zone is local time."""
    if type(value) is float and 0 <= value <= LAST_TIME:  # as readers give it; the checks below are slow
        return value
    if is_gap(value) or (isinstance(value, str) and not value.strip()):
        return None
    try:
        moment = value.astype("datetime64[us]").item() if isinstance(value, np.datetime64) else value
        if isinstance(moment, str | date):
            text = str(moment).strip()
            moment = float(text) if _SECONDS.fullmatch(text) else datetime.fromisoformat(text).timestamp()
        if isinstance(moment, Real) and not isinstance(moment, bool) and 0 <= float(moment) <= LAST_TIME:
            return float(moment)
    except ValueError, OverflowError, OSError:
        pass
    raise OpenWorldError(f"Cannot read {value!r:.40} as a time after 1970; use ISO 8601, or seconds since the epoch.")


def required_time(value: Any) -> float:
    seconds = parse_time(value)
    if seconds is None:
        raise OpenWorldError("A time is needed, and this one is empty.")
    return seconds


def as_records(metadata: Any) -> Iterable[Any] | None:
    """A DataFrame's rows as dicts; anything else as it is."""
    records: Iterable[Any] | None = metadata.to_dict("records") if is_data_frame(metadata) else metadata
    return records


def pack_metadata(value: Any) -> bytes:
    if not isinstance(value, Mapping):
        raise OpenWorldError(f"Metadata must be a dict, not a {type(value).__name__}.")
    try:
        data = orjson.dumps(dict(value), default=_plain, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS)
    except TypeError as error:
        raise OpenWorldError(f"Metadata must fit in JSON: {error}.") from error
    if len(data) > MAX_METADATA_BYTES:
        raise OpenWorldError(f"Metadata takes {len(data):,} bytes; the limit is {MAX_METADATA_BYTES:,}.")
    if data.count(b"{") + data.count(b"[") > MAX_METADATA_DEPTH and _too_deep(value):
        raise OpenWorldError(f"Metadata is nested more than {MAX_METADATA_DEPTH} levels deep; flatten it.")
    return data


def _plain(value: Any) -> Any:
    """For what JSON has no form of its own."""
    if isinstance(value, Mapping):
        return dict(value)
    return None if is_gap(value) else value.tolist() if isinstance(value, np.ndarray) else str(value)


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
