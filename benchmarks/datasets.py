"""Loads a labelled public set from a data folder, laid out as data/README.md describes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class DataSet:
    """Training rows followed by test rows."""

    name: str
    kind: str
    items: Any
    labels: np.ndarray
    train: np.ndarray
    test: np.ndarray

    def take(self, rows: np.ndarray) -> Any:
        if self.kind == "table":
            return self.items.iloc[rows].reset_index(drop=True)
        return self.items[rows].tolist() if self.kind == "text" else self.items[rows]


def load(folder: Path, name: str) -> DataSet:
    if (folder / name / "data.npz").exists():
        arrays = np.load(folder / name / "data.npz")
        items = np.concatenate([arrays["train_x"], arrays["test_x"]])
        labels, split = np.concatenate([arrays["train_y"], arrays["test_y"]]), len(arrays["train_y"])
        kind = "signal" if items.ndim == 2 else "image"
    else:
        parts = [pd.read_csv(folder / name / f"{part}.csv.gz", keep_default_na=False) for part in ("train", "test")]
        items, split, kind = pd.concat(parts, ignore_index=True), len(parts[0]), "table"
        labels = items.pop("label").to_numpy()
        if "text" in items:
            items, kind = items["text"].to_numpy(object), "text"
    rows = np.arange(len(labels))
    return DataSet(name, kind, items, labels.astype(str), rows[:split], rows[split:])
