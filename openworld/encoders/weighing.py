"""Which weights to try for the blocks of features and for the embedding, and on which rows."""

from collections.abc import Sequence

import numpy as np

from openworld.encoders.features import Block, evenly
from openworld.encoders.network import Network
from openworld.encoders.trial import Trial
from openworld.recognition.algebra import centre_of, squared_distances, unit_of

TRIAL_ROWS, BLOCK_ROWS = 1_200, 600  # a trial's time is cubic in them, and blocks need dozens of trials
ROWS_PER_CLASS = 20  # are wanted, so of many classes only some take part
WEIGHTS = (1 / 16, 1 / 4, 1, 4)
SHARES = (0, 1 / 16, 1 / 4, 1)  # of the features' variance, for the embedding


def sample(rows: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Of `rows`, which come class by class. A large class is thinned first."""
    groups = np.split(rows, np.flatnonzero(np.diff(classes[rows])) + 1)
    groups = sorted(groups, key=len, reverse=True)
    largest = [group for place, group in enumerate(groups) if place < TRIAL_ROWS // ROWS_PER_CLASS]
    room, kept = TRIAL_ROWS, list[np.ndarray]()
    for group in reversed(largest):
        kept.append(evenly(group, room // (len(largest) - len(kept))))
        room -= len(kept[-1])
    return np.concatenate(kept)


def of_blocks(vectors: np.ndarray, classes: np.ndarray, blocks: Sequence[Block]) -> list[Block]:
    """Only a block that repeats another may be dropped: what no taught class shows, a new one may."""
    if len(blocks) < 2:
        return list(blocks)
    rows = evenly(np.arange(len(vectors)), BLOCK_ROWS)
    distances = [_distances(part) for part in split(_centred(vectors[rows]), blocks)]
    choices = [(0, *WEIGHTS) if block.optional else WEIGHTS for block in blocks]
    weights = Trial.of(_numbered(classes[rows])).best_weights(distances, [block.weight for block in blocks], choices)
    return [block._replace(weight=weight) for block, weight in zip(blocks, weights, strict=True)]


def of_embedding(vectors: np.ndarray, classes: np.ndarray, shape: tuple[int, ...] | None, usual: float) -> float:
    """The share that it earns, by a network that has seen neither the rows nor the classes that judge it."""
    classes, vectors = _numbered(classes), _centred(vectors)
    left_out = Trial.of(classes).left_out[-1]
    training = ~left_out & (np.arange(len(classes)) % 2 == 1)
    network = Network.train(vectors[training], classes[training], vectors[~left_out & ~training], shape, 1)
    if network is None:
        return 0
    distances = [_distances(vectors), _distances(network.embed(vectors, shape))]
    # With no class to leave out, nothing would show what a loud embedding hides.
    shares = SHARES if left_out.any() else SHARES[:2]
    return Trial(classes, [left_out], ~training).best_weights(distances, [1, usual], [(), shares])[1]


def split(vectors: np.ndarray, blocks: Sequence[Block]) -> list[np.ndarray]:
    return np.hsplit(vectors, np.cumsum([block.width for block in blocks[:-1]], dtype=int))


def _numbered(classes: np.ndarray) -> np.ndarray:
    return np.asarray(np.unique(classes, return_inverse=True)[1])


def _centred(vectors: np.ndarray) -> np.ndarray:
    offsets = np.subtract(vectors, centre_of(vectors), dtype=float)
    return np.asarray(offsets / unit_of(offsets))


def _distances(vectors: np.ndarray) -> np.ndarray:
    return squared_distances(vectors, vectors).astype(np.float32)
