import numpy as np
import pytest


@pytest.fixture(scope="session")
def blobs():
    """Vectors and labels in a file's worst order: sorted by class. Each class lies `apart` along its own axis."""

    def make(sizes, apart=20.0):
        labels = np.repeat(list(sizes), list(sizes.values())).tolist()
        centres = np.repeat(apart * np.eye(len(sizes), 8), list(sizes.values()), axis=0)
        return centres + np.random.default_rng(0).normal(size=centres.shape), labels

    return make
