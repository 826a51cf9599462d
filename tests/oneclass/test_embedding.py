import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits
from sklearn.neighbors import NearestCentroid

from openworld.oneclass.embedding import embed, train_embedding
from openworld.parts import Part


@pytest.mark.parametrize("shape", [(64,), (1, 8, 8)])
def test_unseen_rows_land_near_their_class(shape):
    pixels, digits = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(digits))[:900]
    inputs, classes = (pixels[order] / 16).astype(np.float32).reshape(-1, *shape), digits[order] * 7 - 3
    weights = Part.from_bytes(Part(train_embedding(inputs[:600], classes[:600])).to_bytes()).arrays
    vectors = embed(weights, inputs)
    assert vectors.dtype == np.float32
    assert NearestCentroid().fit(vectors[:600], classes[:600]).score(vectors[600:], classes[600:]) > 0.94
    np.testing.assert_allclose(embed(weights, inputs[-1:]), vectors[-1:], atol=1e-5)


@pytest.mark.parametrize("shape", [(1, 1), (50, 3), (1, 3, 1, 1), (3, 2, 5, 9)])
def test_any_shape_trains_by_its_seed_alone(shape):
    inputs, classes = np.random.default_rng(0).random(shape, np.float32), np.arange(shape[0])
    state = torch.get_rng_state()
    first, again, other = (embed(train_embedding(inputs, classes, seed=seed), inputs) for seed in (1, 1, 2))
    assert np.isfinite(first).all()
    assert (first == again).all()
    assert (first != other).any()
    assert torch.equal(torch.get_rng_state(), state)
