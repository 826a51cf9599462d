"""A log's lines to entries."""

from collections.abc import Iterable, Iterator
from typing import Any

from openworld.encoders.log.entries import continues

_MOST_LINES = 10_000  # of one entry, so that an endless stack trace costs bounded memory


class Entry(str):
    """A line of a log, with those that continue it. By its type, a file of them makes a log world."""


def entries[T](lines: Iterable[tuple[T, str]]) -> Iterator[tuple[T, Entry]]:
    """Each comes with what its first line came with. Blank lines are dropped."""
    first: Any = None
    held: list[str] = []
    for tag, line in lines:
        if not (line := line.rstrip()):
            continue
        if held and len(held) < _MOST_LINES and continues(line):
            held.append(line)
            continue
        if held:
            yield first, readable("\n".join(held))
        first, held = tag, [line]
    if held:
        yield first, readable("\n".join(held))


def readable(text: str) -> Entry:
    """A log may quote any bytes, and is still worth reading."""
    return Entry(text if text.isascii() else text.encode(errors="surrogateescape").decode(errors="replace"))
