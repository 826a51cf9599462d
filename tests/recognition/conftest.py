import numpy as np
import pytest
from sklearn.datasets import load_digits

from openworld.recognition import Recognizer


class Clusters:
    """Gaussian classes named "0", "1", ..., from which any number of items can be drawn."""

    def __init__(self, count, width=16, *, apart=2.0, spreads=1.0, seed=0):
        self.rng = np.random.default_rng(seed)
        self.centres = apart * self.rng.standard_normal((count, width))
        self.spreads = np.broadcast_to(spreads, count)

    def draw(self, each, classes=None):
        numbers = np.repeat(np.arange(len(self.centres)) if classes is None else classes, each)
        noise = self.rng.standard_normal((len(numbers), self.centres.shape[1])) * self.spreads[numbers, None]
        return (self.centres[numbers] + noise).astype(np.float32), numbers.astype(str)


@pytest.fixture(scope="session")
def clusters():
    return Clusters


@pytest.fixture(scope="session")
def taught():
    def teach(vectors, labels, **settings):
        recognizer = Recognizer(**settings)
        recognizer.learn(vectors, labels)
        return recognizer

    return teach


@pytest.fixture(scope="session")
def unknown_share():
    return lambda recognizer, vectors: np.mean([label is None for label in recognizer.recognize(vectors).labels])


@pytest.fixture(scope="session")
def digits():
    vectors, labels = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(labels))
    return vectors[order], labels[order].astype(str)


@pytest.fixture(scope="session")
def in_blocks(taught):
    """Too many examples for one solve. Tests that learn must work on a copy."""
    source = Clusters(60, 24, apart=1.0)
    vectors, labels = source.draw(50, np.arange(50))
    return taught(vectors, labels), vectors, labels, source.draw(30)
