"""All that a process does for a world unasked. `openworld serve` does it beside HTTP, `openworld worker` alone."""

import gc
import logging
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from openworld import OpenWorldError, World
from openworld_services.cluster import on_ray
from openworld_services.logs import log, start_logging
from openworld_services.served import Served
from openworld_services.settings import WRITING_JOBS, ServerSettings, load_settings
from openworld_services.sources import Pump
from openworld_services.workers import routines
from openworld_services.workers.duties import Duty
from openworld_services.workers.notifier import Notifier
from openworld_services.workers.publisher import Publisher
from openworld_services.workers.worker import Worker

if TYPE_CHECKING:
    from openworld_services.cluster.replicas import Replicas

STOP_SECONDS = 10  # for requests, then again for workers: inside the 30 s that Kubernetes allows


def work(path: str | Path, *, ray: str | None = None, replicas: int | None = None, **flags: Any) -> None:
    """Works until SIGTERM or Ctrl-C. `flags` are fields of `ServerSettings`; None means not given."""
    folder = Path(path)
    settings = load_settings(folder, **flags)
    if ray and not settings.sources:
        raise OpenWorldError("Ray's replicas would have nothing to read. Give the worker a --source.")
    World.open(folder).close()
    start_logging()
    link = settings.public_url or f"http://{settings.host}:{settings.port}"
    with (
        closing(Served(folder, settings.read_only)) as served,
        on_ray(folder, ray, replicas) as cluster,
        background(settings, served, link, cluster) as workers,
        suppress(KeyboardInterrupt),
    ):
        gc.freeze()  # as in `serve`
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # after Ray has set its own
        for worker in workers:
            worker.start()
        log(logging.INFO, "working", folder=str(folder))
        served.stopping.wait()
    log(logging.INFO, "stopped")


@contextmanager
def background(
    settings: ServerSettings, served: Served, link: str, replicas: Replicas | None = None
) -> Iterator[list[Worker]]:
    """Workers for the caller to start. `link` is where people reach the UI."""
    if served.read_only and (job := next((name for name in WRITING_JOBS if getattr(settings, name)), None)):
        raise OpenWorldError(f"This world is read-only, and the setting {job!r} has to write to it. Leave it out.")
    measure = partial(routines.measure_accuracy, served)
    workers = {"accuracy": Worker("accuracy", measure, served, lambda: served.status and served.status.model_version)}
    with ExitStack() as opened:

        def add(name: str, job: Duty | Pump, news: Callable[[], object] = lambda: None) -> None:
            if name in workers:
                raise OpenWorldError(f"The settings name the same thing twice ({name}). Remove one.")
            workers[name] = Worker(name, opened.enter_context(closing(job)).step, served, news)

        discover, follow = partial(routines.discover, served), partial(routines.follow_discovery, served)
        if served.read_only:
            workers["discovery"] = Worker("discovery", follow, served)
        else:
            add("discovery", Duty("discovery", discover, stand_by=follow))
            add("refit", Duty("refit", partial(routines.refit_when_due, served)))
        if settings.keep_days:
            add("prune", Duty("prune", partial(routines.prune, settings.keep_days)))
        pumps = [Pump(source, replicas) for source in settings.sources]
        sessions = [pump.session for pump in pumps if pump.session]
        if len(set(sessions)) < len(sessions):
            raise OpenWorldError("Two MQTT sources have one client_id, and would take turns at losing it. Change one.")
        for pump in pumps:
            add(pump.name, pump if pump.shared else Duty(pump.name, pump.step, pump.close))
        for publisher in (Publisher(target, settings.sources) for target in settings.publish):
            add(publisher.name, Duty(publisher.name, publisher.step, publisher.close))
        for notifier in (Notifier(target, served, link) for target in settings.notify):
            # A new alert does not wait out the pause that one dead recipient has caused.
            add(notifier.name, Duty(notifier.name, notifier.step, notifier.close), lambda: served.latest_alert)
        opened.callback(_stop, served, [*workers.values()])
        yield [*workers.values()]


def _stop(served: Served, workers: list[Worker]) -> None:
    """Lets each worker finish its step. A long refit is abandoned, which loses nothing: it has not committed."""
    served.stopping.set()
    deadline = time.monotonic() + STOP_SECONDS
    for worker in filter(Worker.is_alive, workers):
        worker.join(max(deadline - time.monotonic(), 0))
