"""Jobs that one process at a time does for a world. The others stand by, and one takes over when it dies."""

import logging
from collections.abc import Callable

from openworld import World
from openworld.records import Claim
from openworld_services.logs import log
from openworld_services.metrics import DUTY_HELD
from openworld_services.workers.worker import Step

STANDBY_SECONDS = 1.0  # between asks for the lock, and so the longest that a takeover lags behind its release


class Duty:
    def __init__(
        self,
        name: str,
        work: Step,
        let_go: Callable[[], None] = lambda: None,
        stand_by: Callable[[World], object] = lambda _: None,
    ) -> None:
        """`let_go` drops whatever `work` remembers, since another process moves on from there."""
        self._name = name
        self._work, self._let_go, self._stand_by = work, let_go, stand_by
        self._claim: Claim | None = None
        self._waited = False
        DUTY_HELD.labels(name).set(0)

    def step(self, world: World) -> float | None:
        if self._claim and not self._claim.held():
            log(logging.WARNING, "lost the lock", worker=self._name)
            self.close()
        if self._claim is None and not self._take(world):
            self._stand_by(world)
            return STANDBY_SECONDS
        return self._work(world)

    def close(self) -> None:
        claim, self._claim = self._claim, None
        if claim:
            self._let_go()
            claim.release()
            DUTY_HELD.labels(self._name).set(0)

    def _take(self, world: World) -> bool:
        self._claim = world.claim(self._name)
        waiting = self._claim is None
        if waiting != self._waited:
            log(logging.INFO, "standing by" if waiting else "took over", worker=self._name)
        self._waited = waiting
        DUTY_HELD.labels(self._name).set(not waiting)
        return not waiting
