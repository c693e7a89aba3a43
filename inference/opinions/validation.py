"""Shrinking the fit of a short panel toward "nothing changes", as far as its forecasts advise.

A short panel makes slow opinions look more tied to their past means than they are, and real groups
drift in ways that the model leaves out. Both show in forecasts several steps ahead, not in the
likelihood. So the model is fitted again to the first half and the first three quarters of the
panel, and each fit forecasts the next quarter with more and more inertia.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from swaynet.inference.state_space.local_filter import MEAN, expand_locally, run_filter
from swaynet.inference.state_space.observations import Array, Observations
from swaynet.inference.state_space.scoring import Optimum, maximize
from swaynet.inference.state_space.transition import simulate
from swaynet.inference.state_space.unknowns import ANCHOR, Indices, System, Unknowns

INERTIAS = np.append(np.arange(10) / 10, 0.99)
LONGEST_HORIZON = 10

# Inertia may undo only what a random walk could have produced by chance. These are the 5% critical
# values of Dickey and Fuller: the own weight lost, times the rows, and the log-likelihood gained.
CHANCE_WEIGHT, CHANCE_GAIN = 14.1, 4.59


def with_inertia(
    unknowns: Unknowns, vector: Array, inertia: float, given_bound: Array
) -> tuple[Unknowns, Array]:
    """Return the model in which everyone keeps the share ``inertia`` of her opinion unchanged.

    Her subconscious bias moves toward zero by the same share, and so does a fitted noise bound.
    """
    slowed, active = vector.copy(), 1 - inertia
    slowed[unknowns.weight_slots] *= active
    slowed[unknowns.weight_slots[~unknowns.social]] += inertia * (1 - given_bound)
    slowed[unknowns.trait_slots[:ANCHOR]] *= active
    slowed[unknowns.trait_slots[ANCHOR]] *= active**2
    bound = given_bound + active * (unknowns.noise_bound - given_bound)
    return replace(unknowns, noise_bound=bound), slowed


def choose_inertia(panel: Observations, fit: Optimum) -> float:
    """Return the most inertia whose forecasts are within one standard error of the best."""
    unknowns = fit.unknowns
    inertias = _plausible_inertias(panel, fit)
    if len(inertias) == 1:
        return 0.0
    behind, ahead = _place_in_run(panel)
    progress = (behind + 1) / (behind + 1 + ahead)
    horizon = int(np.clip(ahead.max() // 6, 1, LONGEST_HORIZON))

    errors = np.zeros((len(inertias), *panel.opinions.shape))
    for share in (0.5, 0.75):
        past = replace(panel, opinions=np.where(progress[:, None] <= share, panel.opinions, np.nan))
        if np.count_nonzero(~np.isnan(past.opinions[behind > 0])) < 5 * unknowns.n_agents:
            continue
        earlier = maximize(partial(expand_locally, past), fit, rough=True).vector
        origins = np.flatnonzero((progress[1:] > share) & (progress[1:] <= share + 0.25))
        for k, inertia in enumerate(inertias):
            system = _slowed(unknowns, earlier, inertia)
            misses = _misses(panel, system, origins, np.minimum(ahead[origins], horizon))
            # One agent's errors over one horizon's worth of origins count as one draw.
            np.add.at(errors[k], origins - behind[origins] % horizon, misses)

    errors = errors[:, errors.any(axis=0)]
    if errors.shape[1] < 2:
        return 0.0
    excess = errors - errors[np.argmin(errors.sum(axis=1))]
    return float(inertias[excess.mean(axis=1) <= excess.std(axis=1) / errors.shape[1] ** 0.5].max())


def _plausible_inertias(panel: Observations, fit: Optimum) -> Array:
    unknowns = fit.unknowns
    mobility = np.mean(1 - unknowns.noise_bound - unknowns.weights(fit.vector).diagonal())
    n_rows = np.count_nonzero(~np.isnan(panel.opinions)) / unknowns.n_agents
    if mobility * n_rows > 3 * CHANCE_WEIGHT:  # Nothing like a random walk: the fit is sound.
        return INERTIAS[:1]
    inertias = INERTIAS[INERTIAS * mobility * n_rows <= CHANCE_WEIGHT]
    losses = np.array([run_filter(_slowed(unknowns, fit.vector, x), panel)[0] for x in inertias])
    return inertias[losses - losses[0] <= CHANCE_GAIN * unknowns.n_agents + fit.n_effective / 2]


def _slowed(unknowns: Unknowns, vector: Array, inertia: float) -> System:
    return unknowns.system(with_inertia(unknowns, vector, inertia, unknowns.noise_bound)[1])


def _place_in_run(panel: Observations) -> tuple[Indices, Indices]:
    """Return how many rows of its run lie before each row, and how many after."""
    lengths = np.bincount(panel.runs)
    behind = np.arange(len(panel.runs)) - (np.cumsum(lengths) - lengths)[panel.runs]
    return behind, lengths[panel.runs] - behind - 1


def _misses(panel: Observations, system: System, origins: Indices, horizons: Indices) -> Array:
    """Return the summed absolute errors of the forecasts from each origin, by agent."""
    _, track = run_filter(system, panel)
    misses = np.zeros((len(origins), len(panel.agents)))
    for k, (origin, horizon) in enumerate(zip(origins, horizons, strict=True)):
        moves, actual = (
            slice(origin, origin + horizon),
            panel.opinions[origin : origin + horizon + 1],
        )
        path = np.zeros(actual.shape)
        path[0] = track[origin, MEAN]
        simulate(system, panel.sources[moves], path[None])
        misses[k] = np.nansum(np.abs(path - actual)[1:], axis=0) * ~np.isnan(actual[0])
    return misses
