"""Random opinion systems for the benchmarks of `fit_opinions`, simulated by a plain loop."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numba import njit

from swaynet.inference import fit_linear_system

FIELDS = ("weights", "subconscious_bias", "confirmation", "novelty")
NOISE_BOUND = 0.1


class Truth(NamedTuple):
    weights: np.ndarray
    subconscious_bias: np.ndarray
    confirmation: np.ndarray
    novelty: np.ndarray


def reference_system(rng, n=10):
    """Each individual hears herself and three others, with weights that sum to 0.5 to 0.65."""
    weights = np.diag(rng.uniform(0.5, 2, n))
    for i in range(n):
        weights[i, (i + 1 + rng.choice(n - 1, 3, replace=False)) % n] = rng.uniform(0.5, 1, 3)
    weights *= (rng.uniform(0.5, 0.65, n) / weights.sum(axis=1))[:, None]
    bias = rng.uniform(0.2, 0.9, n) * rng.choice([-1, 1], n)
    return Truth(weights, bias, rng.uniform(0.01, 0.07, n), rng.uniform(0.01, 0.05, n))


def hub_system(rng, n):
    """Everyone hears one slow leader, which correlates all opinions, and one other."""
    weights = 0.4 * np.eye(n)
    weights[:, 0] = [0.8, *[0.3] * (n - 1)]
    followers = np.arange(1, n)
    weights[followers, 1 + (followers + rng.integers(n - 2, size=n - 1)) % (n - 1)] = 0.1
    bias = rng.uniform(0.2, 0.9, n) * rng.choice([-1, 1], n)
    return Truth(weights, bias, *rng.uniform(0.005, 0.025, (2, n)))


def two_regimes(n_steps):
    return np.repeat([-1.0, 1.0], n_steps)


def jumping_source(rng, n_steps):
    return np.repeat(rng.uniform(-0.9, 0.9, n_steps // 100), 100)


def observe(rng, truth, source, missing=0.0, noise=0.058, noise_bound=NOISE_BOUND):
    n = len(truth.weights)
    chi = np.full(n, noise_bound)
    opinions = chi * rng.uniform(-1, 1, (len(source) + 1, n))
    _advance(opinions, source, *np.nonzero(truth.weights), chi, *truth)
    opinions += noise * rng.normal(size=opinions.shape)
    if missing:
        opinions[rng.random(opinions.shape) < missing] = np.nan
    return pd.DataFrame(opinions)


def errors(fit, truth):
    """Return the root-mean-square error of each field."""
    gaps = (getattr(fit, name).to_numpy() - getattr(truth, name) for name in FIELDS)
    return np.array([np.sqrt(np.mean(gap**2)) for gap in gaps])


def kalman_em(opinions, n_iter):
    """Return the matrix that pykalman's EM finds for one regime, started from least squares."""
    from pykalman import KalmanFilter

    y, identity = opinions.to_numpy(), np.eye(opinions.shape[1])
    start = fit_linear_system(opinions)
    half = np.diff(y, axis=0).var() / 3 * identity
    model = KalmanFilter(
        transition_matrices=start.matrix.to_numpy(),
        transition_offsets=start.intercept.to_numpy(),
        transition_covariance=half,
        observation_matrices=identity,
        observation_covariance=half,
        initial_state_mean=y[0],
    )
    free = [
        "transition_matrices",
        "transition_offsets",
        "transition_covariance",
        "observation_covariance",
    ]
    return model.em(y, n_iter=n_iter, em_vars=free).transition_matrices


@njit(cache=True)
def _advance(opinions, source, listeners, speakers, chi, weights, bias, eps, eta):
    total = weights.sum(axis=1)
    for t, h in enumerate(source):
        heard = np.zeros(len(bias))
        for edge in range(len(listeners)):
            i, j = listeners[edge], speakers[edge]
            heard[i] += weights[i, j] * opinions[t, j]
        for i in range(len(bias)):
            given = eps[i] * (2 - abs(opinions[t, i] - h)) + eta[i] * abs(heard[i] / total[i] - h)
            opinions[t + 1, i] += (1 - total[i] - chi[i] - given) * bias[i] + heard[i] + given * h
