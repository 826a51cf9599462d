"""A thread for each job."""

import logging
import threading
import time
from collections.abc import Callable

from openworld import World
from openworld_services.logs import log
from openworld_services.metrics import WORKER_UP
from openworld_services.retry import report_failure
from openworld_services.served import Served

NEWS_SECONDS = 1.0  # between looks, during a pause
EMPTY_FOLDER_SECONDS = 0.5  # between looks for a world

Step = Callable[[World], float | None]
"""Does a little work and returns the seconds to rest, or None when the job has ended."""


class Worker(threading.Thread):
    """Repeats a step until the server stops. A step that raises is tried again, for ever."""

    def __init__(self, name: str, step: Step, served: Served, news: Callable[[], object] = lambda: None) -> None:
        """A change in what `news` returns ends a pause early."""
        super().__init__(name=name, daemon=True)
        self.failures = 0  # in a row
        self._step = step
        self._served = served
        self._news = news

    def run(self) -> None:
        rest: float | None = 0.0
        known = self._news()
        while rest is not None and self._pause(rest, known):
            known = self._news()
            try:
                world = self._served.world()
                rest = EMPTY_FOLDER_SECONDS if world is None else self._step(world)
            except Exception as error:
                self.failures += 1
                rest = report_failure(self.name, error, self.failures)
            else:
                if self.failures:
                    log(logging.INFO, "recovered", worker=self.name)
                self.failures = 0
            WORKER_UP.labels(self.name).set(not self.failures)

    def _pause(self, seconds: float, known: object) -> bool:
        """False when the server stops."""
        deadline = time.monotonic() + seconds
        while not self._served.stopping.wait(min(deadline - time.monotonic(), NEWS_SECONDS)):
            if time.monotonic() >= deadline or self._news() != known:
                return True
        return False
