"""What holds for all three detectors."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import parametrize_with_checks

from openworld.errors import OpenWorldError
from openworld.oneclass import GOAD, OCODM, DeepSVDD

each_detector = pytest.mark.parametrize("kind", [DeepSVDD, GOAD, OCODM])


def for_images(kind):
    return GOAD(filters=(16, 32), epochs=2, random_state=0) if kind is GOAD else kind(random_state=0)


@parametrize_with_checks([DeepSVDD(), DeepSVDD(objective="soft-boundary"), GOAD(), OCODM(), OCODM(kernel="linear")])
def test_scikit_learn_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # or one check skips itself
    check(estimator)


@each_detector
def test_defaults_work_on_an_unscaled_table(kind, table):
    detector = kind(random_state=0).fit(table.train)
    assert table.auc(detector) > 0.9
    assert np.mean(detector.predict(table.train) == -1) == pytest.approx(0.05, abs=0.005)
    assert detector.predict(table.train.mean(0, keepdims=True)) == 1


@each_detector
def test_units_do_not_matter(kind, table):
    factors = 2.0 ** np.arange(-30, 30, 2)
    plain, rescaled = (kind(random_state=0).fit(table.train * f).score_samples(table.test * f) for f in (1, factors))
    np.testing.assert_allclose(rescaled, plain)


@each_detector
@pytest.mark.parametrize("factor", [-1e90, -100, 100, 1e90])
def test_far_items_are_anomalies_with_finite_scores(kind, factor, table):
    detector = kind(random_state=0).fit(table.train)
    assert np.isfinite(detector.score_samples(table.normal * factor)).all()
    assert (detector.predict(table.normal * factor) == -1).all()


@each_detector
@pytest.mark.parametrize("count", [1, 20])
def test_identical_items_are_normal_and_another_is_not(kind, count):
    items = np.full((count, 3), 0.1)
    assert kind(random_state=0).fit(items).predict([[0.1, 0.1, 0.1], [0.1, 50, 0.1]]).tolist() == [1, -1]


@each_detector
def test_images(kind, images, tmp_path):
    detector = for_images(kind).fit(images.train)
    assert images.auc(detector) > 0.9
    detector.save(tmp_path / "detector")
    assert (kind.load(tmp_path / "detector").score_samples(images.test) == detector.score_samples(images.test)).all()
    with pytest.raises(OpenWorldError, match=r"shape \(8, 7\), but fit saw \(8, 8\)"):
        detector.predict(images.test[:, :, :7])


@each_detector
@pytest.mark.parametrize("shape", [(5, 7, 11, 3), (1, 1, 1)])
def test_images_of_any_shape(kind, shape):
    items = np.random.default_rng(0).random(shape)
    assert np.isfinite(for_images(kind).fit(items).score_samples(items)).all()


@each_detector
def test_a_seed_repeats_the_fit_and_global_random_state_is_left_alone(kind, table):
    before = torch.get_rng_state(), np.random.get_state()[1].copy()
    first = kind(random_state=1).fit(table.train).score_samples(table.test)
    with torch.no_grad():
        second = kind(random_state=1).fit(table.train).score_samples(table.test)
    assert (first == second).all()
    assert torch.equal(torch.get_rng_state(), before[0])
    assert (np.random.get_state()[1] == before[1]).all()


@pytest.mark.parametrize(
    "detector",
    [DeepSVDD(widths=(8,) * 11, random_state=0), GOAD(epochs=np.int64(1), random_state=0), OCODM(kernel="linear")],
)
def test_a_saved_detector_gives_the_same_answers(detector, table, tmp_path):
    train, test = (pd.DataFrame(rows).add_prefix("column ") for rows in (table.train, table.test))
    detector.fit(train).save(tmp_path / "detector")
    loaded = type(detector).load(tmp_path / "detector")
    assert (loaded.decision_function(test) == detector.decision_function(test)).all()
    assert loaded.get_params() == detector.get_params()
    with pytest.raises(OpenWorldError, match="feature names"):
        loaded.predict(test.iloc[:, ::-1])


def test_bad_files_are_named(table, tmp_path):
    path = tmp_path / "detector"
    with pytest.raises(OpenWorldError, match="cannot read"):
        OCODM.load(path)
    with pytest.raises(NotFittedError):
        OCODM().save(path)
    detector = OCODM().fit(table.train)
    with pytest.raises(OpenWorldError, match="cannot write"):
        detector.save(path / "inside")
    detector.save(path)
    with pytest.raises(OpenWorldError, match="holds OCODM, not GOAD"):
        GOAD.load(path)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(OpenWorldError, match="damaged"):
        OCODM.load(path)


@pytest.mark.parametrize(
    ("detector", "items", "message"),
    [
        (DeepSVDD(objective="soft"), [[1]], "objective='soft' .* 'one-class' or 'soft-boundary'"),
        (DeepSVDD(nu=0), [[1]], "nu=0 .* greater than 0"),
        (DeepSVDD(widths=32), [[1]], "widths=32 .* Sequence"),
        (DeepSVDD(learning_rate=1e30), [[1], [2]], "diverged"),
        (GOAD(transformations=1), [[1]], "transformations=1 .* equal to 2"),
        (OCODM(theta=1), [[1]], "theta=1 .* less than 1"),
        (OCODM(C=np.nan), [[1]], "C=nan .* finite"),
        (OCODM(), [[np.nan]], "NaN"),
        (OCODM(), [[1e200]], "rescale"),
        (OCODM(), [1, 2], "Reshape"),
        (OCODM(), np.zeros((2, 2, 0)), "has shape"),
    ],
)
def test_bad_input_gets_one_line(detector, items, message):
    with pytest.raises(OpenWorldError, match=message) as caught:
        detector.fit(items)
    assert "\n" not in str(caught.value)


def test_heavy_libraries_load_only_where_needed(table, tmp_path):
    DeepSVDD(epochs=1).fit(table.train).save(tmp_path / "detector")
    script = """
import sys, numpy as np
from openworld.oneclass.embedding import embed
embed({"dense0": np.eye(2)}, np.eye(2))
assert "sklearn" not in sys.modules
from openworld.oneclass import GOAD, OCODM, DeepSVDD
DeepSVDD.load(sys.argv[1]).predict(np.ones((1, 30)))
OCODM().fit(np.eye(3))
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "detector"], check=True)
