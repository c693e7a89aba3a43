"""What a richer model must gain in log-likelihood.

The prices lie just above what each addition gains in simulated panels that have no such thing.
"""

import numpy as np

from swaynet.inference.state_space.causes import autocorrelations
from swaynet.inference.state_space.scoring import Optimum

EDGE_PRICE = 3.0
# For a cause at one lag, and for drifts: so much for each agent, and so much more.
LOADING_PRICE, LAG_PRICE = 1.25, 8.0
DRIFT_PRICE, DRIFTS_PRICE = 0.2, 3.0
# Edges that are too weak to be fitted reward a cause at all frequencies, and so a slow one less.
SLOW, SLOW_SHARE = 0.85, 0.65  # A sum of autoregressive coefficients; a share of the price.


def cost(fit: Optimum) -> float:
    """Return the fit's loss, plus the prices of its edges, causes and drifts."""
    unknowns, (first, second) = fit.unknowns, autocorrelations(fit.causes.memory).T
    n_slow = int(np.sum(first * (1 - second) + second > SLOW))
    n_lags = sum(map(len, unknowns.lags)) - (1 - SLOW_SHARE) * n_slow
    price = n_lags * (LOADING_PRICE * unknowns.n_agents + LAG_PRICE)
    price += unknowns.has_drifts * (DRIFT_PRICE * unknowns.n_agents + DRIFTS_PRICE)
    return fit.loss + EDGE_PRICE * len(unknowns.speakers) + price
