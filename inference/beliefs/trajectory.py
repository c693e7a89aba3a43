"""The default estimate of aggregate weights, from the whole path of each agent's beliefs.

Log-belief ratios grow at the rates ``-divergences @ weights``. These rates can vary in only as many
directions as the rank of C less one: the telling directions. With more hypotheses than that there
are spare directions, whose rate is known. They carry much the same noise, and serve to cancel it.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import helmert

from swaynet.inference.beliefs.records import BeliefRecord
from swaynet.inference.beliefs.simplex import best_weights, weights_with_intervals
from swaynet.inference.beliefs.transients import fast_transient, slow_transient
from swaynet.inference.beliefs.trend import FEWEST_RECORDS, RESOLUTION, Slopes, TrendModel

MOST_RECORDS = 256  # The slope of a random walk gains nothing from a finer record.
MOST_SPARE = 6
BATCH = 256
CLEARLY = 0.7  # Estimated variances are rough, so a small gain may be none.
LARGEST_MISFIT = 12  # Standard errors. Chance alone seldom gives more than 5.


class Directions(NamedTuple):
    """Orthonormal contrasts of log beliefs, as columns, and the rates along them."""

    spare: NDArray[np.float64]  # (hypothesis, direction)
    telling: NDArray[np.float64]  # (hypothesis, direction)
    strength: NDArray[np.float64]  # How far the rate moves with the weights, per telling direction
    rates: NDArray[np.float64]  # (hypothesis, component), in units of `scale`
    scale: float

    @classmethod
    def of(cls, divergences: NDArray[np.float64]) -> "Directions":
        """Split the directions for a table of hypothesis by sending component."""
        rates = divergences.mean(axis=0) - divergences
        scale = np.abs(rates).max() or 1.0
        rates /= scale
        contrasts = helmert(len(rates))
        centred = contrasts @ (rates - rates.mean(axis=1, keepdims=True))
        basis, strength, _ = np.linalg.svd(centred, full_matrices=len(centred) > rates.shape[1])
        n_telling = np.count_nonzero(strength > RESOLUTION)
        telling, spare = np.hsplit(contrasts.T @ basis, [n_telling])
        return cls(spare, telling, strength[:n_telling], rates, scale)

    def determined(self) -> NDArray[np.bool_]:
        """Return, for each component, whether exact rates would fix its weight."""
        system = np.insert(self.telling.T @ self.rates, 0, 1, axis=0)
        return (np.linalg.qr(system.T).Q ** 2).sum(axis=1) > 1 - RESOLUTION


def trajectory_weights(
    record: BeliefRecord, directions: Directions
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return weights with their lower and upper ends, stacked, and each agent's misfit."""
    n_agents, n_components = len(record.agents), directions.rates.shape[1]
    result = np.full((3, n_agents, n_components), np.nan)
    result[1], result[2] = 0, 1
    misfit = np.full(n_agents, np.nan)
    vertices = directions.telling.T @ directions.rates
    for rows, group in _alike_records(record):
        steps = record.steps[rows]
        model = TrendModel(steps)
        for agents in np.split(group, range(BATCH, len(group), BATCH)):
            paths = record.log_shared[np.ix_(rows, agents)].swapaxes(0, 1) / directions.scale
            if len(rows) < FEWEST_RECORDS:  # Too few to measure the noise.
                prior, start = (paths[:, 0], steps[0]) if len(rows) > 1 else (0, 0)
                rates = (paths[:, -1] - prior) / (steps[-1] - start) @ directions.telling
                result[0, agents] = [best_weights(vertices - rate[:, None]) for rate in rates]
                continue
            slopes, excess = _telling_slopes(model, paths, directions)
            offsets = vertices - slopes.mean[..., None]
            misfits = np.linalg.solve(np.linalg.cholesky(slopes.covariance), offsets)
            result[:, agents] = weights_with_intervals(misfits)
            residuals = np.einsum("ars,as->ar", misfits, result[0, agents])
            misfit[agents] = np.sqrt(excess + (residuals**2).sum(axis=1))
    return result, misfit


def _alike_records(record: BeliefRecord) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp]]]:
    """Yield the rows to use, spread over the record, and the agents seen at just those rows."""
    groups: dict[bytes, list[int]] = {}
    for agent, seen in enumerate(record.seen.T):
        groups.setdefault(seen.tobytes(), []).append(agent)
    for agents in groups.values():
        rows = np.flatnonzero(record.seen[:, agents[0]])
        if record.steps[rows].any():
            stride = -(-len(rows) // MOST_RECORDS)
            yield np.union1d(rows[::stride], rows[-1]), np.array(agents)


def _telling_slopes(
    model: TrendModel, paths: NDArray[np.float64], directions: Directions
) -> tuple[Slopes, NDArray[np.float64]]:
    """Return the rates along the telling directions, and a chi-square for the spare ones.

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
    if n_spare:
        late, excess = _cancel_noise(model, series, slow, n_spare)
        gain = np.einsum("aij,ajk,aik->ai", axes, CLEARLY * best.covariance - late.covariance, axes)
        # Cancelling leans hard on the divergences, so it is not trusted where they do not fit.
        better = (gain @ directions.strength**-2 > 0) & (excess < LARGEST_MISFIT**2)
        best.mean[better], best.covariance[better] = late.mean[better], late.covariance[better]
    return Slopes((axes @ best.mean[..., None])[..., 0], axes @ best.covariance @ axes.mT), excess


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
    noise = model.detrended(paths @ within)
    return within @ np.linalg.eigh(noise.mT @ noise).eigenvectors[..., ::-1]
