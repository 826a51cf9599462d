"""The steps that keep a served world current. The library does none of them unless asked."""

import logging
import time
from datetime import UTC, datetime, timedelta

from openworld import World
from openworld_services.logs import log
from openworld_services.served import Served

DISCOVERY_SECONDS = 1.0  # an alert is this late at most, and each round has a batch worth its commit
STATUS_SECONDS = 15.0  # for /metrics on a process that stands by: a usual scrape interval
ACCURACY_SECONDS = 60.0  # unless a label comes sooner
REFIT_CHECK_SECONDS = 2.0  # lets a burst of labels end first
PRUNE_SECONDS = 600.0  # small against a day, so each round deletes little
ALERT_PAGE = 100  # an alert carries its whole group, so a long history is read in pieces


def discover(served: Served, world: World) -> float:
    alerts = world.alerts(after=served.latest_alert, limit=ALERT_PAGE)
    for alert in alerts:
        if alert.time >= served.started:
            log(logging.INFO, "alert", id=alert.id, kind=alert.kind, group=alert.group_id, items=len(alert.item_ids))
        served.latest_alert = alert.id
    served.status = world.status()
    return 0.0 if len(alerts) == ALERT_PAGE else DISCOVERY_SECONDS


def follow_discovery(served: Served, world: World) -> float:
    """Another process looks for new classes, and this one only notes its alerts."""
    served.latest_alert = world.alert_count()
    if time.monotonic() >= served.status_due:
        served.status, served.status_due = world.status(), time.monotonic() + STATUS_SECONDS
    return DISCOVERY_SECONDS


def measure_accuracy(served: Served, world: World) -> float:
    served.accuracy = {"all": world.accuracy(), "7d": world.accuracy(datetime.now(UTC) - timedelta(days=7))}
    return ACCURACY_SECONDS


def refit_when_due(served: Served, world: World) -> float:
    if world.refit_due:
        log(logging.INFO, "refitting")
        served.refit(world)
        log(logging.INFO, "refitted")
    return REFIT_CHECK_SECONDS


def prune(keep_days: float, world: World) -> float:
    if count := world.prune(datetime.now(UTC) - timedelta(days=keep_days)):
        log(logging.INFO, "pruned", items=count, keep_days=keep_days)
    return PRUNE_SECONDS
