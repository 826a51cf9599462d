"""The test behind an alert: does a neighbourhood hold more recent odd items than the known classes explain?

If nothing is new, then whether an odd point is an example, an earlier item or a recent one does not depend on where
it lies. So among the points nearest a centre, the number of recent ones is binomial. The scan tries every radius,
several lengths of "recent" and each level of oddness, and keeps the largest log likelihood ratio.
"""

from dataclasses import dataclass
from math import log

import numpy as np

from openworld.discovery.expectation import Expectation
from openworld.discovery.points import NEVER, Points

BALL = 40  # points looked at around a centre; a wider ball reaches into the next class
LOCAL = 16  # the nearest points, whose classes say how busy the known traffic is here

THRESHOLD = 14.0  # nats; the ratio is the largest of many, so this is far above a single test's
CALM_ITEMS = 6000  # up to which the threshold stays there
FIRST_LOOK_THRESHOLD = 9.0  # about as many false alerts from one look as the other gives from sixty
FIRST_ITEMS = 300  # so few that all looks at them count as one


@dataclass(frozen=True)
class Ball:
    points: np.ndarray  # all that were looked at, nearest the centre first
    evidence: float  # in nats
    hits: np.ndarray  # the recent items within the radius that gave it


def is_first_look(seen: int, step: int) -> bool:
    """A backlog is looked at once where a stream is looked at often, so it has fewer chances to mislead."""
    return 2 * step > seen or seen <= FIRST_ITEMS


def threshold(seen: int, first_look: bool = False) -> float:
    """Rises so that the chance of a false alert falls as seen^-1.5, whose sum over an endless stream is finite."""
    return (FIRST_LOOK_THRESHOLD if first_look else THRESHOLD) + 1.5 * log(max(1, seen / CALM_ITEMS))


class Scan:
    def __init__(self, terrain: Points, grouped: np.ndarray) -> None:
        self._terrain, self._expectation = terrain, Expectation(terrain, grouped)

    def around(self, items: np.ndarray, at_least: float) -> list[Ball]:
        """The balls that have that much evidence, strongest first.

        A centre is the mean of an item and its neighbours, which is nearer a class's middle than any one of them.
        Examples count among those, or every centre would be drawn to items by construction.
        """
        terrain = self._terrain
        companies = np.unique(np.sort(np.column_stack([items, terrain.near(items)]), axis=1), axis=0)
        points = terrain.space.nearest(terrain.vectors[companies].mean(axis=1), BALL)[1]
        balls = self.weigh(points, np.ones(points.shape, np.float32), at_least)
        return sorted(balls, key=lambda ball: -ball.evidence)

    def weigh(self, points: np.ndarray, weights: np.ndarray, at_least: float) -> list[Ball]:
        """Each row of `points` is one centre's, and each point counts by its weight."""
        terrain, centres = self._terrain, np.arange(len(points))
        p_values, arrivals = terrain.p_values[points], terrain.arrivals[points]
        best, radii, starts = np.zeros(len(points)), np.zeros(len(points), int), np.zeros(len(points), int)
        for test in self._expectation.tests(terrain.classes[points[:, :LOCAL]]):
            odd = weights * ((p_values <= test.level) & (arrivals >= test.horizon))
            if odd.sum(axis=1).max() <= 1:
                continue
            counted = np.where(arrivals == NEVER, p_values <= test.examples_level, odd).cumsum(axis=1)
            recent = (odd * (arrivals >= test.starts[:, None, None])).cumsum(axis=2)
            # The item at the centre was chosen for being recent, so it is no evidence.
            ratios = _log_ratio(np.maximum(recent - 1, 0), counted - recent, test.chances[:, :, None])
            windows = ratios.max(axis=2).argmax(axis=0)
            ratios = ratios[windows, centres]
            better = ratios.max(axis=1) > best
            best[better], radii[better] = ratios[better].max(axis=1), ratios[better].argmax(axis=1) + 1
            starts[better] = test.starts[windows[better]]
        inside = (np.arange(points.shape[1]) < radii[:, None]) & (arrivals >= starts[:, None]) & (weights > 0)
        return [Ball(points[c], float(best[c]), points[c, inside[c]]) for c in np.flatnonzero(best >= at_least)]


def _log_ratio(recent: np.ndarray, others: np.ndarray, chance: np.ndarray) -> np.ndarray:
    """Of the share of recent points seen, against the share expected; 0 where there are not too many."""
    total = np.maximum(recent + others, 1)
    share = recent / total
    divergence = share * np.log(share / chance + 1e-9) + (1 - share) * np.log((1 - share) / (1 - chance) + 1e-9)
    return np.asarray(total * divergence * (share > chance))
