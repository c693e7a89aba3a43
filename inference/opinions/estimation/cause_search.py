"""Adding the common causes and private drifts that the data call for, by the local likelihood."""

from collections.abc import Iterable
from functools import partial

import numpy as np
from scipy.special import ndtri

from swaynet.inference.opinions.estimation.checks import slow_scores, standardized
from swaynet.inference.opinions.estimation.delays import LONGEST_DELAY, other_lags
from swaynet.inference.opinions.estimation.drifts import fit_drifts, may_drift
from swaynet.inference.opinions.estimation.edge_tests import wanderers
from swaynet.inference.opinions.estimation.hints import (
    BEYOND_DOUBT,
    Hint,
    find_hint,
    hint_among,
    slow_hint,
)
from swaynet.inference.opinions.estimation.search import Search, Stage
from swaynet.inference.opinions.estimation.starts import bare, restart, with_causes, with_drifts
from swaynet.inference.state_space.causes import Causes, autocorrelations
from swaynet.inference.state_space.inputs import Array, Mask
from swaynet.inference.state_space.local_likelihood import expand_locally, local_residuals
from swaynet.inference.state_space.scoring import Optimum, maximize

MAX_CAUSES = 6
TIE, BEYOND_PRICES = 2.0, 10.0  # In log-likelihood; the second for each agent.
LINGERING = 0.45  # An own weight.
NOTICEABLE = 2.0  # A score.
# What a richer model must gain in log-likelihood: for an edge; for each loading of a cause at one
# lag, and once for all of them; and likewise for drifts.
EDGE_PRICE = 3.0
LOADING_PRICE, LAG_PRICE = 1.25, 8.0
DRIFT_PRICE, DRIFTS_PRICE = 0.2, 3.0
SLOW, REBATE = 0.85, 0.35
WANDERER_PRICE, UNPROMPTED_PRICE, DRIFTING_PRICE = 4.0, 1.5, 1.2  # More for each such agent.


def next_hint(search: Search, fit: Optimum, exact: Array | None = None) -> Hint | None:
    """Return the sign of a further cause, if one is clear; ``exact`` are the joint residuals."""
    if exact is not None:
        return find_hint(exact)
    residuals = local_residuals(search.panel, fit.unknowns, fit.vector)
    return find_hint(residuals, partial(search.imitated_residuals, fit))


def may_hide_a_cause(search: Search, stage: Stage) -> bool:
    """Return whether the residuals hint at a cause, or those of joined agents go together.

    Edges that stand in for a cause leave little of it in the residuals, but cannot act at once, nor
    last for long.
    """
    if next_hint(search, stage.fit, stage.residuals if stage.joint else None):
        return True
    edges = search.supported(stage) & search.candidates.social
    together, n = search.together(stage, edges), max(edges.sum(), 1)
    ends = np.array([search.candidates.listeners[edges], search.candidates.speakers[edges]])
    pairs = ends[[0, 0, 1, 1]].ravel(), ends[[0, 1, 0, 1]].ravel()
    slow = slow_scores(standardized(stage.residuals), *pairs).reshape(4, -1).sum(axis=0) / 2
    by_edge = np.maximum(together, slow)
    return bool(together.sum() > NOTICEABLE * n**0.5 or (by_edge > -ndtri(0.03 / n)).any())


def tangled_edges(search: Search, stage: Stage) -> Mask:
    """Return the edges that a cause shared by their two agents alone would explain as well.

    Such a cause makes each seem to follow the other, and moves both at the same step.
    """
    edges, scores = search.candidates, stage.tests.scores
    tangled = edges.social & (np.abs(scores) > NOTICEABLE)
    if tangled.any():
        reverse, scores = (edges.speakers[tangled], edges.listeners[tangled]), scores[tangled]
        weights = stage.fit.unknowns.weights(stage.fit.vector)[*reverse]
        back = np.sign(scores) * stage.news.response(*reverse, weights).score
        mutual = back > np.maximum(NOTICEABLE, np.abs(scores) / 3)
        tangled[tangled] = mutual & (search.together(stage, tangled) > NOTICEABLE)
    return tangled


def with_needed_causes(search: Search, fit: Optimum, prompted: bool = True) -> Optimum:
    """Add a cause or drifts while either gains its price, then drop what has become needless.

    Edges that are too weak to be fitted also reward a cause. So it has to gain more unless the
    search was ``prompted`` by residuals that go together.
    """
    fit = maximize(search.local, fit, rough=True)
    while richer := _next_richer(search, fit):
        fit = richer
    if fit.unknowns.has_drifts and fit.unknowns.n_causes:
        fit = min(fit, maximize(search.local, with_drifts(fit, 0.0)), key=_cost)
    for k in reversed(range(fit.unknowns.n_causes)):
        others = [other for other in range(fit.unknowns.n_causes) if other != k]
        simpler = maximize(search.local, with_causes(fit, fit.causes.only(others)))
        surcharge = _unearned(search, fit, simpler, k)
        # Where drifts remain, a few of them go together by chance.
        surcharge += fit.unknowns.has_drifts * DRIFTING_PRICE * fit.unknowns.n_agents
        surcharge += (not prompted) * UNPROMPTED_PRICE * fit.unknowns.n_agents
        if not (hint := next_hint(search, simpler)) or hint.strength < BEYOND_DOUBT:
            # A slow series explains some of any random walk, as in a spurious regression.
            surcharge += WANDERER_PRICE * wanderers(search.panel, simpler.system.own).sum()
        if _cost(simpler) <= _cost(fit) + surcharge:
            fit = simpler
    return fit


def is_preferred(search: Search, rival: Stage, stage: Stage) -> bool:
    """Return whether a finished fit with causes or drifts is better, by Akaike's measure.

    A tie goes to it, since the tests beside them hold either way. But they must still be needed
    beside the edges that it has come to support.
    """
    gain = stage.fit.loss + stage.fit.n_effective - rival.fit.loss - rival.fit.n_effective
    if rival.joint == stage.joint and gain < -TIE:
        return False
    if gain > BEYOND_PRICES * rival.fit.unknowns.n_agents:
        return True
    fit = search.reselect(rival)
    return _cost(fit) < _cost(maximize(search.local, bare(fit)))


def _next_richer(search: Search, fit: Optimum) -> Optimum | None:
    """Return the better of one more cause and drifts, unless neither is worth its price."""
    unknowns, least = fit.unknowns, _cost(fit)
    drifting = fit
    if not unknowns.has_drifts and may_drift(local_residuals(search.panel, unknowns, fit.vector)):
        drifting = fit_drifts(search, fit)
        least = min(least, _cost(drifting))
    if unknowns.n_causes < min(MAX_CAUSES, unknowns.n_agents // 2):
        # The loadings of a small group's cause are nearly all idle, and so gain less by chance.
        small = LOADING_PRICE * unknowns.n_agents / 2
        for attempt, rebate in ((_one_more, 0), (_slow_one, 0), (_in_place_of_a_clique, small)):
            trial = attempt(search, fit)
            if trial and _cost(trial) - rebate < least:
                return _with_needed_lags(
                    search, search.refreshed(trial) if attempt is _slow_one else trial
                )
    return drifting if least < _cost(fit) else None


def _with_needed_lags(search: Search, fit: Optimum) -> Optimum:
    """Let the newest cause act at further lags, while one gains its price.

    Late loadings can mimic a hub, so they come in only after the edges have had their say. Those
    one step late are tried unprompted, since false edges can hide them wholly.
    """

    def better(options: Iterable[Causes]) -> Optimum | None:
        trials = (maximize(search.local, with_causes(fit, causes)) for causes in options)
        best = min(trials, key=_cost, default=fit)
        return search.refreshed(best) if _cost(best) < _cost(fit) else None

    fit = better([fit.causes.with_lags(1)]) or fit
    for _ in range(LONGEST_DELAY):
        if not (trial := better(other_lags(search.panel, fit))):
            break
        fit = trial
    return fit


def _one_more(search: Search, fit: Optimum) -> Optimum | None:
    """Fit one more cause from two starts, each with its own edges, if there is a hint.

    Shocks beside false edges can do nearly as well as a lasting cause. So the start without edges
    wins unless it is clearly worse.
    """
    # False edges, or slowness in everyone, may already stand in for the cause and hide it.
    alone = restart(search.panel, fit.unknowns.keep(~fit.unknowns.social), fit, share=0)
    afresh = find_hint(local_residuals(search.panel, alone.unknowns, alone.vector))
    hint, trials = next_hint(search, fit), []
    for start, sign, handicap in ((fit, hint, 3 * TIE), (alone, afresh or hint, 0)):
        if sign is not None:
            trial = _with_cause(search, start, sign)
            trials.append((_cost(trial) + handicap, trial))
    return min(trials, key=lambda pair: pair[0], default=(0, None))[1]


def _slow_one(search: Search, fit: Optimum) -> Optimum | None:
    """Fit a slow cause without a hint, since drifts or a few edges can hide a faint one wholly."""
    undrifted = with_drifts(fit, 0)
    hint = slow_hint(local_residuals(search.panel, undrifted.unknowns, undrifted.vector))
    trial = maximize(search.local, _hinted(fit, hint), rough=True)
    if fit.loss - trial.loss < LOADING_PRICE * fit.unknowns.n_agents / 2:
        return None
    return maximize(search.local, trial)


def _in_place_of_a_clique(search: Search, fit: Optimum) -> Optimum | None:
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
    return _with_cause(search, start, hint_among(residuals, pair))


def _with_cause(search: Search, start: Optimum, hint: Hint) -> Optimum:
    return search.refreshed(maximize(search.local, _hinted(start, hint)))


def _hinted(fit: Optimum, hint: Hint) -> Optimum:
    loadings = hint.loadings * np.sqrt(fit.system.noise.sum(axis=1))
    return with_causes(fit, fit.causes.plus({0: loadings}, hint.memory))


def _unearned(search: Search, fit: Optimum, simpler: Optimum, k: int) -> float:
    """Return the most that cause k may gain where it does not exist.

    Those who hear one speaker share the error in what the filter knows of her. The local likelihood
    leaves that out, and so rewards a cause that takes it up.
    """
    imitated = search.imitation.of(simpler.system)
    with_it, without = (
        expand_locally(imitated, model.unknowns, model.vector, False).loss
        for model in (with_causes(bare(fit), fit.causes.only([k])), bare(simpler))
    )
    gain = max(without - with_it + fit.unknowns.n_agents / 2, 0)
    return gain + 5 * gain**0.5


def _cost(fit: Optimum) -> float:
    unknowns, n = fit.unknowns, fit.unknowns.n_agents
    first, second = autocorrelations(fit.causes.memory).T
    slow = first * (1 - second) + second > SLOW
    price = float(sum(map(len, unknowns.lags)) - REBATE * slow.sum()) * (
        LOADING_PRICE * n + LAG_PRICE
    )
    price += unknowns.has_drifts * (DRIFT_PRICE * n + DRIFTS_PRICE)
    return fit.loss + EDGE_PRICE * len(unknowns.speakers) + price
