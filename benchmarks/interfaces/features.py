"""The whole loop, from teaching to pruning, through the library, the command line and HTTP.

Each function returns seconds by feature, on a world of its own.
"""

import os
import time
from datetime import UTC, datetime

from benchmarks.interfaces.cases import as_json
from benchmarks.processes import Postgres, Server, peak_megabytes, poster
from openworld import World
from openworld.export import export_verdicts, write_rows

LABELLED = 5


class Stopwatch(dict):
    def __init__(self, clock):
        super().__init__()
        self.clock = clock

    def time(self, feature, *calls):
        started = self.clock()
        for call in calls:
            call()
        self[feature] = self.clock() - started


def warm_up(case):
    """Loads the pretrained model or torch, which is start-up and timed as such."""
    if case.kind in ("text", "image"):
        with World.create(case.folder / f"warm-{os.getpid()}", kind=case.kind) as world:
            world.embed(case.stream[:1])
    elif case.kind not in ("vector", "log"):
        import openworld.oneclass.deep_svdd  # noqa: F401


def latest_ids(folder):
    with World.open(folder) as world:
        return [item.id for item in world.items(limit=LABELLED + 1)]


def library(case, clock):
    warm_up(case)
    watch, folder = Stopwatch(clock), case.folder / "library"
    with World.create(folder, kind=case.kind) as world, (case.folder / "export").open("wb") as file:
        watch.time("teach", lambda: world.teach(case.examples, case.labels))
        world.backup(case.folder / "taught")
        watch.time("recognize", lambda: [*map(world.recognize, case.batches())])
        watch.time("ingest", lambda: [*map(world.ingest, case.batches())], world.alerts)
        if case.rates_only:
            return watch
        last, *ids = latest_ids(folder)
        for feature, call in {
            "status": world.status,
            "groups": world.groups,
            "questions": world.questions,
            "items": lambda: world.items(limit=20),
            "explain": lambda: world.explain_stored(last),
            "label": lambda: world.label(ids, "new"),
            "rename": lambda: world.rename("new", "newer"),
            "undo": world.undo,
            "export": lambda: write_rows(export_verdicts(world), file, "jsonl"),
            "backup": lambda: world.backup(case.folder / "library-copy"),
            "refit": world.refit,
            "erase": lambda: world.erase([last]),
            "prune": lambda: world.prune(datetime.now(UTC)),
        }.items():
            watch.time(feature, call)
    return watch


def postgresql(case, clock):
    """The library's ingest, with the database server on the same cores."""
    with Postgres() as server:
        with World.open(case.folder / "taught") as taught:
            taught.backup(folder := case.folder / "postgresql")
        World.move(folder, server.new_database())
        with World.open(folder) as world:
            world.recognize(case.stream[:1])
            watch = Stopwatch(clock)
            watch.time("ingest", lambda: [*map(world.ingest, case.batches())], world.alerts)
    return watch


def command_line(case, clock):
    """Each command opens the world, reads its file and prints its results, in a Python that has started already."""
    from openworld_services.cli import main

    warm_up(case)
    watch, folder = Stopwatch(clock), case.folder / "cli"
    for stream in (1, 2):
        os.dup2(os.open(case.folder / "cli.out", os.O_WRONLY | os.O_CREAT | os.O_APPEND), stream)

    def command(name, *arguments):
        def run():
            if main([name, str(folder), *map(str, arguments)]):
                raise RuntimeError((case.folder / "cli.out").read_text()[-300:])

        return run

    labels = case.folder / "labels.txt"
    watch.time("teach", command("init", "--from", case.file("examples"), "--labels", labels, "--kind", case.kind))
    watch.time("recognize", command("recognize", case.file("stream")))
    watch.time("ingest", command("ingest", case.file("stream")), command("alerts"))
    if case.rates_only:
        return watch
    last, *ids = latest_ids(folder)
    for feature, arguments in {
        "status": [],
        "groups": [],
        "questions": [],
        "items": ["--limit", 20],
        "explain": [last],
        "label": ["new", *ids],
        "rename": ["new", "newer"],
        "undo": [],
        "export": ["verdicts"],
        "backup": [case.folder / "cli-copy"],
        "refit": [],
        "erase": [last, "--yes"],
        "prune": ["--older-than", 0, "--yes"],
    }.items():
        watch.time(feature, command(feature, *arguments))
    return watch


def http(case, cpu):
    """Bodies are encoded beforehand, as a client on another machine would do at no cost to this one."""
    folder = case.folder / "http"
    World.create(folder, kind=case.kind).close()
    bodies = [as_json({"items": case.json_values(batch)}) for batch in case.batches()]
    examples = as_json({"items": case.json_values(case.examples), "labels": case.labels})
    with Server(folder) as server:
        watch, post = Stopwatch(server.processor_seconds if cpu else time.perf_counter), poster(server)
        if case.kind in ("text", "image"):
            server.post("/embed", items=case.json_values(case.stream[:1]))
        watch.time("teach", lambda: post("/examples", examples))
        watch.time("recognize", lambda: [post("/recognize", body) for body in bodies])
        watch.time("ingest", lambda: [post("/items", body) for body in bodies], lambda: server.get("/alerts"))
        if case.rates_only:
            return dict(watch), peak_megabytes(server.process.pid)
        last, *ids = latest_ids(folder)
        for feature, call in {
            "status": lambda: server.get("/status"),
            "groups": lambda: server.get("/groups"),
            "questions": lambda: server.get("/questions"),
            "items": lambda: server.get("/items", limit=20),
            "explain": lambda: server.get(f"/explanations/{last}"),
            "label": lambda: server.post("/labels", item_ids=ids, name="new"),
            "rename": lambda: server.post("/classes/rename", old="new", new="newer"),
            "undo": lambda: server.post("/undo"),
            "export": server.feed,
            "backup": lambda: server.api.get("/backup").raise_for_status(),
            "refit": lambda: server.post("/refit"),
            "erase": lambda: server.post("/erase", item_ids=[last]),
            "prune": lambda: server.post("/prune", older_than=datetime.now(UTC).isoformat()),
        }.items():
            watch.time(feature, call)
        return dict(watch), peak_megabytes(server.process.pid)
