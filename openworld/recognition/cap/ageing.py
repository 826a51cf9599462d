"""Lets newer labels outweigh older ones, but only where the latest labels show that they should.

With ageing, the kernel k between two examples becomes (1 − ρ) k + ρ exp(−|Δ| / T) local(k), Δ being the labels given
between them. A share 1 − ρ never fades, so an old example still decides wherever nothing newer contradicts it. On a
steady stream this would only add noise. So a block ages only while that predicts its latest labels clearly better, each
from those before it (Dawid's prequential principle, 1984).
"""

from collections.abc import Callable

import numpy as np

from openworld.recognition.algebra import invert_cholesky
from openworld.recognition.sample import FEW

FADING_SHARE = 0.6  # ρ
MEMORY = 50  # T, and the number of latest labels that decide
CONTEXT = 4  # nearest examples of each of those, which stand in for the whole block
EVIDENCE = 0.1  # squared error that ageing must save beyond two standard errors, so that trifles do not count


def clock(times: np.ndarray) -> np.ndarray:
    """Each example's time as a count of labels. Those given together share the middle of their stretch."""
    _, batches, counts = np.unique(times, return_inverse=True, return_counts=True)
    middles = counts.cumsum() - counts / 2
    return np.asarray(middles[batches], np.float32)


def fading(values: np.ndarray, background: float, ticks: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The share of the kernel that fades, from its values and the clock's readings for their rows and columns.

    In many dimensions every item resembles every other somewhat. That `background` is left out, or the latest label
    would draw all items to its class.
    """
    local = np.maximum(values - background, 0)
    apart = abs(ticks[:, None] - others)
    return np.asarray(local * np.exp(apart / -MEMORY) * (FADING_SHARE / (1 - background)))


def aged(values: np.ndarray, background: float, ticks: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.asarray((1 - FADING_SHARE) * values + fading(values, background, ticks, others))


def pays(ticks: np.ndarray, targets: np.ndarray, gram: Callable[[np.ndarray], np.ndarray], background: float) -> bool:
    """`gram` gives some rows of K + λI. A label is no judge while its class is small: it is news, not conflict."""
    judges = np.argsort(ticks, kind="stable")[-MEMORY:]
    earlier = (ticks < ticks[judges, None]) @ targets
    judges = judges[np.vecdot(earlier, targets[judges]) >= FEW]
    if len(judges) <= CONTEXT:  # so few cannot pass two standard errors
        return False
    rows = np.union1d(judges, np.argpartition(-gram(judges), CONTEXT)[:, : CONTEXT + 1])
    rows = rows.take(ticks.take(rows).argsort(kind="stable"))
    steady = gram(rows).take(rows, axis=1)
    ageing = aged(steady, background, ticks[rows], ticks[rows])
    np.fill_diagonal(ageing, steady.diagonal())
    weights = np.isin(rows, judges) * np.exp((ticks[rows] - ticks.max()) / MEMORY)

    def errors(matrix: np.ndarray) -> np.ndarray:
        invert_cholesky(matrix)  # with rows in order of time, it turns targets into each one's surprise at the time
        residuals = matrix @ targets[rows] / matrix.diagonal()[:, None]
        return np.asarray(np.vecdot(residuals, residuals) * weights)

    try:
        savings = errors(steady) - errors(ageing)
    except np.linalg.LinAlgError:
        return False
    return bool(savings.sum() > 2 * np.linalg.norm(savings) + EVIDENCE)
