"""Whole commands, from the start of Python to its exit."""

import subprocess
import sys
import time
from statistics import median

import numpy as np

from benchmarks.interfaces.cases import as_json
from openworld import World

RUNS = 3
CLASSES, EXAMPLES, WIDTH, BATCH = 100, 5_000, 64, 10_000


def seconds(*arguments, stdin=b""):
    def run():
        started = time.perf_counter()
        command = [sys.executable, "-m", "openworld_services.cli", *map(str, arguments)]
        subprocess.run(command, input=stdin, capture_output=True, check=True)
        return time.perf_counter() - started

    return median(run() for _ in range(RUNS))


def on_world(folder, line):
    return seconds("status", folder), seconds("recognize", folder, "-", stdin=line)


def large_world(folder, items):
    """Builds it unless it is there, and returns one more item."""
    random = np.random.default_rng(0)
    centres = random.normal(size=(CLASSES + 5, WIDTH))

    def draw(classes):
        return (centres[classes] + random.normal(size=(len(classes), WIDTH))).astype("f4")

    if not World.exists(folder):
        with World.create(folder, kind="vector") as world:
            world.teach(draw(labels := np.arange(EXAMPLES) % CLASSES), labels)
            for _ in range(items // BATCH):
                world.ingest(draw(random.integers(len(centres), size=BATCH)))
            world.alerts()
    return as_json(draw([0])[0])
