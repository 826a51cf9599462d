"""What is left of an item for certain, once it has been exported, or opened and saved by a spreadsheet."""

import re
from functools import lru_cache
from typing import Any

from openworld.encoders.base import Codec

DATE = "\1"  # marks a date in what `resaved` gives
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
    return {content, resaved(item).encode() if isinstance(item, str | dict) else codec.pack([item]).contents[0]}


def resaved(item: Any) -> str:
    """The same for 1.50 and 1.5, 007 and 7, TRUE and true, and 2024-01-05 10:22:33 and 1/5/24 10:22."""
    if isinstance(item, dict):
        cells = zip(item, map(resaved, item.values()), strict=True)
        return "\0".join(sorted([f"{name.casefold()}={cell}" for name, cell in cells if cell]))
    text = "" if item is None else str(item)
    return _short(text) if len(text) <= _SHORT else _text(text)


@lru_cache(2**14)
def _short(text: str) -> str:
    try:
        return _number(text)
    except ValueError:
        if date := _DATE.fullmatch(text):
            *parts, hour, minute, half = date.groups("")
            hours = int(hour) % 12 + 12 * (half[0] in "Pp") if half else int(hour or 0)
            return f"{DATE}{sorted(int(part) % 100 for part in parts)}{hours}:{int(minute or 0)}"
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
