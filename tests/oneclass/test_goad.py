import numpy as np
import pytest
import torch

from openworld.oneclass import GOAD
from openworld.oneclass.transformations import geometric_views, triplet_centre_loss


def test_the_72_views_differ_and_include_flips_turns_and_shifts():
    image = np.random.default_rng(0).random((3, 8, 8))
    views = geometric_views(torch.from_numpy(image[None]))[0].numpy()
    assert len(np.unique(views.reshape(72, -1), axis=0)) == 72
    for expected in (image, image[:, :, ::-1], np.rot90(image, axes=(1, 2))):
        assert any((view == expected).all() for view in views)
    assert any((view[:, :6] == image[:, 2:]).all() for view in views)


def test_the_triplet_centre_loss_is_the_papers():
    z = np.random.default_rng(0).normal(size=(6, 4, 3))
    d = ((z[:, :, None] - z.mean(0)) ** 2).sum(3)
    terms = [max(0, d[i, m, m] + 1 - np.delete(d[i, m], m).min()) for i in range(6) for m in range(4)]
    assert triplet_centre_loss(torch.from_numpy(z)).item() == pytest.approx(np.mean(terms))


def test_the_score_is_the_papers(table):
    detector = GOAD(transformations=8, epsilon=1e-9, random_state=0).fit(table.train)
    arrays = detector.to_part().arrays

    def f(rows):
        z = np.einsum("mpd,nd->nmp", arrays["maps"], (rows - arrays["shift"]) / arrays["spread"]) @ arrays["dense0"].T
        return np.maximum(z, 0.2 * z)

    closeness = np.exp(-((f(table.test)[:, :, None] - f(table.train).mean(0)) ** 2).sum(3)) + 1e-9
    p = np.einsum("nmm->nm", closeness) / closeness.sum(2)
    np.testing.assert_allclose(detector.score_samples(table.test), np.log(p).sum(1), rtol=1e-4)


def test_training_makes_the_transformations_easier_to_tell_apart(table):
    start, end = (GOAD(epochs=epochs, random_state=0).fit(table.train) for epochs in (0, 20))
    assert np.median(end.score_samples(table.normal)) > 0.8 * np.median(start.score_samples(table.normal))


def test_far_items_come_out_uniform_where_normal_ones_are_told_apart():
    rows = np.ones((50, 20))
    assert GOAD(random_state=0).fit(rows).score_samples(rows[:1] * 1e4) == pytest.approx(-64 * np.log(64))
