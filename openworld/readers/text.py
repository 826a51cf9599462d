"""Text files to rows: CSV, JSON Lines, JSON and plain lines."""

import io
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, count
from typing import IO, Any

from pydantic_core import from_json, to_json

from openworld.errors import BadItem, OpenWorldError
from openworld.readers.layout import Layout, column_key
from openworld.readers.sheets import HEAD_ROWS, MAX_LINE, NOT_UTF8, UNDECODED, csv_rows
from openworld.readers.source import Row, Source
from openworld.readers.spelling import is_number

_JSON_DOCUMENT = re.compile(r"\[\s*(\{|\[|\"|$)|\{$")  # a first line that is no record by itself
_CHUNK = 2**16
_MAX_DEPTH = 200  # as for a line
_NESTING = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}


def text_rows(source: Source, file: IO[bytes], layout: Layout) -> Iterator[Row]:
    text = _decoded(source, file)
    pieces = iter(partial(text.readline, _CHUNK), "")  # a JSON document may be one endless line
    head = []
    for line in pieces:
        head.append(line)
        if line.strip():
            break
    first = head[-1].strip() if head else ""
    if first.count("\0") > len(first) // 4:
        raise OpenWorldError(NOT_UTF8, remedy=("encoding",))
    found = _format_of(source, first, layout)
    if found == "json":
        return _json_rows(chain(head, pieces))
    if first and not head[-1].endswith(("\n", "\r")):
        head[-1] += text.readline(MAX_LINE - len(head[-1]))
    whole = _whole_lines(chain(head, iter(partial(text.readline, MAX_LINE), "")))
    if found == "csv":  # a stream's rows cannot wait for later ones
        return map(_checked_cells, csv_rows(whole, layout, 1 if source.is_stream else HEAD_ROWS))
    read: Callable[[str], Any] = json_value if found == "jsonl" else text_or_json if found == "either" else str
    stripped = enumerate(map(str.strip, whole), 1)
    return (Row(number, unreadable(line) or read(line)) for number, line in stripped if line)


def document(source: Source, file: IO[bytes]) -> str | BadItem:
    text = _decoded(source, file).read(MAX_LINE)
    return unreadable(text) or text.replace("\r\n", "\n").strip()


def _decoded(source: Source, file: IO[bytes]) -> io.TextIOWrapper:
    # Bytes that do not decode are carried along, so that they spoil only their own row.
    return io.TextIOWrapper(file, source.options.encoding or "utf-8-sig", errors="surrogateescape", newline="")


def _format_of(source: Source, first: str, layout: Layout) -> str:
    if source.format in ("csv", "lines") or source.options.format:
        return source.format
    if source.format == "json":
        return "jsonl" if first.startswith("{") and first.endswith("}") else "json"
    # A signal's or an image's line holds nested lists too.
    if _JSON_DOCUMENT.match(first) and not (layout.kind in ("signal", "image") and first.startswith("[[")):
        return "json"
    if source.format == "jsonl":
        return "jsonl"
    if layout.kind not in (None, "text"):
        return "jsonl" if first.startswith(("{", "[", '"data:')) or layout.kind == "image" else "csv"
    cells = {column_key(cell.strip(' "')) for cell in re.split("[,;\t|]", first)}
    is_header = column_key(layout.text or "text") in cells or column_key(layout.label or "label") in cells
    is_numbers = layout.kind is None and all(map(is_number, cells))
    return "csv" if (is_header or is_numbers) and not first.startswith("{") else "either"


def _whole_lines(pieces: Iterator[str]) -> Iterator[str]:
    """Drops the rest of a line that is over the limit, which then still counts as one line."""
    for piece in pieces:
        yield piece
        while len(piece) == MAX_LINE and not piece.endswith(("\n", "\r")):
            piece = next(pieces, "")


def unreadable(text: str) -> BadItem | None:
    if len(text) >= MAX_LINE - 2:
        return BadItem(
            text[:_CHUNK].encode(errors="replace").decode(), f"longer than the limit of {MAX_LINE:,} characters"
        )
    if not text.isascii() and UNDECODED.search(text):
        return BadItem(UNDECODED.sub("\ufffd", text), NOT_UTF8, ("encoding",))
    return None


def _checked_cells(row: Row) -> Row:
    if isinstance(row.value, BadItem):
        return Row(row.number, unreadable(row.value.raw) or row.value)
    bad = unreadable(",".join(row.value.values()))
    return Row(row.number, bad) if bad else row


def json_value(line: str) -> Any:
    """NaN, which is how Python writes a gap, is accepted. Endless nesting is not."""
    try:
        return from_json(line)
    except ValueError as error:
        return BadItem(line, f"not valid JSON: {error}")


def any_json(value: Any) -> bytes:
    """Whatever a reader can make, numbers of any size included."""
    return to_json(value, bytes_mode="base64", inf_nan_mode="null", serialize_unknown=True)


def text_or_json(line: str) -> Any:
    """For text: a line that only looks like JSON, such as "[INFO] up" or "42", is text."""
    if line.startswith('{"'):
        return json_value(line)
    value = json_value(line) if line.startswith(("{", '"')) else line
    return line if isinstance(value, BadItem) else value


def _json_rows(pieces: Iterator[str]) -> Iterator[Row]:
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
