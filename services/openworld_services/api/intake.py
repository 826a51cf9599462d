"""Requests that arrive while a commit is under way share the next batch and its commit."""

import asyncio
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import accumulate, pairwise
from math import ceil
from typing import Any

import numpy as np
from fastapi import HTTPException

from openworld import World
from openworld.errors import StorageError
from openworld.export import verdict_rows
from openworld_services.metrics import BATCHES, QUEUED, RECEIVED

SHARED_BATCH_ITEMS = 1_000  # beyond this a commit's cost no longer shows, and waiting does
MAX_QUEUE_BYTES = 256 * 2**20  # of request bodies: a count of items does not bound the memory that photos take

Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class Delivery:
    """One request's items, with an entry per item in every field."""

    items: Sequence[Any] | np.ndarray
    ids: Sequence[Any]
    times: Sequence[Any]
    metadata: Sequence[Any]
    size: int  # in bytes, as sent


class Intake:
    """Lives on the event loop, so it needs no locks. Nothing waits on a timer: a lone request goes at once."""

    def __init__(self, max_items: int) -> None:
        self._max_items = max_items
        self._waiting: deque[tuple[Delivery, asyncio.Future[Rows | Exception]]] = deque()
        self._items = self._bytes = 0
        self._batch_seconds = 0.0
        self._draining: asyncio.Task[None] | None = None
        self._writer = ThreadPoolExecutor(1, "intake")  # its own thread, so slow reads never keep it waiting

    async def ingest(self, world: World, delivery: Delivery) -> Rows:
        """Returns once the items are durable. An empty queue takes any request, so none is refused for ever."""
        too_many = self._items + len(delivery.items) > self._max_items
        if self._items and (too_many or self._bytes + delivery.size > MAX_QUEUE_BYTES):
            retry = {"retry-after": str(max(1, ceil(self._batch_seconds)))}
            raise HTTPException(429, "The queue is full, and nothing was stored. Send the request again.", retry)
        answer: asyncio.Future[Rows | Exception] = asyncio.get_running_loop().create_future()
        self._waiting.append((delivery, answer))
        self._count(delivery, +1)
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain(world))
        outcome = await asyncio.shield(answer)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    async def _drain(self, world: World) -> None:
        while self._waiting:
            taken = [self._waiting.popleft()]
            count = len(taken[0][0].items)
            while self._waiting and (count := count + len(self._waiting[0][0].items)) <= SHARED_BATCH_ITEMS:
                taken.append(self._waiting.popleft())
            deliveries = [delivery for delivery, _ in taken]
            started = time.monotonic()
            outcomes = await asyncio.get_running_loop().run_in_executor(self._writer, _commit, world, deliveries)
            self._batch_seconds = time.monotonic() - started
            for (delivery, answer), outcome in zip(taken, outcomes, strict=True):
                self._count(delivery, -1)
                answer.set_result(outcome)

    def _count(self, delivery: Delivery, sign: int) -> None:
        self._items += sign * len(delivery.items)
        self._bytes += sign * delivery.size
        QUEUED.set(self._items)


def _commit(world: World, deliveries: list[Delivery]) -> list[Rows | Exception]:
    def joined(field: str) -> Any:
        columns = [getattr(delivery, field) for delivery in deliveries]
        return columns[0] if len(columns) == 1 else [value for column in columns for value in column]

    try:
        receipt = world.ingest(joined("items"), joined("ids"), joined("times"), joined("metadata"))
    except Exception as error:
        if len(deliveries) == 1 or isinstance(error, StorageError):
            return [error] * len(deliveries)
        # One request's fault must not fail those that happened to share its batch.
        return [outcome for delivery in deliveries for outcome in _commit(world, [delivery])]
    rows = verdict_rows(receipt)
    BATCHES.labels("http").inc()
    RECEIVED.labels("http").inc(len(rows))
    bounds = accumulate((len(delivery.items) for delivery in deliveries), initial=0)
    return [rows[start:end] for start, end in pairwise(bounds)]
