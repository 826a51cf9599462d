"""OCODM with the paper's best settings (μ = 1, θ = 0.4, C = 100), which are its defaults here. Nothing is tuned."""

from dataclasses import replace

import numpy as np
from sklearn.ensemble import IsolationForest
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import KFold
from sklearn.svm import OneClassSVM

from benchmarks.oneclass.protocol import Labelled
from openworld.oneclass import OCODM

NOISY_SHARES = (0, 0.05, 0.1, 0.2, 0.3)
METHODS = ("OCODM, linear", "OC-SVM, linear", "OCODM, RBF", "OC-SVM, RBF", "Isolation forest")
# The classes for which the paper gives a figure: label, name, and its AUCs.
PAPER = {
    "cifar10": (4, "deer", "OCODM 70.6, OC-SVM 61.2, forest 59.1"),
    "coil20": (2, "object 3", "OCODM 96.8"),
}
PAPER_BEARINGS = (92.5, 100.0, 100.0, 93.3)


def images(folder):
    yield "Set", "Noisy rows", *METHODS, "Paper"
    for name in ("mnist", "cifar10", "coil20"):
        data = Labelled.load(folder, name)
        tasks = [data.one_against_rest(label, most_train=500, most_anomalies=1000) for label in range(5)]
        tasks = [replace(task, train=task.train / 255, test=task.test / 255) for task in tasks]
        for share in NOISY_SHARES:
            aucs = [_aucs(replace(task, train=_noisy(task.train, share))) for task in tasks]
            if name in PAPER and not share:
                label, title, figures = PAPER[name]
                yield f"{name}, {title}", "0%", *aucs[label], figures
            yield f"{name}, five classes", f"{share:.0%}", *np.mean(aucs, axis=0), ""


def bearings(folder):
    data = Labelled.load(folder, "cwru")
    yield "Input", "Kernel", "Normal accepted", "Inner race caught", "Outer race caught", "Ball caught"
    for name, features in (("samples", np.asarray), ("log spectrum", _log_spectrum)):
        train, test = features(data.train[data.train_labels == "normal"]), features(data.test)
        for kernel in ("linear", "rbf"):
            detector = OCODM(kernel=kernel)
            held_out = [detector.fit(train[a]).score_samples(train[b]) for a, b in KFold(10).split(train)]
            flagged = detector.fit(train).score_samples(test) < np.quantile(np.concatenate(held_out), 0.05)
            kinds = ("normal", "inner", "outer", "ball")
            normal, *faults = (100 * flagged[np.char.startswith(data.test_labels, kind)].mean() for kind in kinds)
            yield name, kernel, 100 - normal, *faults
    yield "Paper", "linear", *PAPER_BEARINGS


def _aucs(task):
    train, test = (rows.reshape(len(rows), -1) for rows in (task.train, task.test))

    def svm(kernel):
        """A precomputed kernel gives the same machine in a fraction of the time."""
        return -OneClassSVM(kernel="precomputed", nu=0.1).fit(kernel(train)).score_samples(kernel(test))

    scores = (
        task.scores(OCODM(kernel="linear")),
        svm(lambda rows: rows @ train.T),
        task.scores(OCODM(kernel="rbf")),
        svm(lambda rows: rbf_kernel(rows, train, 1 / train.var(0).sum())),
        -IsolationForest(random_state=0).fit(train).score_samples(test),
    )
    return [task.auc(each) for each in scores]


def _noisy(images, share):
    """Gaussian noise on that share of the images. Each pixel's σ is drawn from 0 to twice its own."""
    rng = np.random.default_rng(0)
    count, sigma = round(share * len(images)), rng.uniform(0, 2 * images.std(0))
    return np.concatenate([rng.normal(images[:count], sigma).clip(0, 1), images[count:]])


def _log_spectrum(windows):
    return np.log(np.abs(np.fft.rfft(windows * np.hanning(windows.shape[1]))) + 1e-6)
