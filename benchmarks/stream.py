"""Durable ingest beside a bare script, and what a million unlabelled items do to a world.

python -m benchmarks.stream DATA_FOLDER [--items N] [--only race|long]
"""

import argparse
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import faiss
import numpy as np

from benchmarks import datasets
from benchmarks.markdown import print_table
from openworld import World

BATCH = 1000
ROUNDS, BATCHES_A_ROUND = 4, 12  # the first round warms up
HELD_BACK = 5  # classes, so that discovery has work to do
WIDTH, CLASSES, EXAMPLES = 96, 200, 25
NOISE, RARE = 0.1, 0.002  # shares of the long stream; the rare class begins half way
WORST_LAG = 3999  # items that a read can find waiting for discovery


def timed(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def race(data_folder, scratch):
    """Both get the same vectors. The script finds the nearest example and commits; the world also discovers."""
    data, rng = datasets.load(data_folder, "clinc150"), np.random.default_rng(0)
    with World.create(scratch / "text", kind="text") as texts:
        everything = texts.embed(data.items.tolist())
    taught = data.train[~np.isin(data.labels[data.train], np.unique(data.labels[data.train])[::30][:HELD_BACK])]
    yield "Width", "openworld, items/s", "FAISS and SQLite, items/s", "Times as fast", "Alerts"
    for width in (everything.shape[1], everything.shape[1] // 2):
        vectors = np.ascontiguousarray(everything[:, :width])
        with (
            World.create(scratch / f"world{width}", kind="vector") as world,
            closing(sqlite3.connect(scratch / f"bare{width}.db")) as bare,
        ):
            world.teach(vectors[taught], data.labels[taught])
            index = faiss.IndexFlatL2(width)
            index.add(vectors[taught])
            bare.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE t (id UNIQUE, v, n, d);")
            ours, theirs = [], []
            for turn in range(ROUNDS):
                rows = rng.choice(data.test[data.labels[data.test] != "oos"], (BATCHES_A_ROUND, BATCH))
                items = vectors[rows] + rng.normal(0, 0.05 * vectors.std(), (*rows.shape, width)).astype("f4")
                batches = [([f"{turn}.{b}.{i}" for i in range(BATCH)], batch) for b, batch in enumerate(items)]
                ours.append(timed(feed_world, world, batches))
                theirs.append(timed(feed_script, index, bare, batches))
            rates = [BATCH * BATCHES_A_ROUND / median(times[1:]) for times in (ours, theirs)]
            yield width, *(f"{rate:,.0f}" for rate in rates), f"{rates[0] / rates[1]:.2f}", len(world.alerts())


def feed_world(world, batches):
    for ids, vectors in batches:
        world.ingest(vectors, ids=ids)
    world.alerts()


def feed_script(index, database, batches):
    for ids, vectors in batches:
        distances, nearest = (found.ravel().tolist() for found in index.search(vectors, 1))
        with database:
            rows = zip(ids, map(np.ndarray.tobytes, vectors), nearest, distances, strict=True)
            database.executemany("INSERT INTO t VALUES (?, ?, ?, ?)", rows)


def long_stream(count, scratch):
    rng = np.random.default_rng(0)
    centres, rare = rng.normal(size=(CLASSES + 1, WIDTH)), set()

    def draw(size, rare_share):
        classes = np.where(rng.random(size) < rare_share, CLASSES, rng.integers(CLASSES, size=size))
        vectors = centres[classes] + rng.normal(size=(size, WIDTH))
        noisy = (rng.random(size) < NOISE) & (classes < CLASSES)
        vectors[noisy] = rng.normal(0, 1.6, (noisy.sum(), WIDTH))
        return vectors.astype("f4"), classes == CLASSES

    with World.create(scratch / "long", kind="vector") as world:
        classes = np.repeat(np.arange(CLASSES), EXAMPLES)
        world.teach(centres[classes] + rng.normal(size=(len(classes), WIDTH)), classes)
        yield "Items", "Items/s", "Memory, MB", "Alerts for the rare class", "Other new-class alerts", "Drift alerts"
        for fifth in range(5):
            seconds = 0
            for batch in range(count // 5 // BATCH):
                vectors, is_rare = draw(BATCH, RARE * (fifth * count // 5 + batch * BATCH >= count / 2))
                start = time.perf_counter()
                ids = world.ingest(vectors).ids
                seconds += time.perf_counter() - start
                rare.update(np.array(ids)[is_rare].tolist())
            alerts = world.alerts()
            news = [np.isin(alert.item_ids, [*rare]).mean() >= 0.7 for alert in alerts if alert.kind == "new_class"]
            status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
            sizes = f"{(fifth + 1) * count // 5:,}", f"{count / 5 / seconds:,.0f}", int(status["VmRSS"][:-2]) // 1000
            yield *sizes, sum(news), len(news) - sum(news), len(alerts) - len(news)
        print()
        print_table(reads(world, lambda: world.ingest(draw(WORST_LAG, RARE)[0])))


def reads(world, ingest):
    yield "Call", "Up to date, ms", f"Slowest of five, with {WORST_LAG:,} items to look at, ms"
    for read in (world.alerts, world.groups, world.questions):
        behind = []
        for _ in range(5):
            ingest()
            behind.append(timed(read))
        yield f"`{read.__name__}()`", 1000 * timed(read), 1000 * max(behind)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="DATA_FOLDER")
    parser.add_argument("--items", type=int, default=1_000_000, help="in the long stream")
    parser.add_argument("--only", choices=("race", "long"))
    arguments = parser.parse_args()
    with TemporaryDirectory(dir=".") as scratch:  # the system's may be in memory, where a commit costs nothing
        if arguments.only != "race":
            print_table(long_stream(arguments.items, Path(scratch)))
        if arguments.only != "long":
            print_table(race(arguments.folder, Path(scratch)))


if __name__ == "__main__":
    main()
