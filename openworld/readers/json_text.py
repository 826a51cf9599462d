"""JSON, as one line or as a document."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, count
from typing import Any

import numpy as np
import simdjson
from pydantic_core import from_json, to_json

from openworld.errors import BadItem, OpenWorldError
from openworld.readers.source import NOT_UTF8, Row

_MAX_DEPTH = 200  # as for a line
_NESTING = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}


def json_value(line: str) -> Any:
    """NaN, which is how Python writes a gap, is accepted. Endless nesting is not."""
    try:
        return from_json(line)
    except ValueError as error:
        return BadItem(line, f"not valid JSON: {error}")


def number_row(line: str | bytes) -> np.ndarray | None:
    """A flat list of numbers, without Python's floats, which cost more than a verdict; or else None."""
    if line.rfind("[" if isinstance(line, str) else b"[") == 0:  # type: ignore[arg-type]
        with suppress(RuntimeError, TypeError, ValueError):
            array: Any = simdjson.Parser().parse(line)
            return np.frombuffer(array.as_buffer(of_type="d"))
    return None


def numbers_or_json(line: str) -> Any:
    """In single precision, of which a row's id is made."""
    with np.errstate(over="ignore"):
        return json_value(line) if (row := number_row(line)) is None else row.astype("<f4")


def any_json(value: Any) -> bytes:
    """Whatever a reader can make, numbers of any size included."""
    return to_json(value, bytes_mode="base64", inf_nan_mode="null", serialize_unknown=True)


def text_or_json(line: str) -> Any:
    """For text: a line that only looks like JSON, such as "[INFO] up" or "42", is text."""
    if line.startswith('{"'):
        return json_value(line)
    value = json_value(line) if line.startswith(("{", '"')) else line
    return line if isinstance(value, BadItem) else value


def json_rows(pieces: Iterator[str]) -> Iterator[Row]:
    import ijson

    first = next(filter(str.strip, pieces), "")
    chunks = ijson.from_iter(piece.encode() for piece in chain([first], pieces))
    prefix = "item" if first.lstrip().startswith("[") else ""
    try:
        events = _shallow(ijson.basic_parse(chunks, multiple_values=True, use_float=True))
        yield from map(Row, count(1), ijson.items(ijson.parse(events), prefix))
    except UnicodeError:
        raise OpenWorldError(NOT_UTF8, remedy=("encoding",)) from None
    except ijson.JSONError as error:
        if first:
            cause = " ".join(str(error).split("\n")[:2]).split()
            raise OpenWorldError(f"not valid JSON: {' '.join(cause)}") from None


def _shallow(events: Iterator[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    """ijson's memory grows with the square of the depth."""
    depth = 0
    for event in events:
        if (depth := depth + _NESTING.get(event[0], 0)) > _MAX_DEPTH:
            raise OpenWorldError(f"this JSON is nested more than {_MAX_DEPTH} levels deep")
        yield event
