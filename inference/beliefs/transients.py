"""How long an agent's beliefs take to settle on their lines.

Series are over (agent, record, direction), and ``times`` count steps from the first record.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

from swaynet.inference.beliefs.trend import FEWEST_RECORDS, RESOLUTION

MEMORIES_SKIPPED = 8
N_BLOCKS = 32
FEWEST_BLOCKS = 12
FALSE_ALARMS = 1e-7  # Fitting a drift that is not there costs dearly, and a real one stands out.


def fast_transient(
    times: NDArray[np.float64], series: NDArray[np.float64]
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Return how many records each agent should skip, and the bias in her rates that remains.

    The transient fades like the slowest root of an autoregression of the rates.
    """
    n_records = len(times)
    rates = _centred_rates(times, series[..., : n_records // 4])
    before, after = rates[:, :-1], rates[:, 1:]
    ridge = RESOLUTION**2 * np.eye(rates.shape[2])
    roots = np.linalg.eigvals(np.linalg.solve(before.mT @ before + ridge, before.mT @ after))
    memory = -1 / np.log(roots.real.max(axis=1).clip(0.1, 0.999))  # In records.
    skips = 2 ** np.ceil(np.log2(MEMORIES_SKIPPED * memory))  # Few values, as each costs a model.
    skips = np.minimum(skips, min(0.6 * n_records, n_records - FEWEST_RECORDS)).astype(np.intp)
    share = np.exp(-skips / memory) * np.minimum(1, memory / (n_records - skips))
    return skips, share * np.linalg.norm(rates[:, 0], axis=1)


def slow_transient(times: NDArray[np.float64], series: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the time over which each agent's rates still drift, or infinity if they do not.

    A large audience with few links to the senders turns slowly, which noise hides from one step to
    the next. So this looks for the decay that some mix of her rates over long blocks best follows.
    """
    stride = max(len(times) // N_BLOCKS, 1)
    rows = np.arange(2 * stride, len(times), stride)  # The fast transient would mislead.
    n_blocks = len(rows) - 1
    if n_blocks < FEWEST_BLOCKS or not series.size:
        return np.full(len(series), np.inf)
    times = times[rows] - times[rows[0]]
    rates = _centred_rates(times, series[:, rows, : n_blocks // 3])
    basis, sizes, _ = np.linalg.svd(rates, full_matrices=False)
    basis *= sizes[:, None] > RESOLUTION  # Rounding errors grow with time, and would look like one.
    memories = times[-1] * np.geomspace(0.5 / n_blocks, 3, 100)
    decays = _centred_rates(times, np.exp(-times[:, None] / memories)[None])[0]
    explained = ((basis.mT @ decays) ** 2).sum(axis=1) / (decays**2).sum(axis=0)
    n_used = basis.shape[2]
    chance = betaincinv(n_used / 2, (n_blocks - 1 - n_used) / 2, 1 - FALSE_ALARMS)
    best = explained.argmax(axis=1)  # The first stands for anything faster, which is skipped.
    return np.where((best > 0) & (explained.max(axis=1) > chance), memories[best], np.inf)


def is_noisy(times: NDArray[np.float64], series: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Return, over (agent, direction), whether a series is more than a line and a transient."""
    rates = _centred_rates(times, series)
    late = np.diff(rates[:, rates.shape[1] // 2 :], axis=1).std(axis=1)
    return late > np.maximum(0.01 * rates.std(axis=1), RESOLUTION)


def _centred_rates(times: NDArray[np.float64], series: NDArray[np.float64]) -> NDArray[np.float64]:
    rates = np.diff(series, axis=1) / np.diff(times)[:, None]
    return rates - rates.mean(axis=1, keepdims=True)
