"""Redis Streams, read through a consumer group."""

import re
from collections.abc import Sequence
from typing import Any

import orjson
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from openworld import World
from openworld.readers import Layout, Record
from openworld_services.sources.base import (
    MAX_VERDICT_BYTES,
    POLL_SECONDS,
    TIMEOUT_SECONDS,
    as_outage,
    record_of,
    report_gap,
)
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


def _id_prefix(address: Address, world: World) -> str:
    """The stream's name, for the first stream of that name that the world reads. Entry ids alone are only times."""
    name = f"redis:{address.topic}"
    while (first := world.bookmark(name)) is None:
        if claim := world.claim(name):  # sources that start together must agree
            try:
                world.set_bookmark(name, world.bookmark(name) or str(address))
            finally:
                claim.release()
    return address.topic if first == str(address) else str(address).partition("://")[2]


class Reader:
    @_outage
    def __init__(self, address: Address, world: World) -> None:
        self._address, self._stream = address, address.topic
        self._consumer = world.id
        self._group = address.options.get("group", world.id)
        self._layout = Layout.of(world)
        self._client = _connect(address)
        self._start = "0"  # first what was delivered before and never acknowledged, then ">" for new entries
        self._polled: list[bytes] = []
        try:
            self._client.xgroup_create(self._stream, self._group, id="0", mkstream=True)
            created = True
        except redis.ResponseError as error:
            if "BUSYGROUP" not in str(error):
                raise
            created = False
        self._prefix = _id_prefix(address, world)
        group = f"redis:{address}:{self._group}"
        if not world.bookmark(group):
            world.set_bookmark(group, True)
        elif created:
            report_gap(address, "Redis has lost our consumer group, and perhaps entries with it")

    @_outage
    def poll(self, limit: int) -> list[Record]:
        entries = self._read(limit)
        self._polled = [entry_id for entry_id, _ in entries]
        if trimmed := sum(not fields for _, fields in entries):
            report_gap(self._address, "entries were deleted before they were acknowledged", count=trimmed)
        return [
            record_of(self._payload(fields), self._layout, f"{self._prefix}:{entry_id.decode()}")
            for entry_id, fields in entries
            if fields
        ]

    def _read(self, limit: int) -> list[Any]:
        """Reads and counts in one transaction, so that no trimming falls between the two."""
        transaction = self._client.pipeline().xinfo_stream(self._stream).xinfo_groups(self._stream)
        transaction.xreadgroup(self._group, self._consumer, {self._stream: self._start}, count=limit)
        stream, groups, answer = transaction.execute()
        entries: list[Any] = answer[0][1] if answer else []
        if self._start == ">":
            group = next(each for each in groups if each["name"].decode() == self._group)
            self._notice_trimming(stream, group, entries)
            if not entries:
                self._client.xread({self._stream: stream["last-generated-id"]}, 1, int(POLL_SECONDS * 1000))
        elif not entries:
            self._start = ">"
        return entries

    def _notice_trimming(self, stream: dict[str, Any], group: dict[str, Any], entries: list[Any]) -> None:
        """More entries have left the stream than our group has read. Redis counts both from version 7 on."""
        if "entries-added" not in stream:
            return
        gone, read = stream["entries-added"] - stream["length"], group["entries-read"]
        is_new = read is None and group["last-delivered-id"] == b"0-0"  # what left before we came was never ours
        missed = 0 if read is None else gone - read
        if missed > 0:
            report_gap(self._address, "the stream was trimmed", count=missed)
        if missed > 0 or is_new:
            last = entries[-1][0] if entries else stream["last-generated-id"]
            self._client.xgroup_setid(self._stream, self._group, last, entries_read=gone + len(entries))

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
    max_bytes = MAX_VERDICT_BYTES

    def __init__(self, address: Address) -> None:
        self._stream = address.topic
        self._client = _connect(address)

    @_outage
    def send(self, payloads: Sequence[bytes]) -> int:
        pipeline = self._client.pipeline(transaction=False)
        for payload in payloads:
            pipeline.xadd(self._stream, {"data": payload})
        pipeline.execute()
        return len(payloads)

    def close(self) -> None:
        self._client.close()
