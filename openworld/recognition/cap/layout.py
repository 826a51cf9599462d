"""Which classes are solved together. The answer depends on the classes alone, never on when they came."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from openworld.recognition.cap.class_graph import MANY, NEAR_HOME, ClassGraph
from openworld.recognition.sample import FEW, ClassSample

# A solve is cubic in a block's rows and an item's verdict is linear in them; its weights grow with rows × classes.
ONE_BLOCK_ROWS, ONE_BLOCK_CLASSES = 2000, 100
BLOCK_ROWS, BLOCK_CLASSES = 400, 40
LINKS = 4  # a class may join the block of this many of its nearest
# Negatives come from at least this many classes, and from more while those hold too few rows to choose among.
LEAST_AROUND, MOST_AROUND, ROWS_TO_CHOOSE_FROM = 12, 40, 800


def fit_one_block(classes: Sequence[ClassSample]) -> bool:
    return len(classes) == 1 or (len(classes) <= ONE_BLOCK_CLASSES and sum(map(len, classes)) <= ONE_BLOCK_ROWS)


def partition(graph: ClassGraph) -> list[list[int]]:
    """Kruskal's algorithm with a cap: join the closest classes first, while they fit in a block."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    # Rounded down, so that one more example or a newly named class seldom moves a border.
    sizes, links = graph.sizes // FEW * FEW, graph.nearest[:, :LINKS]
    edges = np.ones(links.size), links.ravel(), np.arange(0, links.size + 1, links.shape[1])
    homes = connected_components(csr_array(edges, shape=(len(links),) * 2), directed=False)[1]
    # An island of classes that fits in a block would end as one, so only the others need the slow loop.
    crowded = np.flatnonzero(~_fit(np.bincount(homes, sizes), np.bincount(homes))[homes])
    order = np.argsort(graph.distances[crowded, :LINKS], axis=None, kind="stable")
    blocks = {number: [number] for number in crowded.tolist()}
    rows = sizes.tolist()  # of each block, at its first class
    for one, other in zip(
        crowded[order // links.shape[1]].tolist(), links[crowded].ravel()[order].tolist(), strict=True
    ):
        large, small = blocks[one], blocks[other]
        if large is small or not _fit(rows[large[0]] + rows[small[0]], len(large) + len(small)):
            continue
        if len(large) < len(small):
            large, small = small, large
        rows[large[0]] += rows[small[0]]
        large += small
        for number in small:
            blocks[number] = large
    homes[crowded] = [len(homes) + block[0] for block in blocks.values()]
    by_home = np.argsort(homes, kind="stable")
    numbers, ends = by_home.tolist(), np.flatnonzero(np.diff(homes[by_home], append=-1)) + 1
    return sorted(numbers[start:end] for start, end in pairwise([0, *ends.tolist()]))


def _fit(rows: Any, classes: Any) -> Any:
    return (rows <= BLOCK_ROWS) & (classes <= BLOCK_CLASSES)


def around(graph: ClassGraph, members: list[int]) -> tuple[ClassSample, ...]:
    """The classes from which a block takes its negatives."""
    inside = np.zeros(len(graph.classes), bool)
    inside[members] = True
    order = np.argsort(graph.distances[members], axis=None, kind="stable")
    by_distance = graph.nearest[members].take(order)
    nearest = np.array(list(dict.fromkeys(by_distance[~inside[by_distance]].tolist())), int)
    if len(graph.classes) > MANY:  # a small class may be the neighbour of many blocks, and each new example refits them
        nearest = nearest[(graph.sizes[nearest] >= FEW) | inside[graph.nearest[nearest, :NEAR_HOME]].any(axis=1)]
    nearest = nearest[:MOST_AROUND]
    enough = graph.sizes[nearest].cumsum().searchsorted(ROWS_TO_CHOOSE_FROM) + 1
    chosen = nearest[: max(LEAST_AROUND, int(enough))].tolist()
    return tuple(graph.classes[number] for number in sorted(chosen))
