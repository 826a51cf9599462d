"""Reads a pipe in the background, so that a record need not wait for the next."""

import os
import queue
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import IO

from openworld.readers.entries import entries
from openworld.readers.items import Record
from openworld.readers.layout import Layout

_BACKLOG = 2000  # records; past that the pipe slows the writer
_LINGER = 0.1  # seconds that a record waits for others to share its batch


def stdin() -> IO[bytes]:
    """A reader of its own: Python aborts at exit if a thread is still waiting on sys.stdin."""
    return os.fdopen(sys.stdin.fileno(), "rb", closefd=False)


class ReadAhead:
    def __init__(self, records: Iterator[Record], layout: Layout) -> None:
        self._is_log = layout.kind == "log"
        self._arrivals: queue.Queue[Record] = queue.Queue(_BACKLOG)
        self._failure: Exception | None = None
        threading.Thread(target=self._read, args=[records], name="stream reader", daemon=True).start()

    def _read(self, records: Iterator[Record]) -> None:
        try:
            for record in records:
                self._arrivals.put(record)
        except Exception as error:
            self._failure = error
        self._arrivals.shutdown()

    def take(self, limit: int, timeout: float | None = None) -> list[Record] | None:
        """Up to `limit` records, or none if none comes in time. None once the stream has ended."""
        taken = []
        with suppress(queue.Empty):
            try:
                taken.append(self._arrivals.get(timeout=timeout))
                deadline = time.monotonic() + _LINGER
                while len(taken) < limit:
                    taken.append(self._arrivals.get(timeout=max(0, deadline - time.monotonic())))
            except queue.ShutDown:
                if not taken and self._failure:
                    raise self._failure from None
                if not taken:
                    return None
        return _joined(taken) if self._is_log else taken


def _joined(lines: list[Record]) -> list[Record]:
    """A stack trace joins the line that it came with."""
    if not all(isinstance(line.item, str) for line in lines):
        return lines
    return [replace(line, item=str(entry)) for line, entry in entries((line, line.item) for line in lines)]
