"""Kullback-Leibler divergences from a true distribution to a likelihood."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.integrate import cubature

from swaynet.agents.strategies.distributions import Law
from swaynet.agents.strategies.likelihoods import Likelihood

_TAIL = 1e-15  # The mass that a sum over a discrete distribution leaves out at each end.
_N_DRAWS = 2**18  # For the mean over a distribution of vectors.


def kl_divergence(truth: Any, likelihood: Likelihood) -> NDArray[np.float64]:
    """Return the divergence from a frozen SciPy distribution to each hypothesis.

    It is exact where there is a closed form. Otherwise it is a sum or an adaptive quadrature for
    signals that are numbers, and a mean over seeded draws for vectors.

    Examples
    --------
    >>> from scipy.stats import norm
    >>> from swaynet.agents import Gaussian
    >>> kl_divergence(norm(1), Gaussian([-1, 0, 1]))
    array([2. , 0.5, 0. ])
    """
    return divergences(Law(truth), likelihood, likelihood.table)[0].squeeze()


def divergences(
    law: Law, likelihood: Likelihood, table: NDArray[np.float64]
) -> tuple[NDArray[np.float64], float]:
    """Return divergences (1 or n_agents, n_hypotheses), and a bound on their error."""

    def log_ratio(signals: NDArray) -> NDArray[np.float64]:
        return law.log_density(signals) - likelihood.log_density(signals, table)

    with np.errstate(all="ignore"):
        if (cross_entropy := likelihood.cross_entropy(law, table)) is not None:
            values, error = cross_entropy - law.distribution.entropy(), 0.0
        elif law.shape:
            values, error = _average(law, log_ratio)
        else:
            values, error = (_sum if law.is_discrete else _integrate)(law, log_ratio)
    return np.where(np.abs(values) < 1e-12, 0.0, values).T, error


def _sum(law: Law, function: Callable) -> tuple[NDArray[np.float64], float]:
    listed = getattr(getattr(law.distribution, "dist", None), "xk", None)
    if listed is None:
        low, high = law.tails(np.array(_TAIL))
        outcomes = np.arange(low.min(), high.max() + 1)[:, None]
    else:
        outcomes = listed[:, None] + law.parameters["loc"]
    masses = np.exp(law.log_density(outcomes))
    return np.where(masses > 0, masses * function(outcomes), 0).sum(axis=1), 0.0


def _integrate(law: Law, function: Callable) -> tuple[NDArray[np.float64], float]:
    """Integrate over the probability of each tail, which suits any location and scale."""

    def integrand(root: NDArray[np.float64]) -> NDArray[np.float64]:
        # The fourth power tames the logarithmic growth at the far end of a tail.
        low, high = law.tails(np.maximum(root**4 / 2, _TAIL))
        # The outermost quantiles can round to the ends of the support.
        first, last = law.distribution.support()
        low = np.maximum(low, np.nextafter(first, last))
        high = np.minimum(high, np.nextafter(last, first))
        return np.moveaxis(2 * root**3 * (function(low) + function(high)), 1, 0)

    if not np.isfinite(probe := integrand(np.linspace(0.001, 1, 200)[:, None]).sum(axis=0)).all():
        return probe, 0.0
    result = cubature(integrand, [0.0], [1.0], rtol=1e-10, atol=1e-11, max_subdivisions=200)
    return result.estimate, float(result.error.max())


def _average(law: Law, function: Callable) -> tuple[NDArray[np.float64], float]:
    values = function(law.sample(np.random.default_rng(0), (_N_DRAWS, 1)))
    return values.mean(axis=1), 4 * float(values.std(axis=1).max()) / np.sqrt(_N_DRAWS)
