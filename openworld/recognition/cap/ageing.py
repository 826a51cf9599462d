"""Lets newer labels outweigh older ones, but only where the latest labels show that they should.

With ageing, the kernel between two examples is multiplied by 1 − ρ + ρ exp(−|Δ| / T), Δ being the labels given between
them. A share 1 − ρ never fades, so an old example still decides wherever nothing newer contradicts it. On a steady
stream this would only add noise. So a block ages only while that predicts its latest labels better, each from those
before it (Dawid's prequential principle, 1984).
"""

from collections.abc import Callable

import numpy as np

from openworld.recognition.algebra import invert_cholesky

FADING_SHARE = 0.6  # ρ
MEMORY = 50  # T
JUDGES = 60  # latest labels that decide; the earliest of them counts a twentieth as much as the last
CONTEXT = 4  # nearest examples of each, which stand in for the whole block
EVIDENCE = 0.1  # squared error that ageing must save, so that it does not come and go with every label


def clock(times: np.ndarray) -> np.ndarray:
    """Each example's time as a count of labels. Those given together share the middle of their stretch."""
    _, batches, counts = np.unique(times, return_inverse=True, return_counts=True)
    middles = counts.cumsum() - counts / 2
    return np.asarray(middles[batches], np.float32)


def similarity(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The factor between each pair of readings of the clock."""
    apart = abs(one[:, None] - other)
    return np.asarray(1 - FADING_SHARE + FADING_SHARE * np.exp(apart / -MEMORY))


def pays(ticks: np.ndarray, targets: np.ndarray, gram: Callable[[np.ndarray], np.ndarray]) -> bool:
    """`gram` gives some rows of K + λI."""
    judges = np.argsort(ticks, kind="stable")[-JUDGES:]
    judges = judges[ticks[judges] > ticks.min()]
    if len(judges) < 2 or len(ticks) <= CONTEXT:
        return False
    rows = np.union1d(judges, np.argpartition(-gram(judges), CONTEXT)[:, : CONTEXT + 1])
    rows = rows[np.argsort(ticks[rows], kind="stable")]
    steady, weights = gram(rows).take(rows, axis=1), np.geomspace(0.05, 1, JUDGES)[-len(judges) :]

    def errors(matrix: np.ndarray) -> np.ndarray:
        invert_cholesky(matrix)  # with rows in order of time, it turns targets into each one's surprise at the time
        residuals = matrix @ targets[rows] / matrix.diagonal()[:, None]
        return np.asarray(np.vecdot(residuals, residuals)[-len(judges) :] * weights)

    aged = steady * similarity(ticks[rows], ticks[rows])
    try:
        savings = errors(steady) - errors(aged)
    except np.linalg.LinAlgError:
        return False
    return bool(savings.sum() > max(EVIDENCE, np.linalg.norm(savings)))  # the norm is the sum's standard error
