"""Ray actors that each hold the world open and ingest batches into it. Ray places and restarts them."""

import logging
import queue
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate, chain, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import ray
from ray.exceptions import RayError, RayTaskError

from openworld import OpenWorldError, Receipt, World
from openworld.fields import with_new_ids
from openworld.readers import Batch
from openworld_services.logs import log

GPU_KINDS = ("text", "image")  # the other kinds' encoders gain nothing from one
BATCHES_PER_REPLICA = 2  # under way at once, so that none waits for work or for a slower one
SPARE_ATTEMPTS = 3  # beyond one for each replica, which a lost node may cost; after that the batch is likely the cause
WAIT_SECONDS = 300  # for a free replica: long enough for an autoscaler to bring a machine


class Replica:
    def __init__(self, database: str) -> None:
        self._database = database
        self._world: World | None = None

    def ready(self) -> None:
        """Returns once Ray has started this replica, or restarted it."""

    def ingest(self, batch: Batch) -> Receipt:
        if self._world is None:  # not in __init__, where an outage of the database would end the actor for good
            with TemporaryDirectory() as folder:
                self._world = World.connect(folder, self._database)
        return batch.ingest(self._world)


class Replicas:
    """Gives each batch to a replica that is free, and to another if that one dies. Ids make the repeat harmless."""

    def __init__(self, address: str, database: str, count: int | None) -> None:
        try:
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
        except (ConnectionError, RayError) as error:
            cause = str(error.__cause__ or error).partition("\n")[0].rstrip(".")
            raise OpenWorldError(
                f"Cannot use Ray at {address} ({cause}). This machine needs a node of that cluster, and its token."
            ) from None
        self._database, self._asked = database, count
        self._actors: list[Any] = []
        self._free: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._senders: ThreadPoolExecutor | None = None

    def __len__(self) -> int:
        """0 until the first batch, so that a process that stands by takes nothing from the cluster."""
        return len(self._actors)

    def ingest(self, world: World, batch: Batch) -> Receipt:
        """One batch, shared among all replicas."""
        self._start(world)
        pieces = min(len(batch), len(self) * BATCHES_PER_REPLICA)
        bounds = pairwise(len(batch) * piece // pieces for piece in range(pieces + 1))
        return _joined([receipt for _, receipt in self.ingest_each(world, (batch[a:b] for a, b in bounds))])

    def ingest_each(self, world: World, batches: Iterable[Batch]) -> Iterator[tuple[Batch, Receipt]]:
        """Many batches side by side. They are stored in any order, and come back in their own."""
        senders = self._start(world)
        under_way: deque[tuple[Batch, Future[Receipt]]] = deque()
        for batch in batches:
            under_way.append((batch, senders.submit(self._send, _portable(batch))))
            in_order = world.kind == "log" and not world.classes()  # it is about to take its first lines as usual
            if in_order or len(under_way) > len(self) * BATCHES_PER_REPLICA:
                batch, answer = under_way.popleft()
                yield batch, answer.result()
        for batch, answer in under_way:
            yield batch, answer.result()

    def close(self) -> None:
        for actor in self._actors:
            self._free.put(None)
            ray.kill(actor)
        if self._senders:
            self._senders.shutdown(cancel_futures=True)
        ray.shutdown()

    def _start(self, world: World) -> ThreadPoolExecutor:
        if self._senders is None:
            resources = ray.cluster_resources()
            gpus = int(resources.get("GPU", 0)) if world.kind in GPU_KINDS else 0
            count = self._asked or gpus or int(resources.get("CPU", 1))
            actor = ray.remote(Replica).options(num_cpus=1, num_gpus=min(gpus, 1), max_restarts=-1)
            self._actors = [actor.remote(self._database) for _ in range(count)]
            for each in self._actors:
                self._free_when_ready(each)
            self._senders = ThreadPoolExecutor(count, "ray")
            log(logging.INFO, "starting replicas", count=count, gpus=gpus > 0)
        return self._senders

    def _free_when_ready(self, actor: Any) -> None:
        ready = actor.ready.options(max_task_retries=-1).remote()
        ready.future().add_done_callback(lambda _: self._free.put(actor))

    def _send(self, batch: Batch) -> Receipt:
        for _ in range(len(self) + SPARE_ATTEMPTS):
            actor = self._take()
            try:
                receipt: Receipt = ray.get(actor.ingest.remote(batch))
            except RayTaskError as error:
                self._free.put(actor)
                raise error.cause from None
            except RayError as error:
                cause = str(error).partition("\n")[0]
                log(logging.WARNING, "lost a replica, will send its batch to another", cause=cause)
                self._free_when_ready(actor)
            else:
                self._free.put(actor)
                return receipt
        raise OpenWorldError(f"Every replica that was given this batch died. Ray says: {cause}")

    def _take(self) -> Any:
        with suppress(queue.Empty):
            if (actor := self._free.get(timeout=WAIT_SECONDS)) is not None:
                return actor
        raise OpenWorldError("Ray has no room for a replica. `ray status` shows what takes up the cluster.")


def _portable(batch: Batch) -> Batch:
    """Fit to be sent twice, and to a machine that lacks our files."""
    return replace(batch, items=list(map(_without_path, batch.items)), ids=[*with_new_ids(batch.ids)])


def _without_path(item: Any) -> Any:
    with suppress(OSError):  # the replica then fails on the path too, and stores the item as a bad one
        return item.read_bytes() if isinstance(item, Path) else item
    return item


def _joined(receipts: Sequence[Receipt]) -> Receipt:
    newest = max(receipts, key=lambda receipt: receipt.model_version)
    joined: dict[str, Any] = {}
    for name, value in vars(newest).items():
        if isinstance(value, list | np.ndarray):
            parts = [getattr(receipt, name) for receipt in receipts]
            joined[name] = [*chain(*parts)] if isinstance(value, list) else np.concatenate(parts)
    placed = list(zip(accumulate(map(len, receipts), initial=0), receipts, strict=False))
    joined["errors"] = {start + at: cause for start, receipt in placed for at, cause in receipt.errors.items()}
    joined["repeats"] = [start + at for start, receipt in placed for at in receipt.repeats]
    return replace(newest, **joined)
