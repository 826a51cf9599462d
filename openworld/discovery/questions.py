"""Which items are most worth an answer: doubtful ones that would become the nearest example of much recent doubt.

The strangest item is often a one-off. An item amid other doubtful ones, be they a new class or a disputed border,
teaches the model about them all. What came lately tells most about what comes next.
"""

from collections.abc import Callable

import numpy as np

from openworld.discovery.neighbours import Space
from openworld.discovery.state import DiscoveryState

CANDIDATES = 600  # bounds the time of a call
NEIGHBOURS = 16  # items that one answer can help
FLOOR = 0.02  # no p-value counts as lower, or one-offs would outweigh classes
PATIENCE = 2  # an item counts a quarter once this many rounds of answers have passed it over


def choose(
    state: DiscoveryState,
    askable: np.ndarray,
    rounds: np.ndarray,
    margins_of: Callable[[np.ndarray], np.ndarray],
    count: int,
) -> list[int]:
    """Rows of the pool, best first. Each choice discounts its neighbourhood, so that the next asks something else.

    `rounds` has the position that the stream had reached at each earlier round of answers.
    """
    pool = state.pool
    freshness = (1 + (len(rounds) - rounds.searchsorted(pool.positions)) / PATIENCE) ** -2.0
    promise = -np.log(pool.p_values.clip(FLOOR, 0.99)) * freshness
    rows = np.flatnonzero(askable)[::-1]  # the latest win ties
    order = np.argsort(-promise[rows], kind="stable")
    rows = rows[order[: max(CANDIDATES, count)]]
    if not len(rows):
        return []
    vectors = pool.vectors[rows]
    distances, neighbours = Space(vectors).nearest(vectors, NEIGHBOURS)
    gaps = state.examples.space.nearest(vectors, 1)[0].min(axis=1, initial=np.inf)
    scales = np.where(np.isfinite(gaps), gaps, distances[:, -1]).clip(np.finfo(float).tiny)
    gaps, doubts = scales.copy(), 1 - margins_of(vectors).clip(0, 0.99)
    weights = doubts**2 * freshness[rows] / scales

    chosen: list[int] = []
    for _ in range(min(count, len(rows))):
        relief = (gaps[:, None] - distances).clip(0) * weights[:, None]
        worth = np.bincount(neighbours.ravel(), relief.ravel(), len(rows)) * doubts
        worth[chosen] = -1
        chosen.append(int(worth.argmax()))
        gaps = np.minimum(gaps, np.where(neighbours == chosen[-1], distances, np.inf).min(axis=1))
    return [rows.item(place) for place in chosen]
