"""Letting each agent's anchor drift by itself.

Slow series that share nothing still go together by chance. Unless a fit can put them down to each
agent alone, it takes them for common causes, or for edges.
"""

import numpy as np

from swaynet.inference.opinions.estimation.checks import slow_scores, standardized
from swaynet.inference.opinions.estimation.search import Search
from swaynet.inference.opinions.estimation.starts import restart, with_drifts
from swaynet.inference.state_space.inputs import Array
from swaynet.inference.state_space.scoring import Optimum, maximize

# A drift that faded sooner could not be told from an agent's weight on herself.
USUAL_MEMORY, OTHER_MEMORIES = 0.98, (0.997, 0.92)
SLOW = 0.75  # An own weight that may stand in for a drift.
IN_ALL, IN_ONE = 2.2, 3.3  # Scores.


def may_drift(fit: Optimum, residuals: Array) -> bool:
    """Return whether someone is slow, or errors follow their own past in all or clearly in one."""
    if fit.system.own.max() > SLOW:
        return True
    agents = np.arange(residuals.shape[1])
    scores = slow_scores(standardized(residuals), agents, agents)
    return bool(scores.sum() > IN_ALL * len(scores) ** 0.5 or scores.max() > IN_ONE)


def fit_drifts(search: Search, fit: Optimum) -> Optimum:
    """Return ``fit`` with drifts of the likeliest memory, and its edges chosen anew."""
    starts = [start := with_drifts(fit, USUAL_MEMORY)]
    if fit.system.own.max() > SLOW:  # No small step leads from there to a quick agent who drifts.
        starts.append(restart(search.panel, start.unknowns, start, share=0))
    trials = (maximize(search.local, start) for start in starts)
    best = search.refreshed(min(trials, key=search.cost))
    for memory in OTHER_MEMORIES:
        trial = maximize(search.local, with_drifts(best, memory))
        if trial.loss < best.loss:
            return trial
    return best
