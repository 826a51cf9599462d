import numpy as np

from openworld.discovery.watch import Watch


def choose(watch: Watch, skipped: np.ndarray, count: int) -> list[int]:
    rows = np.flatnonzero(~watch.pool.labelled & ~skipped)
    return rows[np.argsort(watch.pool.p_values[rows])[:count]].tolist()
