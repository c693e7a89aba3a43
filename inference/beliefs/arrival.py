"""What one log-belief ratio looks like if the senders' news takes a given time to arrive.

An audience that is slow to hear its senders first follows its own evidence. So a ratio is a line
plus four things: a bend from the audience's rate to the senders'; the senders' random walk,
smoothed over the arrival time; the audience's own walk, forgotten over that time; and a fast
fluctuation. This scores a grid of arrival times, and of sizes of the noises, on block means.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# As shares of the run. The last stands for news that has not begun to arrive.
ARRIVALS = np.array([1 / 300, 1 / 60, 1 / 25, 1 / 12, 1 / 6, 1 / 3, 2 / 3, 1.5, 4, 15, 1000])
N_BLOCKS = 26
N_TRENDS = 4  # The line, and three curves for the bend
FEWEST_ROWS = N_TRENDS + 4
# The variance per step of each walk, over that of the fluctuation.
_SENDERS = np.array([1e-5, 0.002, 0.01, 0.04, 0.15, 0.6, 2.5, 15, 1000])
_AUDIENCE = np.array([3e-4, 0.002, 0.008, 0.03, 0.12, 0.5, 3, 30])
# Columns: the fluctuation, the senders, an audience that mixes well, and one that is spread out.
_SIZES = np.array(
    [(1, s, a * (1 - far), a * far) for far, s, a in product((0, 1), _SENDERS, _AUDIENCE)]
)


class Scores(NamedTuple):
    """Fits over (arrival, series, sizes of the noises). The walks' variances are per step."""

    log_likelihood: Floats
    rate: Floats
    rate_variance: Floats
    senders_walk: Floats
    audience_walk: Floats


class ArrivalModel:
    """The grid of models for series recorded at the same, possibly uneven, ``steps``."""

    def __init__(self, steps: Floats) -> None:
        self.steps, self.arrivals = steps, ARRIVALS * steps[-1]
        first = max(1, len(steps) // N_BLOCKS)  # The first records hold the fast transient.
        blocks = np.array_split(np.eye(len(steps))[first:], min(N_BLOCKS, len(steps) - first))
        self._moves = moves = np.diff([block.mean(axis=0) for block in blocks], axis=0)
        self.freedom = len(moves) - N_TRENDS
        noises = np.array([moves @ noise_covariances(steps, t) @ moves.T for t in self.arrivals])
        trends = np.array([moves @ _trends(steps, time) for time in self.arrivals])
        factor = np.linalg.cholesky(np.einsum("gp,tpij->tgij", _SIZES, noises, optimize=True))
        whitening = np.linalg.inv(factor)

        # Make the bends orthogonal to the line and to each other, so that each is scored alone.
        line, bends = np.split(whitening @ trends[:, None], [1], axis=3)
        weight = line.mT @ line
        slope = line.mT / weight
        basis, strength, axes = np.linalg.svd(bends - line @ (slope @ bends), full_matrices=False)
        self._line_weight = weight[:, None, :, 0, 0]
        self._bend_strength = np.moveaxis(strength, 2, 0)[:, :, None]
        self._bend_slope = np.moveaxis(slope @ bends @ axes.mT, (3, 2), (0, 2))
        self._readings = np.concatenate([slope, basis.mT], axis=2) @ whitening
        rest = whitening - np.concatenate([line, basis], axis=3) @ self._readings
        self._squares = (rest.mT @ rest).reshape(*rest.shape[:2], -1)
        diagonal = np.diagonal(factor, axis1=2, axis2=3)
        self._constant = 2 * np.log(diagonal).sum(axis=2)[:, None] + np.log(self._line_weight)

    def arrived(self, walks: Floats) -> Floats:
        """Return what has arrived of ``walks``, with an axis of arrivals before their records."""
        gaps = np.multiply.outer(np.diff(self.steps), 1 / self.arrivals)
        pending = np.zeros((*walks.shape, len(self.arrivals)))
        for k, (gap, move) in enumerate(zip(gaps, np.diff(walks, axis=0), strict=True)):
            pending[k + 1] = np.exp(-gap) * pending[k] - np.expm1(-gap) / gap * move[..., None]
        return walks - np.moveaxis(pending, -1, 0)

    def score(self, series: Floats, bend: Floats) -> Scores:
        """Fit ``series``, over (record, series) or (arrival, record, series).

        ``bend`` is, for each, how far the audience's rate may typically lie from the senders'. The
        rate has a flat prior, and the common scale of the noises is set to its estimate.
        """
        moves = (self._moves @ series).mT
        squares = (moves[..., None] * moves[..., None, :]).reshape(*moves.shape[:-1], -1)
        scale = np.maximum(squares @ self._squares.mT / self.freedom, 1e-24)
        rate, *bends = (moves @ self._readings[:, :, k].mT for k in range(N_TRENDS))
        variance = scale / self._line_weight
        cost = self._constant + self.freedom * np.log(scale)
        prior = bend[:, None] ** 2
        for seen, strength, slope in zip(bends, self._bend_strength, self._bend_slope, strict=True):
            spread = scale + prior * strength**2
            cost += seen**2 / spread + np.log(spread)
            share = prior * slope / spread
            rate -= share * seen * strength
            variance += share * slope * scale
        walks = scale * _SIZES[:, 1], scale * _SIZES[:, 2:].sum(axis=1)
        return Scores(-cost / 2, rate, variance, *walks)


def noise_covariances(steps: Floats, arrival: float) -> Floats:
    """Return the covariances over ``steps`` of the four noises, which all start at step 0."""
    lag = np.abs(steps[:, None] - steps)

    def forgotten(time: float) -> Floats:
        grown = -np.expm1(-2 * steps / time)
        return time / 2 * np.exp(-np.minimum(lag / time, 50)) * np.minimum.outer(grown, grown)

    mixed, come = forgotten(arrival), -np.expm1(-steps / arrival)
    late = arrival * np.minimum.outer(come, come) * (1 + np.exp(-lag / arrival))
    senders = np.minimum.outer(steps, steps) - late + mixed
    # Along a chain or a ring there are twice as many modes at a quarter of the time.
    spread = sum(
        (2**k * forgotten(arrival / 4**k) for k in range(1, 7) if 4**k < 2 * arrival), mixed
    )
    return np.array([np.eye(len(steps)), senders, mixed, spread])


def _trends(steps: Floats, arrival: float) -> Floats:
    """Return the line, the bend, its change to the next arrival time, and a quicker bend."""
    sooner = min(arrival / 5, steps[-1] / 15)
    bend, quicker = (-time * np.expm1(-steps / time) for time in (arrival, sooner))
    return np.column_stack([steps, bend, 0.4 * (bend - steps * np.exp(-steps / arrival)), quicker])
