"""GOAD with the paper's settings for each table, and with a small CNN on Fashion-MNIST."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.oneclass.protocol import Labelled, first_half_of_normals, task, with_mean
from openworld.oneclass import GOAD

SMALL_TABLE = {"transformations": 256, "projection": 32, "widths": (8,), "epochs": 1}
KDD = {"transformations": 64, "projection": 64, "widths": (32,) * 5, "epochs": 25}
KDD_REVERSED = {"transformations": 256, "projection": 128, "widths": (128,) * 5, "epochs": 5}
KDD_SAMPLE, KDD_REVERSED_ATTACKS = 10_000, 24_319
FASHION_FOLDER = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist
PAPER_FASHION_FIRST_THREE = 94.5


def tables(folder):
    yield "Set", "F1", "Paper", "AUC", "Runs"
    yield _row("Arrhythmia", 52.0, [first_half_of_normals(folder, "arrhythmia")] * 20, SMALL_TABLE)
    yield _row("Thyroid", 74.5, [first_half_of_normals(folder, "thyroid")] * 20, SMALL_TABLE)
    flows = pd.read_csv(folder / "kdd99" / "data.csv.gz")
    is_attack = (flows.pop("label") != "normal").to_numpy()
    rows = pd.get_dummies(flows).to_numpy(np.float32)
    attacks, traffic = rows[is_attack], rows[~is_attack]
    yield _row("KDD", 98.4, [_sampled(attacks, traffic, len(traffic), seed) for seed in range(3)], KDD)
    yield _row("KDDRev", 98.9, [_sampled(traffic, attacks, KDD_REVERSED_ATTACKS, 0)], KDD_REVERSED)


def fashion(_folder):
    data = load_fashion()

    def row(label, name):
        one_class = data.one_against_rest(label, most_train=3000, most_anomalies=1000)
        return name, one_class.auc(one_class.scores(GOAD(epochs=1, random_state=0)))

    yield "Class", "AUC"
    yield from with_mean(row(label, name) for label, name in enumerate(("T-shirt", "trouser", "pullover")))
    yield "Paper, mean of these", PAPER_FASHION_FIRST_THREE


def load_fashion():
    def read(name, header):
        return np.frombuffer(
            gzip.decompress((FASHION_FOLDER / f"{name}-ubyte.gz").read_bytes()), np.uint8, offset=header
        )

    def part(name):
        return read(f"{name}-images-idx3", 16).reshape(-1, 28, 28), read(f"{name}-labels-idx1", 8).astype(str)

    return Labelled(*part("train"), *part("t10k"))


def _row(name, paper, tasks, settings):
    """ε is 0, the default of the authors' script for tables."""
    runs = [(each, each.scores(GOAD(**settings, epsilon=0, random_state=seed))) for seed, each in enumerate(tasks)]
    f1 = [each.f1(scores) for each, scores in runs]
    spread = f" ± {np.std(f1):.1f}" if len(f1) > 1 else ""
    return name, f"{np.mean(f1):.1f}{spread}", paper, np.mean([each.auc(scores) for each, scores in runs]), len(runs)


def _sampled(normal, anomalies, anomalies_in_paper, seed):
    """The paper trains on half the normal rows and tests on the rest. This keeps its share of anomalies in test."""
    rng = np.random.default_rng(seed)
    train, test = np.split(rng.choice(normal, 2 * KDD_SAMPLE, replace=False), 2)
    return task(train, test, rng.choice(anomalies, 2 * KDD_SAMPLE * anomalies_in_paper // len(normal), replace=False))
