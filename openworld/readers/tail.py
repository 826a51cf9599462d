"""Reads a file of lines piece by piece as it grows, with the same result as reading it whole."""

import codecs
import io
from dataclasses import dataclass
from itertools import islice, takewhile
from json import detect_encoding
from typing import IO

from openworld.errors import OpenWorldError
from openworld.readers.delimited import OpenQuote
from openworld.readers.items import Record
from openworld.readers.layout import Layout
from openworld.readers.reading import SAMPLE_ROWS, Reading
from openworld.readers.source import Source
from openworld.readers.text import Dialect, head_of

_BOM = "\ufeff"
_START_BYTES = 2**20


@dataclass(frozen=True)
class Piece:
    records: list[Record]
    size: int  # the bytes that they account for
    lines: int
    samples: int  # of a recording


class FileTail:
    def __init__(self, source: Source, file: IO[bytes], layout: Layout) -> None:
        """Reads the start of the file."""
        start = file.read(_START_BYTES)
        found = detect_encoding(start[:4]).removesuffix("-sig")
        order = "-le" if start.startswith(codecs.BOM_LE) else "-be"  # a later piece has no mark of its own
        self._encoding = found + order if found in ("utf-16", "utf-32") else found
        lines = self._lines(start, finished=False) or self._lines(start, finished=True)
        lines[:1] = [line.removeprefix(_BOM) for line in lines[:1]]
        self._dialect = Dialect.of(source, head_of(iter(lines)), layout)
        if self._dialect.format == "json":
            raise OpenWorldError(
                f"{source.name} is a JSON document, which cannot grow. Ingest it, or watch its folder."
            )
        head = list(islice(self._dialect.rows(lines), SAMPLE_ROWS))
        self._reading = Reading.of(source, layout, head)
        self.is_settled = len(head) == SAMPLE_ROWS or len(start) == _START_BYTES  # or more rows may change its layout

    def read(self, data: bytes, *, line: int, sample: int, limit: int, finished: bool, patient: bool) -> Piece:
        """`data` follows that many lines and samples.

        A last line waits for its line break unless the file is `finished`. While we are `patient`, so does a row
        that later lines may belong to.
        """
        lines = self._lines(data, finished)
        plain = lines if line or not lines else [lines[0].removeprefix(_BOM), *lines[1:]]
        window, hop = self._reading.layout.window or 1, self._reading.layout.hop
        step = (hop or window) if self._reading.channels else 1
        most = limit * step + window if self._reading.channels else limit
        found = list(islice(self._dialect.rows(plain, line + 1), most + 1))
        rows = list(takewhile(lambda row: not (patient and isinstance(row.value, OpenQuote)), found[:most]))
        if patient and self._dialect.format == "log" and len(found) <= most:
            rows = rows[:-1]
        records = list(self._reading.records(rows, sample))
        used = len(rows)
        if self._reading.channels:  # the next piece begins with the next window
            records = [record for record in records if record.metadata]
            starts = [record.metadata["start"] - sample for record in records if record.metadata]
            used = starts[-1] + step if starts else max(0, len(rows) - window)
            if used > len(rows):  # the gap after the last window has not all come
                used, records = starts.pop(), records[:-1]
        done = found[used].number - 1 - line if used < len(found) else len(lines)
        size = sum(len(each.encode(self._encoding, "surrogateescape")) for each in lines[:done])
        return Piece(records, size, done, used)

    def _lines(self, data: bytes, finished: bool) -> list[str]:
        if self._encoding == "utf-8":  # several times as fast
            lines = [line.decode(errors="surrogateescape") for line in data.splitlines(keepends=True)]
        else:
            text = codecs.getincrementaldecoder(self._encoding)("surrogateescape").decode(data)
            lines = io.StringIO(text, newline="").readlines()
        return lines if finished or (lines and lines[-1].endswith("\n")) else lines[:-1]
