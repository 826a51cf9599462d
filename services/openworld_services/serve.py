"""`openworld serve`: the UI and the API on one port, with the background workers beside them."""

import gc
import logging
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from types import FrameType
from typing import Any

import uvicorn

from openworld import OpenWorldError, World
from openworld.readers import Source, infer_layout
from openworld_services.api import create_api
from openworld_services.api.frontend import with_ui
from openworld_services.api.guard import Guard
from openworld_services.logs import hide, log, start_logging
from openworld_services.served import Served
from openworld_services.settings import load_settings
from openworld_services.workers import STOP_SECONDS, background

# An ingest gives up the GIL at each database or NumPy call, and beside a busy thread waits this long to get it back.
SWITCH_SECONDS = 0.0005


def serve(path: str | Path, *, on_ready: Callable[[World | None, str], None] | None = None, **flags: Any) -> None:
    """Serves the world in `path`, or an empty folder, until SIGTERM or Ctrl-C.

    `flags` are fields of `ServerSettings`; None is not given. `on_ready` gets the world and the URL, in a thread.
    """
    folder = Path(path)
    if folder.is_file():
        raise OpenWorldError(f"{folder} is a file. Give a world's folder, or an empty folder to start one in.")
    settings = load_settings(folder, **flags)
    hide(settings.token, settings.database)
    start_logging()
    if not (World.exists(folder) or settings.read_only) and settings.sources and all(map(_is_log, settings.sources)):
        World.create(folder, kind="log", database=settings.database).close()
        log(logging.INFO, "created a log world, which takes its first lines as usual")
    with ExitStack() as opened:
        served = opened.enter_context(closing(Served(folder, settings.read_only, settings.database)))
        listener = opened.enter_context(_listen(settings.host, settings.port))
        url = _url_of(listener)
        workers = opened.enter_context(background(settings, served, settings.public_url or url))
        api = create_api(served, workers, max_queue=settings.max_queue)
        app = Guard(with_ui(api, served) if settings.ui else api, settings.token)

        def start() -> None:
            for worker in workers:
                worker.start()
            log(logging.INFO, "serving", url=url, folder=str(folder), read_only=served.read_only)
            if served.world() is None:
                log(logging.INFO, "the folder holds no world yet: create one in the UI, or with `openworld init`")
            if on_ready:
                threading.Thread(target=on_ready, args=(served.world(), url), daemon=True).start()

        sys.setswitchinterval(SWITCH_SECONDS)
        gc.freeze()  # a full collection would otherwise walk every imported module while requests wait
        config = uvicorn.Config(
            app, log_config=None, access_log=False, server_header=False, timeout_graceful_shutdown=STOP_SECONDS
        )
        _Server(config, start, served.stopping).run([listener])
    log(logging.INFO, "stopped")


def _is_log(source: str) -> bool:
    """A log needs no examples, so nobody has to be asked what its world is for."""
    file = Path(source).expanduser()
    with suppress(OpenWorldError):  # it may be empty, or not there yet
        if file.is_file():
            return infer_layout(Source.from_path(file)).kind == "log"
    return file.suffix == ".log" and "://" not in source


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise OpenWorldError(f"Cannot listen on {host}:{port}: {error.strerror}. Try another --port.") from None
    # asyncio sets this only on sockets that it made; without it an answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    if host in ("0.0.0.0", "::"):
        host = socket.gethostname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, on_listening: Callable[[], None], stopping: threading.Event) -> None:
        super().__init__(config)
        self._on_listening = on_listening
        self._stopping = stopping

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._on_listening()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._stopping.set()  # first, so that feeds return and sources stop taking messages
        await super().shutdown(sockets)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Unlike uvicorn's own, this does not raise the signal again, so a clean stop exits with 0."""
        self.force_exit = self.should_exit
        self.should_exit = True
