"""A thread for each job."""

import logging
import threading
from collections.abc import Callable

from openworld import World
from openworld_services.logs import log
from openworld_services.metrics import WORKER_UP
from openworld_services.retry import report_failure
from openworld_services.served import Served

EMPTY_FOLDER_SECONDS = 0.5  # between looks for a world

Step = Callable[[World], float | None]
"""Does a little work and returns the seconds to rest, or None when the job has ended."""


class Worker(threading.Thread):
    """Repeats a step until the server stops. A step that raises is tried again, for ever."""

    def __init__(self, name: str, step: Step, served: Served) -> None:
        super().__init__(name=name, daemon=True)
        self.failures = 0  # in a row
        self._step = step
        self._served = served

    def run(self) -> None:
        rest: float | None = 0.0
        while rest is not None and not self._served.stopping.wait(rest):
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
