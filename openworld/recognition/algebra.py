"""Dense linear algebra on numpy's BLAS alone: scipy's has its own threads, and the two pools fight over the cores."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

_SMALLEST_SPLIT = 48  # below this, a call costs more than its arithmetic
_CENTRE_SAMPLE = 31  # rows; a centre only has to lie among them
_MOST_THREADS = 8  # a large solve takes 150 MB
_LIMITING = threading.Lock()  # the limit is the process's, and two that overlapped would restore each other's


def side_by_side[Job, Result](work: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]:
    """Gives each of BLAS's cores whole jobs, since small products split badly. A second caller works alone."""
    if len(jobs) < 2 or not _LIMITING.acquire(blocking=False):
        return [*map(work, jobs)]
    try:
        cores = max((each.num_threads for each in _blas().lib_controllers), default=1)
        if cores == 1:
            return [*map(work, jobs)]
        context = copy_context()  # holds numpy's error state
        with _blas().limit(limits=1), ThreadPoolExecutor(min(cores, _MOST_THREADS)) as pool:
            return [*pool.map(lambda job: context.copy().run(work, job), jobs)]
    finally:
        _LIMITING.release()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(threading_layer="pthreads")


def batches(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    distances: np.ndarray = a @ b.T
    distances *= -2
    distances += squared_norms(a)[:, None]
    distances += squared_norms(b)
    return np.maximum(distances, 0, out=distances)  # type: ignore[no-any-return]


def squared_norms(rows: np.ndarray) -> np.ndarray:
    return np.asarray(np.vecdot(rows, rows))


def centre_of(rows: np.ndarray) -> np.ndarray:
    """A point among the rows that no outlier can drag away. Measuring from it keeps offsets out of the rounding."""
    sample = rows[:: len(rows) // _CENTRE_SAMPLE + 1]
    return np.asarray(np.sort(sample, axis=0)[len(sample) // 2])


def unit_of(rows: np.ndarray) -> float:
    """A power of two near the largest magnitude. In that unit, squares neither overflow nor vanish in float32."""
    exponent = np.frexp(max(rows.max(), -rows.min()))[1]
    return float(2.0 ** int(np.clip(exponent, -126, 126)))


def invert_cholesky(matrix: np.ndarray) -> None:
    """Overwrites a positive definite LLᵀ with L⁻¹. Halving makes nearly all of the work matrix products."""
    if len(matrix) <= _SMALLEST_SPLIT:
        matrix[:] = np.linalg.inv(np.linalg.cholesky(matrix))
        return
    half = len(matrix) // 2
    first, below, second = matrix[:half, :half], matrix[half:, :half], matrix[half:, half:]
    invert_cholesky(first)
    factor = below @ first.T
    second -= factor @ factor.T
    invert_cholesky(second)
    below[:] = -(second @ (factor @ first))
    matrix[:half, half:] = 0
