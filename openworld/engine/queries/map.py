"""Examples and unknowns on a plane, with like items together."""

import numpy as np
from sqlalchemy import Connection

from openworld.discovery.neighbours import Space
from openworld.engine.discover.view import DiscoveryView
from openworld.records import MapPoint
from openworld.store import items

NEIGHBOURS = 10
ROUNDS = 150
REPELLERS = 4  # random others that push each point away, per round
FIRST_STEP = 1.0
MAX_MOVE = 2.0


def draw_map(db: Connection, view: DiscoveryView, limit: int) -> list[MapPoint]:
    """Unknowns get up to half of the points, and more when examples are few."""
    pool, examples = view.state.pool, view.state.examples
    groups = np.zeros(len(pool), np.int64)
    for group_id, rows in view.groups.items():
        groups[rows] = group_id
    unknown = np.flatnonzero(view.state.unknown | (groups > 0))
    unknown = unknown[_evenly(len(unknown), max(limit // 2, limit - len(examples)))]
    examples = examples.take(_evenly(len(examples), limit - len(unknown)))
    filled = [vectors for vectors in (examples.vectors, pool.vectors[unknown]) if len(vectors)]
    if not filled:
        return []
    ids = items.ids_at(db, examples.positions.tolist())
    tags: list[tuple[str | None, str | None, int | None]]
    names = [view.snapshot.names[key] for key in examples.labels]
    tags = [(ids.get(at), name, None) for at, name in zip(examples.positions.tolist(), names, strict=True)]
    tags += [(pool.ids[row], None, int(groups[row]) or None) for row in unknown]
    placed = zip(tags, lay_out(np.concatenate(filled)).tolist(), strict=True)
    return [MapPoint(item_id, x, y, name, group) for (item_id, name, group), (x, y) in placed if item_id]


def _evenly(count: int, limit: int) -> np.ndarray:
    return np.linspace(0, count, min(count, limit), endpoint=False).astype(np.int64)


def lay_out(vectors: np.ndarray) -> np.ndarray:
    """Neighbours attract and strangers repel, as in UMAP, from a start on the two main axes.

    t-SNE would take many seconds; this takes a fraction of one. Points are complex numbers.
    """
    count, rng = len(vectors), np.random.default_rng(0)
    centred = vectors - vectors.mean(0)
    axes = rng.standard_normal((centred.shape[1], 2)).astype(np.float32)
    for _ in range(8):  # subspace iteration
        axes = np.linalg.qr(centred.T @ (centred @ axes))[0]
    start = centred @ axes
    points = (start[:, 0] + 1j * start[:, -1]) / (start.std() or 1) * 3 + 0.01 * rng.standard_normal(count)
    near = Space(vectors).nearest(vectors, NEIGHBOURS + 1)[1]
    for step in np.linspace(FIRST_STEP, 0, ROUNDS, endpoint=False):
        towards = points[near] - points[:, None]
        pull = towards / (1 + np.abs(towards) ** 2)
        pulled = np.bincount(near.ravel(), pull.real.ravel(), count) + 1j * np.bincount(
            near.ravel(), pull.imag.ravel(), count
        )
        away = points[:, None] - points[rng.integers(count, size=(count, REPELLERS))]
        gaps = np.abs(away) ** 2
        move = (pull.sum(1) - pulled) / NEIGHBOURS + (2 * away / ((0.01 + gaps) * (1 + gaps))).sum(1)
        points += step * move / np.maximum(1, np.abs(move) / MAX_MOVE)
    return np.stack([points.real, points.imag], axis=1)
