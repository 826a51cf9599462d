"""Fitting and scoring times beside PyOD's and scikit-learn's. It needs `pip install pyod`, and no data folder."""

import time

import numpy as np
from sklearn.datasets import make_classification
from sklearn.preprocessing import minmax_scale
from sklearn.svm import OneClassSVM

from openworld.oneclass import OCODM, DeepSVDD

WIDTHS, EPOCHS = (64, 32), 10  # PyOD's default network


def run(_folder):
    from pyod.models.deep_svdd import DeepSVDD as PyodDeepSVDD

    all_rows = minmax_scale(make_classification(100_000, 100, n_informative=30, n_redundant=40, random_state=0)[0])
    rows = all_rows[:20_000]
    yield "Job", "Ours, s", "Theirs, s", "Times as fast", "The same by CPU time"
    for batch in (32, 200):
        shared = {"epochs": EPOCHS, "batch_size": batch, "random_state": 0}
        ours = DeepSVDD(widths=WIDTHS, pretrain_epochs=0, **shared)
        theirs = PyodDeepSVDD(100, hidden_neurons=list(WIDTHS), verbose=0, **shared)
        yield _compared(
            f"Deep SVDD and PyOD's: fit and score 20,000 × 100, {EPOCHS} epochs, batch {batch}",
            *(_seconds(lambda x, each=each: each.fit(x).decision_function(x), rows) for each in (ours, theirs)),
        )
    yield _compared(
        "Linear OCODM and linear OneClassSVM (ν = 0.5, its default): fit 20,000 × 100",
        _seconds(OCODM(kernel="linear").fit, rows),
        _seconds(OneClassSVM(kernel="linear").fit, rows, repeats=1),
    )
    yield _compared(
        "The same with ν = 0.05, OCODM's share of outliers",
        _seconds(OCODM(kernel="linear").fit, rows),
        _seconds(OneClassSVM(kernel="linear", nu=0.05).fit, rows, repeats=1),
    )
    wall, cpu = _seconds(OCODM(kernel="linear").fit, all_rows)
    yield "Linear OCODM: fit 100,000 × 100", f"{wall:.2f}", "", "", f"{cpu:.2f} s"


def _seconds(job, rows, repeats=2):
    """The best wall and CPU times, after a small run that pays for the imports."""
    job(rows[:200])
    times = []
    for _ in range(repeats):
        start = time.perf_counter(), time.process_time()
        job(rows)
        times.append((time.perf_counter() - start[0], time.process_time() - start[1]))
    return np.min(times, axis=0)


def _compared(name, ours, theirs):
    return name, f"{ours[0]:.2f}", f"{theirs[0]:.2f}", *(theirs / ours)
