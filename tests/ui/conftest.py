"""One Chromium and one served world for most tests. Each test brings a cluster of its own, far from the others."""

import os
import signal
from contextlib import ExitStack, contextmanager
from itertools import count

import numpy as np
import pytest

from benchmarks.browser import new_tab, repeating, settled
from benchmarks.processes import Postgres, Server, program
from openworld import World

WIDTH = 48
KNOWN = ("Apple", "Birch", "Cedar")


class Stage:
    """A served world of vectors, and the test's own hand on it."""

    def __init__(self, world, server):
        self.world, self.url, self._server = world, server.url, server
        self._rng, self._places = np.random.default_rng(0), count(len(KNOWN))

    def vectors(self, place, number):
        return self._rng.normal(size=(number, WIDTH)) + 40 * np.eye(WIDTH)[place]

    def new_place(self):
        return next(self._places)

    def ingest(self, place, number):
        return self.world.ingest(self.vectors(place, number)).ids

    def new_group(self, size):
        place = self.new_place()
        ids = set(self.ingest(place, size))
        return place, max(self.world.groups(), key=lambda group: len(ids.intersection(group.item_ids)))

    def new_class(self, name):
        place = self.new_place()
        self.world.teach(self.vectors(place, 30), [name] * 30)
        return place

    def scatter(self, number):
        """Items between the known classes, which stay doubtful however many of them are labelled."""
        self.world.ingest(self.vectors(0, number) * 8 - self.vectors(0, number) * 7.7)

    def undo_answers(self, after):
        for event in self.world.history():
            if event.id > after and event.kind == "label" and not event.undone:
                self.world.undo(event.id)

    def examples(self, name):
        return {item.id for item in self.world.items(status="example", label=name, limit=1000)}

    @contextmanager
    def stalled(self):
        """The server answers nothing meanwhile."""
        os.kill(self._server.process.pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(self._server.process.pid, signal.SIGCONT)

    def streaming(self, place):
        return repeating(lambda: self.ingest(place, 2), 0.5)


@contextmanager
def staged(folder, database=None):
    with (
        World.create(folder, kind="vector", encoder="as-given", database=database) as world,
        Server(folder, ui=True) as server,
    ):
        stage = Stage(world, server)
        for place, name in enumerate(KNOWN):
            world.teach(stage.vectors(place, 60), [name] * 60)
            stage.ingest(place, 100)
        yield stage


@pytest.fixture(scope="session")
def stage(browser, tmp_path_factory):
    with staged(tmp_path_factory.mktemp("ui") / "world") as stage:
        yield stage


@pytest.fixture(scope="session")
def postgres():
    if not program("postgres"):
        pytest.skip("PostgreSQL is not installed")
    with Postgres() as server:
        yield server


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def database(request):
    """An empty one's URL, or None for SQLite."""
    return request.getfixturevalue("postgres").new_database() if request.param == "postgres" else None


@pytest.fixture(scope="module")
def any_stage(request, database, tmp_path_factory):
    if database is None:
        yield request.getfixturevalue("stage")
        return
    with staged(tmp_path_factory.mktemp("ui") / "world", database) as stage:
        yield stage


@pytest.fixture
def visit(browser):
    """Opens an address as a person. Whatever the test does there, the page must stay private and unbroken."""
    faults = []

    def open_tab(url, path="/", person="Ada", **options):
        tab = new_tab(browser, url, person, **options)
        stack.callback(tab.context.close)
        own = (url, f"blob:{url}", "data:")
        tab.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        tab.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        tab.on("pageerror", lambda error: faults.append(str(error)))
        tab.goto(path)
        return settled(tab)

    with ExitStack() as stack:
        yield open_tab
    assert faults == []
