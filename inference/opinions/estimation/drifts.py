"""Letting each agent's anchor drift by itself.

Slow series that share nothing still go together by chance. Unless a fit can put them down to each
agent alone, it takes them for common causes, or for edges.
"""

import numpy as np

from swaynet.inference.opinions.estimation.checks import slow_scores, standardized
from swaynet.inference.opinions.estimation.search import Search, Stage
from swaynet.inference.opinions.estimation.starts import restart, with_drifts
from swaynet.inference.state_space.inputs import Array
from swaynet.inference.state_space.scoring import FAIR, Optimum, maximize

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


def calls_for_drifts(search: Search, stage: Stage) -> bool:
    """Return whether a finished fit may lack drifts, by its residuals and its own likelihood."""
    if not may_drift(stage.fit, stage.residuals):
        return False
    if stage.fit.system.own.max() > SLOW:
        return True
    drifting = with_drifts(stage.fit, USUAL_MEMORY)
    return search.cost(maximize(search.best(drifting), drifting, FAIR)) < search.cost(stage.fit)


def fit_drifts(search: Search, fit: Optimum) -> Optimum:
    """Return ``fit`` with drifts of the likeliest memory, and its edges chosen anew."""
    starts = [start := with_drifts(fit, USUAL_MEMORY)]
    if fit.system.own.max() > SLOW:  # No small step leads from there to a quick agent who drifts.
        starts.append(restart(search.panel, start.unknowns, start, share=0))
    trials = (search.tried(start) for start in starts)
    best = search.refreshed(min(trials, key=search.cost))
    for memory in OTHER_MEMORIES:
        trial = search.tried(with_drifts(best, memory))
        if trial.loss < best.loss:
            return trial
    return best
