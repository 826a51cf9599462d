"""A log world's recognition and durable ingest, beside Drain3 mining the same lines in memory.

pip install --target drain drain3  # its pins are old, so keep it out of the environment
PYTHONPATH=drain python -m benchmarks.logs [--lines N] [--log FILE] [--cpu]
PYTHONPATH=drain python -m benchmarks.logs --alerts CSV...  # how well each announces new templates
"""

import argparse
import random
import resource
import string
import time
from collections import Counter
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks import log_lines
from benchmarks.markdown import print_table
from openworld import World

BATCH, TAUGHT, REPORTS = 2000, 1000, 5
THRESHOLDS = (0.4, 0.6, 0.7, 0.8, 0.9)
# Drain3 is quick with these and its default threshold. With a higher one, or ids left in, it makes far more clusters.
MASKS = [r"\b(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)\b", r"\b\w*?\d\w*"]


def batches(lines):
    """Endless. Each shuffles the digits, so that no line comes twice."""
    rng, source = random.Random(0), cycle(lines)
    while True:
        digits = str.maketrans(string.digits, "".join(rng.sample(string.digits, 10)))
        yield [line.translate(digits) for line in islice(source, BATCH)]


def new_miner(threshold=0.4):
    from drain3 import TemplateMiner
    from drain3.masking import MaskingInstruction
    from drain3.template_miner_config import TemplateMinerConfig

    config = TemplateMinerConfig()
    config.masking_instructions = [MaskingInstruction(mask, "*") for mask in MASKS]
    config.drain_sim_th = threshold
    return TemplateMiner(config=config)


def race(world, lines, total, clock):
    miner = new_miner()
    runners = {
        "drain": lambda batch: [miner.add_log_message(line) for line in batch],
        "ingest": world.ingest,  # which runs discovery too, every 8,000 lines
        "recognize": world.recognize,
    }
    world.teach(lines[:TAUGHT], ["usual"] * TAUGHT)
    runners["drain"](lines[:TAUGHT])
    yield "Lines", "Drain3, lines/s", "ingest", "× Drain3", "recognize", "× Drain3", "Peak memory, MB", "Alerts"
    source, rounds = batches(lines), max(1, total // REPORTS // BATCH)
    for report in range(1, REPORTS + 1):
        seconds = Counter()
        for batch in islice(source, rounds):
            for name, run in runners.items():
                start = clock()
                run(batch)
                seconds[name] += clock() - start
        drain, ingest, recognize = (rounds * BATCH / seconds[name] for name in runners)
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        speeds = f"{drain:,.0f}", f"{ingest:,.0f}", ingest / drain, f"{recognize:,.0f}", recognize / drain
        yield f"{report * rounds * BATCH:,}", *speeds, megabytes, world.alert_count()


def announcements(files):
    """The first half of each log is usual. Only the first alert about a template that it lacks is right."""
    yield "Log", "New templates", "F1", "Drain3 at its best threshold", "Usual lines called unknown, %"
    for file in files:
        table = pd.read_csv(file, keep_default_na=False)
        lines, labels, half = table["line"].tolist(), table["label"], len(table) // 2
        new = set(labels[half:]) - set(labels[:half])
        with TemporaryDirectory() as scratch, World.create(Path(scratch) / "world", kind="log") as world:
            world.teach(lines[:half], ["usual"] * half)
            verdicts = world.ingest(lines[half:], ids=range(half, len(lines))).labels
            announced = [[min(map(int, alert.item_ids)) for alert in world.alerts()]]
        for miner in map(new_miner, THRESHOLDS):
            changes = [miner.add_log_message(line)["change_type"] for line in lines]
            announced.append([row for row in range(half, len(lines)) if changes[row] == "cluster_created"])
        unknown = [said is None for said, true in zip(verdicts, labels[half:], strict=True) if true not in new]
        ours, *theirs = (200 * len(new & set(labels[rows])) / (len(new) + len(rows)) for rows in announced)
        yield file.parent.name, len(new), ours, max(theirs), 100 * sum(unknown) / len(unknown)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=1_000_000)
    parser.add_argument("--log", type=Path, help="repeat this file, and not the invented syslog")
    parser.add_argument("--cpu", action="store_true", help="count processor time, which leaves out waits for the disk")
    parser.add_argument("--alerts", type=Path, nargs="+", metavar="CSV", help="with the columns line and label")
    options = parser.parse_args()
    if options.alerts:
        print_table(announcements(options.alerts))
        return
    if options.log:
        lines = [line for line in options.log.read_text(errors="replace").splitlines() if line.strip()]
    else:
        lines = log_lines.lines(TAUGHT, form="syslog")
        lines += log_lines.lines(50_000, log_lines.USUAL + log_lines.NEW, "syslog", seed=1)
    with TemporaryDirectory() as scratch, World.create(Path(scratch) / "world", kind="log") as world:
        print_table(race(world, lines, options.lines, time.process_time if options.cpu else time.perf_counter))


if __name__ == "__main__":
    main()
