"""What the pretrained models share when they run."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

Batch = TypeVar("Batch")


def run_all(work: Callable[[Batch], np.ndarray], batches: Sequence[Batch]) -> list[np.ndarray]:
    """A batch to a core: small matrices split badly between threads, and whole batches need no waiting."""
    workers = min(len(batches), _cores())
    if workers <= 1:
        return [work(batch) for batch in batches]
    pool = ThreadPoolExecutor(workers)
    try:
        return list(pool.map(work, batches))
    finally:
        pool.shutdown(cancel_futures=True)


def unit_length(vectors: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    scaled: np.ndarray = vectors / np.maximum(lengths, np.finfo(np.float32).tiny)
    return scaled


def _cores() -> int:
    """Those that this process may use, or as many as OMP_NUM_THREADS allows the other libraries."""
    if (asked := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        return int(asked)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
