"""Times the loop through the library and through the CLI, at a usual size and at ten times it.

    python -m benchmarks.loop [DATA_FOLDER]

Vectors are synthetic. With a data folder, NSL-KDD and BANKING77 follow. Each step runs in a process of its own.
The library's time is that of the calls alone, on items already in memory. The CLI's is the whole command's:
starting Python, opening the world, reading the file and printing the verdicts. The last column takes out
what a command costs before its first item, which is timed as `history`.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

STEPS = ("teach", "recognize", "ingest", "label")
USUAL = {"vector": (500, 10_000), "table": (300, 5000), "text": (150, 500)}  # examples, streamed items
SETS = {"table": "nsl_kdd", "text": "banking77"}
CLASSES, WIDTH = 20, 384
BATCH = 2000
LABELLED = 20


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float


def write_files(folder: Path, data: Path | None, kind: str, examples: int, streamed: int) -> None:
    rng = np.random.default_rng(0)
    if kind == "vector":
        labels = rng.integers(CLASSES, size=examples + streamed)
        vectors = (rng.normal(size=(CLASSES, WIDTH))[labels] + rng.normal(size=(len(labels), WIDTH))).astype("float32")
        np.save(folder / "teach.npy", vectors[:examples])
        np.save(folder / "labels.npy", labels[:examples])
        np.save(folder / "stream.npy", vectors[examples:])
        return
    import pandas as pd

    from benchmarks.datasets import load

    found = load(data, SETS[kind])
    for name, rows in (
        ("teach", rng.choice(found.train, examples, False)),
        ("stream", rng.choice(found.test, streamed)),
    ):
        frame = pd.DataFrame({"text": found.take(rows)}) if kind == "text" else found.take(rows)
        (frame.assign(label=found.labels[rows]) if name == "teach" else frame).to_csv(
            folder / f"{name}.csv", index=False
        )


def library_step(folder: Path, kind: str, step: str, clock) -> float:
    from openworld import World

    name = "teach" if step == "teach" else "stream"
    if kind == "vector":
        items, labels = np.load(folder / f"{name}.npy"), np.load(folder / "labels.npy")
    else:
        import pandas as pd

        items = pd.read_csv(folder / f"{name}.csv", keep_default_na=False)
        labels = items.pop("label") if step == "teach" else None
        items = items["text"].tolist() if kind == "text" else items
    with World.create(folder / "library", kind=kind) if step == "teach" else World.open(folder / "library") as world:
        ids = [item.id for item in world.items(limit=LABELLED)]
        start = clock()
        if step == "teach":
            world.teach(items, labels)
        elif step == "label":
            world.label(ids, "new")
        else:
            for at in range(0, len(items), BATCH):
                getattr(world, step)(items[at : at + BATCH])
        return clock() - start


def cli_arguments(folder: Path, kind: str, step: str) -> list:
    world, suffix = folder / "cli", "npy" if kind == "vector" else "csv"
    if step == "teach":
        labels = ["--labels", folder / "labels.npy"] if kind == "vector" else []
        return ["init", world, "--from", folder / f"teach.{suffix}", *labels]
    if step == "label":
        with (folder / "ingest.out").open() as verdicts:
            return ["label", world, "new", *(json.loads(next(verdicts))["id"] for _ in range(LABELLED))]
    return [step, world, folder / f"stream.{suffix}"]


def run(arguments: list, output: Path, cpu: bool) -> Cost:
    with output.open("wb") as out, tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        child = subprocess.Popen([sys.executable, "-m", *map(str, arguments)], stdout=out, stderr=errors)
        _, status, usage = os.wait4(child.pid, 0)
        seconds, child.returncode = time.perf_counter() - start, status
        if status:
            errors.seek(0)
            raise SystemExit(errors.read().decode())
    kilobytes = usage.ru_maxrss / (1024 if sys.platform == "darwin" else 1)
    return Cost(usage.ru_utime + usage.ru_stime if cpu else seconds, kilobytes / 1024)


def measure(options: argparse.Namespace, kind: str, scale: int) -> None:
    examples, streamed = (scale * size for size in USUAL[kind])
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        # Even the files are written by a child, since a child's peak memory starts from its parent's.
        worker = ["benchmarks.loop", *filter(None, [options.data, options.cpu and "--cpu"]), "--worker", folder, kind]
        run([*worker, f"files:{examples}:{streamed}"], folder / "files.out", options.cpu)
        for step, items in zip(STEPS, (examples, streamed, streamed, LABELLED), strict=True):
            library = run([*worker, step], folder / "seconds.out", options.cpu)
            seconds = float((folder / "seconds.out").read_text())
            cli = run(
                ["openworld_services.cli", *cli_arguments(folder, kind, step)], folder / f"{step}.out", options.cpu
            )
            if step == "teach":
                start_up = run(["openworld_services.cli", "history", folder / "cli"], folder / "start.out", options.cpu)
            streaming = f"{seconds / (cli.seconds - start_up.seconds):.0%}" if items == streamed else ""
            print(
                f"| {kind} | {step} | {items:,} | {seconds:.2f} | {library.megabytes:.0f} "
                f"| {cli.seconds:.2f} | {cli.megabytes:.0f} | {seconds / cli.seconds:.0%} | {streaming} |",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="?", type=Path, metavar="DATA_FOLDER")
    parser.add_argument("--kind", choices=USUAL, help="only this kind")
    parser.add_argument("--cpu", action="store_true", help="count processor time, for a busy machine")
    parser.add_argument("--worker", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        folder, kind, step = options.worker
        if step in STEPS:
            print(library_step(Path(folder), kind, step, time.process_time if options.cpu else time.perf_counter))
        else:
            write_files(Path(folder), options.data, kind, *map(int, step.split(":")[1:]))
        return
    if options.kind in SETS and not options.data:
        parser.error(f"--kind {options.kind} needs a data folder that holds {SETS[options.kind]}")
    print("| Kind | Step | Items | Library, s | Library, MB | CLI, s | CLI, MB | CLI's share | Less start-up |")
    print("| --- | --- | ---: | ---: | ---: | ---: | ---: | ---: | ---: |")
    for kind in [options.kind] if options.kind else USUAL if options.data else ["vector"]:
        for scale in (1, 10):
            measure(options, kind, scale)


if __name__ == "__main__":
    main()
