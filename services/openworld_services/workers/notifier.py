"""Alert delivery through Apprise.

The world's alerts are the outbox, and each target's bookmark says how far it has got. The bookmark moves only after a
delivery, so an alert survives any outage or restart, and a target that is down holds no other back.
"""

import logging
import time
from collections import deque
from collections.abc import Sequence

from openworld import OpenWorldError, World
from openworld.parts import digest_of
from openworld.records import Alert
from openworld_services.logs import hide_url, log
from openworld_services.metrics import NOTIFICATIONS
from openworld_services.served import Served

BURST_MESSAGES = 5  # what a channel takes within BURST_SECONDS; more alerts than that share one message
BURST_SECONDS = 60.0
SUMMARY_ALERTS = 1_000  # that one message stands for at most, to bound memory after a long outage
SUMMARY_LINES = 5  # keeps that message inside the chat services' length limits
CHECK_SECONDS = 0.25  # a look costs no query

# Chat services differ in what they escape, so mentions (@everyone, <!channel>) and links ([a](b)) get look-alikes.
_HARMLESS = str.maketrans("@<>[]&", "＠‹›［］＆")
_TITLES = {"new_class": "a new class has appeared", "drift": "the stream has drifted"}


class Notifier:
    """Delivers every alert to one target, at least once."""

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
        self._delivered: int | None = None
        self._sent_at: deque[float] = deque(maxlen=BURST_MESSAGES)

    def step(self, world: World) -> float:
        if self._delivered is None:
            self._delivered = world.bookmark(self._bookmark) or 0
        allowance = BURST_MESSAGES - sum(time.monotonic() - sent < BURST_SECONDS for sent in self._sent_at)
        if allowance and self._served.latest_alert > self._delivered:
            waiting = world.alerts(after=self._delivered, limit=SUMMARY_ALERTS)
            for alerts in [waiting] if len(waiting) > allowance else [[alert] for alert in waiting]:
                self._send(world.path.resolve().name, alerts)
                self._delivered = alerts[-1].id  # first, so that a full disk does not repeat the message
                world.set_bookmark(self._bookmark, self._delivered)
        return CHECK_SECONDS

    def close(self) -> None:
        self._delivered = None

    def _send(self, world_name: str, alerts: Sequence[Alert]) -> None:
        first, last = alerts[0], alerts[-1]
        title = f"alert {first.id}, {_TITLES[first.kind]}" if first is last else f"alerts {first.id} to {last.id}"
        lines = [f"{alert.message.translate(_HARMLESS)}\n{self._link_to(alert)}" for alert in alerts[-SUMMARY_LINES:]]
        if len(alerts) > SUMMARY_LINES:
            lines.append(f"And {len(alerts) - SUMMARY_LINES} earlier: {self._link}/")
        title = f"{world_name}: {title}".translate(_HARMLESS)
        if not self._apprise.notify("\n\n".join(lines), title, notify_type="warning", body_format="text"):
            raise OpenWorldError(f"Alert {first.id} was not delivered.")
        self._sent_at.append(time.monotonic())
        NOTIFICATIONS.labels(self.name).inc()
        log(logging.INFO, "delivered", worker=self.name, first_alert=first.id, last_alert=last.id)

    def _link_to(self, alert: Alert) -> str:
        return f"{self._link}/?alert={alert.id}" if alert.group_id is None else f"{self._link}/?group={alert.group_id}"
