"""Finds the header in a grid of cells, and names the cells of the rows below it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import median_high
from typing import Any, Self

from openworld.errors import BadItem, OpenWorldError
from openworld.readers.layout import Layout, column_key
from openworld.readers.source import Row
from openworld.readers.spelling import is_number
from openworld.wording import counted

HEAD_ROWS = 30  # enough to get past a title and see the shape of the table
_TOTALS = {"Total", "Total:", "TOTAL", "Totals", "Grand Total", "Subtotal"}


class Cells(dict[str, Any]):
    """A row under a header. Its numbers may still be text, spelled as their writer spelled them."""


class SemicolonCells(Cells):
    """Semicolons are used where the comma marks decimals, so here 1.322 may be over a thousand."""


@dataclass(frozen=True)
class Header:
    names: list[str]  # a column without one is passed over
    cells: list[Any] | None  # as written; None where a file of numbers has no header
    number: int  # of the last row that is no data

    @classmethod
    def find(cls, head: Sequence[Row], layout: Layout) -> Self | None:
        """The first row that is as full as the table, unless another holds more of the expected names."""
        head = [row for row in head if isinstance(row.value, list)]
        if not head:
            return None
        typical, expected = median_high(filled(row.value) for row in head), layout.expected_names
        # A written-out index has values but no name.
        full = next(row for row in head if filled(row.value) + (row.value[0] == "") >= typical)
        number, cells = max([full, *head], key=lambda row: len(expected.intersection(map(column_key, row.value))))
        if _is_data(cells):
            return cls([str(at) for at in range(1, len(cells) + 1)], None, number - 1)
        names = [str(cell) for cell in cells]
        while not names[-1]:
            names.pop()
        if twice := [name for name, count in Counter(map(column_key, names)).items() if name and count > 1]:
            raise OpenWorldError(f"the header, line {number}, names {twice[0]!r} twice; give each column its own name")
        return cls(names, cells, number)

    def rows(self, grid: Iterable[Row], row_type: type[Cells] = Cells) -> Iterator[Row]:
        width = len(self.names)
        for number, cells in grid:
            if number <= self.number or (cells == self.cells and width > 1):  # joined files repeat their header
                continue
            if isinstance(cells, BadItem):
                yield Row(number, cells)
            elif cells[0] in _TOTALS and _is_total(cells[1:]):
                continue
            elif len(cells) < width or any(cells[width:]):
                yield Row(
                    number, BadItem(",".join(cells), f"{counted(len(cells), 'cell')}, but the header has {width}")
                )
            else:
                row = row_type(zip(self.names, cells, strict=False))
                row.pop("", None)
                yield Row(number, row)


def _is_total(cells: list[Any]) -> bool:
    """Sums under the numbers, and nothing under the rest."""
    return 0 < sum(map(is_number, cells)) == filled(cells) < len(cells)


def _is_data(cells: list[Any]) -> bool:
    """Numbers only, and not the 0, 1, 2 that pandas writes for columns without names."""
    texts = [str(cell) for cell in cells if cell != ""]
    return all(map(is_number, texts)) and (len(texts) == 1 or texts != [str(at) for at in range(len(texts))])


def filled(cells: list[Any]) -> int:
    return len(cells) - cells.count("")
