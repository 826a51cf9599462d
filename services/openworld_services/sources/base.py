"""What reads from a source, and what writes to a broker. After any failure its owner closes it and makes a new one."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

from openworld import OpenWorldError
from openworld.readers import Layout, Record, parse_line
from openworld_services.logs import log
from openworld_services.metrics import GAPS

POLL_SECONDS = 0.2  # the longest that a poll waits, and so how soon an idle source notices a stop
TIMEOUT_SECONDS = 10.0  # a broker silent for this long is taken to be down
MAX_VERDICT_BYTES = 500_000  # well under the megabyte that Kafka takes by default
MAX_BATCH_BYTES = 64 * 2**20  # ends a batch early where its items are large


class Reader(Protocol):
    def poll(self, limit: int) -> list[Record] | None:
        """Up to `limit` records, as soon as there are any. None when the source has ended for good.

        What was polled and not acknowledged comes again under the same ids, so it is stored once.
        """

    def acknowledge(self) -> None:
        """Everything polled so far is committed."""

    def close(self) -> None: ...


class Writer(Protocol):
    max_bytes: int  # of a payload

    def send(self, payloads: Sequence[bytes]) -> int:
        """How many the broker has confirmed: all, or those before one that has made it lower `max_bytes`.

        Called with none, too, to keep the connection alive.
        """

    def close(self) -> None: ...


def record_of(payload: bytes, layout: Layout, default_id: str | None) -> Record:
    return parse_line(payload, layout).with_id(default_id)


def report_gap(source: object, cause: str, **fields: Any) -> None:
    """The broker has dropped messages that never reached us. No retry brings them back, so people must hear of it."""
    log(logging.ERROR, "messages were lost before they were read", source=str(source), cause=cause, **fields)
    GAPS.labels(str(source)).inc()


@contextmanager
def as_outage(broker: str, *errors: type[Exception]) -> Iterator[None]:
    """Turns a client library's errors into one line. Also a decorator."""
    try:
        yield
    except errors as error:
        raise OpenWorldError(f"{broker}: {error}") from error
