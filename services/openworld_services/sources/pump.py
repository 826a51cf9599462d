"""Moves a source's records into a world."""

import logging
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from openworld import OpenWorldError, Receipt, World
from openworld.readers import Batch
from openworld_services.logs import log, redact, start_logging
from openworld_services.metrics import BATCHES, RECEIVED
from openworld_services.retry import report_failure
from openworld_services.sources.base import Reader
from openworld_services.sources.brokers import Address, broker_for, is_broker
from openworld_services.sources.folder import WatchedFolder
from openworld_services.sources.followed import FollowedFile
from openworld_services.sources.stdin import standard_input

if TYPE_CHECKING:
    from openworld_services.cluster.replicas import Replicas

FIRST_BATCH = 32  # a few seconds even for photos
MAX_BATCH = 2_000  # beyond this a commit's cost no longer shows
BATCH_SECONDS = 1.0  # batches are sized to take about this long, which keeps brokers' heartbeats and a stop on time


class Pump:
    def __init__(self, url: str, replicas: Replicas | None = None) -> None:
        """Checks the URL, and connects later."""
        self._open: Callable[[World], Reader]
        self.session: tuple[str, str] | None = None  # one that the user named, and that no other source may use
        if is_broker(url):
            address = Address.parse(url)
            self.name, self._open = str(address), partial(broker_for(address).Reader, address)
            if "client_id" in address.options:
                self.session = address.servers, address.options["client_id"]
        elif url == "-":
            self.name, self._open = "stdin", standard_input
        else:
            self.name, self._open = url, partial(_open_path, Path(url).expanduser().resolve())
        # Kafka deals its partitions among readers, and each process has a stdin of its own.
        self.shared = url == "-" or self.name.startswith("kafka://")
        self.ended = False
        self._replicas = replicas
        self._reader: Reader | None = None
        self._limit = FIRST_BATCH

    def move(self, world: World) -> Receipt | None:
        """Poll, commit, acknowledge: in that order, so a crash anywhere repeats records and never loses one."""
        try:
            reader = self._reader = self._reader or self._open(world)
            records = reader.poll(self._limit)
            receipt = self._commit(world, Batch.of(records)) if records else None
            reader.acknowledge()
        except Exception:
            self.close()
            raise
        self.ended = records is None
        return receipt

    def step(self, world: World) -> float | None:
        self.move(world)
        return None if self.ended else 0.0

    def close(self) -> None:
        reader, self._reader = self._reader, None
        if reader is not None:
            with suppress(OpenWorldError, OSError):  # the connection may be what failed
                reader.close()

    def _commit(self, world: World, batch: Batch) -> Receipt:
        started = time.perf_counter()
        receipt = batch.ingest(world) if self._replicas is None else self._replicas.ingest(world, batch)
        in_time = int(len(batch) * BATCH_SECONDS / (time.perf_counter() - started))
        self._limit = max(FIRST_BATCH, min(in_time, MAX_BATCH * (len(self._replicas) if self._replicas else 1)))
        BATCHES.labels(self.name).inc()
        RECEIVED.labels(self.name).inc(len(batch))
        if receipt.errors:
            position, cause = next(iter(receipt.errors.items()))
            first = receipt.ids[position]
            log(logging.WARNING, "bad items", source=self.name, count=len(receipt.errors), first=first, cause=cause)
        return receipt


def _open_path(path: Path, world: World) -> Reader:
    if not path.exists():
        raise OpenWorldError(f"There is no file or folder at {path}.")
    return WatchedFolder(path, world) if path.is_dir() else FollowedFile(path, world)


def pump_url(world: World, url: str, on_verdicts: Callable[[Receipt], None], replicas: Replicas | None = None) -> None:
    """Ingests from a source until it ends or is interrupted.

    A failure at the start raises, as it is likely a mistake. Later ones are outages, and are waited out.
    """
    start_logging()
    with closing(Pump(url, replicas)) as pump:
        worked, failures = False, 0
        while not pump.ended:
            try:
                receipt = pump.move(world)
            except (OpenWorldError, OSError) as error:
                if not worked:
                    raise OpenWorldError(redact(f"Cannot ingest from {pump.name}. {error}")) from None
                failures += 1
                time.sleep(report_failure(pump.name, error, failures))
                continue
            worked, failures = True, 0
            if receipt is not None:
                on_verdicts(receipt)
