"""The splits and measures that the rows share. Scores are higher for stranger items; measures are in per cent."""

from dataclasses import dataclass

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks import datasets


@dataclass(frozen=True)
class Task:
    train: np.ndarray
    test: np.ndarray
    is_anomaly: np.ndarray

    def auc(self, scores):
        return 100 * float(roc_auc_score(self.is_anomaly, scores))

    def f1(self, scores):
        """Flags as many items as there are anomalies, as GOAD's paper does. Items tied at the cut share its places."""
        count = self.is_anomaly.sum()
        cut = np.sort(scores)[-count]
        above = scores > cut
        hits = self.is_anomaly[above].sum() + (count - above.sum()) * self.is_anomaly[scores == cut].mean()
        return 100 * float(hits / count)

    def scores(self, detector):
        return -detector.fit(self.train).score_samples(self.test)


@dataclass(frozen=True)
class Labelled:
    train: np.ndarray
    train_labels: np.ndarray
    test: np.ndarray
    test_labels: np.ndarray

    @classmethod
    def load(cls, folder, name):
        data = datasets.load(folder, name)
        return cls(data.take(data.train), data.labels[data.train], data.take(data.test), data.labels[data.test])

    def one_against_rest(self, label, *, most_train=None, most_anomalies=None):
        """Trains on one class. Tests on all its test items, and on the other classes' or a sample of them."""
        rng = np.random.default_rng(0)
        train = rng.permutation(np.flatnonzero(self.train_labels == str(label)))[:most_train]
        anomalies = rng.permutation(np.flatnonzero(self.test_labels != str(label)))[:most_anomalies]
        return task(self.train[train], self.test[self.test_labels == str(label)], self.test[anomalies])


def task(train, normal, anomalies):
    test = np.concatenate([normal, anomalies])
    return Task(train, test, np.arange(len(test)) >= len(normal))


def first_half_of_normals(folder, name):
    """GOAD's split of Arrhythmia and Thyroid."""
    arrays = np.load(folder / name / "data.npz")
    normal, anomalies = arrays["X"][arrays["y"] == 0], arrays["X"][arrays["y"] == 1]
    return task(normal[: len(normal) // 2], normal[len(normal) // 2 :], anomalies)


def with_mean(rows):
    """Passes on rows of a name and figures, then adds their mean."""
    figures = []
    for row in rows:
        figures.append(row[1:])
        yield row
    yield "**Mean**", *np.mean(figures, axis=0)
