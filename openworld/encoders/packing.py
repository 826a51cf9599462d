"""What the codecs share: walking a batch, and keeping a bad item with its reason."""

import re
import reprlib
from collections.abc import Callable, Iterable, Mapping, Set
from pathlib import PurePath
from typing import Any

import numpy as np

from openworld.encoders.base import Packed
from openworld.errors import BadItem, OpenWorldError

KEPT_CHARACTERS = 10_000  # of a bad item: enough to see what came, without storing an oversized one

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+>")  # differs between runs, which would make a retry look like a new item
_BRIEF = reprlib.Repr()
_BRIEF.maxstring = _BRIEF.maxother = 1_000
_BRIEF.maxlist = _BRIEF.maxtuple = _BRIEF.maxdict = 100
_BRIEF.maxlevel = 3


def pack_each(items: Any, pack_one: Callable[[Any], bytes], expected: str) -> Packed:
    """Pack a batch. `pack_one` refuses an item by raising OpenWorldError."""
    single = isinstance(items, str | bytes | bytearray | Mapping) or getattr(items, "ndim", None) == 0
    if single or isinstance(items, Set) or not isinstance(items, Iterable):
        raise OpenWorldError(f"items must be {expected}, not {a_type(items)}; put a single item in a list")
    packed = Packed([], {})
    for position, item in enumerate(items):
        try:
            if isinstance(item, BadItem):
                raise OpenWorldError(item.reason)
            packed.contents.append(pack_one(item))
        except OpenWorldError as error:
            packed.contents.append(_as_it_came(item)[:KEPT_CHARACTERS].encode(errors="replace"))
            packed.errors[position] = str(error)
    return packed


def is_data_frame(items: Any) -> bool:
    """Asked by shape, as importing pandas would slow every start."""
    return hasattr(items, "columns") and hasattr(items, "iloc")


def a_type(value: Any) -> str:
    return "None" if value is None else f"a value of type {type(value).__name__}"


def first_line(error: BaseException) -> str:
    """A library's complaint, fit for a one-line message."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)[:200]


def _as_it_came(item: Any) -> str:
    if isinstance(item, BadItem):
        return item.raw
    if isinstance(item, str | PurePath):
        return str(item)
    if isinstance(item, bytes):
        return f"<{len(item):,} bytes starting {item[:32]!r}>"
    if isinstance(item, np.ndarray):
        return np.array2string(item, threshold=100)
    try:
        return _ADDRESS.sub(">", _BRIEF.repr(item))
    except ValueError:  # Python refuses to print an integer of thousands of digits
        return a_type(item)
