import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.metrics import roc_auc_score


class Task:
    """Normal items to train on, and other normal items and anomalies to test on."""

    def __init__(self, items, is_normal):
        normal = np.random.default_rng(0).permutation(items[is_normal])
        self.train, self.normal = np.split(normal, [2 * len(normal) // 3])
        self.anomalies = items[~is_normal][:150]
        self.test = np.concatenate([self.normal, self.anomalies])

    def auc(self, detector):
        return roc_auc_score(np.arange(len(self.test)) < len(self.normal), detector.score_samples(self.test))


@pytest.fixture(scope="session")
def table():
    """Its columns' scales span five orders of magnitude."""
    items, benign = load_breast_cancer(return_X_y=True)
    return Task(items, benign == 1)


@pytest.fixture(scope="session")
def images():
    digits = load_digits()
    return Task((digits.images * 15).astype(np.uint8), digits.target == 4)
