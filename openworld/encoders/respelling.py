"""What is left of an item for certain, once it has been exported, or opened and saved by a spreadsheet."""

import re
from functools import lru_cache
from typing import Any

from openworld.encoders.base import Codec

# A column and its cell, unless that is a number in its shortest spelling. Most are, and then cost no call.
_CELL = re.compile(r"(\0[^\1]*+\x01)(?!-?(?:[1-9]\d{0,4}(?:\.\d{0,4}[1-9])?|0|0\.(?!0000)\d{0,8}[1-9])\0)([^\0]*+)")
_IS_DATE = "\2"
_DATE = re.compile(
    r"(?=.*\d{4}|\d+/)(\d+)[-/.](\d\d?)[-/.](\d+)(?:[T, ]+(\d\d?):(\d\d)(?::\d\d(?:[.,]\d+)?)? ?([AaPp][Mm])?)?"
)
_DECIMAL_COMMA = re.compile(r"-?\d+,\d+")
_NOT_KEPT = re.compile(r"[\0-\x1f\ufffd-\uffff]|_x000D_")
_KEPT_CHARACTERS = 20_000  # a cell holds 32,767, line breaks included
_SHORT = 30  # characters; a longer cell is neither a number nor a date
_DIGITS = 10  # of a number, as a spreadsheet writes it to CSV


def forms(codec: Codec, content: bytes) -> set[bytes]:
    """A stored content, and what it may come back as. Two contents with a form in common are one item."""
    item = codec.unpack(content)
    return {content, resaved(item)[0] if isinstance(item, str | dict) else codec.pack([item]).contents[0]}


def dates_differ(one: object, other: object) -> bool:
    """A spreadsheet may drop seconds or swap day and month, but only by writing a date in another format."""
    if not (isinstance(one, str | dict) and isinstance(other, str | dict)):
        return False
    dates = {resaved(one)[1], resaved(other)[1]}
    return len(dates) > len({re.sub(r"\d+", "0", each) for each in dates})


def resaved(item: str | dict[str, Any]) -> tuple[bytes, str]:
    """The same for 1.50 and 1.5, TRUE and true, and 2024-01-05 10:22:33 and 1/5/24 10:22; and its dates as written."""
    dates = []

    def respell(cell: str) -> str:
        text = _short(cell) if len(cell) <= _SHORT else _text(cell)
        if text.startswith(_IS_DATE):
            dates.append(cell)
        return text

    def unless_empty(found: re.Match[str]) -> str:
        return found[1] + text if found[2] != "None" and (text := respell(found[2])) else ""

    row = respell(item) if isinstance(item, str) else _CELL.sub(unless_empty, _row(tuple(item)).format(*item.values()))
    return row.encode(errors="replace"), "".join(dates)


@lru_cache(16)
def _row(names: tuple[str, ...]) -> str:
    """A format for the cells, in an order that does not depend on the file's."""
    columns = sorted((re.sub("[{}]", "", name.casefold()), at) for at, name in enumerate(names))
    return "".join(f"\0{name}\1{{{at}}}" for name, at in columns) + "\0"


@lru_cache(2**14)
def _short(text: str) -> str:
    try:
        return _number(text)
    except ValueError:
        if date := _DATE.fullmatch(text):
            *parts, hour, minute, half = date.groups("")
            hours = int(hour) % 12 + 12 * (half[0] in "Pp") if half else int(hour or 0)
            return f"{_IS_DATE}{sorted(int(part) % 100 for part in parts)}{hours}:{int(minute or 0)}"
        if _DECIMAL_COMMA.fullmatch(text):
            return _number(text.replace(",", "."))
        return text.lower() if text.lower() in ("true", "false") else _text(text)


def _number(text: str) -> str:
    size = abs(number := float(text))
    if size < 1:
        return f"{round(number, _DIGITS - 1):.9g}" if size >= 1e-4 else f"{number:.6g}"
    return f"{number:.{_DIGITS}g}" if size < 10**_DIGITS else text.removesuffix(".0")


def _text(text: str) -> str:
    return _NOT_KEPT.sub("", text).strip()[:_KEPT_CHARACTERS]
