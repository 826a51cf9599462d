"""Which items are most worth an answer: those that would become the nearest example of the most odd items.

The strangest item is often a one-off. An item amid other odd ones, be they a new class or a neglected corner of a
known one, teaches the model about them all.
"""

import numpy as np

from openworld.discovery.levels import ODD
from openworld.discovery.neighbours import Space
from openworld.discovery.state import DiscoveryState

CANDIDATES, FEWEST_CANDIDATES = 1200, 300
PRODUCTS = 6e9  # of candidates, examples and width; with those, this bounds the time of a call
NEIGHBOURS = 16  # items that one answer can help
FLOOR = 0.02  # no p-value counts as lower, or one-offs would outweigh classes


def choose(state: DiscoveryState, skipped: np.ndarray, count: int) -> list[int]:
    """Rows of the pool, best first. Each choice discounts its neighbourhood, so that the next asks something else."""
    pool = state.pool
    askable = (pool.p_values <= max(ODD, state.false_alarm_rate)) & ~pool.labelled & ~skipped
    rows = np.flatnonzero(askable & ~np.isin(state.assigned, [*state.dismissed]))[::-1]  # the latest win ties
    room = int(np.clip(PRODUCTS / max(state.examples.vectors.size, 1), FEWEST_CANDIDATES, CANDIDATES))
    rows = rows[np.argsort(pool.p_values[rows].clip(FLOOR), kind="stable")[: max(room, count)]]
    if not len(rows):
        return []
    vectors = pool.vectors[rows]
    distances, neighbours = Space(vectors).nearest(vectors, NEIGHBOURS)
    gaps = state.examples.space.nearest(vectors, 1)[0].min(axis=1, initial=np.inf)
    scales = np.where(np.isfinite(gaps), gaps, distances[:, -1]).clip(np.finfo(float).tiny)
    gaps = scales.copy()
    oddness = -np.log(pool.p_values[rows].clip(FLOOR, 0.99))

    chosen: list[int] = []
    for _ in range(min(count, len(rows))):
        relief = (gaps[:, None] - distances).clip(0) * (oddness / scales)[:, None]
        worth = np.bincount(neighbours.ravel(), relief.ravel(), len(rows))
        worth[chosen] = -1
        chosen.append(int(worth.argmax()))
        gaps = np.minimum(gaps, np.where(neighbours == chosen[-1], distances, np.inf).min(axis=1))
    return [int(rows[place]) for place in chosen]
