"""Text to rows. A file, an upload, a pipe and a followed file all come through one `Dialect`."""

import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice, starmap
from json import detect_encoding
from pathlib import PurePosixPath
from typing import IO, Any, Self

from openworld.encoders.log.entries import looks_like_log
from openworld.errors import BadItem, OpenWorldError
from openworld.readers.delimited import ONE_COLUMN, find_separator, split_lines
from openworld.readers.entries import entries, readable
from openworld.readers.header import HEAD_ROWS, Cells, Header, SemicolonCells
from openworld.readers.json_text import json_rows, json_value, numbers_or_json, text_or_json
from openworld.readers.layout import WORDED, Layout, column_key
from openworld.readers.source import MAX_LINE, NOT_UTF8, Row, Source
from openworld.readers.spelling import is_number

HEAD_CHARACTERS = 2**16  # from which the dialect is told, besides the first `HEAD_ROWS` lines
_TITLE_LINES = 10  # within which a file that does not call itself CSV may have its header
_UNDECODED = re.compile("[\ud800-\udfff]")  # what bytes that are not of the encoding decode to
_JSON_DOCUMENT = re.compile(r"\[\s*(\{|\[|\"|$)|\{$")  # a first line that is no record by itself
_LABELLED = re.compile(r'\{(?=.*"label" ?:)(?=.*"(text|item)" ?:)')  # an example, even in a world of JSON logs
_LINE_READERS: dict[str, Callable[[str], Any]] = {
    "jsonl": json_value,
    "either": text_or_json,
    "lines": str,
    "numbers": numbers_or_json,
}


@dataclass(frozen=True)
class Dialect:
    """How a file's lines make rows."""

    format: str
    separator: str = ","
    header: Header | None = None

    @classmethod
    def of(cls, source: Source, head: Sequence[str], layout: Layout) -> Self:
        found = _format_of(source, head, layout)
        if found != "csv":
            return cls("numbers" if found == "jsonl" and layout.kind in ("vector", "signal") else found)
        separator = source.options.separator or find_separator(head, layout.expected_names)
        header = Header.find(list(islice(split_lines(head, separator), HEAD_ROWS)), layout)
        if header and _UNDECODED.search("".join(header.names)):
            raise OpenWorldError(NOT_UTF8, remedy=("encoding",))
        return cls(found, ONE_COLUMN if header and len(header.cells or ()) == 1 else separator, header)

    def rows(self, lines: Iterable[str], first: int = 1) -> Iterator[Row]:
        """The lines may begin at any row of the file, whose number is `first`."""
        if self.format == "csv":
            grid = split_lines(lines, self.separator, len(self.header.names) if self.header else 0, first)
            row_type = SemicolonCells if self.separator == ";" else Cells
            return map(_checked, self.header.rows(grid, row_type) if self.header else grid)
        if self.format == "log":
            return starmap(Row, entries(enumerate(lines, first)))
        if self.format == "log lines":  # of a pipe, which cannot wait for the next line to see an entry's end
            return (Row(number, readable(line.rstrip())) for number, line in enumerate(lines, first) if line.strip())
        read, stripped = _LINE_READERS[self.format], enumerate(map(str.strip, lines), first)
        return (Row(number, unreadable(line) or read(line)) for number, line in stripped if line)


def text_rows(source: Source, file: IO[bytes], layout: Layout) -> Iterator[Row]:
    text, at_hand = _decoded(source, file)
    pieces = iter(partial(text.readline, HEAD_CHARACTERS), "")  # a JSON document may be one endless line
    start = []
    for line in pieces:
        start.append(line)
        if line.strip():
            break
    if _format_of(source, start, layout) == "json":
        return json_rows(chain(start, pieces))
    if start and not start[-1].endswith(("\n", "\r")):
        start[-1] += text.readline(MAX_LINE - len(start[-1]))
    lines = _whole_lines(chain(start, iter(partial(text.readline, MAX_LINE), "")))
    # A stream's rows cannot wait for more to come.
    head = list(islice(lines, max(len(start), at_hand))) if source.is_stream else head_of(lines)
    return Dialect.of(source, head, layout).rows(chain(head, lines))


def head_of(lines: Iterator[str]) -> list[str]:
    head = list(islice(lines, HEAD_ROWS))
    size = sum(map(len, head))
    while size < HEAD_CHARACTERS and (line := next(lines, "")):
        head.append(line)
        size += len(line)
    return head


def document(source: Source, file: IO[bytes]) -> str | BadItem:
    text = _decoded(source, file)[0].read(MAX_LINE)
    return unreadable(text) or text.replace("\r\n", "\n").strip()


def _decoded(source: Source, file: IO[bytes]) -> tuple[io.TextIOWrapper, int]:
    """By its byte order mark, or as UTF-8, and how many of its first lines have come already.

    Bytes that do not decode are carried along, and spoil only their row.
    """
    buffered: Any = file if hasattr(file, "peek") else io.BufferedReader(file)
    encoding: str = detect_encoding((start := buffered.peek(4))[:4])
    if encoding == "utf-8":
        encoding = source.options.encoding or encoding
    at_hand = min(HEAD_ROWS, start.decode(encoding, "ignore").count("\n"))
    return io.TextIOWrapper(buffered, encoding, errors="surrogateescape", newline=""), at_hand


def _format_of(source: Source, head: Sequence[str], layout: Layout) -> str:
    first = next(filter(None, map(str.strip, head)), "")
    is_record = first.startswith("{") and first.endswith("}")
    is_lines = source.format != "csv" and (source.format != "json" or is_record) and not source.options.separator
    if is_lines and layout.kind == "log" and not _LABELLED.match(first):
        return "log lines" if source.is_stream else "log"
    if source.format in ("csv", "lines") or source.options.format:
        return source.format
    if source.options.separator:
        return "csv"
    if source.format == "json":
        return "jsonl" if is_record else "json"
    # A signal's or an image's line holds nested lists too.
    if _JSON_DOCUMENT.match(first) and not (layout.kind in ("signal", "image") and first.startswith("[[")):
        return "json"
    if source.format == "auto" and layout.kind not in (None, *WORDED):
        return "jsonl" if first.startswith(("{", "[", '"data:')) or layout.kind == "image" else "csv"
    cells, names = _rough_cells(first), {column_key(layout.text or "text"), column_key(layout.label or "label")}
    under_title = any(len(_rough_cells(line) & {*layout.expected_names, "id"}) > 1 for line in head[:_TITLE_LINES])
    is_header = bool(cells & names) or under_title
    is_numbers = layout.kind is None and all(map(is_number, cells))
    if (is_header or is_numbers) and source.format == "auto" and not first.startswith("{"):
        return "csv"
    is_open = layout.kind is None and not layout.columns and not _LABELLED.match(first)
    if is_open and (".log" in PurePosixPath(source.name).suffixes or looks_like_log(head)):
        return "log"
    return "jsonl" if source.format == "jsonl" else "either"


def _rough_cells(line: str) -> set[str]:
    return {column_key(cell.strip(' "\r\n')) for cell in re.split("[,;\t|]", line[:HEAD_CHARACTERS])}


def _whole_lines(pieces: Iterator[str]) -> Iterator[str]:
    """Drops the rest of a line that is over the limit, which then still counts as one line."""
    for piece in pieces:
        yield piece
        while len(piece) == MAX_LINE and not piece.endswith(("\n", "\r")):
            piece = next(pieces, "")


def unreadable(text: str) -> BadItem | None:
    if len(text) >= MAX_LINE - 2:
        start = text[:HEAD_CHARACTERS].encode(errors="replace").decode()
        return BadItem(start, f"longer than the limit of {MAX_LINE:,} characters")
    if not text.isascii() and _UNDECODED.search(text):
        return BadItem(_UNDECODED.sub("\ufffd", text), NOT_UTF8, ("encoding",))
    return None


def _checked(row: Row) -> Row:
    is_bad = isinstance(row.value, BadItem)
    bad = unreadable(row.value.raw if is_bad else ",".join(row.value.values()))
    return Row(row.number, replace(row.value, **vars(bad)) if is_bad else bad) if bad else row
