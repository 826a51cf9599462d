import numpy as np
import pandas as pd
import pytest

from openworld.encoders import codec_for

TIME = np.arange(1024)


def tone(frequency, rng, noise=0.1):
    return np.sin(frequency * TIME + rng.uniform(0, 6)) + noise * rng.standard_normal(len(TIME))


def test_vectors_are_the_same_however_they_come(fit, rng):
    matrix = rng.standard_normal((5, 4))
    fitted = fit("vector", matrix)
    for items in (matrix, matrix.tolist(), np.asfortranarray(matrix), pd.DataFrame(matrix), iter(matrix)):
        np.testing.assert_array_equal(fitted.vectors(items), matrix.astype(np.float32))
    assert fitted.vectors(np.zeros((2, 4))).tolist() == [[0] * 4] * 2
    assert fitted.vectors(np.empty((0, 4))).shape == (0, 4)


def test_one_bad_row_of_a_matrix_is_one_bad_item():
    assert list(codec_for("vector").pack(np.array([[1, 2], [np.nan, 2], [3, 4]])).errors) == [1]


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        ([1, np.inf], "infinite"),
        ([1e300, 1], "too large"),
        ([10**5000, 1], "real numbers"),
        ([], "empty"),
        ([[1, 2], [3]], "real numbers"),
        ([[1, 2], [3, 4]], "flat"),
        (["x" * 10**6] + [1] * 60_000, "real numbers"),
        (np.array([1j, 2]), "real numbers"),
        (None, "real numbers"),
        (np.zeros(65_537), "limit is 65,536"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_vectors(refusal, bad, reason):
    assert reason in refusal("vector", [1, 2], bad)


def test_the_commonest_width_wins_and_a_refit_keeps_it(fit):
    fitted = fit("vector", [[1, 2, 3], [1, 2], [3, 4]])
    assert fitted.errors([[1, 2], [1, 2, 3]]) == {1: "the vector has 3 numbers, and this world's have 2"}
    assert fitted.encoder.fit(fitted.pack([[1, 2, 3]]), None)[0].features == fitted.encoder.features


@pytest.mark.parametrize("noise", [0.1, 0])
def test_a_window_is_known_by_its_frequencies_and_not_its_phase(fit, rng, noise):
    fitted = fit("signal", [tone(0.3, rng, noise) for _ in range(10)])
    window = tone(0.3, rng, noise)
    assert fitted.distance(window, tone(0.9, rng, noise)) > 1.4 * fitted.distance(window, tone(0.3, rng, noise))


def test_a_signals_unit_does_not_matter_but_its_loudness_does(fit, rng):
    windows = np.array([tone(0.3, rng) for _ in range(10)])
    volts, microvolts = fit("signal", windows), fit("signal", windows * 1e6)
    np.testing.assert_allclose(volts.vectors(windows), microvolts.vectors(windows * 1e6), atol=1e-3)
    assert volts.distance(windows[0], 5 * windows[1]) > 2 * volts.distance(windows[0], windows[1])


def test_channels_may_be_either_axis_and_a_quiet_one_counts(fit, rng):
    windows = [np.stack([1000 * tone(0.3, rng), tone(0.5, rng) / 1000]) for _ in range(10)]
    fitted = fit("signal", windows)
    assert fitted.distance(windows[0], windows[0].T) == 0
    changed = np.stack([windows[1][0], tone(0.5, rng, noise=1) / 1000])
    assert fitted.distance(windows[0], changed) > 2 * fitted.distance(windows[0], windows[1])
    assert fitted.errors([windows[0][0]]) == {
        0: "the window has 1024 samples, and this world's have 1024 samples in 2 channels"
    }


@pytest.mark.parametrize("shape", [(8,), (100_000,), (300, 256)])
def test_a_spectrum_has_a_bounded_width(fit, rng, shape):
    windows = [rng.standard_normal(shape), np.zeros(shape), np.full(shape, 3e38)]
    vectors = fit("signal", windows[:1]).vectors(windows)
    assert np.isfinite(vectors).all()
    assert vectors.shape[1] < 5_000


@pytest.mark.parametrize(
    ("shape", "reason"),
    [((4,), "at least 8"), ((9, 9, 9), "samples, channels"), ((300, 300), "limit is 256"), ((5_000_000,), "limit")],
)
def test_bad_windows(refusal, shape, reason):
    assert reason in refusal("signal", np.ones(16), np.zeros(shape, np.float32))
