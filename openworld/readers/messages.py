"""One item that comes by itself: a broker's message, a line of a pipe, or what a person types."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from openworld.errors import OpenWorldError
from openworld.readers.entries import readable
from openworld.readers.header import Cells
from openworld.readers.infer import complete, is_envelope
from openworld.readers.items import Record, bad_item, read_record
from openworld.readers.json_text import json_value, number_row, text_or_json
from openworld.readers.layout import Layout
from openworld.readers.spelling import decimal_mark, is_number, plain_numbers
from openworld.readers.text import unreadable


def parse_line(line: bytes | str, layout: Layout) -> Record:
    """Never raises and never opens a path."""
    if layout.kind in ("vector", "signal") and (row := number_row(line)) is not None:
        return Record(row, layout.class_name)
    text = line if isinstance(line, str) else line.decode(errors="surrogateescape")
    text = text.removeprefix("\ufeff").strip("\r\n ")
    if layout.kind == "image" and isinstance(line, bytes) and not (text.isascii() or text[0] == "{"):
        return Record(line)
    if layout.kind == "log":
        return Record(str(readable(text)))
    if bad := unreadable(text):
        return Record(bad)
    may_be_plain = layout.kind == "text" or (layout.kind == "image" and not text.startswith("["))
    return lone_record(text_or_json(text) if may_be_plain else json_value(text), layout)


def parse_typed(typed: str | Mapping[str, str], layout: Layout) -> Any:
    """A text, a table's cells, or numbers as a JSON list or as a spreadsheet copies them. May give a BadItem."""
    if not isinstance(typed, str):
        cells = [cell.strip() for cell in typed.values()]
        return dict(zip(typed, plain_numbers(cells, decimal_mark(cells)), strict=True))
    if layout.kind not in ("vector", "signal"):
        return typed
    if "[" not in typed:  # a comma parts numbers where nothing else does, or where a space follows it
        cells = re.split(r"[\s;]+|,\s+" if re.search(r"[^\s,][\s;]+\S", typed) else r",\s*", typed.strip(" ,;\r\n\t"))
        if word := next((cell for cell in cells if cell and not is_number(cell)), None):
            return bad_item(typed, f"{word[:40]!r} is not a number")
        typed = f"[{','.join(plain_numbers(cells, decimal_mark(cells)))}]"
    return parse_line(typed, layout).item


def lone_record(value: Any, layout: Layout, place: str = "") -> Record:
    """For a value that comes without others from which to infer the layout."""
    if not isinstance(value, dict):
        return read_record(value, layout, place)
    try:
        by_names = layout.kind == "table" and not is_envelope(value, layout.kind)
        layout = _table_layout(layout, tuple(value)) if by_names else complete(layout, [value])
    except OpenWorldError as error:
        return Record(bad_item(value, error.cause, error.remedy), place=place)
    return read_record(value, layout, place)


@lru_cache(maxsize=16)
def _table_layout(layout: Layout, names: tuple[str, ...]) -> Layout:
    """A table's depends on the names alone, and a stream repeats them."""
    return complete(layout, [Cells.fromkeys(names, "")])
