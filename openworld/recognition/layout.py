"""Which classes are solved together. The answer depends on the classes alone, never on when they came."""

from collections.abc import Sequence

import numpy as np

from openworld.recognition.examples import FEW, Examples
from openworld.recognition.neighbours import CLOSE, Neighbours

# A solve is cubic in a block's rows and an item's verdict is linear in them; its weights grow with rows × classes.
ONE_BLOCK_ROWS, ONE_BLOCK_CLASSES = 2000, 100
BLOCK_ROWS, BLOCK_CLASSES = 400, 40
LINKS = 4  # a class may join the block of this many of its nearest
# Outsiders come from at least this many classes, and from more while those hold too few rows to choose among.
LEAST_LENDERS, MOST_LENDERS, ROWS_TO_CHOOSE_FROM = 12, 40, 800


def fit_one_block(classes: Sequence[Examples]) -> bool:
    return len(classes) == 1 or (len(classes) <= ONE_BLOCK_CLASSES and sum(map(len, classes)) <= ONE_BLOCK_ROWS)


def partition(graph: Neighbours) -> list[list[int]]:
    """Kruskal's algorithm with a cap: join the closest classes first, while they fit in a block."""
    # Rounded down, so that one more example or a newly named class seldom moves a border.
    rows = [len(one.keys) // FEW * FEW for one in graph.classes]
    blocks = [[number] for number in range(len(rows))]
    links = graph.nearest[:, :LINKS]
    order = np.argsort(graph.distances[:, :LINKS], axis=None, kind="stable")
    for one, other in zip((order // links.shape[1]).tolist(), links.ravel()[order].tolist(), strict=True):
        large, small = blocks[one], blocks[other]
        if large is small or rows[large[0]] + rows[small[0]] > BLOCK_ROWS or len(large) + len(small) > BLOCK_CLASSES:
            continue
        if len(large) < len(small):
            large, small = small, large
        rows[large[0]] += rows[small[0]]
        large += small
        for number in small:
            blocks[number] = large
    return sorted(sorted(block) for number, block in enumerate(blocks) if block[0] == number)


def lenders(graph: Neighbours, members: list[int]) -> list[Examples]:
    """The classes around a block, which lend it outsiders."""
    inside = np.zeros(len(graph.classes), bool)
    inside[members] = True
    by_distance = graph.nearest[members].ravel()[np.argsort(graph.distances[members], axis=None, kind="stable")]
    nearest = list(dict.fromkeys(by_distance[~inside[by_distance]].tolist()))[:MOST_LENDERS]
    enough = np.cumsum([len(graph.classes[number]) for number in nearest]).searchsorted(ROWS_TO_CHOOSE_FROM) + 1
    # The mean of few examples is far from every other mean, so a small class must put itself forward.
    admirers = np.flatnonzero(inside[graph.nearest[:, :CLOSE]].any(axis=1) & ~inside).tolist()
    small = [number for number in admirers if len(graph.classes[number]) < FEW]
    small.sort(key=lambda number: graph.distances[number, 0])
    chosen = {*nearest[: max(LEAST_LENDERS, int(enough))], *small[:MOST_LENDERS]}
    return [graph.classes[number] for number in sorted(chosen)]
