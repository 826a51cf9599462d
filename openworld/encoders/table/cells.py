"""Reads one cell, so that "3.5" from a file and 3.5 from a program mean the same."""

import math
from typing import Any

import orjson

GAP_WORDS = frozenset({"", "na", "n/a", "nan", "null", "none"})  # how R, SQL, pandas and people write a missing number


def is_gap(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and cell.strip().casefold() in GAP_WORDS)


def number_in(cell: Any) -> float | None:
    """NaN for a gap, and None for what is not a finite number."""
    if is_gap(cell):
        return math.nan
    try:
        number = float(cell)
    except (TypeError, ValueError):
        return {"true": 1.0, "false": 0.0}.get(str(cell).strip().casefold())
    return number if math.isfinite(number) else None


def word_in(cell: Any) -> str:
    """The cell as a category's name; empty for a gap."""
    if is_gap(cell):
        return ""
    word = cell.strip().casefold() if isinstance(cell, str) else orjson.dumps(cell).decode().casefold()
    if word[0] in "+-.0123456789" and not word.isdecimal() and (number := number_in(word)) is not None:
        return str(int(number)) if number.is_integer() else repr(number)
    return (word.lstrip("0") or "0") if word.isdecimal() else word
