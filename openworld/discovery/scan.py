"""The test behind an alert: does a neighbourhood hold more recent, odd items than the known classes explain?

If nothing is new, then whether a point is an example, an earlier item or a recent one does not depend on where
it lies. So among the points nearest a centre, the number of recent ones is binomial. The scan tries every radius,
several lengths of "recent" and each level of oddness, and keeps the largest log likelihood ratio.
"""

from dataclasses import dataclass
from math import log

import numpy as np

from openworld.discovery.neighbours import Space
from openworld.discovery.watch import FAR, LEVELS, ODD, Watch

CENTRE_P = 0.1  # only items at least this odd are tried as centres
CENTRE_OF = 6  # a centre is the mean of this many odd items, which is nearer a class's middle than any one of them
UNEARNED = 3  # so a few of its neighbours are there by construction, and are no evidence
BALL = 96  # points looked at around a centre
WINDOWS = (256, 512, 1024, 2048, 4096, 16_384, 65_536)  # lengths of "recent", in items
FAR_SHARE = 0.05  # of known items at any one spot, the most that are taken to be FAR
COPY_WEIGHT = 0.25  # one message sent again and again is not many witnesses
LOCAL = 16  # the nearest points, whose classes say how busy the known traffic is here

THRESHOLD = 8.0  # about one false alert in ten streams of CALM_ITEMS
CALM_ITEMS = 6000
USUAL_STEP = 100
FEWER_LOOKS = 0.6


@dataclass(frozen=True)
class Ball:
    evidence: float  # in nats
    rows: np.ndarray  # of the pool: the recent odd items in it, nearest the centre first
    bounded: bool  # whether examples mark where it ends


def threshold(seen: int, step: int = 1) -> float:
    """Rises so that the chance of a false alert falls as seen^-1.5, whose sum over an endless stream is finite.

    Large steps mean fewer looks at the same items, so fewer chances to be fooled.
    """
    return THRESHOLD + 1.5 * log(max(1, seen / CALM_ITEMS)) - FEWER_LOOKS * log(max(1, step / USUAL_STEP))


def scan(watch: Watch, centres: np.ndarray, at_least: float) -> list[Ball]:
    """The balls around these pool rows that have that much evidence, strongest first."""
    pool, examples = watch.pool, watch.examples
    odd = np.flatnonzero((pool.p_values <= ODD) & ~pool.labelled)
    if not len(centres) or len(odd) <= UNEARNED:
        return []
    space = Space(pool.vectors[odd])
    companies = np.unique(np.sort(space.nearest(pool.vectors[centres], CENTRE_OF)[1], axis=1), axis=0)
    middles = pool.vectors[odd[companies]].mean(axis=1)
    (to_items, items), (to_examples, near_examples) = (
        space.nearest(middles, BALL),
        examples.space.nearest(middles, BALL),
    )

    distances = np.hstack([to_items, to_examples])
    order = np.argsort(distances, axis=1, kind="stable")[:, :BALL]

    def merged(of_items: np.ndarray, of_examples: np.ndarray | float) -> np.ndarray:
        return np.take_along_axis(np.hstack([of_items, np.broadcast_to(of_examples, near_examples.shape)]), order, 1)

    rows = merged(odd[items], -1)
    classes = merged(examples.number(pool.closest[odd])[items], examples.classes[near_examples])[:, :LOCAL]
    is_copy = np.diff(to_items, axis=1, prepend=-np.inf) == 0
    weights = merged(np.where(is_copy, COPY_WEIGHT, 1), 1).astype(np.float32)
    evidence, inside = _strongest(watch, odd, rows, classes, weights)
    ranked = [ball for ball in np.argsort(-evidence, kind="stable") if evidence[ball] >= at_least]
    return [Ball(float(evidence[b]), rows[b, inside[b]], bool((rows[b] < 0).sum() >= UNEARNED)) for b in ranked]


def _strongest(
    watch: Watch, odd: np.ndarray, rows: np.ndarray, classes: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Per centre, the largest evidence, and which of its neighbours lie in the ball and the window that gave it."""
    pool, traffic, is_example = watch.pool, _KnownTraffic(watch), rows < 0
    p_values, arrivals = np.where(is_example, 1, pool.p_values[rows]), pool.arrivals[rows]
    examples_within = is_example.cumsum(axis=1, dtype=np.float32)
    best, inside = np.zeros(len(rows)), np.zeros(rows.shape, bool)
    for level, horizon in zip(LEVELS, np.maximum.accumulate(watch.horizons).tolist(), strict=True):
        hit, share = (p_values <= level) & (arrivals >= horizon), FAR_SHARE if level == FAR else 1
        hits_within = (hit * weights).cumsum(axis=1)
        all_hits = pool.arrivals[odd][(pool.p_values[odd] <= level) & (pool.arrivals[odd] >= horizon)]
        for start in {max(horizon, watch.seen - window) for window in WINDOWS}:
            recent = share * traffic.at_most(start, watch.seen)[classes].mean(axis=1)
            earlier = share * traffic.at_least(horizon, start)[classes].mean(axis=1)
            scattered = (all_hits >= start).sum() / (len(all_hits) + len(watch.examples) + 1)
            chance = np.maximum(recent / (recent + earlier + 1), min(scattered, 0.5)).astype(np.float32)
            count = ((hit & (arrivals >= start)) * weights).cumsum(axis=1)
            ratios = _log_ratio(np.maximum(count - UNEARNED, 0), hits_within - count + examples_within, chance[:, None])
            better = np.flatnonzero(ratios.max(axis=1) > best)
            best[better] = ratios[better].max(axis=1)
            within = np.arange(rows.shape[1]) <= ratios[better].argmax(axis=1)[:, None]
            inside[better] = within & ~is_example[better] & (arrivals[better] >= start)
    return best, inside


def _log_ratio(recent: np.ndarray, others: np.ndarray, chance: np.ndarray) -> np.ndarray:
    """Of the share of recent points seen, against the share expected; 0 where there are not too many."""
    total = np.maximum(recent + others, 1)
    share = recent / total
    divergence = share * np.log(share / chance + 1e-9) + (1 - share) * np.log((1 - share) / (1 - chance) + 1e-9)
    ratios: np.ndarray = total * divergence * (share > chance)
    return ratios


class _KnownTraffic:
    """Known items per example, for each class, in a stretch of the stream.

    It is counted from the items that are not odd, so a new class does not hide itself by swelling it. A class
    that is surely busier than the rest gets its own figure, which is why a surge raises no alert.
    """

    def __init__(self, watch: Watch) -> None:
        usual = np.flatnonzero(watch.recent.p_values > ODD)
        self._first = watch.seen - len(watch.recent)
        self._arrivals, self._classes = self._first + usual, watch.examples.number(watch.recent.closest[usual])
        self._sizes = np.append(np.bincount(watch.examples.classes), np.inf)
        self._examples = max(len(watch.examples), 1)
        self._rates = np.bincount(self._classes, minlength=len(self._sizes)) / max(len(watch.recent), 1)

    def at_most(self, start: int, end: int) -> np.ndarray:
        counts = self._counts(start, end)
        surely = np.maximum(np.sqrt(counts) - 1, 0) ** 2  # two standard deviations down
        return np.asarray(np.maximum((counts.sum() + 1) / self._examples, surely / self._sizes) / (1 - ODD))

    def at_least(self, start: int, end: int) -> np.ndarray:
        counts = self._counts(start, end)
        return np.asarray(
            np.minimum(counts.sum() / self._examples, (np.sqrt(counts) + 1) ** 2 / self._sizes) / (1 - ODD)
        )

    def _counts(self, start: int, end: int) -> np.ndarray:
        """Before the items that are remembered, the stream is taken to have been like them."""
        low, high = np.searchsorted(self._arrivals, [start, end])
        forgotten = max(0, min(end, self._first) - start)
        return np.bincount(self._classes[low:high], minlength=len(self._sizes)) + forgotten * self._rates
