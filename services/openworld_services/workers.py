"""Background work: a thread for each job, and a growing pause after each failure."""

import logging
import random
import threading
from collections.abc import Callable

from openworld import OpenWorldError, World
from openworld_services.logs import log
from openworld_services.metrics import WORKER_FAILURES, WORKER_UP
from openworld_services.served import Served

FIRST_RETRY_SECONDS = 0.25  # a restarted broker is usually back at once
LAST_RETRY_SECONDS = 30.0  # the longest that recovery lags behind the end of an outage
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


def report_failure(worker: str, error: Exception, failures: int) -> float:
    """Logs and counts the failure, and returns how long to wait."""
    longest = min(FIRST_RETRY_SECONDS * 2.0 ** min(failures - 1, 32), LAST_RETRY_SECONDS)
    seconds = round(longest * random.uniform(0.75, 1), 2)  # so that servers do not all return to a broker at once
    surprise = None if isinstance(error, OpenWorldError | OSError) else error
    log(logging.WARNING, "failed, will retry", error=surprise, worker=worker, cause=str(error), seconds=seconds)
    WORKER_FAILURES.labels(worker).inc()
    return seconds
