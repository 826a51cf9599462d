"""What all visitors share."""

import threading
from collections import deque
from collections.abc import Callable
from pathlib import Path

from openworld import World
from openworld.records import Alert

RECENT_ALERTS = 200  # more than a chart can mark; each carries its whole group, so they are read only once


class Site:
    def __init__(self, get_world: Callable[[], World | None], folder: Path) -> None:
        self.get_world, self.folder = get_world, folder
        self.dealt: dict[str | None, list[str]] = {}  # by person: the items that Review has in front of them
        self._alerts: deque[Alert] = deque(maxlen=RECENT_ALERTS)
        self._reading = threading.Lock()

    def recent_alerts(self, world: World) -> list[Alert]:
        """Oldest first."""
        with self._reading:
            while page := world.alerts(after=self._alerts[-1].id if self._alerts else None, limit=RECENT_ALERTS):
                self._alerts.extend(page)
            return list(self._alerts)
