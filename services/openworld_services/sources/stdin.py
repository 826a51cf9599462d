"""Standard input, one item a line."""

import queue
import sys
import threading
from contextlib import suppress
from functools import cache

from openworld import World
from openworld.readers import Layout, Record, parse_line
from openworld_services.sources.base import POLL_SECONDS
from openworld_services.sources.lines import read_line

READ_AHEAD_LINES = 2_000  # one full batch; past that the pipe slows the writer


class StandardInput:
    """A pipe cannot repeat itself, so records stay here until they are acknowledged."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._lines: queue.Queue[bytes] = queue.Queue(READ_AHEAD_LINES)
        self._records: list[Record] = []
        self._ended = False
        threading.Thread(target=self._read, name="stdin reader", daemon=True).start()

    def _read(self) -> None:
        try:
            # Not sys.stdin itself: Python aborts at exit if a thread is blocked on that.
            with open(sys.stdin.fileno(), "rb", buffering=2**20, closefd=False) as file:
                while line := read_line(file):
                    self._lines.put(line)
        finally:
            self._lines.put(b"")

    def poll(self, limit: int) -> list[Record] | None:
        with suppress(queue.Empty):
            while len(self._records) < limit and not self._ended:
                line = self._lines.get(block=not self._records, timeout=POLL_SECONDS)
                self._ended = not line
                if line.strip():
                    self._records.append(parse_line(line, self._layout))
        return None if self._ended and not self._records else self._records

    def acknowledge(self) -> None:
        self._records = []

    def close(self) -> None:
        """Stays open, since the next poll after a failure must find the same records."""


@cache
def standard_input(world: World) -> StandardInput:
    return StandardInput(Layout.of(world))
