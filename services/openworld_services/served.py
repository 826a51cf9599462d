"""The folder being served, which may be empty until someone creates a world in it."""

import threading
from datetime import UTC, datetime
from pathlib import Path

from openworld import World
from openworld.records import Status


class Served:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.started = datetime.now(UTC)
        self.stopping = threading.Event()
        # Kept by the discovery worker, so that feeds, deliveries and /metrics never wait for discovery or the disk.
        self.latest_alert = 0
        self.status: Status | None = None
        self.status_due = 0.0  # on the monotonic clock, while another process does discovery
        self._world: World | None = None
        self._opening = threading.Lock()

    def world(self) -> World | None:
        if self._world is None:
            with self._opening:
                if self._world is None and World.exists(self.folder):
                    self._world = World.open(self.folder)
        return self._world

    def close(self) -> None:
        if self._world is not None:
            self._world.close()
