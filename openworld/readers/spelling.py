"""Numbers, times and names, as people write them in cells."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any
from unicodedata import normalize
from uuid import UUID

from openworld.encoders.table.cells import SPREADSHEET_ERRORS
from openworld.errors import OpenWorldError
from openworld.fields import parse_time

UNSURE = "?"  # as the decimal mark: not even a point can be trusted

_SPACES = " \u00a0\u202f'’"
_WITH_COMMA = re.compile(rf"[+-]?(\d+|[1-9]\d{{0,2}}([.{_SPACES}]\d{{3}})+)(,\d+)?([eE][+-]?\d+)?")
_WITH_POINT = re.compile(rf"[+-]?(\d+|[1-9]\d{{0,2}}((,\d\d)*[,{_SPACES}]\d{{3}})+)(\.\d+)?([eE][+-]?\d+)?")
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_FROM_COMMA = str.maketrans(",", ".", f".{_SPACES}")
_FROM_POINT = str.maketrans("", "", f",{_SPACES}")
# What a spreadsheet's formats put around digits: a sign, an accountant's brackets, a currency or a percent sign.
_DRESSED = re.compile(
    rf"(\()?([-−+]?)[$€£¥₹]?\s?([-−]?)(\d[\d.,{_SPACES}]*?(?:[eE][+-]?\d+)?)\s?(%?)[$€£¥₹]?(-?)(?(1)\))"
)
_NOT_PLAIN = re.compile(f"[,−($€£¥₹%{_SPACES}]|-\0")
_MILLISECONDS = re.compile(r"\d{12,13}(\.\d+)?")  # since the epoch
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_WHOLE = re.compile(r"(-?(?:0|[1-9]\d*))[.,]0+")
# A spreadsheet that splits at semicolons or tabs starts a new cell there, and a new row after a line break.
_FORMULA_STARTS = r"^{0}(?='*(\s*[=+\-@＝＋－＠]|[\t\r]))|(?<=[;\t\r\n]){0}(?=['\" ]*[=+\-@＝＋－＠])"
_FORMULA, _GUARD = re.compile(_FORMULA_STARTS.format("")), re.compile(_FORMULA_STARTS.format("'"))
_PLAIN_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?")
_NOT_IN_FILE_NAMES = re.compile(r'[\0-\x1f/\\:*?"<>|]|^[.~]|[. ]$')
_NAME_CHARACTERS = 60  # at four bytes each, this fits any file system


def as_file_name(text: str) -> str:
    return _NOT_IN_FILE_NAMES.sub("_", text[:_NAME_CHARACTERS]) or "_"


def guarded(text: str) -> str:
    """An apostrophe before what a spreadsheet would run as a formula makes it text."""
    return text if _PLAIN_NUMBER.fullmatch(text) else _FORMULA.sub("'", text)


def unguarded(text: str) -> str:
    return _GUARD.sub("", text) if "'" in text else text


def is_number(value: Any) -> bool:
    if not isinstance(value, str):
        return isinstance(value, int | float) and not isinstance(value, bool)
    try:
        float(value)
    except ValueError:
        digits = _digits(value)
        return bool(_WITH_COMMA.fullmatch(digits) or _WITH_POINT.fullmatch(digits))
    return True


def _digits(cell: str) -> str:
    return found[4] if (found := _DRESSED.fullmatch(cell)) else ""


def decimal_mark(cells: Iterable[Any]) -> str | None:
    """The mark that these cells give away, if they do."""
    marks = set()
    for digits in (_digits(cell) for cell in cells if isinstance(cell, str)):
        if not _EITHER_WAY.fullmatch(digits):
            if ("," in digits or digits.count(".") == 2) and _WITH_COMMA.fullmatch(digits):
                marks.add(",")
            elif "." in digits and _WITH_POINT.fullmatch(digits):
                marks.add(".")
    return marks.pop() if len(marks) == 1 else None


def plain_numbers(cells: list[Any], mark: str | None) -> list[Any]:
    """The cells, with numbers such as 1.234,5, $1,234.5 and (13.5) spelled as `float` reads them."""
    if mark in (None, ".") and not _NOT_PLAIN.search("\0".join(map(str, cells)) + "\0"):
        return cells
    return [_plain_number(cell, mark) if isinstance(cell, str) and not cell.isdigit() else cell for cell in cells]


def _plain_number(cell: str, mark: str | None) -> str:
    if not (found := _DRESSED.fullmatch(cell)):
        return cell
    bracket, sign, inner_sign, digits, percent, trailing_sign = found.groups()
    if _EITHER_WAY.fullmatch(digits):
        if mark == UNSURE or (mark is None and "," in digits):
            what = "comma" if "," in digits else "point"
            raise OpenWorldError(f"the {what} in {cell} may mark decimals or thousands", remedy=("decimal",))
        plain = digits.translate(_FROM_COMMA if mark == "," else _FROM_POINT)
    elif _WITH_POINT.fullmatch(digits):
        plain = digits.translate(_FROM_POINT)
    # Without a comma, 10.120.130.140 is an address rather than ten billion.
    elif _WITH_COMMA.fullmatch(digits) and ("," in digits or (mark in (",", UNSURE) and digits.count(".") < 3)):
        plain = digits.translate(_FROM_COMMA)
    else:
        return cell
    is_negative = bracket or inner_sign or trailing_sign or sign not in "+"
    return ("-" if is_negative else sign) + (f"{float(plain) / 100:.15g}" if percent else plain)


def read_time(value: Any, time_format: str | None) -> float | None:
    """Seconds since the epoch. Only forms that cannot be misread: 01/02/2024 needs a format."""
    if value is None or not (text := str(value).strip()):
        return None
    if time_format:
        with suppress(ValueError, re.error):
            return parse_time(datetime.strptime(text, time_format))
    if not time_format or _ISO_DATE.match(text):  # a date cell has no spelling for a format to describe
        with suppress(OpenWorldError):
            return parse_time(float(text) / 1000 if _MILLISECONDS.fullmatch(text) else text)
    expected = f"in the format {time_format}" if time_format else "ISO 8601, so it needs a format like '%d/%m/%Y'"
    raise OpenWorldError(f"the time {text[:40]!r} is not {expected}", remedy=("time_format",))


def spell_time(seconds: float, time_format: str | None) -> str:
    moment = datetime.fromtimestamp(seconds).astimezone()
    return moment.strftime(time_format) if time_format else moment.isoformat()


def read_name(value: Any, what: str) -> str | None:
    """A label or an id. Only an empty cell and a spreadsheet's error value are none: 007, NA and None are names."""
    if isinstance(value, float):
        value = None if value != value else int(value) if value.is_integer() else value
    if isinstance(value, bytes) and len(value) == 16:
        value = UUID(bytes=value)
    if value is None:
        return None
    if not isinstance(value, str | int | float | UUID):
        raise OpenWorldError(f"the {what} must be text or a number, not a {type(value).__name__}")
    name = normalize("NFC", str(value).strip())  # macOS stores the accents of a folder's name apart
    return name if name and name not in SPREADSHEET_ERRORS else None


def are_whole(ids: Iterable[Any]) -> bool:
    """Whether a column holds only whole numbers. Beside 1.1 or v2, 1.0 is a name."""
    return all(name.lstrip("-").isdigit() or _WHOLE.fullmatch(name) for name in map(str, ids) if name)


def as_whole(name: str) -> str:
    return whole[1] if (whole := _WHOLE.fullmatch(name)) else name


def class_spellings(labels: Sequence[str], existing: Mapping[str, int]) -> dict[str, str]:
    """The labels that are another's class: 1.0 in a column of numbers, and LOGIN beside a commoner or older login."""
    counts = Counter(labels)
    by_case: dict[str, str] = {}
    for name, _ in (*Counter(existing).most_common(), *counts.most_common()):
        by_case.setdefault(name.casefold(), name)
    names = {name: by_case[name.casefold()] for name in counts}
    if all(map(is_number, counts)):
        names |= {name: as_whole(name) for name in counts}
    return {label: name for label, name in names.items() if label != name and label not in existing}
