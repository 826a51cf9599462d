"""Reads a line without trusting its length."""

from typing import BinaryIO

from openworld_services.sources.base import MAX_BATCH_BYTES


def read_line(file: BinaryIO) -> bytes:
    """The next line. One that is longer than any item may be is cut short, and so becomes a bad item."""
    line = rest = file.readline(MAX_BATCH_BYTES)
    while len(rest) == MAX_BATCH_BYTES and not rest.endswith(b"\n"):
        rest = file.readline(MAX_BATCH_BYTES)
    return line + b"\n" if rest is not line and rest.endswith(b"\n") else line
