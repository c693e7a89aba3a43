"""The paper's estimate of aggregate weights, from one snapshot of beliefs."""

import numpy as np
from numpy.typing import NDArray

from swaynet.inference.beliefs.records import BeliefRecord


def pseudo_inverse_weights(
    record: BeliefRecord, divergences: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Return ``pinv(C) @ [y; 1]`` for each agent, at the last step at which she was seen.

    ``y`` is her log belief divided by the step. Row ``h`` of ``C`` is the divergence of her
    favourite hypothesis less that of hypothesis ``h``, and its last row is all ones.
    """
    usable = record.seen & (record.steps > 0)[:, None]
    last = len(usable) - 1 - usable[::-1].argmax(axis=0)
    weights = np.full((len(last), divergences.shape[1]), np.nan)
    agents = np.flatnonzero(usable.any(axis=0))
    rates = record.log_shared[last[agents], agents] / record.steps[last[agents], None]
    favourites = rates.argmax(axis=1)
    for favourite in np.unique(favourites):
        system = np.vstack([divergences[favourite] - divergences, np.ones(weights.shape[1])])
        inverse = np.linalg.pinv(system)
        alike = favourites == favourite
        weights[agents[alike]] = rates[alike] @ inverse[:, :-1].T + inverse[:, -1]
    return weights
