"""Redis Streams, read through a consumer group."""

import logging
import re
from collections.abc import Sequence
from typing import Any

import orjson
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from openworld import World
from openworld.readers import Layout, Record
from openworld_services.logs import log
from openworld_services.sources.base import POLL_SECONDS, TIMEOUT_SECONDS, as_outage, record_of
from openworld_services.sources.brokers import Address

OPTIONS = re.compile("group|ssl_ca_certs|ssl_certfile|ssl_keyfile")

_outage = as_outage("Redis", redis.RedisError)


def _connect(address: Address) -> Any:
    tls = {name: value for name, value in address.options.items() if name.startswith("ssl_")}
    return redis.Redis.from_url(
        address.url._replace(query="").geturl(),
        protocol=2,
        socket_timeout=TIMEOUT_SECONDS,
        socket_connect_timeout=TIMEOUT_SECONDS,
        retry=Retry(NoBackoff(), 0),  # a silently repeated read would strand the entries in the lost answer
        **tls,
    )


class Reader:
    @_outage
    def __init__(self, address: Address, world: World) -> None:
        self._stream = address.topic
        self._consumer = world.id
        self._group = address.options.get("group", self._consumer)
        self._layout = Layout.of(world)
        self._client = _connect(address)
        self._start = "0"  # first what was delivered before and never acknowledged, then ">" for new entries
        self._polled: list[bytes] = []
        try:
            self._client.xgroup_create(self._stream, self._group, id="0", mkstream=True)
        except redis.ResponseError as error:
            if "BUSYGROUP" not in str(error):
                raise

    @_outage
    def poll(self, limit: int) -> list[Record]:
        answer = self._client.xreadgroup(
            self._group, self._consumer, {self._stream: self._start}, count=limit, block=int(POLL_SECONDS * 1000)
        )
        entries = answer[0][1] if answer else []
        if not entries:
            self._start = ">"
        self._polled = [entry_id for entry_id, _ in entries]
        if trimmed := sum(not fields for _, fields in entries):
            log(
                logging.WARNING,
                "entries were deleted before they were acknowledged",
                stream=self._stream,
                count=trimmed,
            )
        return [
            record_of(self._payload(fields), self._layout, f"{self._stream}:{entry_id.decode()}")
            for entry_id, fields in entries
            if fields
        ]

    def _payload(self, fields: dict[bytes, bytes]) -> bytes:
        """A lone field holds the message. Several, or a table's only column, are a record's columns."""
        if len(fields) == 1 and (b"data" in fields or self._layout.kind != "table"):
            return next(iter(fields.values()))
        return orjson.dumps(
            {name.decode(errors="replace"): cell.decode(errors="replace") for name, cell in fields.items()}
        )

    @_outage
    def acknowledge(self) -> None:
        if self._polled:
            self._client.xack(self._stream, self._group, *self._polled)

    def close(self) -> None:
        self._client.close()


class Writer:
    def __init__(self, address: Address) -> None:
        self._stream = address.topic
        self._client = _connect(address)

    @_outage
    def send(self, payloads: Sequence[bytes]) -> None:
        pipeline = self._client.pipeline(transaction=False)
        for payload in payloads:
            pipeline.xadd(self._stream, {"data": payload})
        pipeline.execute()

    def close(self) -> None:
        self._client.close()
