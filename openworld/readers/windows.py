"""Cuts a long recording into the equal windows that a signal world takes."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

import numpy as np

from openworld.errors import BadItem
from openworld.readers.formats import Samples
from openworld.readers.items import Record


def cut_windows(
    records: Iterator[Record], name: str, window: int, hop: int | None, channels: int, first_sample: int
) -> Iterator[Record]:
    """No window spans two labels. A remainder shorter than a window is left out."""
    position, made = first_sample, False
    for label, stretch in groupby(_carry_labels(records), key=lambda record: record.label):
        held: list[np.ndarray] = []
        held_samples, start, times = 0, position, {}
        for record in stretch:
            samples = _samples(record.item, channels)
            if record.time:
                times[position] = record.time
            position += len(samples)
            held.append(samples)
            held_samples += len(samples)
            if position < start + window:
                continue
            joined = np.concatenate(held)
            first = position - held_samples
            while start + window <= position:
                cut = joined[start - first : start - first + window]
                place = f"{name}, samples {start + 1} to {start + window}"
                yield Record(_window(cut, place), label, None, times.get(start), {"file": name, "start": start}, place)
                start, made = start + (hop or window), True
            held = [joined[start - first :]]
            held_samples = len(held[0])
            times = {at: time for at, time in times.items() if at >= start}
    if position > first_sample and not made:
        reason = f"no stretch of its {position} samples fills one window of {window}"
        yield Record(BadItem(name, reason), place=name)


def _carry_labels(records: Iterator[Record]) -> Iterator[Record]:
    """An unreadable row stays in its stretch, so that it spoils one window and shifts none."""
    label = None
    for record in records:
        if isinstance(record.item, BadItem):
            record = replace(record, label=label)
        label = record.label
        yield record


def _samples(item: object, channels: int) -> np.ndarray:
    if isinstance(item, Samples):
        return item.values
    return item[None] if isinstance(item, np.ndarray) else np.full((1, channels), np.nan)


def _window(samples: np.ndarray, place: str) -> np.ndarray | BadItem:
    if not np.isfinite(samples).all():
        return BadItem(place, "a sample is missing or is not a finite number")
    return np.array(samples[:, 0] if samples.shape[1] == 1 else samples, dtype=np.float32, order="C")
