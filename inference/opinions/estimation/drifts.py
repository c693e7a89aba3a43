"""Letting each agent's anchor drift by itself.

Slow series that share nothing still go together by chance. Unless a fit can put them down to each
agent alone, it takes them for common causes, or for edges.
"""

import numpy as np
from scipy.signal import lfilter

from swaynet.inference.opinions.estimation.checks import standardized
from swaynet.inference.opinions.estimation.search import Search
from swaynet.inference.opinions.estimation.starts import with_drifts
from swaynet.inference.state_space.inputs import Array
from swaynet.inference.state_space.scoring import Optimum, maximize

# A drift that faded sooner could not be told from an agent's weight on herself.
USUAL_MEMORY, OTHER_MEMORIES = 0.98, (0.997, 0.92)
IN_ALL, IN_ONE = 1.5, 3.5  # Scores.


def may_drift(residuals: Array) -> bool:
    """Return whether errors follow their own fading sum, in everyone a little or in one clearly."""
    series = standardized(residuals)
    counts = np.count_nonzero(series, axis=1)
    sums = lfilter([0, 1], [1, -USUAL_MEMORY], series)
    lost = np.sum(lfilter([0, 1], [1, -USUAL_MEMORY], series != 0) * (series != 0), axis=1)
    products = np.sum(series * sums, axis=1) + lost / np.maximum(counts, 1)  # To the centring.
    scores = products / np.sqrt(np.sum((series != 0) * sums**2, axis=1) + 1e-9)
    return bool(scores.sum() > IN_ALL * len(scores) ** 0.5 or scores.max() > IN_ONE)


def fit_drifts(search: Search, fit: Optimum) -> Optimum:
    """Return ``fit`` with drifts of the likeliest memory, and its edges chosen anew."""
    best = search.refreshed(maximize(search.local, with_drifts(fit, USUAL_MEMORY)))
    for memory in OTHER_MEMORIES:
        trial = maximize(search.local, with_drifts(best, memory))
        if trial.loss < best.loss:
            return trial
    return best
