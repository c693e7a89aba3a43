"""The rates at which log-belief ratios grow, for agents whom the senders' news has reached.

The spare directions carry much the same noise as the telling ones, and serve to cancel it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from swaynet.inference.beliefs.directions import Directions
from swaynet.inference.beliefs.transients import fast_transient, is_noisy, slow_transient
from swaynet.inference.beliefs.trend import FEWEST_RECORDS, RESOLUTION, Slopes, TrendModel

MOST_SPARE = 6
CLEARLY = 0.7  # Estimated variances are rough, so a small gain may be none.
LARGEST_MISFIT = 12  # Standard errors. Chance alone seldom gives more than 5.


class Rates(NamedTuple):
    """Each agent's rates along the telling directions."""

    mean: NDArray[np.float64]  # (agent, direction)
    covariance: NDArray[np.float64]  # (agent, direction, direction)
    excess: NDArray[np.float64]  # A chi-square for the spare directions
    cancelled: NDArray[np.bool_]  # Whether spare directions took out some of her noise


def telling_rates(model: TrendModel, paths: NDArray[np.float64], directions: Directions) -> Rates:
    """Measure the rates of ``paths``, which are over (agent, record, hypothesis).

    Once the noise is cancelled the transient limits accuracy, so the estimate that cancels it skips
    the start of the record. An agent gets that one only if it is clearly the more precise.
    """
    n_agents, n_records, _ = paths.shape
    axes = directions.telling.T @ _principal_axes(model, paths, directions.telling)
    telling = paths @ directions.telling @ axes
    n_spare = min(directions.spare.shape[1], MOST_SPARE, (n_records - FEWEST_RECORDS) // 2)
    spare = paths - model.times[:, None] * directions.rates.mean(axis=1)
    spare = spare @ _principal_axes(model, paths, directions.spare)[..., :n_spare]
    series = np.concatenate([spare, telling], axis=2)
    slow = slow_transient(model.times, series)
    best, excess = model.slopes(telling, slow, RESOLUTION), np.zeros(n_agents)
    cancelled = np.zeros(n_agents, bool)
    if n_spare:
        late, excess = _cancel_noise(model, series, slow, n_spare)
        gain = np.einsum("aij,ajk,aik->ai", axes, CLEARLY * best.covariance - late.covariance, axes)
        # Cancelling leans hard on the divergences, so it is not trusted where they do not fit.
        better = (gain @ directions.strength**-2 > 0) & (excess < LARGEST_MISFIT**2)
        best.mean[better], best.covariance[better] = late.mean[better], late.covariance[better]
        # The telling rates may then be further off still than the spare ones are by the end.
        half = n_records // 2
        miss = (spare[:, -1] - spare[:, half]) / (model.times[-1] - model.times[half])
        miss = ((2 * miss) ** 2).sum(axis=1) * (excess >= LARGEST_MISFIT**2)
        best.covariance[:] += np.multiply.outer(miss, np.eye(telling.shape[2]))
        cancelled = better & is_noisy(model.times, spare).any(axis=1)
    mean, covariance = (axes @ best.mean[..., None])[..., 0], axes @ best.covariance @ axes.mT
    return Rates(mean, covariance, excess, cancelled)


def noise_axes(
    model: TrendModel, paths: NDArray[np.float64], directions: Directions
) -> NDArray[np.float64]:
    """Return each agent's axes of noise among the telling directions and the noisiest spare."""
    spare = _principal_axes(model, paths, directions.spare)[..., :MOST_SPARE]
    telling = np.broadcast_to(directions.telling, (len(paths), *directions.telling.shape))
    # Late changes of the rates hold no transient, which would tilt an axis that has no noise.
    rates = np.diff(paths, axis=1) / np.diff(model.times)[:, None]
    within = np.concatenate([telling, spare], axis=2)
    return _noisiest_first(np.diff(rates[:, rates.shape[1] // 3 :], axis=1) @ within, within)


def _cancel_noise(
    model: TrendModel, series: NDArray[np.float64], slow: NDArray[np.float64], n_spare: int
) -> tuple[Slopes, NDArray[np.float64]]:
    """Return the other slopes given that the first ``n_spare`` are zero, and a test of that."""
    n_agents, _, n_series = series.shape
    mean, covariance = np.empty((n_agents, n_series)), np.empty((n_agents, n_series, n_series))
    skips, bias = fast_transient(model.times, series)
    for skip in np.unique(skips):
        alike = skips == skip
        floor = np.hypot(RESOLUTION, bias[alike])
        late = model.after(skip).slopes(series[alike, skip:], slow[alike], floor)
        mean[alike], covariance[alike] = late
    factor = np.linalg.cholesky(covariance)
    shared, own = np.split(factor[:, n_spare:], [n_spare], axis=2)
    surprise = np.linalg.solve(factor[:, :n_spare, :n_spare], mean[:, :n_spare, None])
    slopes = Slopes(mean[:, n_spare:] - (shared @ surprise)[..., 0], own @ own.mT)
    return slopes, (surprise**2).sum(axis=(1, 2))


def _principal_axes(
    model: TrendModel, paths: NDArray[np.float64], within: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Rotate the directions ``within`` to each agent's axes of noise, the noisiest first."""
    return _noisiest_first(model.detrended(paths @ within), within)


def _noisiest_first(noise: NDArray[np.float64], within: NDArray[np.float64]) -> NDArray[np.float64]:
    return within @ np.linalg.eigh(noise.mT @ noise).eigenvectors[..., ::-1]
