"""The recogniser with one mechanism off at a time: `python -m benchmarks.ablation.recognition FOLDER`."""

import argparse
import time
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits

from benchmarks import datasets
from benchmarks.markdown import print_table
from openworld import Recognizer, World
from openworld.recognition import Role
from openworld.recognition.cap.model import CapScorer

DRAWS = {10: 1200, 11: 3000}  # seeds, and the most examples taught with each
TESTED, SHOTS, NAMED, ENOUGH = 2500, 3, 6, 20
FIGURES = (
    "Unknowns let through",
    "Right",
    "Worst class's false alarms",
    "New classes right",
    "Old classes then",
    "µs an item",
    "ms to learn",
)


def setting(name, value):
    return patch(f"openworld.recognition.{name}", value)


def staying(self, home, vectors, ask=CapScorer._ask):
    matches, referred = ask(self, home, vectors)
    return matches, np.full_like(referred, -1)


VARIANTS = {
    "Nothing": nullcontext(),
    "Doubt": setting("cap.nonconformity._doubt", np.zeros_like),
    "Distance": setting("cap.nonconformity.USUAL_SPREADS", np.array([0.3, 1e6])),
    "Leniency for wide classes": setting("calibration.LEAST_RANK", np.inf),
    "Raising a small class's sum": setting("cap.kernel.BOOST", 0),
    "Shortening its distances": setting("cap.kernel.WIDENING", 0),
    "One solve up to 2,000 examples": setting("cap.layout.ONE_BLOCK_ROWS", 0),
    "Negatives from other blocks": setting("cap.training_set.FULL_ROWS", 0),
    "Visits to further blocks": setting("cap.model.MOST_VISITS", 1),
    "Referrals by negatives": setting("cap.model.CapScorer._ask", staying),
}


def load_sets(folder):
    """Vectors and labels. None of these chose the kernel's constants."""
    coil = datasets.load(folder, "coil20")
    sets = {"digits": load_digits(return_X_y=True), "coil20": (coil.items.reshape(len(coil.items), -1), coil.labels)}
    for name, kind in (("gas", "table"), ("kdd", "table"), ("reuters", "text")):
        items = pd.read_csv(folder / "streams" / name / "stream.csv.gz", keep_default_na=False).drop_duplicates()
        items = items.sample(frac=1, random_state=0)
        labels, items = items.pop("label").to_numpy(), items if kind == "table" else items["text"]
        with TemporaryDirectory() as path, World.create(path, kind=kind) as world:
            world.ingest(items[:500])  # fits a table's scales, without labels
            sets[name] = world.embed(items), labels
    rng = np.random.default_rng(0)
    centres, labels = rng.normal(rng.normal(size=(20, 64)).repeat(20, axis=0), 0.6), rng.integers(400, size=12_000)
    sets["400 Gaussians"] = rng.normal(centres[labels], rng.uniform(0.7, 1.2, (400, 1))[labels]), labels
    return {name: (np.asarray(vectors, np.float32), labels.astype(str)) for name, (vectors, labels) in sets.items()}


def trial(vectors, labels, seed):
    """Half the classes are taught, and then a few more from three examples each."""
    rng = np.random.default_rng(seed)
    names, counts = np.unique(labels, return_counts=True)
    known, others = np.array_split(rng.permutation(names[counts >= ENOUGH]), 2)
    tested, rest = np.split(rng.permutation(len(labels)), [min(TESTED, len(labels) // 2)])
    taught, truth = rest[np.isin(labels[rest], known)][: DRAWS[seed]], labels[tested]
    is_known, is_named = np.isin(truth, known), np.isin(truth, others[:NAMED])

    recognizer = Recognizer()
    recognizer.learn(vectors[taught], labels[taught])
    start, before = time.process_time(), recognizer.recognize(vectors[tested])
    seconds = (time.process_time() - start) / len(tested)
    shots = np.concatenate([rest[labels[rest] == name][:SHOTS] for name in others[:NAMED]])
    start = time.process_time()
    recognizer.learn(vectors[shots], labels[shots], roles=[Role.PICKED] * len(shots))
    learning = time.process_time() - start
    right_after = np.array(recognizer.recognize(vectors[tested]).labels) == truth

    alarms = pd.Series(before.p_values <= 0.05)[is_known].groupby(truth[is_known]).agg(["mean", "size"])
    return 100 * np.array(
        [
            np.mean(before.novelty[~is_known] <= np.quantile(before.novelty[is_known], 0.95)),
            np.mean((before.closest == truth)[is_known]),
            alarms["mean"][alarms["size"] >= ENOUGH].max(),
            pd.Series(right_after[is_named]).groupby(truth[is_named]).mean().mean(),
            right_after[is_known].mean(),
            1e4 * seconds,
            10 * learning,
        ]
    )


def table(sets):
    yield "Switched off", *FIGURES
    for name, switch in VARIANTS.items():
        with switch:
            figures = [trial(*data, seed) for data in sets.values() for seed in DRAWS]
        yield name, *np.nanmean(figures, axis=0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the data folder")
    print_table(table(load_sets(parser.parse_args().folder)))
