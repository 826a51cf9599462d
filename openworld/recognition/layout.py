"""Which classes are solved together. The answer depends on the classes alone, never on when they came."""

from collections.abc import Sequence

import numpy as np

from openworld.recognition.examples import Examples

BLOCK_ROWS = 1000
BLOCK_CLASSES = 32
NEIGHBOURS = 8


def squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.asarray(np.maximum((a * a).sum(1)[:, None] + (b * b).sum(1) - 2 * a @ b.T, 0))


def plan(classes: Sequence[Examples]) -> list[tuple[list[Examples], list[Examples]]]:
    """Each block's members, and the neighbouring classes that may lend it outsiders."""
    if sum(map(len, classes)) <= BLOCK_ROWS and len(classes) <= BLOCK_CLASSES:
        return [(list(classes), [])]
    means = np.stack([one.mean for one in classes])
    distances = squared_distances(means - means[0], means - means[0])
    near = np.argsort(distances, axis=1)[:, : NEIGHBOURS + 1]
    blocks = [[i] for i in range(len(classes))]
    for edge in np.argsort(np.take_along_axis(distances, near, 1), axis=None):
        a, b = blocks[edge // near.shape[1]], blocks[near.flat[edge]]
        if a is not b and len(a + b) <= BLOCK_CLASSES and sum(len(classes[i]) for i in a + b) <= BLOCK_ROWS:
            a.extend(b)
            for i in b:
                blocks[i] = a
    return [
        ([classes[i] for i in block], [classes[i] for i in np.setdiff1d(near[list(block)], block)])
        for block in sorted({tuple(sorted(block)) for block in blocks})
    ]
