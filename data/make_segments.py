"""Writes segments.csv and segments-stream.csv from the Image Segmentation set that river ships."""

from pathlib import Path

import pandas as pd
from river.datasets import ImageSegments

NEW_CLASS = "grass"
EXAMPLES_PER_CLASS = 80
QUIET_ITEMS = 300  # before the new class appears
LATER_ITEMS = 240
NEW_ITEMS = 60

rows = pd.DataFrame([{**cells, "label": label} for cells, label in ImageSegments()]).round(3)
rows = rows.drop_duplicates().sample(frac=1, random_state=0)
known, new = rows[rows.label != NEW_CLASS], rows[rows.label == NEW_CLASS]
examples = known.groupby("label").head(EXAMPLES_PER_CLASS)
unseen = known.drop(examples.index)
later = pd.concat([unseen[QUIET_ITEMS:][:LATER_ITEMS], new[:NEW_ITEMS]]).sample(frac=1, random_state=0)
stream = pd.concat([unseen[:QUIET_ITEMS], later]).rename(columns={"label": "true_class"})
stream.insert(0, "id", [f"S{number}" for number in range(1, len(stream) + 1)])

examples.to_csv(Path(__file__).with_name("segments.csv"), index=False)
stream.to_csv(Path(__file__).with_name("segments-stream.csv"), index=False)
