"""Ways to fit one more common cause. Each returns None if it sees no reason to try."""

import numpy as np

from swaynet.inference.opinions.estimation.alignment import lined_up
from swaynet.inference.opinions.estimation.delays import longest_delay
from swaynet.inference.opinions.estimation.hints import (
    Hint,
    find_hint,
    hint_among,
    slow_hint,
)
from swaynet.inference.opinions.estimation.prices import LOADING_PRICE, slow_causes
from swaynet.inference.opinions.estimation.search import Search
from swaynet.inference.opinions.estimation.starts import restart, with_causes, with_drifts
from swaynet.inference.opinions.estimation.suspicion import next_hint
from swaynet.inference.state_space.local_likelihood import local_residuals
from swaynet.inference.state_space.scoring import Optimum

HANDICAP = 6.0  # In log-likelihood.
LINGERING = 0.45  # An own weight.


def one_more(search: Search, fit: Optimum) -> Optimum | None:
    """Fit one more cause from several starts, each with its own edges, if there is a hint.

    Shocks beside false edges can do nearly as well as a lasting cause. So a start without edges
    wins unless it is clearly worse.
    """
    hint, trials = next_hint(search, fit), []
    if not (hint or search.is_small or fit.unknowns.n_causes == 0):
        return None
    # False edges, or slowness in everyone, may already stand in for the cause and hide it.
    alone = restart(search.panel, fit.unknowns.keep(~fit.unknowns.social), fit, share=0)
    residuals = local_residuals(search.panel, alone.unknowns, alone.vector)
    afresh, delayed = (
        find_hint(residuals) or hint,
        lined_up(residuals, longest_delay(search, fit.causes)),
    )
    for start, sign, handicap in ((fit, hint, HANDICAP), (alone, afresh, 0), (alone, delayed, 0)):
        if sign is not None:
            trial = with_cause(search, start, sign)
            trials.append((search.cost(trial) + handicap, trial))
    return min(trials, key=lambda pair: pair[0], default=(0, None))[1]


def slow_one(search: Search, fit: Optimum) -> Optimum | None:
    """Fit a slow cause without a hint, since drifts or a few edges can hide a faint one wholly."""
    undrifted = with_drifts(fit, 0)
    hint = slow_hint(local_residuals(search.panel, undrifted.unknowns, undrifted.vector))
    trial = search.tried(_hinted(fit, hint), rough=True)
    if fit.loss - trial.loss < LOADING_PRICE * fit.unknowns.n_agents / 2:
        return None
    trial = search.tried(trial)
    if not slow_causes(trial)[-1] or search.cost(trial) >= search.cost(fit):
        return None
    return min(trial, search.refreshed(trial), key=search.cost)


def in_place_of_a_clique(search: Search, fit: Optimum) -> Optimum | None:
    """Fit a cause instead of the edges around the slowest two who follow each other, if any."""
    edges, weights = fit.unknowns, fit.unknowns.weights(fit.vector)
    slowness = np.minimum(*weights.diagonal()[np.array([edges.listeners, edges.speakers])])
    slowness *= edges.social & (weights[edges.speakers, edges.listeners] != 0)
    if slowness.max() < LINGERING:
        return None
    pair = [int(ends[np.argmax(slowness)]) for ends in (edges.listeners, edges.speakers)]
    others = ~edges.social | ~np.isin(edges.listeners, pair) & ~np.isin(edges.speakers, pair)
    start = restart(search.panel, edges.keep(others), fit, share=0.5)
    residuals = local_residuals(search.panel, start.unknowns, start.vector)
    return with_cause(search, start, hint_among(residuals, pair))


def with_cause(search: Search, start: Optimum, hint: Hint) -> Optimum:
    """Fit the cause that is hinted at, and choose the edges anew."""
    return search.refreshed(search.tried(_hinted(start, hint)))


def _hinted(fit: Optimum, hint: Hint) -> Optimum:
    loadings = hint.loadings * np.sqrt(fit.system.noise.sum(axis=1))
    by_lag = {lag: loadings * (hint.delays == lag) for lag in np.unique(hint.delays).tolist()}
    return with_causes(fit, fit.causes.plus(by_lag, hint.memory))
