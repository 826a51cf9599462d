"""Reads cells, so that "3.5" from a file and 3.5 from a program mean the same."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import orjson

from openworld.encoders.table.codec import key_of

GAP_WORDS = frozenset({"", "na", "n/a", "nan", "null", "none"})  # how R, SQL, pandas and people write a missing value
_ERROR_VALUES = "#N/A #DIV/0! #VALUE! #REF! #NAME? #NUM! #NULL! #SPILL! #CALC! #ERROR! #NV #WERT! #N/D #VALEUR!"
SPREADSHEET_ERRORS = frozenset(_ERROR_VALUES.split())
_NO_NUMBER = GAP_WORDS | {"-", "--", "–", "—", "?", ".", "n.a.", "\\n", *map(str.casefold, SPREADSHEET_ERRORS)}
ABSENT: Any = object()  # the cell of a column that the row does not have

_BOOLEANS = {"true": 1.0, "false": 0.0}


def by_column(rows: Sequence[Mapping[str, Any]], names: Sequence[str]) -> dict[str, Sequence[Any]]:
    keys = [key_of(name) for name in names]

    def pick(row: Mapping[str, Any]) -> list[Any]:
        try:
            return [row[name] for name in names]
        except KeyError:
            by_key = {key_of(name): cell for name, cell in row.items()}
            return [by_key.get(key, ABSENT) for key in keys]

    columns = zip(*map(pick, rows), strict=True) if rows else [()] * len(names)
    return dict(zip(names, columns, strict=True))


def numbers_in(cells: Sequence[Any]) -> np.ndarray:
    """NaN for a gap, and an infinity for whatever is not a finite number."""
    try:
        return np.fromiter(cells, float, len(cells))
    except TypeError, ValueError:
        return np.array([_number_in(cell) for cell in cells])


def word_in(cell: Any) -> str:
    """The cell as a category's name; empty for a gap."""
    if cell is None or cell is ABSENT:
        return ""
    word = key_of(cell if isinstance(cell, str) else orjson.dumps(cell).decode())
    if word in GAP_WORDS:
        return ""
    if word.isdecimal():  # not through a float, which would merge long codes
        return word.lstrip("0") or "0"
    if word[0] in "+-.0123456789" and math.isfinite(number := _number_in(word)):
        return str(int(number)) if number.is_integer() else repr(number)
    return word


def _number_in(cell: Any) -> float:
    try:
        return float(cell)
    except TypeError, ValueError:
        word = "" if cell is None or cell is ABSENT else str(cell).strip().casefold()
        return math.nan if word in _NO_NUMBER else _BOOLEANS.get(word, math.inf)
