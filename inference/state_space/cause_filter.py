"""The small filter that follows common causes in many agents' errors."""

import math
from typing import NamedTuple

import numpy as np

from swaynet.inference.state_space.causes import Causes, Dynamics
from swaynet.inference.state_space.compiling import inlined, kernel
from swaynet.inference.state_space.inputs import Array, Mask

REACH = 1e-2  # The step of second differences.
SETTLED = 1e-13  # A relative change that is only rounding.


class Course(NamedTuple):
    """The causes' state by step: known from the earlier steps, from that one too, and from all."""

    gain: float  # What the causes add to the log-likelihood.
    predicted: Array
    predicted_covariance: Array
    smoothed: Array
    smoothed_covariance: Array
    filtered: Array
    by_dynamics: Array  # The slopes of the gain in the three fields of `Dynamics`, as matrices.


class Evidence(NamedTuple):
    """All that errors say about the causes: by step, the information and the score at zero."""

    information: Array
    score: Array
    linked: Mask
    causes: Causes

    @staticmethod
    def of(errors: Array, precisions: Array, causes: Causes, linked: Mask) -> "Evidence":
        """Sum over agents whose errors are ``loadings @ state`` plus independent noise."""
        loadings, size = causes.loadings, causes.loadings.shape[1]
        information = (precisions @ outer_rows(loadings)).reshape(len(errors), size, size)
        return Evidence(information, (errors * precisions) @ loadings, linked, causes)

    def follow(self) -> Course:
        """Filter and smooth the causes."""
        return self._run(self.causes.memory, True)

    def gain(self) -> float:
        """Return what the causes add to the log-likelihood."""
        return self._run(self.causes.memory, False).gain

    def bends(self, gain: float, slopes: Array) -> Array:
        """Return the second derivative of minus the gain along each entry of the memory."""
        points = self.causes.memory + REACH * np.eye(len(slopes))
        gains = np.array([self._run(point, False).gain for point in points])
        return 2 * (gain + REACH * slopes - gains) / REACH**2

    def _run(self, memory: Array, smooth: bool) -> Course:
        shapes = (*[self.score.shape, self.information.shape] * 2, self.score.shape)
        arrays = [*map(np.zeros, shapes), np.zeros((3, *self.information.shape[1:]))]
        dynamics = Dynamics.of(memory, self.causes.lags)
        return Course(_follow(*dynamics, *self[:3], *arrays, smooth), *arrays)


def memory_slopes(course: Course, causes: Causes) -> Array:
    """Return the derivatives of the course's gain in the causes' memory."""
    by_transition, by_noise, by_start = course.by_dynamics
    slopes = Dynamics.slopes(causes.memory, causes.lags)
    pairs = zip((by_transition, np.diag(by_noise), by_start), slopes, strict=True)
    return np.sum([np.tensordot(by, slope, by.ndim) for by, slope in pairs], axis=0)


def outer_rows(loadings: Array) -> Array:
    """Return the outer product of each row with itself, flattened."""
    n, size = loadings.shape
    return (loadings[:, :, None] * loadings[:, None, :]).reshape(n, size**2)


def passed_on(loadings: Array, covariances: Array) -> Array:
    """Return the variance that an uncertain state gives each agent, by step."""
    return covariances.reshape(len(covariances), -1) @ outer_rows(loadings).T


def whiten(errors: Array, precisions: Array, loadings: Array, course: Course) -> Array:
    """Return each error given the past and the agents before her, over its deviation, or NaN."""
    residuals = np.full(errors.shape, np.nan)
    prediction = course.predicted.copy(), course.predicted_covariance.copy()
    _whiten(errors, precisions, loadings, *prediction, residuals)
    return residuals


@kernel
def _whiten(
    errors: Array, precisions: Array, loadings: Array, means: Array, covariances: Array, out: Array
) -> None:
    shared = np.zeros(loadings.shape[1])
    for t in range(len(errors)):
        for i in range(len(loadings)):
            if precisions[t, i] > 0:
                _apply(covariances[t], loadings[i], shared)
                error, variance = errors[t, i], 1 / precisions[t, i]
                for a in range(len(shared)):
                    error -= loadings[i, a] * means[t, a]
                    variance += loadings[i, a] * shared[a]
                out[t, i] = error / math.sqrt(variance)
                for a in range(len(shared)):
                    means[t, a] += shared[a] * error / variance
                    for b in range(len(shared)):
                        covariances[t, a, b] -= shared[a] * shared[b] / variance


@inlined
def _multiply(left: Array, right: Array, product: Array) -> None:
    for a in range(len(left)):
        for b in range(len(left)):
            total = 0.0
            for c in range(len(left)):
                total += left[a, c] * right[c, b]
            product[a, b] = total


@inlined
def _copy(matrix: Array, copy: Array) -> None:
    for a in range(len(matrix)):
        for b in range(len(matrix)):
            copy[a, b] = matrix[a, b]


@inlined
def _alike(matrices: Array, t: int) -> bool:
    """Return whether the covariance or information at step t is that of the step before."""
    change = trace = 0.0
    for a in range(matrices.shape[1]):
        trace += matrices[t, a, a]
        for b in range(matrices.shape[1]):
            change += abs(matrices[t, a, b] - matrices[t - 1, a, b])
    return change <= SETTLED * trace


@inlined
def _apply(matrix: Array, vector: Array, product: Array) -> None:
    for a in range(len(vector)):
        total = 0.0
        for b in range(len(vector)):
            total += matrix[a, b] * vector[b]
        product[a] = total


@inlined
def _invert_plus_one(matrix: Array) -> float:
    """Replace a product of two covariances by the inverse of one plus it; return its log det."""
    size, log_determinant = len(matrix), 0.0
    for a in range(size):
        matrix[a, a] += 1
    for a in range(size):
        pivot, matrix[a, a] = matrix[a, a], 1.0
        log_determinant += math.log(abs(pivot))
        for c in range(size):
            matrix[a, c] /= pivot
        for b in range(size):
            if b != a:
                factor, matrix[b, a] = matrix[b, a], 0.0
                for c in range(size):
                    matrix[b, c] -= factor * matrix[a, c]
    return log_determinant


@kernel
def _follow(
    transition: Array,
    noise: Array,
    stationary: Array,
    information: Array,
    score: Array,
    linked: Mask,
    means: Array,
    covariances: Array,
    smoothed: Array,
    spreads: Array,
    filtered: Array,
    by_dynamics: Array,
    smooth: bool,
) -> float:
    """Run Kalman's filter and de Jong's smoother, which inverts no covariance."""
    n_steps, size = score.shape
    first, second, carry = np.zeros((size, size)), np.zeros((size, size)), np.zeros((size, size))
    left, moved, gain = np.zeros(size), np.zeros(size), 0.0
    turned, settled, log_determinant = transition.T.copy(), False, 0.0
    for t in range(n_steps):
        mean, covariance, kept, surprise = means[t], covariances[t], spreads[t], smoothed[t]
        if t == 0 or not linked[t - 1]:
            mean.fill(0.0)
            _copy(stationary, covariance)
        settled = t > 0 and _alike(information, t) and (settled or _alike(covariances, t))
        if settled := settled and linked[t - 1]:
            _copy(spreads[t - 1], kept)
        else:
            _multiply(covariance, information[t], kept)
            log_determinant = _invert_plus_one(kept)
        gain -= log_determinant / 2
        _apply(information[t], mean, left)
        for a in range(size):
            gain += mean[a] * (score[t, a] - left[a] / 2)
            left[a] = score[t, a] - left[a]
        _apply(kept.T, left, surprise)
        _apply(covariance, surprise, moved)
        for a in range(size):
            gain += left[a] * moved[a] / 2
            filtered[t, a] = mean[a] + moved[a]
        if t + 1 < n_steps:
            _apply(transition, filtered[t], means[t + 1])
            if settled:
                _copy(covariance, covariances[t + 1])
                continue
            _multiply(kept, covariance, first)
            _multiply(transition, first, second)
            _multiply(second, turned, covariances[t + 1])
            for a in range(size):
                covariances[t + 1, a, a] += noise[a]
    later, weight = np.zeros(size), np.zeros((size, size))
    for t in range(n_steps - 1, -1 if smooth else n_steps, -1):
        _multiply(transition, spreads[t], carry)
        for a in range(size):
            for b in range(size):
                carry[a, b] *= linked[t]
        _apply(carry.T, later, moved)
        _multiply(weight, carry, first)
        _multiply(first, covariances[t], second)
        _apply(covariances[t], moved, left)
        for a in range(size):
            for b in range(size if t + 1 < n_steps else 0):
                by_dynamics[1 if linked[t] else 2, a, b] += (later[a] * later[b] - weight[a, b]) / 2
                by_dynamics[0, a, b] += (
                    linked[t] * later[a] * (filtered[t, b] + left[b]) - second[a, b]
                )
        _multiply(carry.T, first, weight)
        _multiply(information[t], spreads[t], first)
        for a in range(size):
            later[a] = smoothed[t, a] + moved[a]
            for b in range(size):
                weight[a, b] += first[a, b]
        _apply(covariances[t], later, moved)
        _multiply(weight, covariances[t], first)
        _multiply(covariances[t], first, second)
        for a in range(size):
            smoothed[t, a] = means[t, a] + moved[a]
            for b in range(size):
                spreads[t, a, b] = covariances[t, a, b] - second[a, b]
    for a in range(size):
        for b in range(size):
            by_dynamics[2, a, b] += (later[a] * later[b] - weight[a, b]) / 2
    return gain
