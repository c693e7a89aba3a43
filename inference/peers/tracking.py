"""Following each person's opinion and anchor through her answers.

This is a Kalman filter with two states for each lane. An answer that is an interval updates them
by matching moments. Lanes meet only in the shocks to their run; all else that others mean to
a person comes in through `Forces`.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from swaynet.equations import kernel

Floats = NDArray[np.float64]
X, S, XX, XS, SS = range(5)  # The means of opinion and anchor, and their covariances.


class Readings(NamedTuple):
    """The answers as intervals, by step, then lane. Those of step t start at ``first[t]``."""

    first: NDArray[np.intp]
    lane: NDArray[np.intp]
    lower: Floats
    upper: Floats
    run: NDArray[np.intp]  # Of each lane, in rising order.
    newton_steps: int  # To find a shock; one is exact if all intervals are points.


class Forces(NamedTuple):
    """All that moves opinions. Arrays are (n_steps, n_lanes) unless said otherwise.

    From step t to the next, an opinion x with the anchor s becomes ``keep * x + hold * s + push``
    plus a change with the variance ``drift``. An answer is ``x + bias`` plus ``noise``.
    """

    start: Floats  # (5, n_lanes)
    keep: Floats
    hold: Floats
    push: Floats
    drift: Floats
    bias: Floats
    noise: Floats
    shared: Floats  # (n_steps,): the variance of the shock to a whole run.
    wandering: Floats  # (n_steps,): the variance of a change in the anchor.
    lasting: float  # The part of a shared shock that moves the anchor too.
    tilt: Floats  # The slope in x of the log chance that she answers, or does not. It may be empty.


class Track(NamedTuple):
    """States of shape (n_steps, 5, n_lanes) before and after each step's answers, and more."""

    before: Floats
    after: Floats
    foreseen: Floats  # (2, n_readings): mean and variance, with the shocks of its step unknown.
    shocks: Floats  # (n_steps, 2, n_lanes): the mean and variance of the shocks taken up.


@kernel
def _weigh(mean: float, variance: float, lower: float, upper: float) -> tuple[float, float, float]:
    """Return an answer's log-likelihood, and its slope and negated curvature in the mean."""
    if lower == upper:
        slope = (lower - mean) / variance
        return -0.5 * (math.log(2 * math.pi * variance) + slope**2 * variance), slope, 1 / variance
    sd = math.sqrt(variance)
    a, b, sign = (lower - mean) / sd, (upper - mean) / sd, 1.0
    if a > -b:  # The lower tail keeps its digits.
        a, b, sign = -b, -a, -1.0
    if b < -30:
        return -0.5 * b * b - math.log(-b * math.sqrt(2 * math.pi)), sign * b / sd, 1 / variance
    a, b = max(a, -38.0), min(b, 38.0)
    mass = 0.5 * (math.erfc(-b / math.sqrt(2)) - math.erfc(-a / math.sqrt(2)))
    at_a = math.exp(-0.5 * a * a) / (mass * math.sqrt(2 * math.pi))
    at_b = math.exp(-0.5 * b * b) / (mass * math.sqrt(2 * math.pi))
    shift = at_a - at_b
    return math.log(mass), sign * shift / sd, (shift**2 + b * at_b - a * at_a) / variance


@kernel
def _find_shocks(
    readings: Readings, forces: Forces, t: int, state: Floats, shocks: Floats, work: Floats
) -> None:
    """Estimate for each lane the shock of step t, from the answers of the rest of her run."""
    own, totals, modes = work[:2], work[2:4], work[4]
    lanes, lower, upper, run = readings.lane, readings.lower, readings.upper, readings.run
    n_runs, bias, noise, prior = run[-1] + 1, forces.bias[t], forces.noise[t], 1 / forces.shared[t]
    modes[:n_runs] = 0
    for _ in range(readings.newton_steps):
        own[:], totals[:, :n_runs] = 0, 0
        for k in range(readings.first[t], readings.first[t + 1]):
            i = lanes[k]
            if own[1, i]:  # Her first answer of the step speaks for her.
                continue
            mean, variance = state[X, i] + bias[i] + modes[run[i]], state[XX, i] + noise[i]
            if lower[k] == upper[k]:
                slope, curvature = (lower[k] - mean) / variance, 1 / variance
            else:
                _, slope, curvature = _weigh(mean, variance, lower[k], upper[k])
            own[0, i], own[1, i] = slope + curvature * modes[run[i]], curvature
            totals[0, run[i]] += own[0, i]
            totals[1, run[i]] += curvature
        for r in range(n_runs):
            modes[r] = totals[0, r] / (totals[1, r] + prior)
    for i in range(len(run)):
        shocks[1, i] = 1 / (totals[1, run[i]] - own[1, i] + prior)
        shocks[0, i] = (totals[0, run[i]] - own[0, i]) * shocks[1, i]


@kernel
def _follow(
    readings: Readings, forces: Forces, track: Track, find: bool, fits: Floats, work: Floats
) -> None:
    state, n_lanes, keeping = work[:5], work.shape[1], len(track.before) > 0
    lanes, lower, upper, bias = readings.lane, readings.lower, readings.upper, forces.bias
    for part in range(5):
        for i in range(n_lanes):
            state[part, i] = forces.start[part, i]
    for t in range(len(forces.keep)):
        shocks, lasting = track.shocks[t], forces.lasting if t else 1.0
        for i in range(n_lanes if len(forces.tilt) else 0):
            state[X, i] += state[XX, i] * forces.tilt[t, i]
            state[S, i] += state[XS, i] * forces.tilt[t, i]
        if find:
            _find_shocks(readings, forces, t, state, shocks, work[5:])
        for i in range(n_lanes):
            state[X, i] += shocks[0, i]
            state[S, i] += shocks[0, i] * lasting
            state[XX, i] += shocks[1, i]
            state[XS, i] += shocks[1, i] * lasting
            state[SS, i] += shocks[1, i] * lasting**2
        for part in range(5 if keeping else 0):
            for i in range(n_lanes):
                track.before[t, part, i] = state[part, i]
        for k in range(readings.first[t], readings.first[t + 1]):
            i = lanes[k]
            mean, variance = state[X, i] + bias[t, i], state[XX, i] + forces.noise[t, i]
            if keeping:
                track.foreseen[0, k], track.foreseen[1, k] = mean - shocks[0, i], variance
            fits[k], slope, curvature = _weigh(mean, variance, lower[k], upper[k])
            with_x, with_s = state[XX, i], state[XS, i]
            state[X, i] += with_x * slope
            state[S, i] += with_s * slope
            state[XX, i] -= with_x * with_x * curvature
            state[XS, i] -= with_x * with_s * curvature
            state[SS, i] -= with_s * with_s * curvature
        for part in range(5 if keeping else 0):
            for i in range(n_lanes):
                track.after[t, part, i] = state[part, i]
        for i in range(n_lanes):
            keep, hold = forces.keep[t, i], forces.hold[t, i]
            state[X, i] = keep * state[X, i] + hold * state[S, i] + forces.push[t, i]
            with_s = keep * state[XS, i] + hold * state[SS, i]
            with_x = keep * state[XX, i] + hold * state[XS, i]
            state[XX, i] = keep * with_x + hold * with_s + forces.drift[t, i]
            state[XS, i] = with_s
            state[SS, i] += forces.wandering[t]


def follow(
    readings: Readings, forces: Forces, *, record: bool = False, shocks: Floats | None = None
) -> tuple[Floats, Track]:
    """Return each answer's log-likelihood, and if asked to ``record`` them, the states.

    Shared ``shocks`` are estimated unless they are given.
    """
    (n_steps, n_lanes), n = forces.keep.shape, len(readings.lane)
    before, after = np.empty((2, n_steps * record, 5, n_lanes))
    found = np.empty((n_steps, 2, n_lanes)) if shocks is None else shocks
    track, fits = Track(before, after, np.empty((2, n * record)), found), np.empty(n)
    _follow(readings, forces, track, shocks is None, fits, np.empty((10, n_lanes)))
    return fits, track


class Hindsight(NamedTuple):
    """What all of a lane's answers say of her. Arrays are (n_steps, n_lanes).

    The surprises are in proportion to the expected values of her random terms.
    """

    opinion: Floats
    anchor: Floats
    anchor_surprise: Floats  # (n_lanes,)
    change_surprise: Floats  # At step 0, of where she starts.
    answer_surprise: Floats


def look_back(track: Track, forces: Forces) -> Hindsight:
    """Smooth the states by the recursion of Rauch, Tung and Striebel. No tilt is carried back."""
    opinion, anchor, change, answer = np.empty((4, *forces.keep.shape))
    on_x = on_s = np.zeros(opinion.shape[1])
    for t in reversed(range(len(opinion))):
        on_x, on_s = forces.keep[t] * on_x, forces.hold[t] * on_x + on_s
        x, s, xx, xs, ss = track.after[t]
        opinion[t], anchor[t] = x + xx * on_x + xs * on_s, s + xs * on_x + ss * on_s
        x, s, xx, xs, ss = track.before[t]
        dx, ds, determinant = opinion[t] - x, anchor[t] - s, xx * ss - xs**2
        change[t] = (ss * dx - xs * ds) / determinant
        answer[t] = change[t] - on_x
        on_x, on_s = change[t], (xx * ds - xs * dx) / determinant
    return Hindsight(opinion, anchor, on_x + on_s, change, answer)
