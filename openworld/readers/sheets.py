"""Grids of cells, from CSV or xlsx, to rows with named columns."""

import csv
import re
import warnings
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, time, timedelta
from itertools import chain, islice
from statistics import median_high
from typing import IO, Any

from openworld.errors import BadItem, OpenWorldError
from openworld.readers.layout import Layout, column_key
from openworld.readers.source import Row
from openworld.readers.spelling import is_number
from openworld.wording import counted

MAX_LINE = 16 * 2**20  # characters: room for a book, or a photo in base64
UNDECODED = re.compile("[\ud800-\udfff]")  # what bytes that are not of the encoding decode to
NOT_UTF8 = "this is not UTF-8 text (Excel on Windows writes cp1252 or utf-16)"
HEAD_ROWS = 30  # enough to get past a title and see the shape of the table
_DELIMITERS = "\t;|,"  # on a tie the first wins, since commas also occur inside numbers and sentences


class Cells(dict[str, Any]):
    """A row under a header. Its numbers may still be text, spelled as their writer spelled them."""


def find_delimiter(lines: Sequence[str]) -> str:
    """The one that cuts most lines into the same number of cells."""

    def agreement(delimiter: str) -> int:
        widths = Counter(len(row.value) for row in split_lines(lines, delimiter) if isinstance(row.value, list))
        width, count = max(widths.items(), key=lambda pair: pair[::-1], default=(0, 0))
        return count if width > 1 else 0

    best = max(_DELIMITERS, key=agreement)
    return best if agreement(best) else ","


def split_lines(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    """Each row's trimmed cells, without blank rows. A stray quote spoils its own line and no other."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    lines, taken, again = iter(lines), list[str](), deque[str]()

    def feed() -> Iterator[str]:
        while (line := again.popleft() if again else next(lines, None)) is not None:
            taken.append(line)
            yield line

    number = 1
    while True:
        try:
            for cells in csv.reader(feed(), delimiter=delimiter, strict=True, skipinitialspace=True):
                cells = list(map(str.strip, cells))
                if any(cells):
                    yield Row(number, cells)
                number += len(taken)
                taken.clear()
            return
        except csv.Error:
            yield Row(number, _badly_quoted(taken[0], delimiter))
            again.extendleft(reversed(taken[1:]))
            number += 1
            taken.clear()


def _badly_quoted(line: str, delimiter: str) -> list[str] | BadItem:
    if delimiter == "\t":  # most programs write tab-separated text without quoting it
        return [cell.strip() for cell in line.split("\t")]
    return BadItem(line.strip(), "a quote is unclosed or misplaced")


def csv_rows(lines: Iterator[str], layout: Layout, head_rows: int = HEAD_ROWS) -> Iterator[Row]:
    head = list(islice(lines, head_rows))
    return named_rows(split_lines(chain(head, lines), find_delimiter(head)), layout, head_rows, ragged=False)


def xlsx_rows(file: IO[bytes], layout: Layout, sheet: str | None) -> Iterator[Row]:
    import openpyxl

    with warnings.catch_warnings(action="ignore"):  # about styles, which do not matter here
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
    sheets = {each.title: each for each in book.worksheets}
    if sheet is None:
        filled = [name for name, each in sheets.items() if each.sheet_state == "visible" and any(_grid(each))]
        filled = [name for name in filled if _is_table(sheets[name])] or filled
        if len(filled) > 1:
            raise OpenWorldError(f"there are several sheets ({', '.join(filled)})", remedy=("sheet",))
        sheet = filled[0] if filled else book.worksheets[0].title
    if sheet not in sheets:
        raise OpenWorldError(f"there is no sheet {sheet!r}; choose from {', '.join(sheets)}")
    return named_rows(_grid(sheets[sheet]), layout, HEAD_ROWS, ragged=True)


def _is_table(sheet: Any) -> bool:
    """As opposed to a page of notes."""
    return sum(_filled(row.value) > 1 for row in islice(_grid(sheet), HEAD_ROWS)) > 1


def _grid(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs record a size that is too small
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = [_xlsx_cell(value) for value in values]
        if _filled(cells):
            yield Row(number, cells)


def _xlsx_cell(value: Any) -> Any:
    if isinstance(value, date | time | timedelta):
        return str(value)
    return "" if value is None else value.strip() if isinstance(value, str) else value


def named_rows(grid: Iterator[Row], layout: Layout, head_rows: int, *, ragged: bool) -> Iterator[Row]:
    """What lies above the header is passed over, and so is a column without a name."""
    head = list(islice(grid, head_rows))
    readable = [row for row in head if isinstance(row.value, list)]
    if not readable:
        yield from chain(head, grid)
        return
    header = _find_header(readable, layout)
    headless = _is_data(header.value)
    names = [str(cell) for cell in (range(1, len(header.value) + 1) if headless else header.value)]
    if UNDECODED.search("".join(names)):
        raise OpenWorldError(NOT_UTF8, remedy=("encoding",))
    while not names[-1]:
        names.pop()
    if twice := [name for name, count in Counter(map(column_key, names)).items() if name and count > 1]:
        raise OpenWorldError(
            f"the header, line {header.number}, names {twice[0]!r} twice; give each column its own name"
        )
    for number, cells in chain(head[head.index(header) + (not headless) :], grid):
        if isinstance(cells, BadItem):
            yield Row(number, cells)
        elif cells != header.value or headless or len(names) == 1:  # joined files repeat their header
            yield Row(number, _named(cells, names, ragged))


def _named(cells: list[Any], names: list[str], ragged: bool) -> Cells | BadItem:
    if ragged:  # a sheet stores no trailing empty cells, and has room for notes in the margin
        cells = (cells + [""] * len(names))[: len(names)]
    if len(cells) < len(names) or any(cells[len(names) :]):
        return BadItem(",".join(cells), f"{counted(len(cells), 'cell')}, but the header has {len(names)}")
    row = Cells(zip(names, cells, strict=False))
    row.pop("", None)
    return row


def _find_header(head: list[Row], layout: Layout) -> Row:
    """The first row that is as full as the table, unless another holds more of the expected names."""
    typical = median_high(_filled(row.value) for row in head)
    # A written-out index has values but no name.
    full = next(row for row in head if _filled(row.value) + (row.value[0] == "") >= typical)
    expected = {column_key(name) for name in (*layout.columns, "label") if not is_number(name)}
    return max([full, *head], key=lambda row: len(expected.intersection(map(column_key, row.value))))


def _is_data(cells: list[Any]) -> bool:
    """Numbers only, and not the 0, 1, 2 that pandas writes for columns without names."""
    filled = [str(cell) for cell in cells if cell != ""]
    return all(map(is_number, filled)) and (len(filled) == 1 or filled != [str(at) for at in range(len(filled))])


def _filled(cells: list[Any]) -> int:
    return len(cells) - cells.count("")
