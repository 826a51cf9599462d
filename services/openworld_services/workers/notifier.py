"""Alert delivery through Apprise.

The world's alerts are the outbox, and a bookmark says how far each recipient has got. It moves only after a delivery,
so an alert survives any outage or restart, and a recipient that is down holds no other back.
"""

import logging
import time
from bisect import bisect
from collections import deque
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from openworld import OpenWorldError, World
from openworld.parts import digest_of
from openworld.records import Alert
from openworld_services.logs import hide_url, log
from openworld_services.metrics import NOTIFICATIONS
from openworld_services.served import Served

BURST_MESSAGES = 5  # what a channel takes within BURST_SECONDS; more alerts than that share one message
BURST_SECONDS = 60.0
SUMMARY_ALERTS = 1_000  # that one message stands for at most, to bound memory after a long outage
LINE_CHARACTERS = 600  # room for a log's template
LAST_LINE_CHARACTERS = 20  # of "And 1000 more: ", before its link
CHECK_SECONDS = 0.25  # a look costs no query

# Chat services differ in what they escape, so mentions (@everyone, <!channel>) and links ([a](b)) get look-alikes.
_HARMLESS = str.maketrans("@<>[]&", "＠‹›［］＆")
_TITLES = {"new_class": "a new class has appeared", "drift": "the stream has drifted"}
_REST = ""  # stands for every recipient that has no cursor of its own


class Notifier:
    """Delivers every alert to each recipient of one URL, at least once."""

    def __init__(self, url: str, served: Served, link: str) -> None:
        import apprise  # slow to import, and most servers notify nobody

        hide_url(url)
        scheme, found, _ = url.partition("://")
        self._apprise = apprise.Apprise()
        if not self._apprise.add(url):
            raise OpenWorldError(
                f"Apprise cannot use the notification URL {scheme if found else ''}://***. It takes URLs such as "
                "slack://A/B/C, mailto://USER:PASSWORD@HOST and json://HOST/PATH (a webhook)."
            )
        digest = digest_of(url.encode())
        self.name = f"notify {scheme}:{digest[:6]}"
        self._bookmark = f"notify:{digest}"
        self._served = served
        self._link = link.rstrip("/")
        self._cursors: dict[str, int] = {}  # the last alert that each recipient has accepted
        self._sent_at: deque[float] = deque(maxlen=BURST_MESSAGES)

    def step(self, world: World) -> float:
        if not self._cursors:
            stored = world.bookmark(self._bookmark) or 0
            self._cursors = stored if isinstance(stored, dict) else {_REST: stored}
        failed = [
            after for after in sorted({*self._cursors.values()}, reverse=True) if not self._catch_up(world, after)
        ]
        if failed:
            whom = "some recipients" if len(self._cursors) > 1 else "its target"
            raise OpenWorldError(f"Alert {min(self._cursors.values()) + 1} was not delivered to {whom}.")
        return CHECK_SECONDS

    def close(self) -> None:
        self._cursors = {}

    def _catch_up(self, world: World, after: int) -> bool:
        """Serves the recipients that have got this far, and says whether all of them accepted."""
        allowance = BURST_MESSAGES - sum(time.monotonic() - sent < BURST_SECONDS for sent in self._sent_at)
        if not allowance or self._served.latest_alert <= after:
            return True
        waiting = world.alerts(after=after, limit=SUMMARY_ALERTS)
        together = len(waiting) > (1 if world.kind == "log" else allowance)  # new kinds of line come in bursts
        for alerts in [waiting] if together else [[alert] for alert in waiting]:
            attempt = _Attempt(self._cursors, after)
            complete = attempt.send(self._apprise, *self._message(world.path.resolve().name, alerts))
            reached = [name for name, at in self._cursors.items() if at == after] if complete else attempt.accepted
            after = alerts[-1].id
            if reached:
                self._sent_at.append(time.monotonic())
                NOTIFICATIONS.labels(self.name).inc()
                log(logging.INFO, "delivered", worker=self.name, first_alert=alerts[0].id, last_alert=after)
                self._advance(world, dict.fromkeys(reached, after))
            if not complete:
                return False
        return True

    def _advance(self, world: World, moved: dict[str, int]) -> None:
        cursors = self._cursors | moved
        self._cursors = {name: at for name, at in cursors.items() if name == _REST or at != cursors[_REST]}
        world.set_bookmark(self._bookmark, self._cursors)  # last, so that a full disk does not repeat the message

    def _message(self, world_name: str, alerts: Sequence[Alert]) -> tuple[str, str]:
        """Lists as many as the service has room for."""
        first, last = alerts[0], alerts[-1]
        title = f"alert {first.id}, {_TITLES[first.kind]}" if first is last else f"alerts {first.id} to {last.id}"
        lines = [f"{_harmless(alert.message)}\n{self._link_to(alert)}" for alert in alerts]
        room = min(service.body_maxlen for service in self._apprise) - LAST_LINE_CHARACTERS - len(self._link)
        fitting = max(1, bisect([*accumulate(len(line) + 2 for line in lines)], room))
        if lines[fitting:]:
            lines[fitting:] = [f"And {len(alerts) - fitting} more: {self._link}/"]
        return _harmless(f"{world_name}: {title}"), "\n\n".join(lines)

    def _link_to(self, alert: Alert) -> str:
        return f"{self._link}/?alert={alert.id}" if alert.group_id is None else f"{self._link}/?group={alert.group_id}"


class _Attempt:
    """One message to the recipients whose cursor is at `after`.

    Apprise reports only on a whole URL. But its services ask `is_delivered` before each recipient and call
    `mark_delivered` after it, for its own short retries, and this answers in its place.
    """

    def __init__(self, cursors: dict[str, int], after: int) -> None:
        self._cursors, self._after = cursors, after
        self.accepted: set[str] = set()

    def send(self, apprise: Any, title: str, body: str) -> bool:
        for service in apprise:
            service.is_delivered, service.mark_delivered = self._is_delivered, self._mark_delivered
        return bool(apprise.notify(body, title, notify_type="warning", body_format="text"))

    def _is_delivered(self, key: object, per_message: bool = False) -> bool:
        name = _recipient(key)
        return name is not None and self._cursors.get(name, self._cursors[_REST]) != self._after

    def _mark_delivered(self, key: object, per_message: bool = False) -> None:
        if name := _recipient(key):
            self.accepted.add(name)


def _harmless(text: str) -> str:
    return text[:LINE_CHARACTERS].translate(_HARMLESS) + "…" * (len(text) > LINE_CHARACTERS)


def _recipient(key: object) -> str | None:
    """A digest, since a key may be an address or a token. None for Apprise's mark on the message as a whole."""
    return None if type(key) is object else digest_of(repr(key).encode())[:16]
