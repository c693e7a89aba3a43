"""The local likelihood: a Kalman filter that tracks each agent's variance, but no covariances.

Its cost is one pass over the edges per step. The gradient is that of the filter itself, by a
backward pass. The information has one block per agent, coupled through the shared noise.
"""

import math

import numpy as np

from swaynet.inference.state_space.curvature import Curvature
from swaynet.inference.state_space.observations import Array, Mask, Observations
from swaynet.inference.state_space.scoring import Expansion
from swaynet.inference.state_space.transition import PRIOR_VARIANCE, hear, inlined, kernel, respond
from swaynet.inference.state_space.unknowns import N_TRAITS, PROCESS, System, Unknowns

BUFFER = 2**20  # The number of derivatives held at a time while the information is summed.

N_SHARED = 2  # The two noises may rise or fall in everyone at once.

# What the forward pass records for each step and agent.
MEAN, VARIANCE, HEARD, HEARD_VARIANCE, ERROR, PRECISION = range(6)


def expand_locally(
    panel: Observations, unknowns: Unknowns, vector: Array, informed: bool
) -> Expansion:
    """Return the local likelihood's loss at ``vector``, its gradient and, if asked, information."""
    system = unknowns.system(vector)
    loss, track = run_filter(system, panel)
    gradient = loss_gradient(
        panel, unknowns, system, track, track[:, ERROR], np.zeros(unknowns.n_agents)
    )
    information = _information(panel, unknowns, system, track) if informed else None
    return Expansion(loss, gradient, information)


def loss_gradient(
    panel: Observations,
    unknowns: Unknowns,
    system: System,
    track: Array,
    misses: Array,
    unseen: Array,
) -> Array:
    """Return the gradient, averaged over noise of variance ``unseen`` on the forecasts' misses."""
    by_edge, by_trait = np.zeros(len(unknowns.speakers)), np.zeros((unknowns.n_agents, 6))
    data = (panel.sources, panel.linked, track, np.ascontiguousarray(misses), unseen)
    _backward(system, *data, by_edge, by_trait)
    by_noise = by_trait[:, 4:] * unknowns.free_noise[:, None]
    traits = np.hstack([by_trait[:, :3], by_noise]).T
    return unknowns.pack(by_edge + by_trait[unknowns.listeners, 3], traits)


def run_filter(system: System, panel: Observations) -> tuple[float, Array]:
    """Return minus the log-likelihood, and the filter's record: step by quantity by agent."""
    track = np.empty((len(panel.opinions), 6, len(panel.agents)))
    return _forward(system, panel.opinions, panel.sources, panel.linked, track), track


def _information(
    panel: Observations, unknowns: Unknowns, system: System, track: Array
) -> Curvature:
    # Each agent's block is followed by her derivatives in the shared variances.
    bounds = unknowns.blocks + N_SHARED * np.arange(unknowns.n_agents + 1)
    state = np.zeros((2, bounds[-1]))
    length = min(max(BUFFER // bounds[-1], 256), len(track))
    buffer = np.empty((2 * length, bounds[-1]))
    grams = [np.zeros((size, size)) for size in np.diff(bounds)]
    model = (system, unknowns.free_noise, panel.sources, panel.linked)
    for first in range(0, len(track), length):
        rows = buffer[: 2 * (len(track) - first)]
        _derivatives(*model, track, bounds, first, state, rows)
        for gram, low, high in zip(grams, bounds, bounds[1:], strict=False):
            gram += rows[:, low:high].T @ rows[:, low:high]
    # Her neighbours' noise is taken to change by the mean relative change of everyone's, and two
    # Lagrange multipliers tie the shared unknowns to those means.
    border = np.zeros((unknowns.size + 2 * N_SHARED, 2 * N_SHARED))
    border[: unknowns.size, :N_SHARED] = np.vstack([gram[:-N_SHARED, -N_SHARED:] for gram in grams])
    shares = unknowns.free_noise[:, None] / system.noise / max(unknowns.free_noise.sum(), 1)
    border[unknowns.trait_slots[PROCESS:].T, [N_SHARED, N_SHARED + 1]] = shares
    corner, tie = sum(gram[-N_SHARED:, -N_SHARED:] for gram in grams), -np.eye(N_SHARED)
    border[unknowns.size :] = np.block([[corner, tie], [tie, 0 * tie]])
    entries = np.concatenate([gram[:-N_SHARED, :-N_SHARED].ravel() for gram in grams])
    return Curvature(np.diff(unknowns.blocks), entries, border)


@inlined
def _variance(system: System, i: int, gain: float, lean: float, own: float, heard: float) -> float:
    """Return the variance passed on by agent i's own opinion and by what she hears."""
    return gain**2 * heard + (2 * gain * system.own[i] + lean) * lean * own


@kernel
def _forward(system: System, opinions: Array, sources: Array, linked: Mask, track: Array) -> float:
    n_steps, n = opinions.shape
    mean, variance = np.zeros(n), np.full(n, PRIOR_VARIANCE)
    state, spread = np.empty(n), np.empty(n)
    loss, product = 0.0, 1.0  # One logarithm serves many variances.
    for t in range(n_steps):
        squares = 0.0
        for i in range(n):
            error = precision = 0.0
            state[i], spread[i] = mean[i], variance[i]
            if not math.isnan(opinions[t, i]):
                error, precision = opinions[t, i] - mean[i], 1 / (variance[i] + system.noise[i, 1])
                state[i] += variance[i] * precision * error
                spread[i] *= system.noise[i, 1] * precision
                squares += error**2 * precision
                product *= precision / (2 * math.pi)
                if not 1e-200 < product < 1e200:
                    loss, product = loss - math.log(product), 1.0
            track[t, MEAN, i], track[t, VARIANCE, i] = state[i], spread[i]
            track[t, ERROR, i], track[t, PRECISION, i] = error, precision
        loss += squares
        for i in range(n):
            heard, heard_variance = hear(system, i, state, spread)
            track[t, HEARD, i], track[t, HEARD_VARIANCE, i] = heard, heard_variance
            mean[i], gain, lean, _, _, _ = _respond(system, sources, track, t, i)
            variance[i] = _variance(system, i, gain, lean, spread[i], heard_variance)
            variance[i] += system.noise[i, 0]
            if not linked[t]:
                mean[i], variance[i] = 0.0, PRIOR_VARIANCE
    return (loss - math.log(product)) / 2


@inlined
def _respond(system: System, sources: Array, track: Array, t: int, i: int) -> tuple:
    own, heard = track[t, MEAN, i], track[t, HEARD, i]
    variance, heard_variance = track[t, VARIANCE, i], track[t, HEARD_VARIANCE, i]
    return respond(system.traits, system.reach, sources, t, i, own, variance, heard, heard_variance)


@inlined
def _variance_slopes(
    system: System, track: Array, t: int, i: int, gain: float, lean: float
) -> tuple[float, float, float]:
    """Return her diagonal entry of the transition, and the slopes of `_variance` in gain, lean."""
    own, diagonal = track[t, VARIANCE, i], gain * system.own[i] + lean
    by_gain = 2 * (gain * track[t, HEARD_VARIANCE, i] + lean * system.own[i] * own)
    return diagonal, by_gain, 2 * diagonal * own


@inlined
def _shares(system: System, track: Array, t: int, i: int) -> tuple[float, float]:
    """Return the shares of the observation and of the prediction in her filtered opinion."""
    kept = system.noise[i, 1] * track[t, PRECISION, i] if track[t, PRECISION, i] > 0 else 1.0
    return 1 - kept, kept


@inlined
def _unhear(
    weight: float,
    edge: int,
    j: int,
    now: Array,
    by_heard: float,
    by_square: float,
    by_edge: Array,
    by_state: Array,
    by_spread: Array,
) -> None:
    """Pass the derivatives in what an agent hears back along one edge."""
    by_edge[edge] += by_heard * now[MEAN, j] + 2 * by_square * weight * now[VARIANCE, j]
    by_state[j] += by_heard * weight
    by_spread[j] += by_square * weight**2


@kernel
def _backward(
    system: System,
    sources: Array,
    linked: Mask,
    track: Array,
    misses: Array,
    unseen: Array,
    by_edge: Array,
    by_trait: Array,
) -> None:
    """Add up the loss's derivatives; ``by_trait`` has those of `respond`, then both noises."""
    n_steps, _, n = track.shape
    by_mean, by_variance = np.zeros(n), np.zeros(n)  # In the predictions for step t + 1.
    by_state, by_spread = np.zeros(n), np.zeros(n)  # In the filtered values of step t.
    by_own = np.zeros(n)
    for t in range(n_steps - 1, -1, -1):
        for i in range(n if linked[t] else 0):
            _, gain, lean, d_mean, d_gain, d_lean = _respond(system, sources, track, t, i)
            diagonal, by_gain, by_lean = _variance_slopes(system, track, t, i, gain, lean)
            for k in range(4):
                through_variance = by_gain * d_gain[k] + by_lean * d_lean[k]
                by_trait[i, k] += by_mean[i] * d_mean[k] + by_variance[i] * through_variance
            by_trait[i, 4] += by_variance[i]
            by_own[i] += by_variance[i] * 2 * gain * lean * track[t, VARIANCE, i]
            by_state[i] += by_mean[i] * lean
            by_spread[i] += by_variance[i] * (diagonal + gain * system.own[i]) * lean
            by_heard, by_square = by_mean[i] * gain, by_variance[i] * gain**2
            sums = (track[t], by_heard, by_square, by_edge, by_state, by_spread)
            first, last = np.uintp(system.starts[i]), np.uintp(system.starts[i + 1])
            if last - first == n:  # A full row needs no look-up, and so runs in SIMD.
                for j in range(last - first):
                    _unhear(system.weights[first + j], first + j, j, *sums)
            else:
                for edge in range(first, last):
                    _unhear(system.weights[edge], edge, system.speakers[edge], *sums)
        for i in range(n):
            taken, kept = _shares(system, track, t, i)
            precision = track[t, PRECISION, i]
            surprise = track[t, ERROR, i] * precision
            direct = (1 - (misses[t, i] ** 2 + unseen[i]) * precision) * precision / 2
            by_mean[i] = by_state[i] * kept - misses[t, i] * precision
            by_variance[i] = direct + (by_state[i] * surprise + by_spread[i] * kept) * kept
            by_trait[i, 5] += direct + (by_spread[i] * taken - by_state[i] * surprise) * taken
            by_state[i] = by_spread[i] = 0.0
    for i in range(n):
        for edge in range(system.starts[i], system.starts[i + 1]):
            by_edge[edge] += by_own[i] * (system.speakers[edge] == i)


@kernel
def _derivatives(
    system: System,
    free_noise: Array,
    sources: Array,
    linked: Mask,
    track: Array,
    bounds: Array,
    first: int,
    state: Array,
    rows: Array,
) -> None:
    """Fill two rows per step with the scaled derivatives of each predicted mean and variance.

    ``state`` carries the derivatives between calls. Those in an agent's own unknowns pass through
    her own past alone; those in the shared variances pass along every edge.
    """
    n = track.shape[2]
    d_mean, d_variance = state[0], state[1]
    shared = np.empty((2, N_SHARED, n))
    for t in range(first, first + len(rows) // 2):
        means, variances = rows[2 * (t - first)], rows[2 * (t - first) + 1]
        for i in range(n):
            taken, kept = _shares(system, track, t, i)
            precision = track[t, PRECISION, i]
            surprise, root = track[t, ERROR, i] * precision, math.sqrt(precision)
            for a in range(np.uintp(bounds[i]), np.uintp(bounds[i + 1])):
                means[a], variances[a] = d_mean[a] * root, d_variance[a] * precision * 0.5**0.5
                d_mean[a] = kept * (d_mean[a] + d_variance[a] * surprise)
                d_variance[a] *= kept**2
            for k in range(2):  # Her own part of the observation noise, and the shared part.
                a, slope = (
                    bounds[i + 1] - 3 + 2 * k,
                    free_noise[i] * (system.noise[i, 1] if k else 1),
                )
                variances[a] += slope * precision * 0.5**0.5
                d_mean[a] -= slope * taken * surprise
                d_variance[a] += slope * taken**2
            for k in range(N_SHARED):
                a = bounds[i + 1] - N_SHARED + k
                shared[0, k, i], shared[1, k, i] = d_mean[a], d_variance[a]
                # Her own noise has its own column, which leaves this one her neighbours'.
                means[a] -= system.noise[i, k] * means[a - N_SHARED]
                variances[a] -= system.noise[i, k] * variances[a - N_SHARED]
        for i in range(n):
            _, gain, lean, mean_by, gain_by, lean_by = _respond(system, sources, track, t, i)
            diagonal, by_gain, by_lean = _variance_slopes(system, track, t, i, gain, lean)
            common = by_gain * gain_by[3] + by_lean * lean_by[3]
            slot = np.uintp(bounds[i])
            for edge in range(np.uintp(system.starts[i]), np.uintp(system.starts[i + 1])):
                j = system.speakers[edge]
                entry = diagonal if j == i else gain * system.weights[edge]
                d_mean[slot] = diagonal * d_mean[slot] + gain * track[t, MEAN, j] + mean_by[3]
                d_variance[slot] *= diagonal**2
                d_variance[slot] += 2 * entry * gain * track[t, VARIANCE, j] + common
                slot += np.uintp(1)
            traits = bounds[i + 1] - N_SHARED - N_TRAITS
            for k in range(N_TRAITS):
                d_mean[traits + k] *= diagonal
                d_variance[traits + k] *= diagonal**2
            for k in range(PROCESS):
                d_mean[traits + k] += mean_by[k]
                d_variance[traits + k] += by_gain * gain_by[k] + by_lean * lean_by[k]
            d_variance[traits + PROCESS] += free_noise[i]
            for k in range(N_SHARED):
                heard, heard_variance = hear(system, i, shared[0, k], shared[1, k])
                spread = _variance(system, i, gain, lean, shared[1, k, i], heard_variance)
                d_mean[traits + N_TRAITS + k] = gain * heard + lean * shared[0, k, i]
                d_variance[traits + N_TRAITS + k] = spread
            d_variance[traits + N_TRAITS] += free_noise[i] * system.noise[i, 0]
        if not linked[t]:
            state[:] = 0.0
