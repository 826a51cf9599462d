"""Publishes verdicts to a broker, whichever way their items came in."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from openworld import OpenWorldError, World
from openworld.export import to_json
from openworld.records import Item
from openworld_services.feed import verdict_of
from openworld_services.logs import log
from openworld_services.metrics import PUBLISHED
from openworld_services.sources.base import Writer
from openworld_services.sources.brokers import Address, broker_for, is_broker

PAGE = 2_000  # verdicts per confirmation and bookmark
REST_SECONDS = 0.1  # once caught up; a verdict is published this late at most


class Publisher:
    """Follows the store with a bookmark, so an outage delays verdicts and never ingest. Delivers at least once."""

    def __init__(self, url: str, sources: Sequence[str]) -> None:
        self._address = Address.parse(url)
        self._broker = broker_for(self._address)
        if any(Address.parse(source).hears(self._address) for source in sources if is_broker(source)):
            raise OpenWorldError(f"Verdicts published to {self._address} would come back as items. Use another topic.")
        self.name = f"publish {self._address}"
        self._writer: Writer | None = None
        self._published: int | None = None

    def step(self, world: World) -> float:
        if self._published is None:
            self._published = world.bookmark(self.name) or 0
        items = world.verdicts(after=self._published, limit=PAGE)
        try:
            self._writer = self._writer or self._broker.Writer(self._address)
            self._send(self._writer, items)
        except Exception:
            self._disconnect()
            raise
        if items:
            PUBLISHED.labels(str(self._address)).inc(len(items))
            self._published = items[-1].position  # first, so that a full disk does not repeat the page
            world.set_bookmark(self.name, self._published)
        return 0.0 if len(items) == PAGE else REST_SECONDS

    def close(self) -> None:
        self._published = None
        self._disconnect()

    def _disconnect(self) -> None:
        writer, self._writer = self._writer, None
        if writer is not None:
            with suppress(OpenWorldError, OSError):  # the connection may be what failed
                writer.close()

    def _send(self, writer: Writer, items: list[Item]) -> None:
        while True:
            fitting = [(item, message) for item in items if (message := self._message(item, writer.max_bytes))]
            confirmed = writer.send([message for _, message in fitting])
            if not (items := [item for item, _ in fitting[confirmed:]]):
                return

    def _message(self, item: Item, max_bytes: int) -> bytes | None:
        """A verdict that is too large would hold back all after it, so it goes without its metadata, or not at all."""
        if len(message := to_json(verdict_of(item))) <= max_bytes:
            return message
        if item.metadata:
            return self._message(replace(item, metadata=None), max_bytes)
        log(logging.ERROR, "a verdict is too large to publish", worker=self.name, id=item.id, max_bytes=max_bytes)
        return None
