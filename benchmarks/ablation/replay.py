"""Streams that are scored once, so that discovery can be replayed on their arrays without a world."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from openworld import Recognizer
from openworld.discovery.columns import Examples, Pool, Recent
from openworld.discovery.levels import ODD
from openworld.discovery.reference import Reference
from openworld.discovery.state import DiscoveryState, open_groups
from openworld.discovery.step import advance
from openworld.evaluation.metrics import Raised, score_alerts
from openworld.recognition import OddExamples

RATE = 0.05
TAUGHT, BACKGROUND, NEW_CLASSES = 3000, 2400, 10  # at most
FEW, MANY = 60, 250  # items of each new class
ODD_EXAMPLES = 2048


@dataclass(frozen=True)
class Scored:
    """Items of known and new classes, in random order, with the verdicts of a model that knows `examples`."""

    examples: Examples
    odd: OddExamples
    new: list[str]
    truth: np.ndarray
    vectors: np.ndarray
    p_values: np.ndarray
    closest: np.ndarray

    @classmethod
    def of(cls, examples: Examples, new: list[str], truth: np.ndarray, vectors: np.ndarray) -> Self:
        recognizer = Recognizer(false_alarm_rate=RATE)
        recognizer.learn(examples.vectors, examples.labels)
        verdicts, odd = recognizer.recognize(vectors), recognizer.odd_examples(ODD, ODD_EXAMPLES)
        closest = np.array([name or "" for name in verdicts.closest], object)
        return cls(examples, odd, new, truth, vectors, verdicts.p_values, closest)

    def untaught(self) -> Self:
        return self.of(self.examples.take(slice(0)), self.new, self.truth, self.vectors)

    def start(self) -> DiscoveryState:
        recent, pool = self.arrivals(np.arange(0), 0)
        return DiscoveryState(pool, recent, self.examples, Reference(lambda: self.odd, self.examples), RATE)

    def arrivals(self, rows: np.ndarray, seen: int) -> tuple[Recent, Pool]:
        """These rows as `advance` takes them. An item's position is its place in the stream."""
        recent = Recent(seen + np.arange(len(rows)), self.p_values[rows], self.closest[rows])
        is_odd = recent.p_values <= ODD
        odd, zeros = recent.take(is_odd), np.zeros(is_odd.sum(), int)
        return recent, Pool(
            positions=odd.positions,
            ids=odd.positions,
            times=odd.positions.astype(float),
            vectors=self.vectors[rows[is_odd]],
            novelty=1 - odd.p_values,
            p_values=odd.p_values,
            closest=odd.closest,
            arrived_as=np.where(odd.p_values > RATE, odd.closest, ""),
            labels=np.full(len(odd), "", object),
            groups=zeros,
            fringe=zeros.astype(bool),
            arrivals=zeros,
        )


class Stream(NamedTuple):
    kind: str
    scored: Scored
    rows: np.ndarray  # in the order of arrival
    step: int  # items that arrive at once


def split(labels: np.ndarray, seed: int) -> tuple[list[str], np.ndarray, np.ndarray]:
    """A quarter of the classes are held back. Returns them, the rows to teach and the rows to stream."""
    rng = np.random.default_rng(seed)
    rows, names = rng.permutation(len(labels)), [name for name, size in Counter(labels.tolist()).items() if size >= FEW]
    new = rng.permutation(sorted(names))[: min(NEW_CLASSES, len(names) // 4)].tolist()
    known = rows[~np.isin(labels[rows], new)]
    taught, usual = np.split(known, [min(TAUGHT, len(known) // 2)])
    return new, taught, np.concatenate([usual[:BACKGROUND], *(rows[labels[rows] == name][:MANY] for name in new)])


def streams(scored: Scored, seed: int) -> Iterator[Stream]:
    rng, usual = np.random.default_rng(seed), np.flatnonzero(~np.isin(scored.truth, scored.new))

    def mixed(each: int) -> np.ndarray:
        arrivals = [np.flatnonzero(scored.truth == name)[:each] for name in scored.new]
        times = [rng.uniform(0.1, 0.6) + 0.4 * rng.random(len(rows)) for rows in arrivals]
        return np.concatenate([usual, *arrivals])[np.concatenate([rng.random(len(usual)), *times]).argsort()]

    yield Stream("stream", scored, mixed(FEW), 100)
    yield Stream("backlog", scored, backlog := rng.permutation(mixed(FEW)), len(backlog))
    yield Stream("large", scored, mixed(MANY), 500)
    surging = np.isin(scored.truth[usual], scored.truth[usual[:3]])
    times = np.where(surging, rng.uniform(0.7, 0.8, len(usual)), rng.random(len(usual)))
    yield Stream("calm", scored, usual[times.argsort()], 200)
    yield Stream("calm", scored, usual, len(usual))
    yield Stream("copies", scored, usual[: len(usual) // 4].repeat(4), 600)
    yield Stream("empty", scored.untaught(), backlog[np.isin(scored.truth[backlog], scored.new)], 100)


def replay(scored: Scored, rows: np.ndarray, step: int) -> tuple[list[Raised], list[np.ndarray]]:
    """The new-class alerts, and the announced groups at the end, as places in the stream."""
    state, raised = scored.start(), []
    for batch in np.split(rows, range(step, len(rows), step)):
        state, findings = advance(state, *scored.arrivals(batch, state.seen))
        news = [finding for finding in findings if finding.group and finding.moved is None]
        raised += [Raised(state.seen, finding.items.positions.tolist()) for finding in news]
    announced = [members for group, members in open_groups(state).items() if state.records[group].announced]
    return raised, [state.pool.positions[members] for members in announced]


def tally(streams: Iterable[Stream]) -> dict[str, Counter[str]]:
    """Counts for each kind of stream."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for kind, scored, rows, step in streams:
        (raised, groups), truth = replay(scored, rows, step), scored.truth[rows]
        detection = score_alerts(raised, truth, scored.new)
        delays = [delay for delay in detection.delays.values() if delay]
        figures = {
            "classes": len({*truth} & {*scored.new}),
            "announced": len(delays),
            "delay": sum(delays),
            "repeats": detection.repeats,
            "wrong": detection.mixed + detection.false,
            "new items": int(np.isin(truth, scored.new).sum()),
            "grouped": sum(map(len, groups)),
            "grouped rightly": sum(max(Counter(truth[places]).values()) for places in groups),
        }
        counts[kind].update(figures)
    return counts
