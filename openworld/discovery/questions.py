"""Which items are most worth an answer. Worth is roughly the number of recent verdicts that an answer may put right."""

from collections.abc import Callable, Mapping

import numpy as np

from openworld.discovery.columns import Recent
from openworld.discovery.neighbours import Space
from openworld.discovery.state import DiscoveryState

CANDIDATES = 300  # bounds the time of a call
NEIGHBOURS = 16  # items that one answer can help
PATIENCE = 2  # an item counts a quarter once this many rounds of answers have passed it over

Worths = dict[int, float]  # by position


def doubtful(
    state: DiscoveryState,
    askable: np.ndarray,
    rounds: np.ndarray,
    margins_of: Callable[[np.ndarray], np.ndarray],
    count: int,
) -> Worths:
    """Items of the pool that would become the nearest example of much recent doubt.

    The strangest item is often a one-off. An item amid other doubtful ones, be they a new class or a disputed border,
    teaches the model about them all. Each choice discounts its neighbourhood, so that the next asks something else.
    """
    pool = state.pool
    freshness = _freshness(pool.positions, rounds)
    promise = freshness / (pool.p_values + state.false_alarm_rate)
    rows = np.flatnonzero(askable)[::-1]  # the latest win ties
    order = np.argsort(-promise[rows], kind="stable")
    rows = rows[order[: max(CANDIDATES, count)]]
    if not len(rows):
        return {}
    vectors = pool.vectors[rows]
    distances, neighbours = Space(vectors).nearest(vectors, NEIGHBOURS)
    gaps = state.examples.space.nearest(vectors, 1)[0].min(axis=1, initial=np.inf)
    scales = np.where(np.isfinite(gaps), gaps, distances[:, -1]).clip(np.finfo(float).tiny)
    gaps, doubts = scales.copy(), 1 - margins_of(vectors).clip(0, 0.99)
    weights = doubts**2 * freshness[rows] / scales

    chosen: dict[int, float] = {}
    for _ in range(min(count, len(rows))):
        relief = (gaps[:, None] - distances).clip(0) * weights[:, None]
        worth = np.bincount(neighbours.ravel(), relief.ravel(), len(rows)) * doubts
        worth[[*chosen]] = -1
        best = int(worth.argmax())
        chosen[best] = worth.item(best)
        gaps = np.minimum(gaps, np.where(neighbours == best, distances, np.inf).min(axis=1))
    return {pool.positions.item(rows.item(place)): each for place, each in chosen.items()}


def surging(
    recent: Recent, askable: np.ndarray, rounds: np.ndarray, sizes: Mapping[str, int], verified: Mapping[str, int]
) -> Worths:
    """The latest item of each class that gets more than its share of verdicts. These may be wrong without any doubt.

    By Laplace's rule of succession, a class with n examples is mistaken about such a run once in n + 2 times.
    `verified` has the latest position at which a verdict of each class was answered.
    """
    freshness = _freshness(recent.positions, rounds).tolist()
    per_example = sum(freshness) / max(sum(sizes.values()), 1)
    excess = {name: -per_example * size for name, size in sizes.items()}
    latest: dict[str, int] = {}
    for position, name, weight, free in zip(recent.positions.tolist(), recent.closest, freshness, askable, strict=True):
        if name in sizes and position > verified.get(name, 0):
            excess[name] += weight
            latest |= {name: position} if free else {}
    return {position: excess[name] / (sizes[name] + 2) for name, position in latest.items() if excess[name] > 1}


def _freshness(positions: np.ndarray, rounds: np.ndarray) -> np.ndarray:
    """What came lately tells most about what comes next. `rounds` has the position at each round of answers."""
    passed_over = len(rounds) - rounds.searchsorted(positions)
    return np.asarray((1 + passed_over / PATIENCE) ** -2.0)
