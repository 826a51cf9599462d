"""Blanks out the plainest values of many lines at once, which leaves few distinct lines to read word by word."""

import re
import string
from collections.abc import Sequence
from itertools import batched

import numpy as np

OPENING = 4096  # bytes of a line that are read
MASK = "0"

_LINES_AT_ONCE = 1024  # so that the arrays stay in the processor's cache
_LETTER, _TELLTALE = 1, 2
_KINDS = bytes(
    _TELLTALE if char in string.digits + "/@" else _LETTER if char in string.ascii_letters + "_-.+%$~" else 0
    for char in map(chr, range(256))
)
_COLOURS = re.compile(rb"\x1b\[[\d;]*m")
_EXCEPTION = re.compile(rb"^(?:Caused by: )?((?:[\w$]{1,60}\.){0,12}[A-Z][\w$]{1,80})(?::|\s*$)", re.MULTILINE)


def masked(entries: Sequence[bytes]) -> list[bytes]:
    """Each run of letters that holds a digit, a slash or an @ becomes `MASK`: times, ids, addresses and paths."""
    lines = [entry if len(entry) <= OPENING and b"\n" not in entry else _headline(entry) for entry in entries]
    return [line for some in batched(lines, _LINES_AT_ONCE, strict=False) for line in _mask(b"\n".join(some))]


def _headline(entry: bytes) -> bytes:
    """A stack trace counts by the last exception that it names. Its frames change with every release."""
    first, _, trace = entry.strip().partition(b"\n")
    return b" ".join([first[:OPENING], *_EXCEPTION.findall(trace)[-1:]])


def _mask(text: bytes) -> list[bytes]:
    text = b"\n" + _COLOURS.sub(b"", text).replace(b"..", b"  ")  # a row of dots only leads the eye
    kinds = np.frombuffer(text.translate(_KINDS), np.uint8)
    inside, telltales = kinds > 0, kinds == _TELLTALE
    backwards = _onwards(inside[::-1].copy(), telltales[::-1].copy())
    values = _onwards(inside, telltales) | backwards[::-1].copy()
    characters = np.frombuffer(text, np.uint8) * ~values
    characters[1:] += (values[1:] > values[:-1]) * np.uint8(ord(MASK))
    return characters.tobytes().translate(None, b"\0").split(b"\n")[1:]


def _onwards(runs: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """Each run from its first seed to its end. As bits of two huge numbers, the carry of their sum does the walking."""
    run_bits, seed_bits = (int.from_bytes(np.packbits(each, bitorder="little"), "little") for each in (runs, seeds))
    reached = ((run_bits + seed_bits) ^ run_bits | seed_bits) & run_bits
    packed = np.frombuffer(reached.to_bytes(len(runs) // 8 + 1, "little"), np.uint8)
    return np.unpackbits(packed, count=len(runs), bitorder="little").view(bool)
