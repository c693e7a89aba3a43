"""How unseen common causes move.

A cause is a series ``z`` of unit variance with ``z[t] = a * z[t - 1] + b * z[t - 2] + noise``. That
one form holds shocks (a = b = 0), moods, trends and breaks (a + b near 1) and seasons (b near -1).
It adds a loading times ``z[t - lag]`` to an agent's opinion at step t, for each of its lags. Late
loadings let some hear the news after others, and let a shock hit the poll rather than the opinion.

Arrays over the causes' state hold ``z[t]``, ``z[t - 1]`` and so on back to the longest lag, for one
cause after another.
"""

from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.special import expit, logit

from swaynet.inference.state_space.inputs import Array, Indices, Mask

# The ranges of the two partial autocorrelations. A cause without noise would never let a filter
# settle, and a second one near 1 would split a cause into its odd and its even steps.
LEAST, GREATEST = np.array([[-0.9995, -0.99], [0.9995, 0.7]])
NUDGE = 1e-4

Lags: TypeAlias = tuple[tuple[int, ...], ...]  # For each cause, the lags at which it has loadings.


class StateIndex(NamedTuple):
    """The cause and the lag of each entry of the causes' state, and whether it has loadings."""

    cause: Indices
    lag: Indices
    loaded: Mask


@cache
def state_index(lags: Lags) -> StateIndex:
    """Return what each entry of the causes' state is.

    Examples
    --------
    >>> index = state_index(((0,), (0, 2)))
    >>> index.lag, index.lag[index.loaded]
    (array([0, 1, 0, 1, 2]), array([0, 0, 2]))
    """
    rows = [(k, lag, lag in own) for k, own in enumerate(lags) for lag in range(max(1, *own) + 1)]
    cause, lag, loaded = np.array(rows, np.intp).reshape(-1, 3).T
    return StateIndex(cause, lag, loaded > 0)


class Causes(NamedTuple):
    """Common causes as the filters take them."""

    loadings: Array  # Agent by the causes' state.
    memory: Array  # Two unbounded numbers for each cause; see `autocorrelations`.
    lags: Lags

    @staticmethod
    def none(n_agents: int) -> "Causes":
        """Return no cause at all."""
        return Causes(np.zeros((n_agents, 0)), np.zeros(0), ())

    def plus(self, by_lag: dict[int, Array], memory: Array) -> "Causes":
        """Return these and one more cause, with the given loadings at each of its lags."""
        lags, none = tuple(sorted(by_lag)), np.zeros(len(self.loadings))
        columns = [by_lag.get(lag, none) for lag in state_index((lags,)).lag]
        loadings = np.column_stack([self.loadings, *columns])
        return Causes(loadings, np.append(self.memory, memory), (*self.lags, lags))

    def only(self, kept: list[int]) -> "Causes":
        """Return some of the causes, which must be named in their order."""
        states, memory = np.isin(state_index(self.lags).cause, kept), self.memory.reshape(-1, 2)
        lags = tuple(self.lags[k] for k in kept)
        return Causes(self.loadings[:, states], memory[kept].ravel(), lags)

    @property
    def last(self) -> dict[int, Array]:
        """The loadings of the last cause, at each of its lags."""
        columns = self.loadings.T[state_index(self.lags).cause == len(self.lags) - 1]
        return {lag: columns[lag] for lag in self.lags[-1]}

    def with_last(self, by_lag: dict[int, Array]) -> "Causes":
        """Return the causes with other loadings on the last, whose earliest lag becomes 0."""
        by_lag = {lag - min(by_lag): loadings for lag, loadings in by_lag.items()}
        return self.only(list(range(len(self.lags) - 1))).plus(by_lag, self.memory[-2:])

    def at_once(self) -> "Causes":
        """Return the causes with each agent's loadings summed over the lags."""
        index, n_causes = state_index(self.lags), len(self.lags)
        loadings = np.zeros((len(self.loadings), 2 * n_causes))
        loadings[:, ::2] = self.loadings @ (index.cause[:, None] == np.arange(n_causes))
        return Causes(loadings, self.memory, ((0,),) * n_causes)

    def with_lags(self, *lags: int) -> "Causes":
        """Return the causes with loadings of zero at more lags of the last."""
        return self.with_last(dict.fromkeys(lags, np.zeros(len(self.loadings))) | self.last)


class Dynamics(NamedTuple):
    """How the causes' state moves: its transition, and its covariances anew and in the long run."""

    transition: Array
    noise: Array  # The diagonal alone.
    stationary: Array

    @staticmethod
    def of(memory: Array, lags: Lags) -> "Dynamics":
        """Return the dynamics of causes with this memory."""
        (first, second), (cause, lag, _) = autocorrelations(memory).T, state_index(lags)
        now, a = np.flatnonzero(lag == 0), first * (1 - second)
        transition, noise = np.eye(len(lag), k=-1) * (lag > 0)[:, None], np.zeros(len(lag))
        transition[now, now], transition[now, now + 1] = a, second
        noise[now] = (1 - first**2) * (1 - second**2)
        by_lag = [np.ones(len(now)), first]
        while len(by_lag) <= lag.max(initial=0):
            by_lag.append(a * by_lag[-1] + second * by_lag[-2])
        stationary = np.array(by_lag)[abs(lag - lag[:, None]), cause] * (cause == cause[:, None])
        return Dynamics(transition, noise, stationary)

    @staticmethod
    def slopes(memory: Array, lags: Lags) -> "Dynamics":
        """Return each field's derivatives in ``memory``, along a last axis."""
        fields = [np.zeros((*field.shape, len(memory))) for field in Dynamics.of(memory, lags)]
        for k, nudge in enumerate(NUDGE * np.eye(len(memory))):
            ends = Dynamics.of(memory + nudge, lags), Dynamics.of(memory - nudge, lags)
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
