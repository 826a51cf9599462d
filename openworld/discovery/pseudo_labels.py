"""Fills out a small class with odd items that are clearly nearest to it, so that few answers go far."""

import numpy as np

from openworld.discovery.neighbours import Space
from openworld.discovery.state import DiscoveryState

FULL_CLASS = 20  # examples and guesses together, beyond which a class needs no help
PER_EXAMPLE = 4  # guesses that one example can vouch for
LOOK = 24  # items looked at around each example
RATIO = 0.8  # of the squared distance to any other class, within which a guess must lie
MATES = 8  # an item with so many others nearer than the class's examples may be of a class of their own


def guesses(state: DiscoveryState, name: str, answered: np.ndarray, taken: np.ndarray) -> np.ndarray:
    """Positions of the pool's items to count as this class, surest first.

    `answered` holds the vectors just labelled with it, and `taken` the positions that must not be guessed.
    """
    pool, examples = state.pool, state.examples
    own = np.concatenate([examples.vectors[examples.labels == name].reshape(-1, answered.shape[1]), answered])
    room = min(FULL_CLASS - len(own), PER_EXAMPLE * len(own))
    free = ~pool.labelled & ~np.isin(pool.positions, taken) & ~np.isin(state.assigned, [*state.dismissed])
    rows = np.flatnonzero(free)
    if room <= 0 or not len(rows) or (examples.labels == name).all():  # with no other class, nothing bounds a guess
        return np.empty(0, np.int64)
    space = Space(pool.vectors[rows])
    rows = rows[np.unique(space.nearest(own, LOOK)[1])]
    to_own = Space(own).nearest(pool.vectors[rows], 1)[0][:, 0]
    distances, nearest = examples.space.nearest(pool.vectors[rows], len(own) + 1)
    to_others = np.where(examples.labels[nearest] == name, np.inf, distances).min(axis=1)
    to_mates = space.nearest(pool.vectors[rows], MATES + 1)[0][:, MATES:].min(axis=1, initial=np.inf)
    nearer = np.flatnonzero(to_own < np.minimum(RATIO * to_others, to_mates))
    ratios = to_own[nearer] / to_others[nearer]
    order = np.argsort(ratios, kind="stable")
    surest = nearer.take(order)[:room]
    return np.asarray(pool.positions.take(rows.take(surest)))
