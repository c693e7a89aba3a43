"""The joint likelihood: the full Kalman filter, with derivatives in every unknown.

It is the exact Gaussian likelihood when the sources stand at +1 or -1, or there are none. For
sources in between it is an assumed-density filter, which treats opinions as jointly normal.
Observations enter one at a time, so that missing cells need no care and nothing is inverted.
Once the covariance has settled it is not recomputed until the sources or the gaps change.
"""

import math

import numpy as np

from swaynet.inference.state_space.curvature import Curvature
from swaynet.inference.state_space.observations import Array, Mask, Observations
from swaynet.inference.state_space.scoring import Expansion
from swaynet.inference.state_space.transition import PRIOR_VARIANCE, inlined, kernel, respond
from swaynet.inference.state_space.unknowns import (
    N_TRAITS,
    OBSERVATION,
    PROCESS,
    Indices,
    System,
    Unknowns,
)

BUFFER = 2**17  # The number of derivatives held at a time while the information is summed.
CALM_STEPS = 3  # The covariance has settled once this many steps have not moved it.


def expand_jointly(
    panel: Observations, unknowns: Unknowns, vector: Array, informed: bool
) -> Expansion:
    """Return the joint likelihood's loss at ``vector``, its gradient and, if asked, information."""
    n, size = unknowns.n_agents, unknowns.size
    d_noise = np.zeros((2, n, size))
    for k, trait in enumerate((PROCESS, OBSERVATION)):
        d_noise[k, np.arange(n), unknowns.trait_slots[trait]] = unknowns.free_noise
    gradient, gram = np.zeros(size), np.zeros((size, size))
    rows = np.zeros((max(BUFFER // size, 8 * n, 256), size))
    data = (panel.opinions, panel.sources, panel.linked, repeated_steps(panel))
    model = (unknowns.system(vector), unknowns.weights(vector).toarray(), unknowns.blocks, d_noise)
    loss = _filter(*model, *data, informed, rows, gradient, gram)
    information = Curvature(np.array([size]), gram.ravel(), np.zeros((size, 0)))
    return Expansion(loss, gradient, information if informed else None)


def is_affordable(panel: Observations, unknowns: Unknowns) -> bool:
    """Return whether a pass is quick, either in all or beside one of the local likelihood."""
    n, size, n_steps = unknowns.n_agents, unknowns.size, len(panel.opinions)
    unsettled = min(20 * int(np.sum(~repeated_steps(panel))), n_steps)
    products = n * size * (n_steps * (3 * n + size / 4) + unsettled * (4 * n**2 + size / 4))
    return size <= 600 and products <= max(5e9, 2e4 * n * n_steps)


def repeated_steps(panel: Observations) -> Mask:
    """Return whether each step is linear, with the same sources and gaps as the step before."""
    pattern = np.column_stack([np.isnan(panel.opinions), panel.sources, panel.linked])
    same = np.append(False, (pattern[1:] == pattern[:-1]).all(axis=1))
    return same & panel.linked & (np.abs(panel.sources) == 1).all(axis=1)


@kernel
def _filter(
    system: System,
    weights: Array,
    blocks: Indices,
    d_noise: Array,
    opinions: Array,
    sources: Array,
    linked: Mask,
    repeated: Mask,
    informed: bool,
    rows: Array,
    gradient: Array,
    gram: Array,
) -> float:
    n, size = d_noise.shape[1:]
    mean, d_mean, d_state = np.zeros(n), np.zeros((n, size)), np.zeros((n, size))
    predicted, d_cov = np.zeros((n, n)), np.zeros((n, n, size))
    gains, d_gains = np.zeros((n, n)), np.zeros((n, n, size))
    spread, d_spread = np.zeros(n), np.zeros((n, size))
    cov, transition, state = np.zeros((n, n)), np.zeros((n, n)), np.zeros(n)
    slopes, scratch = np.zeros((n, 9)), np.zeros((n, n, size))
    loss, calm, filled, repeats = 0.0, 0, 0, 0
    for t in range(len(opinions)):
        if t == 0 or not linked[t - 1]:
            mean[:], d_mean[:], predicted[:], d_cov[:] = 0.0, 0.0, 0.0, 0.0
            for i in range(n):
                predicted[i, i] = PRIOR_VARIANCE
        calm = calm if repeated[t] else 0
        if calm < CALM_STEPS:
            for i in range(n):
                for j in range(n):
                    cov[i, j] = predicted[i, j]
        # The rows of a settled variance are all alike, so the last of them stands for all.
        repeats += 1
        last = calm < CALM_STEPS or t + 1 == len(opinions) or not repeated[t + 1]
        for i in range(n):
            if math.isnan(opinions[t, i]):
                continue
            if calm < CALM_STEPS:
                spread[i] = cov[i, i] + system.noise[i, 1]
                for a in range(size):
                    d_spread[i, a] = d_cov[i, i, a] + d_noise[1, i, a]
                _condition(i, spread[i], d_spread[i], cov, d_cov, gains[i], d_gains[i], d_state)
            error, root = opinions[t, i] - mean[i], math.sqrt(spread[i])
            surprise = error / spread[i]
            loss += (math.log(2 * math.pi * spread[i]) + error * surprise) / 2
            by_spread, per_root = (1 / spread[i] - surprise**2) / 2, 1 / root
            for a in range(size):
                gradient[a] += by_spread * d_spread[i, a] - surprise * d_mean[i, a]
                rows[filled, a] = d_mean[i, a] * per_root
            for j in range(n):
                mean[j] += gains[i, j] * error
                scale = gains[i, j] * root
                for a in range(size):
                    d_mean[j, a] += d_gains[i, j, a] * error - scale * rows[filled, a]
            if informed and last:
                scale = math.sqrt(repeats / 2) / spread[i]
                for a in range(size):
                    rows[filled + 1, a] = scale * d_spread[i, a]
            filled += informed * (1 + last)
        repeats *= not last
        if filled + 2 * n > len(rows) or t + 1 == len(opinions):
            _add_gram(rows[:filled], gram)
            filled = 0
        for i in range(n):
            state[i] = mean[i]
        for i in range(n):
            heard = heard_variance = 0.0
            for j in range(n):
                heard += weights[i, j] * state[j]
                for k in range(n if calm < CALM_STEPS else 0):
                    heard_variance += weights[i, j] * cov[j, k] * weights[i, k]
            mean[i], gain, lean, mean_by, gain_by, lean_by = respond(
                system.traits,
                system.reach,
                sources,
                t,
                i,
                state[i],
                cov[i, i],
                heard,
                heard_variance,
            )
            for j in range(n):
                transition[i, j] = gain * weights[i, j] + lean * (i == j)
            for k in range(4):
                slopes[i, k], slopes[i, 4 + k] = gain_by[k], lean_by[k]
                d_state[i, k] = mean_by[k]
            slopes[i, 8] = gain
        np.dot(transition, d_mean, scratch[0])
        for i in range(n):
            for a in range(size):
                d_mean[i, a] = scratch[0, i, a]
            for edge in range(system.starts[i], system.starts[i + 1]):
                direct = slopes[i, 8] * state[system.speakers[edge]] + d_state[i, 3]
                d_mean[i, edge + N_TRAITS * i] += direct
            for k in range(PROCESS):
                d_mean[i, blocks[i + 1] - N_TRAITS + k] += d_state[i, k]
        if calm < CALM_STEPS:
            moved = _predict(system, weights, transition, slopes, cov, predicted, d_cov, scratch)
            calm = 0 if moved else calm + 1
            for i in range(n):
                for a in range(size):
                    d_cov[i, i, a] += d_noise[0, i, a]
    return loss


@kernel
def _add_gram(rows: Array, gram: Array) -> None:
    product = np.dot(rows.T, rows)
    for a in range(len(gram)):
        for b in range(len(gram)):
            gram[a, b] += product[a, b]


@inlined
def _condition(
    i: int,
    spread: float,
    d_spread: Array,
    cov: Array,
    d_cov: Array,
    gain: Array,
    d_gain: Array,
    half: Array,
) -> None:
    """Condition the covariance on agent i's observation, and record the gain that it takes."""
    n, size = d_gain.shape
    precision = 1 / spread
    for j in range(n):
        share = gain[j] = cov[i, j] * precision
        for a in range(size):
            d_gain[j, a] = (d_cov[i, j, a] - share * d_spread[a]) * precision
            half[j, a] = d_cov[i, j, a] - share * d_spread[a] / 2
    for j in range(n):
        for k in range(n):
            left, right = gain[j], gain[k]
            cov[j, k] -= left * right * spread
            for a in range(size):
                d_cov[j, k, a] -= right * half[j, a] + left * half[k, a]


@kernel
def _predict(
    system: System,
    weights: Array,
    transition: Array,
    slopes: Array,
    cov: Array,
    predicted: Array,
    d_cov: Array,
    scratch: Array,
) -> bool:
    """Carry the covariance and its derivatives one step on; return whether the former moved."""
    n, _, size = d_cov.shape
    np.dot(transition, d_cov.reshape(n, n * size), scratch.reshape(n, n * size))
    for i in range(n):
        np.dot(transition, scratch[i], d_cov[i])
    cross = np.zeros((n, n))
    for i in range(n):
        for j in range(n):
            for k in range(n):
                cross[i, j] += cov[i, k] * transition[j, k]
    moved = False
    for i in range(n):
        traits = system.starts[i + 1] + N_TRAITS * i
        for j in range(n):
            heard, entry = 0.0, system.noise[i, 0] * (i == j)
            for k in range(n):
                heard += weights[i, k] * cross[k, j]
                entry += transition[i, k] * cross[k, j]
            moved |= abs(entry - predicted[i, j]) > 1e-10 * predicted[i, i]
            predicted[i, j] = entry
            for a in range(system.starts[i] + N_TRAITS * i, traits + PROCESS):
                k = 3 if a < traits else a - traits
                change = slopes[i, k] * heard + slopes[i, 4 + k] * cross[i, j]
                if a < traits:
                    change += slopes[i, 8] * cross[system.speakers[a - N_TRAITS * i], j]
                d_cov[i, j, a] += change
                d_cov[j, i, a] += change
    return moved
