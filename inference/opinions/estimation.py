"""The stages of the default fit, on arrays: maximise, select edges, refine, quantify."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.stats import false_discovery_control

from swaynet.inference.opinions.intervals import Uncertainty, quantify
from swaynet.inference.opinions.joint_filter import expand_jointly
from swaynet.inference.opinions.layout import ANCHOR, N_TRAITS, Layout
from swaynet.inference.opinions.local_filter import expand_locally
from swaynet.inference.opinions.panel import Array, Mask, Panel
from swaynet.inference.opinions.scoring import Likelihood, Optimum, maximise
from swaynet.inference.opinions.shrinkage import DEFAULT_STRENGTHS, NOISE

SELECTION_RATE = 0.1  # The false discovery rate at which edges stay in the estimate.


def estimate(
    panel: Panel, layout: Layout, joint: bool, find_bound: bool
) -> tuple[Optimum, Uncertainty]:
    """Return the fit, and the uncertainty about every edge of ``layout``."""
    local = partial(expand_locally, panel)
    best = partial(expand_jointly, panel) if joint else local
    fit = maximise(local, _first_guess(panel, layout))
    if layout.social.any():
        p_values = _uncertainty(best, layout, fit).p_values
        kept = ~layout.social | supported(layout, p_values, SELECTION_RATE)
        pruned = fit if kept.all() else maximise(local, _keep_edges(fit, kept))
        if pruned.loss + pruned.n_effective < fit.loss + fit.n_effective:  # Akaike's criterion.
            fit = pruned
    if joint:
        fit = maximise(best, fit)
    if find_bound:
        fit = maximise(best, _with_noise_bound(fit))
    return fit, _uncertainty(best, layout, fit)


def supported(layout: Layout, p_values: Array, rate: float) -> Mask:
    """Return which edges between agents pass Benjamini and Hochberg's test."""
    passed = np.zeros(len(p_values), bool)
    if layout.social.any():
        passed[layout.social] = false_discovery_control(p_values[layout.social]) <= rate
    return passed


def typical_variance(panel: Panel) -> float:
    """Return a first guess at either noise variance, from the changes between observations."""
    changes = np.concatenate([np.diff(column[~np.isnan(column)]) for column in panel.opinions.T])
    return max(np.mean(changes**2) / 3, 1e-10)


def _first_guess(panel: Panel, layout: Layout) -> Optimum:
    capacity, n_heard = 1 - layout.noise_bound, np.diff(layout.starts) - 1
    shares = np.where(layout.social, 0.2 / np.maximum(n_heard, 1)[layout.listeners], 0.5)
    traits = np.full((N_TRAITS, layout.n_agents), typical_variance(panel))
    traits[:ANCHOR] = np.where(
        layout.n_sources, 0.02 * capacity / np.maximum(layout.n_sources, 1), 1
    )
    vector = layout.pack(shares * capacity[layout.listeners], traits)
    means, room = np.nanmean(panel.opinions, axis=0), layout.room(vector)
    anchors = means - layout.weights(vector) @ means
    vector[layout.trait_slots[ANCHOR]] = np.clip(anchors, -0.8 * room, 0.8 * room)
    return Optimum(layout, vector, DEFAULT_STRENGTHS)


def _keep_edges(fit: Optimum, kept: Mask) -> Optimum:
    old = fit.layout
    layout = replace(old, listeners=old.listeners[kept], speakers=old.speakers[kept])
    vector = np.delete(fit.vector, old.weight_slots[~kept])
    return replace(fit, layout=layout, vector=vector, gap=np.inf)


def _with_noise_bound(fit: Optimum) -> Optimum:
    """Take each bound from the process noise, as if uniform, as far as the other weights allow."""
    layout, traits = fit.layout, fit.vector[fit.layout.trait_slots]
    taken = np.maximum(2 * layout.n_sources * traits[:ANCHOR].sum(axis=0), np.abs(traits[ANCHOR]))
    uniform = np.sqrt(3 * layout.system(fit.vector).noise[:, 0]) * layout.free_noise
    bound = np.minimum(uniform, 0.9 * (layout.room(fit.vector) - taken))
    return replace(fit, layout=replace(layout, noise_bound=bound))


def _uncertainty(expand: Likelihood, candidates: Layout, fit: Optimum) -> Uncertainty:
    layout = replace(candidates, noise_bound=fit.layout.noise_bound)
    weights = fit.layout.weights(fit.vector)[layout.listeners, layout.speakers]
    vector = layout.pack(weights, fit.vector[fit.layout.trait_slots])
    return quantify(layout, vector, expand(layout, vector, True), fit.strengths[NOISE])
