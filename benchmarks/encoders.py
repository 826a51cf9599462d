"""How fast each encoder is: `python -m benchmarks.encoders DATA_FOLDER`."""

import argparse
import importlib.util
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from benchmarks.datasets import load
from openworld.encoders import codec_for, create_encoder, encoder_name
from openworld.encoders.choices import ENGLISH

SEED = 0
RUNS = 4  # the first warms up
TEXTS, ROWS, PHOTOS = 1_000, 5_000, 40


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    print("| Encoder | Data | Fit on 5,000 rows, s | Items a second |\n| --- | --- | --- | --- |")
    text_speed(arguments.folder)
    other_speeds(arguments.folder)


def text_speed(folder: Path) -> None:
    data = load(folder, "clinc150")
    rows = np.random.default_rng(SEED).permutation(data.train)[: RUNS * TEXTS]
    runs = [data.take(part) for part in np.split(rows, RUNS)]
    encoder = create_encoder("text", None, None)
    rivals = {"text": lambda texts: encoder.encode(codec_for("text").pack(texts).contents).vectors}
    if importlib.util.find_spec("sentence_transformers"):
        from sentence_transformers import SentenceTransformer

        rivals["sentence-transformers"] = SentenceTransformer(ENGLISH, device="cpu").encode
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


def seconds(work: Callable[[Any], object], items: Any) -> float:
    start = time.perf_counter()
    work(items)
    return time.perf_counter() - start


if __name__ == "__main__":
    main()
