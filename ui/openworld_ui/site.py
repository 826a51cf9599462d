"""What all visitors share."""

import secrets
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from openworld import ConflictError, World
from openworld.readers import create_world
from openworld.records import MapPoint

KEPT_MAPS = 16  # for those who still have a selection on an earlier one
MAP_SECONDS = 600  # after which newcomers get a map with the latest unknowns


@dataclass(frozen=True)
class Drawing:
    """One layout of the map. A region means the same items only on the same layout."""

    id: str
    points: list[MapPoint]
    state: tuple[int, ...]  # of the world, roughly


class Refit(threading.Thread):
    """A change of encoder or columns. It may take minutes, and goes on when its tab is closed."""

    def __init__(self, world: World, encoder: str | None, columns: Mapping[str, str] | None) -> None:
        super().__init__(daemon=True)
        self._refit = partial(world.refit, encoder=encoder, columns=columns, progress=partial(setattr, self, "done"))
        self.done = 0.0
        self.error: Exception | None = None

    def run(self) -> None:
        try:
            self._refit()
        except Exception as error:
            self.error = error


class Site:
    def __init__(self, get_world: Callable[[], World | None], folder: Path, database: str | None) -> None:
        self.get_world = get_world
        self.create_world = partial(create_world, folder, database=database)
        self._drawings: deque[Drawing] = deque(maxlen=KEPT_MAPS)
        self.refit: Refit | None = None  # the latest

    def start(self, refit: Refit) -> None:
        if self.refit and self.refit.is_alive():
            raise ConflictError("Another change is under way. Wait until it is done.")
        self.refit = refit
        refit.start()

    def drawing(self, world: World, wanted: str | None, *, fresh: bool = False) -> Drawing:
        """The one with that id, or else a current one, laid out anew when the classes change or the items double."""
        status = world.status()
        state = status.model_version, status.items.bit_length(), int(time.time() // MAP_SECONDS)
        kept = list(self._drawings)[::-1]
        usable = [one for one in kept if one.id == wanted] or [one for one in kept if one.state == state and not fresh]
        if not usable:
            self._drawings.append(drawing := Drawing(secrets.token_hex(4), world.map(), state))
            return drawing
        return usable[0]
