import numpy as np
import pytest

from openworld.oneclass import DeepSVDD
from openworld.oneclass.embedding import embed


def fitted(items, **settings):
    return DeepSVDD(random_state=0, **settings).fit(items)


@pytest.mark.parametrize("nu", [0.01, 0.05, 0.1])
def test_nu_bounds_the_share_outside_the_sphere_from_both_sides(nu, table):
    decisions = fitted(table.train, objective="soft-boundary", nu=nu).decision_function(table.train)
    assert np.mean(decisions < 0) <= nu <= np.mean(decisions <= 1e-8)


def test_the_soft_boundary_pulls_only_on_the_farthest_items(table):
    hard, soft = (
        np.sort(-fitted(table.train, objective=objective, nu=0.1, epochs=40).score_samples(table.train))
        for objective in ("one-class", "soft-boundary")
    )
    assert soft[-1] / np.median(soft) < hard[-1] / np.median(hard)
    assert np.median(hard) < np.median(soft)


@pytest.mark.parametrize("objective", ["one-class", "soft-boundary"])
@pytest.mark.parametrize("task", ["table", "images"])
def test_training_moves_every_weight_but_not_the_centre_and_does_not_collapse(task, objective, request):
    task = request.getfixturevalue(task)
    start, end = (fitted(task.train, objective=objective, epochs=epochs, batch_size=32) for epochs in (0, 20))
    before, after = start.to_part().arrays, end.to_part().arrays
    assert all((before[name] != after[name]).mean() > 0.9 for name in after if name.startswith(("conv", "dense")))
    assert (before["centre"] == after["centre"]).all()
    assert np.abs(after["centre"]).min() >= np.float32(0.1)
    assert end.score_samples(task.train).mean() > 0.5 * start.score_samples(task.train).mean()
    assert np.median(-end.score_samples(task.anomalies)) > 3 * np.median(-end.score_samples(task.train)) > 0


def test_the_network_has_no_bias_and_no_bound(table):
    weights = fitted(table.train).to_part().arrays
    np.testing.assert_allclose(embed(weights, 1024 * table.test), 1024 * embed(weights, table.test), rtol=1e-6)


def test_pretraining_gives_codes_from_which_the_items_can_be_rebuilt(table):
    def unexplained(pretrain_epochs):
        arrays = fitted(table.train, widths=(32, 3), epochs=0, pretrain_epochs=pretrain_epochs, batch_size=16).arrays_
        rows = (table.train - arrays["shift"]) / arrays["spread"]
        return np.linalg.lstsq(embed(arrays, rows), rows)[1].sum()

    assert unexplained(40) < 0.7 * unexplained(0)


def test_brightness_and_contrast_do_not_change_an_image_score(images):
    detector = fitted(images.train)
    np.testing.assert_allclose(
        detector.score_samples(images.test * 0.3 + 40), detector.score_samples(images.test), rtol=1e-3
    )
