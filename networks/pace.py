"""The short run of agents who average what they hear, and how long the long run takes."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from swaynet.networks.network import InfluenceNetwork

Floats = NDArray[np.float64]

REMAINDER = 0.01  # The long run has come when this much of the way to it is left.
MAX_WITHIN_WORK = 10**11  # Steps times edges
_WORK, _FEWEST, _MOST = 10**8, 200, 2000  # Of the steps that are taken before extrapolating
_LONGEST = 10**12  # Rounding hides any slower decay.


class Duration(NamedTuple):
    """A number of steps, and whether the truth may be far above it."""

    steps: int
    is_lower_bound: bool = False


def influence_within(weights: sparse.csr_array, n_steps: int) -> Floats:
    """Return each agent's share of all opinions at the steps 1 to ``n_steps``.

    Examples
    --------
    >>> chain = InfluenceNetwork.from_edges([("a", "b"), ("b", "c"), ("b", "d")]).normalized()
    >>> influence_within(chain.weights, 2)
    array([0.75, 0.25, 0.  , 0.  ])
    """
    most = MAX_WITHIN_WORK // (weights.nnz + 10**4)
    if not isinstance(n_steps, int | np.integer) or not 1 <= n_steps <= most:
        raise ValueError(
            f"within= must be a whole number from 1 to {most:,} on this network; got {n_steps!r}"
        )
    heard, n = weights.T, weights.shape[0]
    shares, total = np.full(n, 1 / n), np.zeros(n)
    for _ in range(n_steps):
        shares = heard @ shares
        total += shares
    return total / n_steps


def time_to_long_run(network: InfluenceNetwork, weights: sparse.csr_array) -> Duration:
    """Return how long the senders take to agree or to reach the receivers, whichever is longer.

    ``weights`` are the network's, normalized.
    """
    agreeing, reaching = _time_to_agree(network, weights), _time_to_reach(network, weights)
    return Duration(max(agreeing.steps, reaching), agreeing.is_lower_bound)


def _time_to_reach(network: InfluenceNetwork, weights: sparse.csr_array) -> int:
    """Count the steps until receivers owe, on average, `REMAINDER` to their own first opinions."""
    if not (receives := network.structure.component < 0).any():
        return 0
    left = _fading(weights[receives][:, receives], np.ones(receives.sum()), np.mean, REMAINDER)
    if left[-1] <= REMAINDER:
        return len(left) - 1
    # The sum over all steps is known, and what remains of it is taken to fade evenly.
    lifetime = (network.structure.mean_delay - left[:-1].sum()) / left[-1]
    return len(left) - 1 + round(lifetime * math.log(left[-1] / REMAINDER))


def _time_to_agree(network: InfluenceNetwork, weights: sparse.csr_array) -> Duration:
    """Follow random differences of opinion until the slowest is left, and time its decay."""
    structure = network.structure
    sends = structure.component >= 0
    own, voice = structure.component[sends], structure.perron.to_numpy()
    opinions = np.random.default_rng(0).normal(size=len(own)) * (structure.period[own] == 1)
    opinions -= np.bincount(own, voice * opinions)[own]
    if not opinions.any():
        return Duration(0)
    floor = 1e-7
    left = _fading(weights[sends][:, sends], opinions, lambda x: np.sqrt(voice @ (x * x)), floor)
    end = len(left) - 1

    def steps(first: int, last: int) -> float:
        rate = math.log(left[first] / max(left[last], 1e-300)) / max(last - first, 1)
        return -math.log(REMAINDER) / max(rate, -math.log(REMAINDER) / _LONGEST)

    late, earlier = steps(end // 2, end), steps(end // 4, end // 2)
    is_slowing = left[end] > floor and (late > 1.25 * earlier or late >= _LONGEST)
    return Duration(math.ceil(late), bool(is_slowing))


def _fading(
    weights: sparse.csr_array, opinions: Floats, size: Callable[[Floats], float], floor: float
) -> Floats:
    """Return the size of the opinions at each step, against their first, until it is at a floor."""
    sizes = [size(opinions)]
    most = np.clip(_WORK // (weights.nnz + 1), _FEWEST, _MOST)
    while len(sizes) <= most and sizes[-1] > floor * sizes[0]:
        opinions = weights @ opinions
        sizes.append(size(opinions))
    return np.array(sizes) / sizes[0]
