"""The test behind an alert: does a neighbourhood hold more recent odd items than the known classes explain?

It is Kulldorff's scan statistic with the Bernoulli model ("A spatial scan statistic", 1997). The cases are recent odd
items, and the controls are odd examples and earlier items. If nothing is new, which of these a point is does not depend
on where it lies, so the number of cases in a ball is binomial. The scan tries every radius, several lengths of "recent"
and each level of oddness, and keeps the largest log likelihood ratio. A fixed threshold replaces his Monte Carlo test.
"""

from dataclasses import dataclass
from math import log

import numpy as np

from openworld.discovery.expectation import Expectation
from openworld.discovery.points import EXAMPLE, Points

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
    def __init__(self, points: Points) -> None:
        self._points, self._expectation = points, Expectation(points)

    def around(self, items: np.ndarray, at_least: float) -> list[Ball]:
        """The balls that have that much evidence, strongest first.

        A centre is the mean of an item and its neighbours, which is nearer a class's middle than any one of them.
        Examples count among those, or every centre would be drawn to items by construction.
        """
        points = self._points
        companies = np.unique(np.sort(np.column_stack([items, points.neighbours(items)]), axis=1), axis=0)
        nearest = points.space.nearest(points.vectors[companies].mean(axis=1), BALL)[1]
        balls = self.weigh(nearest, np.ones(nearest.shape, np.float32), at_least)
        return sorted(balls, key=lambda ball: -ball.evidence)

    def weigh(self, nearest: np.ndarray, weights: np.ndarray, at_least: float) -> list[Ball]:
        """Each row of `nearest` is one centre's, and each point counts by its weight."""
        points, centres = self._points, np.arange(len(nearest))
        p_values, arrivals = points.p_values[nearest], points.arrivals[nearest]
        best, radii, starts = np.zeros(len(nearest)), np.zeros(len(nearest), int), np.zeros(len(nearest), int)
        for test in self._expectation.tests(points.classes[nearest[:, :LOCAL]]):
            odd = weights * ((p_values <= test.level) & (arrivals >= test.horizon))
            if odd.sum(axis=1).max() <= 1:
                continue
            counted = np.where(arrivals == EXAMPLE, p_values <= test.examples_level, odd).cumsum(axis=1)
            recent = (odd * (arrivals >= test.starts[:, None, None])).cumsum(axis=2)
            # The item at the centre was chosen for being recent, so it is no evidence.
            ratios = _log_ratio(np.maximum(recent - 1, 0), counted - recent, test.chances[:, :, None])
            windows = ratios.max(axis=2).argmax(axis=0)
            ratios = ratios[windows, centres]
            better = ratios.max(axis=1) > best
            best[better], radii[better] = ratios[better].max(axis=1), ratios[better].argmax(axis=1) + 1
            starts[better] = test.starts[windows[better]]
        inside = (np.arange(nearest.shape[1]) < radii[:, None]) & (arrivals >= starts[:, None]) & (weights > 0)
        return [Ball(nearest[c], float(best[c]), nearest[c, inside[c]]) for c in np.flatnonzero(best >= at_least)]


def _log_ratio(recent: np.ndarray, others: np.ndarray, chance: np.ndarray) -> np.ndarray:
    """Of the share of recent points seen, against the share expected; 0 where there are not too many."""
    total = np.maximum(recent + others, 1)
    share = recent / total
    divergence = share * np.log(share / chance + 1e-9) + (1 - share) * np.log((1 - share) / (1 - chance) + 1e-9)
    return np.asarray(total * divergence * (share > chance))
