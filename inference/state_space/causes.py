"""How unseen common causes move.

A cause is a series ``z`` of unit variance with ``z[t] = a * z[t - 1] + b * z[t - 2] + noise``. That
one form holds shocks (a = b = 0), moods, trends and breaks (a + b near 1) and seasons (b near -1).
It adds ``prompt * z[t] + late * z[t - 1]`` to an agent's opinion at step t. The late loading lets
some hear the news a step after others, and lets a shock hit the poll rather than the opinion.

Arrays over the causes' state have two entries for each cause: ``z[t]``, and then ``z[t - 1]``.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from swaynet.inference.state_space.inputs import Array

# The ranges of the two partial autocorrelations. A cause without noise would never let a filter
# settle, and a second one near 1 would split a cause into its odd and its even steps.
LEAST, GREATEST = np.array([[-0.9995, -0.99], [0.9995, 0.7]])
NUDGE = 1e-4


class Dynamics(NamedTuple):
    """How the causes' state moves: its transition, and its covariances anew and in the long run."""

    transition: Array
    noise: Array  # The diagonal alone.
    stationary: Array

    @staticmethod
    def of(memory: Array) -> "Dynamics":
        """Return the dynamics for two unbounded numbers per cause; see `autocorrelations`."""
        first, second = autocorrelations(memory).T
        now, before = np.arange(len(memory)).reshape(-1, 2).T
        transition, stationary = np.zeros((2, len(memory), len(memory)))
        transition[now, now], transition[now, before] = first * (1 - second), second
        transition[before, now] = 1
        stationary[now, before] = first
        noise = np.zeros(len(memory))
        noise[now] = (1 - first**2) * (1 - second**2)
        return Dynamics(transition, noise, np.eye(len(memory)) + stationary + stationary.T)

    @staticmethod
    def slopes(memory: Array) -> "Dynamics":
        """Return each field's derivatives in ``memory``, along a last axis."""
        fields = [np.zeros((*field.shape, len(memory))) for field in Dynamics.of(memory)]
        for k, nudge in enumerate(NUDGE * np.eye(len(memory))):
            ends = Dynamics.of(memory + nudge), Dynamics.of(memory - nudge)
            for field, up, down in zip(fields, *ends, strict=True):
                field[..., k] = (up - down) / (2 * NUDGE)
        return Dynamics(*fields)

    @property
    def backward(self) -> Array:
        """The matrix that gives the expected state a step earlier."""
        return np.linalg.solve(self.stationary, self.transition @ self.stationary).T.astype(float)


def autocorrelations(memory: Array) -> Array:
    """Return each cause's partial autocorrelations at one and two steps.

    Examples
    --------
    >>> autocorrelations(memory_of(np.array([[0.9, -0.5]])))
    array([[ 0.9, -0.5]])
    """
    return LEAST + (GREATEST - LEAST) * expit(2 * memory.reshape(-1, 2))


def memory_of(correlations: Array) -> Array:
    """Invert `autocorrelations`."""
    return logit(np.clip((correlations - LEAST) / (GREATEST - LEAST), 1e-15, 1 - 1e-15)).ravel() / 2
