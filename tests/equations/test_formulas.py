import numpy as np
import pytest
from scipy import sparse
from scipy.special import log_softmax, logsumexp

from swaynet import equations


@pytest.mark.parametrize("source", [-1, 1])
def test_regime_system_is_equation_1_under_an_extreme_source(source):
    rng = np.random.default_rng(0)
    weights = rng.uniform(0, 0.15, (4, 4)) * [[1], [1], [1], [0]]
    s, x = rng.uniform(-1, 1, (2, 4))
    eps, eta = rng.uniform(0, 0.06, (2, 4))
    r = weights.sum(axis=1)
    xbar = np.append((weights @ x)[:3] / r[:3], x[3])
    heed = eps * (2 - abs(x - source)) + eta * abs(xbar - source)
    matrix, intercept = equations.regime_system(weights, s, eps, eta, source, 0.1)
    expected = (1 - r - 0.1 - heed) * s + weights @ x + heed * source
    np.testing.assert_allclose(matrix @ x + intercept, expected, atol=1e-15)


@pytest.mark.parametrize("scale", [0.1, 20, 1e6])
def test_log_ratios_turn_into_normalised_log_beliefs(scale):
    logs = np.random.default_rng(1).normal(0, scale, (50, 3, 4))
    found = equations.to_log_beliefs(equations.to_log_ratios(logs))
    np.testing.assert_allclose(found, log_softmax(logs, axis=-1), rtol=1e-12, atol=1e-14)


def test_log_mixture_does_not_underflow():
    weights = sparse.csr_array([[0.25, 0.75], [0, 1]])
    logs = np.array([[0, -5000.0, 0, 0], [-1, -5003, -9000, -590]])
    expected = [logsumexp(logs, 0, b=[[0.25], [0.75]]), logs[1]]
    np.testing.assert_allclose(equations.log_mixture(weights, logs), expected, rtol=1e-14)


def test_log_mixture_weighs_speakers_who_all_lie_far_below_another():
    weights = np.array([[0.25, 0.75, 0], [0.6, 0.4, 0], [0, 0, 1]])
    logs = np.array([[-5000.0, -570], [-5001, -571], [0, 0]])
    expected = [logsumexp(logs, 0, b=row[:, None]) for row in weights]
    found = equations.log_mixture(sparse.csr_array(weights), logs)
    np.testing.assert_allclose(found, expected, rtol=1e-14)
