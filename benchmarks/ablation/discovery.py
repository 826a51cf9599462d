"""What each rule of grouping and alerts buys: the same streams, with one rule switched off at a time.

    python -m benchmarks.ablation.discovery DATA_FOLDER [--sets NAME ...] [--seeds N ...]

Each set is encoded and scored once, and only discovery is run again.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import numpy as np
from river.datasets import ImageSegments
from sklearn.datasets import load_digits

from benchmarks.ablation.replay import Scored, Stream, split, streams, tally
from benchmarks.discovery import load_sample
from benchmarks.markdown import print_table
from openworld.discovery.columns import Examples
from openworld.evaluation.sample import Choices, draw_sample
from openworld.readers import Record

SETS = ("stackoverflow20", "nsl_kdd", "cwru", "coil20", "digits", "segments")
MAX_ITEMS = 8000

# For each rule, the values within `openworld.discovery` that switch it off.
RULES: dict[str, dict[str, object]] = {
    "Nothing": {},
    "The lower bar of a first look": {"scan.is_first_look": lambda *_: False},
    "Copies count a quarter": {"clusters.COPY_WEIGHT": 1},
    "A ball on a reported group joins it": {"clusters.TAKEN": 1},
    "A ball ends at a gap": {"clusters.GAP": 1e9},
    "A core must be coherent": {"clusters.COHERENCE": 0},
    "A group has a reach": {"grouping.REACH": 1e9},
    "A group splits at a valley": {"grouping.SPLIT_WIDTH": 1e9, "partition.SEPARATION": 1e9},
    "Flat groups need a deeper valley": {"partition.SEPARATION_IF_FLAT": 0},
    "No alert beside an earlier one": {"triage.NEARER": -np.inf},
    "A group needs two unknown items": {"clusters.MIN_STRANGE": 0},
    "A plain neighbour continues a group": {"grouping.Grouping.continues": lambda *_: False},
    "A valley needs closed parts": {"partition.MAX_LEAK": 1},
}


def encoded(folder: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Vectors from the encoder as it is without labels, and the labels."""
    if name == "digits":
        pixels, numbers = load_digits(return_X_y=True)
        return pixels.astype(np.float32), numbers.astype(str).astype(object)
    if name == "segments":
        sample = draw_sample((Record(*row) for row in ImageSegments()), Choices("table"))
    else:
        sample = load_sample(folder, name, 0, MAX_ITEMS)
    return sample.vectors, sample.labels


def scored_streams(vectors: np.ndarray, labels: np.ndarray, seed: int) -> Iterator[Stream]:
    new, taught, streamed = split(labels, seed)
    examples = Examples(taught, vectors[taught], labels[taught])
    return streams(Scored.of(examples, new, labels[streamed], vectors[streamed]), seed)


def rows(played: list[Stream]) -> Iterator[tuple[object, ...]]:
    yield "Without", "Announced, %", "Items before the alert", "Repeats, %", "Mixed or false", "Purity, %", "Grouped, %"
    for rule, values in RULES.items():
        with ExitStack() as stack:
            for name, value in values.items():
                stack.enter_context(patch(f"openworld.discovery.{name}", value))
            by_kind = tally(played)
        total = sum(by_kind.values(), Counter[str]())
        yield (
            rule,
            100 * total["announced"] / total["classes"],
            by_kind["stream"]["delay"] / by_kind["stream"]["announced"],
            100 * total["repeats"] / total["classes"],
            total["wrong"],
            100 * total["grouped rightly"] / total["grouped"],
            100 * total["grouped rightly"] / total["new items"],
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="DATA_FOLDER")
    parser.add_argument("--sets", nargs="+", default=SETS, metavar="NAME")
    parser.add_argument("--seeds", nargs="+", type=int, default=[30], metavar="N")
    arguments = parser.parse_args()
    sets = [encoded(arguments.folder, name) for name in arguments.sets]
    print_table(rows([stream for one in sets for seed in arguments.seeds for stream in scored_streams(*one, seed)]))


if __name__ == "__main__":
    main()
