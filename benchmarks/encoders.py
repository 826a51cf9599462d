"""How fast each encoder is, and how well a world taught one class tells the rest apart.

python -m benchmarks.encoders DATA_FOLDER [--full]
"""

import argparse
import importlib.util
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.datasets import load
from openworld import Recognizer, World
from openworld.encoders import codec_for, create_encoder, encoder_name

SEED = 0
RUNS = 4  # the first warms up
TEXTS, ROWS, PHOTOS = 1_000, 5_000, 40


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--full", action="store_true", help="all the one-class data, which takes about 15 minutes")
    arguments = parser.parse_args()
    print("| Encoder | Data | Fit on 5,000 rows, s | Items a second |\n| --- | --- | --- | --- |")
    text_speed(arguments.folder)
    other_speeds(arguments.folder)
    print("\n| One class taught | Taught / tested | Measure | Result |\n| --- | --- | --- | --- |")
    thyroid(arguments.folder)
    mnist(arguments.folder, *((6_000, 10_000) if arguments.full else (1_000, 2_000)))
    cifar10(arguments.folder, *((1_000, 3_000) if arguments.full else (100, 500)))


def text_speed(folder: Path) -> None:
    data = load(folder, "clinc150")
    rows = np.random.default_rng(SEED).permutation(data.train)[: RUNS * TEXTS]
    runs = [data.take(part) for part in np.split(rows, RUNS)]
    encoder = create_encoder("text", None, None)
    rivals = {"text": lambda texts: encoder.encode(codec_for("text").pack(texts).contents).vectors}
    if importlib.util.find_spec("sentence_transformers"):
        from sentence_transformers import SentenceTransformer

        rivals["sentence-transformers"] = SentenceTransformer(encoder_name("text", None), device="cpu").encode
    times = [[seconds(embed, texts) for embed in rivals.values()] for texts in runs][1:]
    for name, taken in zip(rivals, zip(*times, strict=True), strict=True):
        print(f"| {name} | CLINC150 | | {TEXTS / median(taken):,.0f} |", flush=True)


def other_speeds(folder: Path) -> None:
    rng = np.random.default_rng(SEED)
    speed("vector", None, "384 wide", rng.standard_normal((ROWS, 384), np.float32), None)
    for name, encoder in (("nsl_kdd", None), ("cwru", None), ("mnist", "deep-svdd"), ("cifar10", "deep-svdd")):
        data = load(folder, name)
        rows = rng.permutation(len(data.labels))[:ROWS]
        speed(data.kind, encoder, name, data.take(rows), data.labels[rows].tolist())
    speed("image", None, "cifar10", data.take(rows[:PHOTOS]), None)


def speed(kind: str, choice: str | None, name: str, items: Any, labels: list[str] | None) -> None:
    codec, start = codec_for(kind), time.perf_counter()
    encoder, _ = create_encoder(kind, choice, None).fit(codec.pack(items).contents, labels)
    fitting = f"{time.perf_counter() - start:.1f}" if labels else ""
    times = [seconds(lambda batch: encoder.encode(codec.pack(batch).contents), items) for _ in range(RUNS)][1:]
    title = f"{kind}, {encoder_name(kind, choice)}"
    print(f"| {title} | {name} | {fitting} | {len(items) / median(times):,.0f} |", flush=True)


def thyroid(folder: Path) -> None:
    """GOAD's protocol: teach the first half of the normal rows, and flag as many as there are anomalies."""
    arrays = np.load(folder / "thyroid" / "data.npz")
    table, anomalous = pd.DataFrame(arrays["X"]), arrays["y"].ravel() == 1
    normal = np.flatnonzero(~anomalous)
    taught = normal[: len(normal) // 2]
    tested = np.setdiff1d(np.arange(len(table)), taught)
    novelty, truth = novelty_in_world("table", None, table.iloc[taught], table.iloc[tested]), anomalous[tested]
    f1 = truth[np.argsort(-novelty, kind="stable")[: truth.sum()]].mean()
    result = f"{100 * f1:.1f} / {100 * roc_auc_score(truth, novelty):.1f}"
    print(f"| Thyroid, table | {len(taught):,} / {len(tested):,} | F1 / AUC | {result} |", flush=True)


def mnist(folder: Path, taught: int, tested: int) -> None:
    data = load(folder, "mnist")
    test = np.random.default_rng(SEED).permutation(data.test)[:tested]
    aucs = []
    for digit in np.unique(data.labels):
        examples = data.take(data.train[data.labels[data.train] == digit][:taught])
        novelty = novelty_in_world("image", "deep-svdd", examples, data.take(test))
        aucs.append(roc_auc_score(data.labels[test] != digit, novelty))
    print(f"| MNIST, deep-svdd | {taught:,} / {tested:,} | mean AUC | {100 * np.mean(aucs):.1f} |", flush=True)


def cifar10(folder: Path, taught: int, tested: int) -> None:
    """A pretrained encoder learns nothing, so the test photos are embedded once for all ten classes."""
    data, encoder = load(folder, "cifar10"), create_encoder("image", None, None)

    def embed(rows: np.ndarray) -> np.ndarray:
        return encoder.encode(codec_for("image").pack(data.take(rows)).contents).vectors

    test = np.random.default_rng(SEED).permutation(data.test)[:tested]
    queries, aucs = embed(test), []
    for name in np.unique(data.labels):
        examples, recognizer = embed(data.train[data.labels[data.train] == name][:taught]), Recognizer()
        recognizer.learn(examples, ["normal"] * len(examples))
        aucs.append(roc_auc_score(data.labels[test] != name, recognizer.recognize(queries).novelty))
    print(f"| CIFAR-10, DINOv2 | {taught:,} / {tested:,} | mean AUC | {100 * np.mean(aucs):.1f} |", flush=True)


def novelty_in_world(kind: str, encoder: str | None, examples: Any, queries: Any) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder, World.create(Path(folder), kind=kind, encoder=encoder) as world:
        world.teach(examples, ["normal"] * len(examples))
        return world.recognize(queries).novelty


def seconds(work: Callable[[Any], object], items: Any) -> float:
    start = time.perf_counter()
    work(items)
    return time.perf_counter() - start


if __name__ == "__main__":
    main()
