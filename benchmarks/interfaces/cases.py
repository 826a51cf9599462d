"""One kind's examples and stream, in each form that an interface takes."""

import base64
import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import orjson

USUAL = {
    "vector": (300, 3000),
    "log": (100, 3000),
    "table": (200, 1500),
    "signal": (100, 500),
    "text": (100, 200),
    "image": (20, 15),
}
"""Examples and streamed items, such that ten times as many take a few seconds."""
SETS = {"table": "nsl_kdd", "signal": "cwru", "text": "stackoverflow20", "image": "cifar10"}
CLASSES, WIDTH = 4, 384  # one more class is new in the stream; the width is a sentence embedding's
NEW_SHARE = 0.04
BATCH = 1_000
MESSAGES = [
    "INFO GET /orders/{} answered 200 in {} ms",
    "INFO connection from 10.0.{}.{} port 5{} accepted",
    "DEBUG cache shard {} evicted {} keys",
    "WARN job 7{} retried after {} seconds",
    "ERROR disk sd{} is {}% full",
]


@dataclass(frozen=True)
class Case:
    kind: str
    folder: Path
    examples: Any
    labels: list
    stream: Any
    rates_only: bool

    def batches(self):
        return [self.stream[start : start + BATCH] for start in range(0, len(self.stream), BATCH)]

    def file(self, name):
        """The examples or the stream as people keep them: an array, a CSV file or a folder of pictures."""
        suffix = {"vector": ".npy", "signal": ".npy", "image": "", "log": ".log"}.get(self.kind, ".csv")
        return self.folder / name / f"{name}{suffix}"

    def write_files(self):
        import pandas as pd

        for name, items in (("examples", self.examples), ("stream", self.stream)):
            (file := self.file(name)).parent.mkdir()
            if self.kind == "image":
                file.mkdir()
                for number, image in enumerate(items):
                    (file / f"{number:05}.png").write_bytes(_png(image))
            elif self.kind == "log":
                file.write_text("\n".join([*items, ""]))
            elif file.suffix == ".npy":
                np.save(file, items)
            else:
                pd.DataFrame({"text": items} if self.kind == "text" else items).to_csv(file, index=False)
        (self.folder / "labels.txt").write_text("\n".join(self.labels))
        (self.folder / "stream.jsonl").write_bytes(b"\n".join([*self.messages(), b""]))

    def json_values(self, items):
        if self.kind == "image":
            return [base64.b64encode(_png(image)).decode() for image in items]
        return items.to_dict("records") if self.kind == "table" else list(items)

    def messages(self):
        return [value.encode() if self.kind == "log" else as_json(value) for value in self.json_values(self.stream)]


def as_json(value):
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)


def make_case(kind, scale, data, folder, rates_only=False):
    random, (examples, streamed) = np.random.default_rng(0), (scale * size for size in USUAL[kind])
    if kind not in SETS:
        labels = random.integers(CLASSES, size=examples + streamed)
        labels[examples:][random.random(streamed) < NEW_SHARE] = CLASSES
        items = (_vectors if kind == "vector" else _log_lines)(labels, random)
        case = Case(kind, folder, items[:examples], [*map(str, labels[:examples])], items[examples:], rates_only)
    else:
        from benchmarks.datasets import load

        found = load(data, SETS[kind])
        names, counts = np.unique(found.labels, return_counts=True)
        common = names[np.argsort(-counts, kind="stable")]
        known, new = (np.flatnonzero(np.isin(found.labels, part)) for part in (common[:CLASSES], common[CLASSES]))
        taught, known = np.split(random.permutation(known), [examples])
        rows = np.where(random.random(streamed) < NEW_SHARE, random.choice(new, streamed), np.resize(known, streamed))
        case = Case(kind, folder, found.take(taught), found.labels[taught].tolist(), found.take(rows), rates_only)
    case.write_files()
    return case


def _vectors(labels, random):
    return (random.normal(size=(CLASSES + 1, WIDTH))[labels] + random.normal(size=(len(labels), WIDTH))).astype("f4")


def _log_lines(labels, random):
    values = random.integers(256, size=(len(labels), 3)).tolist()
    return [
        f"2024-05-01 12:{at // 600 % 60:02}:{at // 10 % 60:02},{at % 1000:03} {MESSAGES[label].format(*values[at])}"
        for at, label in enumerate(labels)
    ]


def _png(pixels):
    from PIL import Image

    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    return file.getvalue()
