"""Vectors over HTTP, beside the library. Run: python -m benchmarks.service [--items N]

Every run starts from a copy of one vector world, and ends when its items are durable and discovery has seen them.
Requests are encoded beforehand, as a client on another machine would do at no cost to this one.
"""

import argparse
import base64
import os
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from benchmarks.interfaces.cases import as_json
from benchmarks.processes import Server, poster
from openworld import World

CLASSES, EXAMPLES = 20, 100  # examples per class
HTTP_WIDTH = 384  # a sentence embedding
BATCH = 1_000
SINGLES_PER_SECOND, SINGLES_SECONDS = 200, 10


class Bench:
    def __init__(self, scratch, width, count):
        self.scratch, self.width = Path(scratch), width
        self.random = np.random.default_rng(0)
        self.vectors = self.draw(self.random.integers(CLASSES + 1, size=count))  # one class is new
        classes = np.arange(CLASSES * EXAMPLES) % CLASSES
        self.taught = self.scratch / f"taught-{width}"
        with World.create(self.taught, kind="vector") as world:
            world.teach(self.draw(classes), classes.tolist())

    def draw(self, classes):
        centres = np.random.default_rng(1).normal(size=(100, self.width))
        return (centres[classes] + self.random.normal(size=(len(classes), self.width))).astype(np.float32)

    @contextmanager
    def folder(self):
        with tempfile.TemporaryDirectory(dir=self.scratch) as scratch:
            yield shutil.copytree(self.taught, Path(scratch, "world"))

    def batches(self):
        return [self.vectors[start : start + BATCH] for start in range(0, len(self.vectors), BATCH)]

    def library(self):
        with self.folder() as folder, World.open(folder) as world:
            world.recognize(self.vectors[:1])
            started = time.perf_counter()
            for batch in self.batches():
                world.ingest(batch)
            world.alerts()
            return len(self.vectors) / (time.perf_counter() - started)

    def http(self, encode, clients):
        bodies = [as_json({"items": encode(batch)}) for batch in self.batches()]
        with self.folder() as folder, Server(folder) as server, ThreadPoolExecutor(clients) as pool:
            post = poster(server)
            post("/recognize", as_json({"items": self.vectors[:1]}))
            started = time.perf_counter()
            list(pool.map(lambda body: post("/items", body), bodies))
            server.get("/alerts")
            rate = len(self.vectors) / (time.perf_counter() - started)
            assert (server.get("/status")["items"], server.get("/status")["bad"]) == (len(self.vectors), 0)
            return rate

    def latencies(self, learning):
        """Milliseconds from when each request was due, so that a stall counts against all that it delays."""
        bodies = [as_json({"items": [vector]}) for vector in self.vectors[: SINGLES_PER_SECOND * SINGLES_SECONDS]]
        with self.folder() as folder, Server(folder) as server, ThreadPoolExecutor(32) as pool:
            post = poster(server)
            lessons = [server.post("/items", items=self.draw([50 + n] * 50).tolist()) for n in range(SINGLES_SECONDS)]
            server.get("/alerts")

            os.sync()  # or the disk is still busy with the run before

            def send(body, due):
                post("/items", body)
                return (time.perf_counter() - due) * 1000

            started, answers, labelled = time.perf_counter(), [], []
            for number, body in enumerate(bodies):
                due = started + number / SINGLES_PER_SECOND
                time.sleep(max(0, due - time.perf_counter()))
                answers.append(pool.submit(send, body, due))
                if learning and number % SINGLES_PER_SECOND == 0:
                    label = {"item_ids": [row["id"] for row in lessons.pop()["verdicts"]], "name": f"new {number}"}
                    labelled.append(pool.submit(post, "/labels", as_json(label)))
            for answer in labelled:
                answer.result()
            return [answer.result() for answer in answers]


def as_base64(batch):
    return [base64.b64encode(vector).decode() for vector in batch]


def table(*columns):
    print("\n| " + " | ".join(columns) + " |\n" + "| --- " * len(columns) + "|")
    return lambda *cells: print("| " + " | ".join(cells) + " |", flush=True)


def report_http(bench):
    row = table(f"Batches of {BATCH:,} × {bench.width}", "Items/s", "Share of the library")
    library = bench.library()
    runs = {"Library": library}
    for name, encode in {"JSON numbers": lambda batch: batch, "base64": as_base64}.items():
        runs |= {f"HTTP, {name}, {clients} at a time": bench.http(encode, clients) for clients in (1, 3)}
    for name, rate in runs.items():
        row(name, f"{rate:,.0f}", f"{rate / library:.0%}")

    row = table(f"Single items at {SINGLES_PER_SECOND} a second", "p50, ms", "p99, ms", "Slowest, ms")
    for name, learning in {"Steady": False, "A new class learned each second": True}.items():
        row(name, *(f"{value:.1f}" for value in np.percentile(bench.latencies(learning), [50, 99, 100])))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=30_000)
    count = parser.parse_args().items
    with tempfile.TemporaryDirectory() as scratch:
        report_http(Bench(scratch, HTTP_WIDTH, count))


if __name__ == "__main__":
    main()
