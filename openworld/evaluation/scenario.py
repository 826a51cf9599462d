"""Which classes to hold back, and which items to teach, stream and test."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

PARTS = 4  # of a class: one to test, one to stream and two to teach. A smaller class is only taught.
FEW_ITEMS = 400  # leaves under 100 to test, and then chance can move a share by a whole grade
AMPLE_ITEMS = 30  # leaves over 20 to stream, which an alert may need; smaller classes are held back as a last resort
BACKGROUND = 1.25  # a class this many times the size of the next, such as "normal", is one that a world starts with
HELD_SHARE = 4  # one class in this many is held back at a time
MAX_HELD = 10  # at a time, so that new items stay the minority of a stream
ENOUGH_HELD = 8  # rounds are added until this many classes have had a turn, since classes differ more than items do
MAX_ROUNDS = 4  # each may train an encoder
NEW_IN_STREAM = 60  # items of a new class: an alert that needs more comes too late
NEW_IN_TEST = 100  # items of a new class, so that a large one does not speak for all
ONSETS = (0.15, 0.6)  # the stretch of the stream in which new classes begin


@dataclass(frozen=True)
class Scenario:
    """One round, as three disjoint sets of rows. The stream is in the order of arrival."""

    new: list[str]
    taught: np.ndarray
    stream: np.ndarray
    test: np.ndarray

    def is_new(self, labels: np.ndarray) -> np.ndarray:
        return np.array([label in self.new for label in labels], bool)


def plan_rounds(labels: np.ndarray, seed: int) -> list[Scenario]:
    """No class is held back twice. If none can be, there is one round without new classes."""
    rng = np.random.default_rng(seed)
    rows_of: dict[str, list[int]] = {}
    for row in rng.permutation(len(labels)).tolist():
        rows_of.setdefault(labels[row], []).append(row)
    sizes = Counter({name: len(rows) for name, rows in sorted(rows_of.items())})
    return [_split(rows_of, new, rng) for new in _held_back(sizes, rng)]


def folds(labels: np.ndarray, scenario: Scenario) -> list[Scenario]:
    """Each quarter of every class is tested in turn, with the rest of the known classes taught, and no stream."""
    fold = np.full(len(labels), -1)
    for name in set(labels[scenario.test]):
        rows = np.flatnonzero(labels == name)
        fold[rows] = np.arange(len(rows)) % PARTS  # a sample is in random order
    known = ~scenario.is_new(labels)
    return [
        Scenario(scenario.new, np.flatnonzero(known & (fold != at)), scenario.stream[:0], np.flatnonzero(fold == at))
        for at in range(PARTS)
    ]


def _held_back(sizes: Counter[str], rng: np.random.Generator) -> list[list[str]]:
    ranked = [name for name, size in sizes.most_common() if size >= PARTS]
    if len(ranked) < 2:
        return [[]]
    candidates = ranked[1:] if sizes[ranked[0]] >= BACKGROUND * sizes[ranked[1]] else ranked
    candidates = [name for name in candidates if sizes[name] >= AMPLE_ITEMS] or candidates
    candidates = [candidates[at] for at in rng.permutation(len(candidates))]
    at_a_time = min(MAX_HELD, max(1, len(ranked) // HELD_SHARE))
    starts = range(0, min(len(candidates), ENOUGH_HELD), at_a_time)[:MAX_ROUNDS]
    return [sorted(candidates[start : start + at_a_time]) for start in starts]


def _split(rows_of: dict[str, list[int]], new: list[str], rng: np.random.Generator) -> Scenario:
    taught: list[int] = []
    stream: list[int] = []
    test: list[int] = []
    arrivals: list[float] = []
    for name, rows in rows_of.items():
        part = len(rows) // PARTS
        if name in new:
            test += rows[:part][:NEW_IN_TEST]
            streamed, onset = rows[part:][:NEW_IN_STREAM], rng.uniform(*ONSETS)
        else:
            test += rows[:part]
            taught += rows[2 * part :]
            streamed, onset = rows[part : 2 * part], 0
        stream += streamed
        arrivals += rng.uniform(onset, 1, len(streamed)).tolist()
    return Scenario(new, rng.permutation(taught), np.array(stream)[np.argsort(arrivals)], np.array(test))
