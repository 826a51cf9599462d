import numpy as np
import pytest

from benchmarks.ablation.replay import Scored
from openworld.discovery.columns import Examples
from openworld.discovery.step import advance
from openworld.recognition import OddExamples

WIDTH = 8


class Plane:
    """Discovery on points whose verdicts the test dictates. Classes "a" and "b" are known, at x = 0 and x = -30."""

    def __init__(self):
        self.rng = np.random.default_rng(0)
        vectors, labels = np.concatenate([self.blob(40, 0), self.blob(40, -30)]), np.repeat(["a", "b"], 40)
        self.examples = Examples(np.arange(-80, 0), vectors, labels.astype(object))
        self.odd = OddExamples(vectors[::4], np.tile(np.linspace(0.02, 0.25, 10), 2), labels[::4], {"a": 40, "b": 40})
        self.state = self._scored(vectors, 1, "a").start()

    def blob(self, count, x, y=0, spread=1):
        return self.rng.normal([x, y, *[0] * (WIDTH - 2)], spread, (count, WIDTH)).astype(np.float32)

    def feed(self, vectors, p_values=1e-4, closest="a"):
        """One step. Returns its findings."""
        arrivals = self._scored(vectors, p_values, closest).arrivals(np.arange(len(vectors)), self.state.seen)
        self.state, findings = advance(self.state, *arrivals)
        return findings

    def feed_known(self, count, name="a"):
        return self.feed(self.blob(count, {"a": 0, "b": -30}[name]), self.rng.random(count), name)

    def groups(self):
        """Each group's places in the stream."""
        return sorted(self.state.pool.positions[rows].tolist() for rows in self.state.group_rows.values())

    def _scored(self, vectors, p_values, closest):
        p_values, closest = np.full(len(vectors), p_values), np.full(len(vectors), closest, object)
        return Scored(self.examples, self.odd, [], closest, vectors, p_values, closest)


@pytest.fixture
def plane():
    return Plane()
