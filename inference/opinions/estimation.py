"""The stages of the default fit, on arrays: maximize, select edges, refine, quantify."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import false_discovery_control

from swaynet.inference.opinions.intervals import Uncertainty, quantify
from swaynet.inference.opinions.validation import choose_inertia, with_inertia
from swaynet.inference.state_space.joint_filter import expand_jointly
from swaynet.inference.state_space.local_bias import corrected_likelihood
from swaynet.inference.state_space.local_filter import expand_locally
from swaynet.inference.state_space.observations import Array, Mask, Observations
from swaynet.inference.state_space.scoring import Likelihood, Optimum, maximize
from swaynet.inference.state_space.shrinkage import Shrinkage
from swaynet.inference.state_space.unknowns import ANCHOR, N_TRAITS, NOVELTY, System, Unknowns

SELECTION_ROUNDS = 3
AKAIKE = 2**0.5  # One more parameter improves forecasts if it is this many deviations from zero.


class Estimate(NamedTuple):
    """A fitted system, and the optimum that it is before any inertia."""

    system: System
    uncertainty: Uncertainty
    optimum: Optimum
    inertia: float


def estimate(
    panel: Observations, candidates: Unknowns, joint: bool, find_bound: bool, rate: float, rng: Any
) -> Estimate:
    """Return the fit, and the uncertainty about every edge of ``candidates``.

    The fit grows from a group in which nobody listens to anyone else. Starting from all edges
    would cost more, and the many weights that cannot go below zero would bias the noise.
    """
    local = partial(expand_locally, panel)
    best = partial(expand_jointly, panel) if joint else corrected_likelihood(panel, rng)

    def refit(unknowns: Unknowns, fit: Optimum) -> Optimum:
        return maximize(best, maximize(local, _restart(panel, unknowns, fit), rough=True))

    kept = ~candidates.social
    fit = maximize(local, _first_guess(panel, candidates.keep(kept)), rough=True)
    uncertainty = _uncertainty(local, candidates, fit)
    chosen = kept | supported(candidates, uncertainty.p_values, rate)
    for _ in range(SELECTION_ROUNDS):
        kept = chosen
        fit = refit(candidates.keep(kept), fit)
        uncertainty = _uncertainty(best, candidates, fit)
        chosen = ~candidates.social | supported(candidates, uncertainty.p_values, rate)
        if np.count_nonzero(chosen != kept) <= 0.01 * kept.sum():
            break
    selected = fit
    if uncertainty.left_out > AKAIKE or np.count_nonzero(chosen & ~kept) > 0.05 * kept.sum():
        fit = refit(replace(candidates, weak=~kept), fit)
    inertia = choose_inertia(panel, fit)
    if find_bound:
        fit = _with_noise_bound(fit)
        fit = fit if inertia else maximize(best, fit)
    if fit is not selected:
        uncertainty = _uncertainty(best, candidates, fit)
    unknowns, vector = with_inertia(fit.unknowns, fit.vector, inertia, candidates.noise_bound)
    return Estimate(unknowns.system(vector), uncertainty, fit, inertia)


def supported(unknowns: Unknowns, p_values: Array, rate: float) -> Mask:
    """Return which edges between agents pass Benjamini and Hochberg's test."""
    passed = np.zeros(len(p_values), bool)
    if unknowns.social.any():
        passed[unknowns.social] = false_discovery_control(p_values[unknowns.social]) <= rate
    return passed


def typical_variance(panel: Observations) -> float:
    """Return a first guess at either noise variance, from the changes between observations."""
    return max(np.mean(_changes(panel) ** 2) / 3, 1e-10)


def rounding_variance(panel: Observations) -> float:
    """Return the noise that a coarse scale implies; without it, long ties would look noiseless."""
    changes = _changes(panel)
    finest = np.abs(changes[changes != 0]).min()
    return float(min(finest**2 / 12, typical_variance(panel) / 2))


def _changes(panel: Observations) -> Array:
    return np.concatenate([np.diff(column[~np.isnan(column)]) for column in panel.opinions.T])


def _first_guess(panel: Observations, unknowns: Unknowns) -> Optimum:
    capacity, n_heard = 1 - unknowns.noise_bound, np.diff(unknowns.starts) - 1
    shares = np.where(unknowns.social, 0.2 / np.maximum(n_heard, 1)[unknowns.listeners], 0.5)
    traits = np.full((N_TRAITS, unknowns.n_agents), typical_variance(panel))
    traits[:ANCHOR] = np.where(
        unknowns.n_sources, 0.02 * capacity / np.maximum(unknowns.n_sources, 1), 1
    )
    vector = unknowns.pack(shares * capacity[unknowns.listeners], traits)
    means, room = np.nanmean(panel.opinions, axis=0), unknowns.room(vector)
    anchors = means - unknowns.weights(vector) @ means
    vector[unknowns.trait_slots[ANCHOR]] = np.clip(anchors, -0.8 * room, 0.8 * room)
    return Optimum(Shrinkage.of(unknowns), vector)


def _with_noise_bound(fit: Optimum) -> Optimum:
    """Take each bound from the process noise, as if uniform, as far as the other weights allow."""
    unknowns, vector = fit.unknowns, fit.vector.copy()
    room, system = unknowns.room(vector), unknowns.system(vector)
    s, biases = system.traits[:, 2], unknowns.n_sources * system.traits[:, 3:].sum(axis=1)
    resistance = room - biases  # Her alpha, with the sources at a distance of 1.
    uniform = np.sqrt(3 * system.noise[:, 0]) * unknowns.free_noise
    bound = np.minimum(uniform, 0.9 * np.minimum(room - 2 * biases, resistance * (1 - np.abs(s))))
    # The bound comes out of alpha, so s grows to keep their product, and the dynamics, as they are.
    vector[unknowns.trait_slots[ANCHOR]] = (room - bound) * s * resistance / (resistance - bound)
    bounded = Shrinkage.of(replace(unknowns, noise_bound=bound))
    return replace(
        fit, shrinkage=replace(bounded, strengths=fit.shrinkage.strengths), vector=vector
    )


def _restart(panel: Observations, unknowns: Unknowns, fit: Optimum) -> Optimum:
    """Return a start for other edges: close to ``fit``, and strictly inside the constraints."""
    guess = _first_guess(panel, unknowns)
    vector = 0.8 * _carry_over(fit, unknowns) + 0.2 * guess.vector
    return replace(guess, vector=vector, n_iter=fit.n_iter)


def _carry_over(fit: Optimum, unknowns: Unknowns) -> Array:
    weights = fit.unknowns.weights(fit.vector)[unknowns.listeners, unknowns.speakers]
    return unknowns.pack(weights, fit.vector[fit.unknowns.trait_slots])


def _uncertainty(expand: Likelihood, candidates: Unknowns, fit: Optimum) -> Uncertainty:
    unknowns = replace(candidates, noise_bound=fit.unknowns.noise_bound)
    vector = _carry_over(fit, unknowns)
    # For someone who hears only herself, and barely, novelty can reverse the slope in every other
    # weight and so hide her edges. Her two biases act alike, so the expansion takes both as one.
    barely = (
        unknowns.totals @ vector < 4 * unknowns.n_sources * vector[unknowns.trait_slots[NOVELTY]]
    )
    eps, eta = unknowns.trait_slots[:ANCHOR, barely & (np.diff(fit.unknowns.starts) == 1)]
    vector[eps] += vector[eta]
    vector[eta] = 0
    return quantify(
        unknowns, vector, expand(unknowns, vector, True), fit.shrinkage.strengths["noise"]
    )
