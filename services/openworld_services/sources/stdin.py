"""Standard input, read as `ingest -` reads it."""

from functools import cache

from openworld import World
from openworld.readers import Layout, Record, Source, read_records
from openworld.readers.streams import ReadAhead, stdin
from openworld_services.sources.base import POLL_SECONDS


class StandardInput:
    """A pipe cannot repeat itself, so records stay here until they are acknowledged."""

    def __init__(self, layout: Layout) -> None:
        self._ahead = ReadAhead(read_records(Source.from_stream(stdin()), layout), layout)
        self._records: list[Record] | None = None

    def poll(self, limit: int) -> list[Record] | None:
        self._records = self._records or self._ahead.take(limit, POLL_SECONDS)
        return self._records

    def acknowledge(self) -> None:
        self._records = None

    def close(self) -> None:
        """Stays open, since the next poll after a failure must find the same records."""


@cache
def standard_input(world: World) -> StandardInput:
    return StandardInput(Layout.of(world))
