"""What a richer model must gain in log-likelihood.

The prices lie just above what each addition gains in simulated panels that have no such thing.
"""

import numpy as np

from swaynet.inference.state_space.causes import Dynamics
from swaynet.inference.state_space.inputs import Mask
from swaynet.inference.state_space.scoring import Optimum

EDGE_PRICE = 3.0
# For a cause at one lag, and for drifts: so much for each agent, and so much more.
LOADING_PRICE, LAG_PRICE = 1.25, 8.0
DRIFT_PRICE, DRIFTS_PRICE = 0.2, 3.0
# Edges that are too weak to be fitted reward a slow cause less, and loadings at long lags too.
SLOW_SHARE = 0.65
LAG, LASTING = 6, 0.4  # A slow cause keeps this much of its value over so many steps.


def slow_causes(fit: Optimum) -> Mask:
    """Return which of a fit's causes are slow."""
    correlations = Dynamics.of(fit.causes.memory, ((0, LAG),) * fit.unknowns.n_causes).stationary
    return correlations.diagonal(LAG)[:: LAG + 1] > LASTING


def price(fit: Optimum) -> float:
    """Return the summed prices of a fit's edges, causes and drifts."""
    unknowns, n_slow = fit.unknowns, int(slow_causes(fit).sum())
    lags = np.array([lag for own in unknowns.lags for lag in own])
    n_lags = len(lags) - (1 - SLOW_SHARE) * (n_slow + np.count_nonzero(lags > 1))
    causes = n_lags * (LOADING_PRICE * unknowns.n_agents + LAG_PRICE)
    drifts = unknowns.has_drifts * (DRIFT_PRICE * unknowns.n_agents + DRIFTS_PRICE)
    return EDGE_PRICE * len(unknowns.speakers) + float(causes) + drifts
