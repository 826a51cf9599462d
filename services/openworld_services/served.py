"""The folder being served, which may be empty until someone creates a world in it."""

import threading
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from openworld import World
from openworld.records import Accuracy, Status


class Served:
    def __init__(self, folder: Path, read_only: bool = False, database: str | None = None) -> None:
        self.folder = folder
        self.database = database  # for a world that is yet to be created
        self.started = datetime.now(UTC)
        self.stopping = threading.Event()
        # Kept by the discovery worker, so that feeds, deliveries and /metrics never wait for discovery or the disk.
        self.latest_alert = 0
        self.status: Status | None = None
        self.status_due = 0.0  # on the monotonic clock, while another process does discovery
        self.accuracy: dict[str, Accuracy] = {}  # by window of time
        self.refit_progress: float | None = None  # the share done, while this process refits
        self._world = World.open(folder, read_only=read_only) if read_only or World.exists(folder) else None
        self._opening = threading.Lock()

    def world(self) -> World | None:
        if self._world is None:
            with self._opening:
                if self._world is None and World.exists(self.folder):
                    self._world = World.open(self.folder)
        return self._world

    @property
    def read_only(self) -> bool:
        return self._world is not None and self._world.read_only

    def refit(self, world: World, **changes: Any) -> None:
        self.refit_progress = 0.0
        try:
            world.refit(**changes, progress=lambda share: setattr(self, "refit_progress", share))
        finally:
            self.refit_progress = None

    def close(self) -> None:
        if self._world is not None:
            self._world.close()
