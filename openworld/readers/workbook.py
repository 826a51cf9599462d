"""A workbook's sheet, as rows with named columns."""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from datetime import date, time, timedelta
from itertools import islice
from typing import IO, Any

import openpyxl
from openpyxl.utils import range_boundaries

from openworld.errors import OpenWorldError
from openworld.readers.header import HEAD_ROWS, Header, filled
from openworld.readers.layout import Layout
from openworld.readers.source import Row

_MERGED = re.compile(rb'mergeCell\s+ref="([A-Z]+\d+:[A-Z]+\d+)"')
_CHUNK, _OVERLAP = 2**20, 100  # bytes

Range = tuple[int, int, int, int]  # left, top, right, bottom; from 1


def workbook_rows(file: IO[bytes], layout: Layout, sheet_name: str | None) -> Iterator[Row]:
    with warnings.catch_warnings(action="ignore"):  # about styles, which do not matter here
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
    sheet = _choose({each.title: each for each in book.worksheets}, sheet_name)
    merged = _merged_ranges(sheet)
    downwards = [(left, top, left, bottom) for left, top, _, bottom in merged]  # a title stays one cell
    if header := Header.find(list(islice(_grid(sheet, downwards), HEAD_ROWS)), layout):
        width = len(header.names)  # a sheet stores no trailing empty cells, and has room for notes in the margin
        in_table = [each for each in merged if each[1] > header.number and each[2] - each[0] + 1 < width]
        grid = _grid(sheet, downwards + in_table)
        yield from header.rows(Row(number, (cells + [""] * width)[:width]) for number, cells in grid)


def _choose(sheets: dict[str, Any], name: str | None) -> Any:
    if name is None:
        used = [name for name, each in sheets.items() if each.sheet_state == "visible" and any(_grid(each, []))]
        used = [name for name in used if _is_table(sheets[name])] or used
        if len(used) > 1:
            raise OpenWorldError(f"there are several sheets ({', '.join(used)})", remedy=("sheet",))
        name = (used or list(sheets))[0]
    if name not in sheets:
        raise OpenWorldError(f"there is no sheet {name!r}, only {', '.join(sheets)}")
    return sheets[name]


def _is_table(sheet: Any) -> bool:
    """As opposed to a page of notes."""
    return sum(filled(row.value) > 1 for row in islice(_grid(sheet, []), HEAD_ROWS)) > 1


def _merged_ranges(sheet: Any) -> list[Range]:
    """openpyxl gives them only with the whole sheet in memory."""
    found, rest = set[bytes](), b""
    with sheet._get_source() as xml:
        while chunk := xml.read(_CHUNK):
            found.update(_MERGED.findall(rest + chunk))
            rest = chunk[-_OVERLAP:]
    return [range_boundaries(each.decode()) for each in found]


def _grid(sheet: Any, merged: list[Range]) -> Iterator[Row]:
    """A merged cell's value stands in each cell that it covers."""
    starting, covering = defaultdict(list), list[tuple[int, int, int, Any]]()
    for left, top, right, bottom in merged:
        starting[top].append((left, right, bottom))
    sheet.reset_dimensions()  # some programs record a size that is too small
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = [_cell(value) for value in values]
        if not filled(cells):
            continue
        covering = [each for each in covering if each[2] >= number]
        covering += [(*each, cells[each[0] - 1]) for each in starting.pop(number, ()) if each[0] <= len(cells)]
        for left, right, _, value in covering:
            cells += [""] * (right - len(cells))
            cells[left - 1 : right] = [value] * (right - left + 1)
        yield Row(number, cells)


def _cell(value: Any) -> Any:
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, date | time):
        return str(value)
    return "" if value is None else value.strip() if isinstance(value, str) else value
