"""CSV and its relatives: lines to cells."""

import csv
import re
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Sequence

from openworld.errors import BadItem
from openworld.readers.layout import column_key
from openworld.readers.source import MAX_LINE, Row
from openworld.readers.spelling import unguarded

ONE_COLUMN = "\x1f"  # as the separator, it leaves a line whole
_SEPARATORS = "\t;|,"  # on a tie the first wins, since commas also occur inside numbers and sentences
_QUOTED = re.compile(r'(?:^|(?<=[,;\t|])) *+"(?:[^"]++|"")*+"(?= *+(?:[,;\t|\r\n]|\Z))', re.MULTILINE)
_FEWEST_SWALLOWED, _MOST_SWALLOWED = 3, 20  # lines of a quoted cell by which to judge whether they are rows
_ROW_LIKE = 0.8  # of those lines


class OpenQuote(BadItem):
    """The lines ended inside this row's quoted cell. In a file that grows, the rest may yet come."""


def find_separator(lines: Sequence[str], expected: Collection[str]) -> str:
    """The one that sets an `expected` name apart, or else that cuts most lines into the same number of cells.

    The sniffers of `csv`, CleverCSV and DuckDB are each misled by a title, a stray quote or lists in cells.
    """
    unquoted = _QUOTED.sub("", "".join(lines)).splitlines()

    def evidence(separator: str) -> tuple[bool, int]:
        rows = [line.split(separator) for line in unquoted if separator in line]
        names_one = any(column_key(cell) in expected for row in rows[:3] for cell in row)
        return names_one, max(Counter(map(len, rows)).values(), default=0)

    best = max(_SEPARATORS, key=evidence)
    return best if any(evidence(best)) else ","


def split_lines(lines: Iterable[str], separator: str, width: int = 0, first: int = 1) -> Iterator[Row]:
    """Each row's trimmed cells, without blank rows. Given the header's `width`, a stray quote spoils only its line."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    lines, taken, again = iter(lines), list[str](), deque[str]()

    def feed() -> Iterator[str]:
        while (line := again.popleft() if again else next(lines, None)) is not None:
            taken.append(line)
            if len(taken) == _MOST_SWALLOWED and _are_rows(taken, separator, width):
                raise csv.Error
            yield line
        if taken:
            raise EOFError

    number = first
    while True:
        try:
            for cells in csv.reader(feed(), delimiter=separator, strict=True, skipinitialspace=True):
                if len(taken) > 1 and (len(cells) < width or _are_rows(taken, separator, width)):
                    raise csv.Error
                if "'" in "".join(taken):
                    cells = list(map(unguarded, cells))
                if any(cells := list(map(str.strip, cells))):
                    yield Row(number, cells)
                number += len(taken)
                taken.clear()
            return
        except (csv.Error, EOFError) as error:
            yield Row(number, _badly_quoted(taken[0], separator, is_open=isinstance(error, EOFError)))
            again.extendleft(reversed(taken[1:]))
            number += 1
            taken.clear()


def _are_rows(lines: Sequence[str], separator: str, width: int) -> bool:
    """Whether the lines that a quote spans are like its own: as wide as the table, and with numbers at the same ends.

    In prose, a space or the line's end follows a comma.
    """

    def ends(line: str) -> tuple[bool, bool]:
        return line.lstrip('"+-')[:1].isdigit(), line.rstrip('"\r\n')[-1:].isdigit()

    first, *rest = lines
    if width < 2 or len(lines) < _FEWEST_SWALLOWED or first.count(separator) < width - 1:
        return False
    prose = re.compile(re.escape(separator) + (r"\s" if width == 2 else " "))
    alike = [
        line.count(separator) == width - 1 and ends(line) == ends(first) and not prose.search(line) for line in rest
    ]
    return sum(alike) >= _ROW_LIKE * len(rest)


def _badly_quoted(line: str, separator: str, *, is_open: bool) -> list[str] | BadItem:
    if separator == "\t":  # most programs write tab-separated text without quoting it
        return [cell.strip() for cell in line.split("\t")]
    return (OpenQuote if is_open else BadItem)(line.strip(), "a quote is unclosed or misplaced")
