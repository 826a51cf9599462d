"""Labels that the data argues with: single examples, and pairs of classes that look like one."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from openworld.discovery.neighbours import NEIGHBOURS

MIN_DISAGREEMENT = 0.7  # share of an example's neighbours that carry one other label
MIN_OVERLAP = 0.6  # truly equal classes score about 1, close but distinct ones under 0.4


class Overlap(NamedTuple):
    names: tuple[str, str]
    overlap: float


def suspects(labels: np.ndarray, neighbours: np.ndarray) -> list[tuple[int, str, float]]:
    """(row, suggested class, share of neighbours in that class). `neighbours` has the labels of each row's nearest."""
    sizes, found = Counter(labels.tolist()), []
    for row in np.flatnonzero((neighbours == labels[:, None]).sum(1) <= 1).tolist():
        if sizes[labels[row]] >= NEIGHBOURS:  # a smaller class is outvoted whether or not it is right
            suggestion, votes = Counter(neighbours[row].tolist()).most_common(1)[0]
            if votes >= MIN_DISAGREEMENT * neighbours.shape[1]:
                found.append((row, suggestion, votes / neighbours.shape[1]))
    return found


def look_alikes(labels: np.ndarray, neighbours: np.ndarray) -> list[Overlap]:
    """Compares the links between two classes with what shuffling their labels would give."""
    sizes = Counter(labels.tolist())
    links = Counter(zip(np.repeat(labels, neighbours.shape[1]).tolist(), neighbours.ravel().tolist(), strict=True))
    found = []
    for one, other in {(min(pair), max(pair)) for pair in links if pair[0] != pair[1]}:
        n, m = sizes[one], sizes[other]
        across = links[one, other] + links[other, one]
        within = links[one, one] + links[other, other]
        overlap = across / (across + within) / (2 * n * m / ((n + m) * (n + m - 1)))
        substantial = across >= min(n, m) * neighbours.shape[1] / 3
        if min(n, m) >= NEIGHBOURS and substantial and overlap >= MIN_OVERLAP:
            found.append(Overlap((one, other), min(overlap, 1.0)))
    return found
