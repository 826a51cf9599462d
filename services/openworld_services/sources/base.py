"""What reads from a source, and what writes to a broker. After any failure its owner closes it and makes a new one."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol

from openworld import OpenWorldError
from openworld.readers import Layout, Record, parse_line

POLL_SECONDS = 0.2  # the longest that a poll waits, and so how soon an idle source notices a stop
TIMEOUT_SECONDS = 10.0  # a broker silent for this long is taken to be down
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
    def send(self, payloads: Sequence[bytes]) -> None:
        """Returns once the broker has confirmed them all. Called with none, too, to keep the connection alive."""

    def close(self) -> None: ...


def record_of(payload: bytes, layout: Layout, default_id: str | None) -> Record:
    return parse_line(payload, layout).with_id(default_id)


@contextmanager
def as_outage(broker: str, *errors: type[Exception]) -> Iterator[None]:
    """Turns a client library's errors into one line. Also a decorator."""
    try:
        yield
    except errors as error:
        raise OpenWorldError(f"{broker}: {error}") from error
