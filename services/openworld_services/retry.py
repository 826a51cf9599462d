"""A growing pause after each failure in a row."""

import logging
import random

from openworld import OpenWorldError
from openworld_services.logs import log
from openworld_services.metrics import WORKER_FAILURES

FIRST_RETRY_SECONDS = 0.25  # a restarted broker is usually back at once
LAST_RETRY_SECONDS = 30.0  # the longest that recovery lags behind the end of an outage


def report_failure(worker: str, error: Exception, failures: int) -> float:
    """Logs and counts the failure, and returns how long to wait."""
    longest = min(FIRST_RETRY_SECONDS * 2.0 ** min(failures - 1, 32), LAST_RETRY_SECONDS)
    seconds = round(longest * random.uniform(0.75, 1), 2)  # so that servers do not all return to a broker at once
    surprise = None if isinstance(error, OpenWorldError | OSError) else error
    log(logging.WARNING, "failed, will retry", error=surprise, worker=worker, cause=str(error), seconds=seconds)
    WORKER_FAILURES.labels(worker).inc()
    return seconds
