import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.preprocessing import MinMaxScaler

from openworld.oneclass import OCODM


def dual_coefficients(K, mu, theta, C):
    """ζ − β, from a general solver on the dual QP of size 2m."""
    m = len(K)
    c = m * (1 - theta) ** 2 / (C * mu)
    H = np.block([[K + c * mu * np.eye(m), -K], [-K, K + c * np.eye(m)]])
    q = np.repeat([theta - 1, theta + 1], m)
    found = minimize(
        lambda a: (a @ H @ a / 2 + q @ a, H @ a + q),
        np.zeros(2 * m),
        jac=True,
        method="SLSQP",
        bounds=[(0, None)] * (2 * m),
        options={"ftol": 1e-15, "maxiter": 2000},
    )
    return found.x[:m] - found.x[m:]


@pytest.mark.parametrize(("kernel", "columns"), [("linear", 3), ("linear", 60), ("rbf", 1), ("rbf", 5)])
@pytest.mark.parametrize(("mu", "theta", "C"), [(1, 0.4, 100), (0.2, 0.05, 1000), (5, 0, 10), (1, 0.9, 0.01)])
def test_margins_match_a_general_qp_solver(kernel, columns, mu, theta, C):
    train, test = np.random.default_rng(0).lognormal(3, 0.5, (2, 30, columns))
    scale = MinMaxScaler().fit(train).transform

    def gram(rows):
        return pairwise_kernels(scale(rows), scale(train), kernel, filter_params=True, gamma=0.8)

    expected = gram(test) @ dual_coefficients(gram(train), mu, theta, C)
    detector = OCODM(kernel=kernel, mu=mu, theta=theta, C=C, gamma=0.8).fit(train)
    np.testing.assert_allclose(detector.margins(test), expected, atol=1e-4)
    np.testing.assert_allclose(detector.score_samples(test), -np.abs(expected - 1), atol=1e-4)


def test_a_large_linear_fit_has_zero_gradient():
    rows = MinMaxScaler().fit_transform(np.random.default_rng(0).lognormal(size=(20_000, 40)))
    detector = OCODM(kernel="linear", mu=2, theta=0.1, C=1000).fit(rows)
    margins, w = detector.margins(rows), detector.margins(np.eye(40))
    pull = np.maximum(0, 0.9 - margins) - 2 * np.maximum(0, margins - 1.1)
    np.testing.assert_allclose(w, 1000 / (len(rows) * 0.9**2) * pull @ rows, rtol=1e-6)


def test_sampled_landmarks_give_the_same_margins_whatever_the_sample():
    rows = np.random.default_rng(0).normal(size=(5000, 2))
    first, second = (OCODM(random_state=seed).fit(rows).margins(rows) for seed in (0, 1))
    np.testing.assert_allclose(first, second, atol=1e-3)
    assert np.ptp(first) > 0.2
