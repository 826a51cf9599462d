"""Numbers, times and names, as people write them in cells."""

import re
from collections.abc import Iterable
from datetime import datetime
from typing import Any
from unicodedata import normalize

from openworld.errors import OpenWorldError
from openworld.fields import parse_time

_SPACES = " \u00a0\u202f'"
_WITH_COMMA = re.compile(rf"[+-]?(\d+|[1-9]\d{{0,2}}([.{_SPACES}]\d{{3}})+)(,\d+)?([eE][+-]?\d+)?")
_WITH_POINT = re.compile(rf"[+-]?(\d+|[1-9]\d{{0,2}}([,{_SPACES}]\d{{3}})+)(\.\d+)?([eE][+-]?\d+)?")
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_FROM_COMMA = str.maketrans(",", ".", f".{_SPACES}")
_FROM_POINT = str.maketrans("", "", f",{_SPACES}")
_MINUS = "\u2212"  # as Nordic locales write it
_NOT_PLAIN = re.compile(f"[,{_MINUS}{_SPACES}]")
_MILLISECONDS = re.compile(r"\d{12,13}(\.\d+)?")  # since the epoch


def is_number(value: Any) -> bool:
    if not isinstance(value, str):
        return isinstance(value, int | float) and not isinstance(value, bool)
    try:
        float(value)
    except ValueError:
        value = value.replace(_MINUS, "-")
        return bool(_WITH_COMMA.fullmatch(value) or _WITH_POINT.fullmatch(value))
    return True


def decimal_mark(cells: Iterable[Any]) -> str | None:
    """The mark that these cells give away, if they do."""
    marks = set()
    for cell in (cell.lstrip(_MINUS) for cell in cells if isinstance(cell, str)):
        if not _EITHER_WAY.fullmatch(cell):
            if "," in cell and _WITH_COMMA.fullmatch(cell):
                marks.add(",")
            elif "." in cell and _WITH_POINT.fullmatch(cell):
                marks.add(".")
    return marks.pop() if len(marks) == 1 else None


def plain_numbers(cells: list[Any], mark: str | None) -> list[Any]:
    """The cells, with numbers such as 1.234,5 and 1,234.5 spelled as `float` reads them."""
    if mark != "," and not _NOT_PLAIN.search("".join(map(str, cells))):
        return cells
    return [_plain_number(cell, mark) if isinstance(cell, str) else cell for cell in cells]


def _plain_number(cell: str, mark: str | None) -> str:
    if not cell[-1:].isdigit() or cell.isdigit():  # most cells, at a tenth of the cost
        return cell
    if _MINUS in cell and is_number(cell):
        cell = cell.replace(_MINUS, "-")
    if _EITHER_WAY.fullmatch(cell):
        if mark is None and "," in cell:
            raise OpenWorldError(f"the comma in {cell} may mark decimals or thousands", remedy=("decimal",))
        return cell.translate(_FROM_COMMA if mark == "," else _FROM_POINT)
    if _WITH_POINT.fullmatch(cell):
        return cell.translate(_FROM_POINT)
    # Without a comma, 10.120.130.140 is an address rather than ten billion.
    if _WITH_COMMA.fullmatch(cell) and ("," in cell or (mark == "," and cell.count(".") < 3)):
        return cell.translate(_FROM_COMMA)
    return cell


def read_time(value: Any, time_format: str | None) -> float | None:
    """Seconds since the epoch. Only forms that cannot be misread: 01/02/2024 needs a format."""
    if value is None or not (text := str(value).strip()):
        return None
    try:
        if time_format:
            return parse_time(datetime.strptime(text, time_format))
        return parse_time(float(text) / 1000 if _MILLISECONDS.fullmatch(text) else text)
    except ValueError, re.error, OpenWorldError:
        expected = f"in the format {time_format}" if time_format else "ISO 8601, so it needs a format like '%d/%m/%Y'"
        raise OpenWorldError(f"the time {text[:40]!r} is not {expected}", remedy=("time_format",)) from None


def read_name(value: Any, what: str) -> str | None:
    """A label or an id. Only an empty cell is none: 007, NA and None are names."""
    if isinstance(value, float):
        value = None if value != value else int(value) if value.is_integer() else value
    if value is None:
        return None
    if not isinstance(value, str | int | float):
        raise OpenWorldError(f"the {what} must be text or a number, not a {type(value).__name__}")
    return normalize("NFC", str(value).strip()) or None  # macOS stores the accents of a folder's name apart
