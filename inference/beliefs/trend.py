"""The slopes of log-belief ratios, under the noise that a network puts on them.

A receiver's log-belief ratio is a straight line plus three things: a random walk, from the senders'
signals, which reaches her late; a fluctuation that dies away, from the receivers' signals; and a
transient, from the start. Here one memory time governs all three. Neither it nor the size of the
fluctuation is known, so each regression is averaged over a grid of both, by restricted likelihood.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh
from scipy.special import ndtri, softmax, stdtrit

RESOLUTION = 1e-6  # How well divergences can be known, as a share of the largest.
FEWEST_RECORDS = 6
MOST_COVARIATES = 10
N_MEMORIES = 5
N_SIZES = 12


class Slopes(NamedTuple):
    """Slopes over (agent, series), and their covariance over (agent, series, series)."""

    mean: NDArray[np.float64]
    covariance: NDArray[np.float64]


class _Noise(NamedTuple):
    """The noise of the increments for one memory time, in a basis where it is uncorrelated."""

    basis: NDArray[np.float64]  # (increment, increment)
    trends: NDArray[np.float64]  # (increment, 2): the transient and the line, in that basis
    precision: NDArray[np.float64]  # (size of the fluctuation, increment)
    log_prior: NDArray[np.float64]  # (size of the fluctuation,), with the density's constant


class TrendModel:
    """Generalised least squares for series recorded at the same, possibly uneven, ``steps``."""

    def __init__(self, steps: NDArray[np.float64]) -> None:
        self.times = steps - steps[0]
        self._later: dict[int, TrendModel] = {}

    def after(self, n_records: int) -> "TrendModel":
        """Return the model of the same series without their first records."""
        return self._later.setdefault(n_records, TrendModel(self.times[n_records:]))

    def detrended(self, series: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the increments of ``series``, less those of the line from its start to its end."""
        shares = np.diff(self.times)[:, None] / self.times[-1]
        return np.diff(series, axis=1) - shares * (series[:, -1:] - series[:, :1])

    def slopes(
        self,
        series: NDArray[np.float64],
        slow: NDArray[np.float64],
        floor: float | NDArray[np.float64],
    ) -> Slopes:
        """Estimate the slopes of ``series``, of shape (agent, step, series) and of order one.

        Each series is regressed on the noise of those before it. This builds the covariance as a
        triangular factor and never inverts it, so the noise may be singular. ``slow`` is each
        agent's time of a second transient, or infinity. ``floor`` is a further standard error in
        every direction, one or one per agent.
        """
        n_agents, n_records, n_series = series.shape
        mean = (series[:, -1] - series[:, 0]) / self.times[-1]
        covariance = np.zeros((n_agents, n_series, n_series))
        noise = self.detrended(series)
        age = self.times / slow[:, None]
        # The second curve is the first's change with its time, which is only an estimate.
        curves = np.diff(np.stack([np.exp(-age), age * np.exp(-age)], axis=2), axis=1)
        for j in range(n_series):
            k = min(j, MOST_COVARIATES, (n_records - FEWEST_RECORDS + 1) // 2)
            fitted, variance = self._regress(
                curves, noise[..., [*range(k), j]], covariance[:, :k, :k]
            )
            mean[:, j] += fitted[:, 0]
            noise[..., j] -= fitted[:, :1] * np.diff(self.times)
            shared = np.einsum("ak,akj->aj", fitted[:, 1:], covariance[:, :k, :j])
            covariance[:, j, :j] = covariance[:, :j, j] = shared
            covariance[:, j, j] = variance + (shared[:, :k] * fitted[:, 1:]).sum(axis=1)
        # What settles slowly also smooths the senders' walk, so a short record shows too little of
        # it. Undo that filter near two cycles a record, about the lowest frequency left to measure.
        hidden = 3.5 * np.pi * np.nan_to_num(slow, posinf=0) / self.times[-1]
        covariance *= (1 + hidden[:, None, None]) ** 2
        return Slopes(mean, covariance + np.multiply.outer(floor**2, np.eye(n_series)))

    @cached_property
    def _noises(self) -> list[_Noise]:
        gap = np.median(np.diff(self.times))
        memories = np.geomspace(gap / 2, max(self.times[-1] / 10, gap), N_MEMORIES)
        return [self._noise(memory) for memory in memories]

    def _noise(self, memory: float) -> _Noise:
        lags = np.abs(self.times[:, None] - self.times)
        # Two variograms. Differencing one along both axes gives the covariance of increments.
        fluctuation = -np.expm1(-lags / memory)
        walk = lags - fluctuation / np.sinh(1 / memory)
        fluctuation, walk = (-np.diff(np.diff(gamma), axis=0) for gamma in (fluctuation, walk))
        ratios, basis = eigh(fluctuation, walk)
        sizes = np.geomspace(0.1 / ratios[-1], 1 / ratios[0], N_SIZES)
        variance = 1 + sizes[:, None] * ratios
        trends = np.diff([np.exp(-self.times / memory), self.times]) @ basis
        log_determinant = np.log(variance).sum(axis=1) + np.linalg.slogdet(walk)[1]
        # Long memories are rare, and fitting their transient where there is none wastes steps.
        return _Noise(basis, trends.T, 1 / variance, -(log_determinant + np.log(memory)) / 2)

    def _regress(
        self,
        curves: NDArray[np.float64],
        increments: NDArray[np.float64],
        slope_covariance: NDArray[np.float64],
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Regress the last series on the transients, the line and the other series.

        Return the coefficients, without the transients', and the variance of the line's. That
        allows for the error in the slopes that were taken out of the other series.
        """
        gram = np.concatenate([_gram(noise, curves, increments) for noise in self._noises], axis=1)
        size = gram.shape[-1]
        gram += np.eye(size) * (1e-12 * gram + 1e-18)  # A series may have no noise at all.
        factor = np.linalg.cholesky(gram)
        factor = factor[..., 3:, 3:]  # What the transients leave.
        pivots = np.diagonal(factor, axis1=-2, axis2=-1)
        inverse = np.linalg.inv(factor[..., :-1, :-1])
        fitted = np.einsum("agi,agij->agj", factor[..., -1, :-1], inverse)
        others = inverse[..., 1:]
        spread = (inverse[..., 0] ** 2).sum(axis=2)
        spread += (others @ slope_covariance[:, None] * others).sum(axis=(2, 3))
        freedom = len(self.times) - size + np.where(curves.any(axis=(1, 2)), 0, 2)[:, None]
        variance = spread * pivots[..., -1] ** 2 / freedom

        log_prior = np.concatenate([noise.log_prior for noise in self._noises])
        cost = np.log(pivots[..., :-1]).sum(axis=2) + freedom * np.log(pivots[..., -1])
        odds = softmax(log_prior - cost, axis=1)
        mean = np.einsum("ag,agj->aj", odds, fitted)
        variance += (fitted[..., 0] - mean[:, :1]) ** 2
        student = stdtrit(freedom, 0.975) / ndtri(0.975)
        return mean, (odds * variance * student**2).sum(axis=1)


def _gram(
    noise: _Noise, curves: NDArray[np.float64], increments: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Return the whitened cross products of trends and series, over (agent, size, row, column)."""
    n_agents, n_increments, _ = increments.shape
    trends = np.broadcast_to(noise.trends.T, (n_agents, 2, n_increments))
    curves, increments = (np.tensordot(part, noise.basis, (1, 0)) for part in (curves, increments))
    columns = np.concatenate([curves, trends, increments], axis=1)
    products = columns[:, :, None] * columns[:, None]
    return np.moveaxis(np.tensordot(products, noise.precision, (3, 1)), 3, 1)
