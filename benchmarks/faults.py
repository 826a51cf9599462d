"""Does anything acknowledged get lost or doubled? Run: python -m benchmarks.faults [--kills N] [--small-disk FOLDER]

Clients ingest, label, refit and read alerts at once, while a file and a Redis stream are fed and a webhook listens.
They send again only what was not acknowledged, and note what was. At the end the world must agree with the notes.
"""

import argparse
import itertools
import random
import re
import resource
import shutil
import sqlite3
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import httpx2
import numpy as np
import orjson

from benchmarks.brokers import Mosquitto, Redis
from benchmarks.processes import Server, Webhook, wait_until
from openworld import World

WIDTH = 16
TAUGHT = 3
ITEMS_PER_NEW_CLASS = 400  # then the stream brings another, so that alerts keep coming
LIFE_SECONDS = (0.05, 0.7)
MAX_BALLAST = 2**28  # --small-disk is filled to the last byte, so it had better be small


class Stream:
    """Vectors of the taught classes, a quarter of them from a class that keeps changing."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.numbers = itertools.count()

    def vector(self, class_number):
        centre = np.random.default_rng(class_number).normal(size=WIDTH) * 6
        return (centre + self.random.normal(size=WIDTH)).astype(np.float32).tolist()

    def take(self, most):
        """Items as {"item": ..., "metadata": {"n": a number that no other has, "class": ...}}."""
        rows = []
        for number in itertools.islice(self.numbers, self.random.integers(1, most + 1)):
            new = self.random.random() < 0.25
            class_number = TAUGHT + number // ITEMS_PER_NEW_CLASS if new else int(self.random.integers(TAUGHT))
            rows.append({"item": self.vector(class_number), "metadata": {"n": number, "class": class_number}})
        return rows


def taught_world(folder, stream, encoder=None):
    with World.create(folder, kind="vector", encoder=encoder) as world:
        classes = [number % TAUGHT for number in range(240)]
        world.teach([stream.vector(number) for number in classes], [f"class {number}" for number in classes])


def notified(webhook):
    """The ids of the alerts that its messages stand for."""
    spans = [re.search(r"alerts? (\d+)(?: to (\d+))?", message["title"]) for message in webhook.messages]
    return {number for span in spans for number in range(int(span[1]), int(span[2] or span[1]) + 1)}


class Trial:
    """One world, the clients' notes of what it acknowledged, and the check of one against the other."""

    def __init__(self, scratch, seed, folder=None, brokers=(), encoder=None):
        self.scratch, self.folder = Path(scratch), Path(folder or scratch) / "world"
        self.stream, self.random, self.brokers = Stream(seed), random.Random(seed), brokers
        self.file = self.scratch / "followed.jsonl"
        self.file.touch()
        self.webhook = Webhook()
        self.verdicts, self.vectors, self.labels, self.events, self.alerts = {}, {}, {}, {}, {}
        self.fed, self.unlabelled, self.unanswered = set(), [], None
        self.busy, self.refusals, self.surprises = set(), 0, []
        taught_world(self.folder, self.stream, encoder)

    def serve(self):
        sources = [str(self.file), *(broker.url("items") for broker in self.brokers)]
        return Server(self.folder, self.scratch / "server.log", sources=sources, notify=[self.webhook.url])

    def ingest(self, server):
        rows = self.unanswered = self.unanswered or self.stream.take(12)
        ids = [f"http-{row['metadata']['n']}" for row in rows]
        answer = server.post(
            "/items", items=[row["item"] for row in rows], ids=ids, metadata=[row["metadata"] for row in rows]
        )
        self.unanswered = None
        for row, verdict in zip(rows, answer["verdicts"], strict=True):
            self.verdicts[verdict["id"]], self.vectors[verdict["id"]] = verdict, row["item"]
            if row["metadata"]["class"] < TAUGHT:
                self.unlabelled.append((verdict["id"], f"class {row['metadata']['class']}"))

    def label(self, server):
        if self.unlabelled:
            item_id, name = self.unlabelled.pop()
            event = server.post("/labels", item_ids=[item_id], name=name, by=item_id)
            self.labels[item_id], self.events[event["id"]] = name, item_id

    def refit(self, server):
        server.post("/refit")

    def read_alerts(self, server):
        for alert in server.get("/alerts", after=max(self.alerts, default=0)):
            self.alerts[alert["id"]] = alert

    def feed(self):
        """Lines without ids for the file and Redis. MQTT messages need their own."""
        rows = self.stream.take(8)
        with self.file.open("ab") as file:
            file.writelines(orjson.dumps(row) + b"\n" for row in rows)
        self.fed.update(row["metadata"]["n"] for row in rows)
        for broker in self.brokers:
            rows = self.stream.take(8)
            if isinstance(broker, Mosquitto):
                rows = [{"id": f"mqtt-{row['metadata']['n']}", **row} for row in rows]
            with suppress(Exception):  # while the broker is down; then nothing was promised
                broker.send("items", map(orjson.dumps, rows))
                self.fed.update(row["metadata"]["n"] for row in rows)

    @contextmanager
    def clients(self, server):
        stop = threading.Event()

        def repeat(name, call, pause):
            while not stop.wait(self.random.uniform(0, 2 * pause)):
                self.busy.add(name)
                try:
                    call()
                except httpx2.TransportError:
                    return
                except httpx2.HTTPStatusError as error:
                    self.refusals += 1
                    if error.response.status_code != 503:
                        self.surprises.append(f"{name}: {error.response.status_code} {error.response.text}")
                finally:
                    self.busy.discard(name)

        jobs = {
            "ingest": (lambda: self.ingest(server), 0.015),
            "labelling": (lambda: self.label(server), 0.08),
            "refit": (lambda: self.refit(server), 0.15),
            "discovery": (lambda: self.read_alerts(server), 0.12),
            "feeding": (self.feed, 0.08),
        }
        threads = [threading.Thread(target=repeat, args=(name, *job)) for name, job in jobs.items()]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            stop.set()
            for thread in threads:
                thread.join()

    def progress(self, items=100, labels=1):
        """Waits until that many more items and labels have been acknowledged."""
        items, labels = items + len(self.verdicts), labels + len(self.labels)
        wait_until(lambda: len(self.verdicts) >= items and len(self.labels) >= labels, "progress")

    def check(self):
        """On a fresh server, once it has caught up."""
        with self.webhook, self.serve() as server:
            with suppress(TimeoutError):
                wait_until(lambda: self.fed <= {row["metadata"]["n"] for row in server.feed()})
            self.read_alerts(server)
            with suppress(TimeoutError):
                wait_until(lambda: self.alerts.keys() <= notified(self.webhook))
            rows = server.feed()
            alerts = {alert["id"]: alert for alert in server.get("/alerts", limit=10_000)}
            events = {
                event["id"]: event["by"] for event in server.get("/history", limit=10_000) if event["kind"] == "label"
            }
        with World.open(self.folder) as world:
            items = {item.id: item for item in world.items(ids=list(self.verdicts), limit=len(self.verdicts))}
        with closing(sqlite3.connect(self.folder / "world.db")) as database:
            assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert not self.surprises, self.surprises[:3]

        stored, by_id = Counter(row["metadata"]["n"] for row in rows), {row["id"]: row for row in rows}
        groups = Counter(alert["group_id"] for alert in alerts.values() if alert["kind"] == "new_class")
        lost = [
            *(self.fed - stored.keys()),
            *(id_ for id_, verdict in self.verdicts.items() if not verdict.items() <= by_id.get(id_, {}).items()),
            *(id_ for id_, item in items.items() if item.content.tolist() != self.vectors[id_]),
            *(id_ for id_, name in self.labels.items() if id_ not in items or items[id_].label != name),
            *(id_ for id_, by in self.events.items() if events.get(id_) != by),
            *(id_ for id_, alert in self.alerts.items() if alerts.get(id_) != alert),
            *(self.alerts.keys() - notified(self.webhook)),
        ]
        doubled = [key for counts in (stored, groups, Counter(events.values())) for key in counts if counts[key] > 1]
        return {
            "items": len(self.verdicts) + len(self.fed),
            "labels": len(self.labels),
            "alerts": len(self.alerts),
            "lost": len(lost),
            "doubled": len(doubled),
        }


def kills(scratch, count, seed=0, encoder=None):
    with Redis(Path(scratch, "redis")) as redis:
        trial, during = Trial(scratch, seed, brokers=[redis], encoder=encoder), Counter()
        with trial.serve() as server, trial.clients(server):
            trial.progress(ITEMS_PER_NEW_CLASS // 2)  # so that even a slow machine has something to lose
        for life in range(count):
            with trial.serve() as server, trial.clients(server):
                if life % 4:  # every fourth may die while it is still recovering from the last
                    trial.progress(1, labels=0)
                time.sleep(trial.random.uniform(*LIFE_SECONDS))
                during.update(trial.busy - {"feeding"})
                server.kill()
        moments = ", ".join(f"{times} during {name}" for name, times in during.most_common())
        return {"fault": f"{count} × kill -9 ({moments})", **trial.check()}


@contextmanager
def _no_room(server, small_disk):
    """Fills a small file system. Without one, forbids the server to write to any file, which needs no privileges."""
    if small_disk is None:
        limits = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (1, limits[1]))
        yield
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, limits)
        return
    with tempfile.TemporaryFile(dir=small_disk, buffering=0) as ballast:
        with suppress(OSError):
            while ballast.write(bytes(4096)):
                pass
        yield


def full_disk(scratch, seed=0, small_disk=None):
    trial = Trial(scratch, seed, small_disk)
    with trial.serve() as server, trial.clients(server):
        trial.progress()
        with _no_room(server, small_disk):
            wait_until(lambda: trial.refusals >= 30, "refusals")
            server.post("/recognize", items=[trial.stream.vector(0)])  # reading still works
        trial.progress()  # the same process, with no restart
    how = "a full file system" if small_disk else "a file size limit"
    return {"fault": f"Full disk ({how}; {trial.refusals} requests refused)", **trial.check()}


def broker_restarts(scratch, count, seed=0):
    with Redis(Path(scratch, "redis")) as redis, Mosquitto(Path(scratch, "mosquitto")) as mosquitto:
        trial = Trial(scratch, seed, brokers=[redis, mosquitto])
        with trial.serve() as server:
            wait_until(lambda: server.api.get(f"{server.url}/metrics").text.count('_up{worker="mqtt'), "a session")
            with trial.clients(server):
                for broker in [redis, mosquitto] * count:
                    trial.progress(30)
                    broker.stop()
                    broker.start()
            wait_until(lambda: trial.fed <= {row["metadata"]["n"] for row in server.feed()}, "reconnection")
        return {"fault": f"{count} × restart of Redis and of Mosquitto", **trial.check()}


def damaged_snapshot(scratch, seed=0):
    trial = Trial(scratch, seed)
    with trial.serve() as server:
        with trial.clients(server):
            trial.progress()
        probes = [trial.stream.vector(number % (TAUGHT + 1)) for number in range(200)]
        before = server.post("/recognize", items=probes)["verdicts"]
    with closing(sqlite3.connect(trial.folder / "world.db")) as database, database:
        for digest, data in database.execute("SELECT digest, data FROM parts").fetchall():
            damaged = bytearray(data)
            damaged[trial.random.randrange(len(data))] ^= 0xFF
            database.execute("UPDATE parts SET data = ? WHERE digest = ?", (bytes(damaged), digest))
    with trial.serve() as server:
        after = server.post("/recognize", items=probes)["verdicts"]
        with trial.clients(server):
            trial.progress()
    same = sum(old["label"] == new["label"] for old, new in zip(before, after, strict=True))
    return {
        "fault": f"Every snapshot part damaged ({same} of {len(probes)} labels as before)",
        "same": same / len(probes),
        **trial.check(),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--encoder", choices=["deep-svdd"], help="kill refits that train a network; much slower")
    parser.add_argument("--small-disk", type=Path, help="an empty, small file system to fill, such as a 64 MB tmpfs")
    options = parser.parse_args()
    if options.small_disk and shutil.disk_usage(options.small_disk).total > MAX_BALLAST:
        parser.error(f"--small-disk would be filled, so it must be under {MAX_BALLAST >> 20} MB")

    columns = ["fault", "items", "labels", "alerts", "lost", "doubled"]
    print("| Fault | Items acknowledged | Labels | Alerts | Lost | Stored twice |\n" + "| --- " * len(columns) + "|")
    failures = 0
    with ExitStack() as stack:

        def scratch(inside=None):
            return stack.enter_context(tempfile.TemporaryDirectory(dir=inside))

        for run in (
            lambda: kills(scratch(), options.kills, options.seed, options.encoder),
            lambda: full_disk(scratch(), options.seed, options.small_disk and scratch(options.small_disk)),
            lambda: broker_restarts(scratch(), 5, options.seed),
            lambda: damaged_snapshot(scratch(), options.seed),
        ):
            result = run()
            failures += result["lost"] + result["doubled"]
            print("| " + " | ".join(str(result[column]) for column in columns) + " |", flush=True)
    raise SystemExit(bool(failures))


if __name__ == "__main__":
    main()
