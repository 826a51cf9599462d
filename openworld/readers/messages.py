"""One message from a broker, or one line of a followed file, to a record."""

from contextlib import suppress
from functools import lru_cache
from typing import Any

import orjson

from openworld.errors import BadItem, OpenWorldError
from openworld.readers.infer import complete, is_envelope
from openworld.readers.items import Record, bad_item, float_row, read_record
from openworld.readers.layout import Layout
from openworld.readers.sheets import Cells, csv_rows
from openworld.readers.spelling import decimal_mark
from openworld.readers.text import json_value, text_or_json, unreadable


def parse_line(line: bytes | str, layout: Layout, *, header: bytes | str | None = None) -> Record:
    """Never raises and never opens a path. `header` is the first line of the CSV file that `line` is from."""
    if layout.kind in ("vector", "signal") and header is None and line[:1] == b"[":
        with suppress(orjson.JSONDecodeError):  # bare numbers are long, and need none of the checks below
            if (row := float_row(orjson.loads(line))) is not None:
                return Record(row, layout.class_name)
    text = _text(line)
    if layout.kind == "image" and isinstance(line, bytes) and header is None and not (text.isascii() or text[0] == "{"):
        return Record(line)
    if bad := unreadable(text):
        return Record(bad)
    try:
        return lone_record(_value(text, layout, header), layout)
    except OpenWorldError as error:
        return Record(bad_item(text, error.cause, error.remedy))


def lone_record(value: Any, layout: Layout, place: str = "") -> Record:
    """For a value that comes without others from which to infer the layout."""
    if not isinstance(value, dict):
        return read_record(value, layout, place)
    try:
        by_names = layout.kind == "table" and not is_envelope(value, layout.kind)
        layout = _table_layout(layout, tuple(value)) if by_names else complete(layout, [value])
    except OpenWorldError as error:
        return Record(bad_item(value, error.cause, error.remedy), place=place)
    return read_record(value, layout, place, decimal_mark(value.values()) if isinstance(value, Cells) else None)


@lru_cache(maxsize=16)
def _table_layout(layout: Layout, names: tuple[str, ...]) -> Layout:
    """A table's depends on the names alone, and a stream repeats them."""
    return complete(layout, [Cells.fromkeys(names, "")])


def _text(line: bytes | str) -> str:
    text = line if isinstance(line, str) else line.decode(errors="surrogateescape")
    return text.removeprefix("\ufeff").strip("\r\n ")


def _value(text: str, layout: Layout, header: bytes | str | None) -> Any:
    if header is not None:
        rows = csv_rows(iter([_text(header), text]), layout, head_rows=1)
        return next((row.value for row in rows if row.number > 1), BadItem(text, "the line holds no values"))
    if layout.kind == "text" or (layout.kind == "image" and not text.startswith("[")):
        return text_or_json(text)
    return json_value(text)
