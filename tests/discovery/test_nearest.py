import numpy as np
import pytest
from scipy.spatial.distance import cdist

from openworld.discovery.neighbours import Space


@pytest.mark.parametrize(("points", "count"), [(7, 10), (500, 10), (4099, 10), (20_011, 2), (20_011, 1)])
def test_the_nearest_points_are_those_of_a_plain_search(points, count):
    rng = np.random.default_rng(0)
    vectors = rng.normal(100, 1, (points, 12)).astype(np.float32)
    vectors[-3:] = vectors[-4]  # ties, in the last columns
    queries = np.concatenate([vectors[:20], vectors[-20:]])
    plain = cdist(queries, vectors, "sqeuclidean")
    distances, rows = Space(vectors).nearest(queries, count, hidden=slice(2))

    assert rows.min() >= 2 and all(len(set(row)) == len(row) for row in rows.tolist())
    assert distances == pytest.approx(np.sort(plain[:, 2:])[:, :count], abs=1e-3)
    assert distances == pytest.approx(np.take_along_axis(plain, rows, 1), abs=1e-3)
