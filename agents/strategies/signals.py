"""Signals: what each learner observes in private."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import stats

from swaynet.agents.parameters import Nodes, as_floats
from swaynet.agents.strategies.distributions import Law, is_distribution


class Signal:
    """A source of private signals, to give as ``truth=`` in place of a SciPy distribution.

    Parameters
    ----------
    function : callable
        ``function(rng, steps, n_agents)`` returns the signals on the moves from each of ``steps``,
        in an array of shape (n_steps, n_agents), or (n_steps, n_agents, size) for vectors. It is
        called ahead of time for many steps, so it must not look at the model.

    Examples
    --------
    >>> def drift(rng, steps, n_agents):
    ...     return rng.normal(steps[:, None] / 100, 1, (len(steps), n_agents))
    >>> Signal(drift).draw(np.random.default_rng(1), np.arange(5), 2).shape
    (5, 2)

    Attributes
    ----------
    law : Law or None
        The distribution of each agent's signals, where it is known and never changes.
    n_steps : float
        How many moves it has signals for.
    """

    law: Law | None = None
    n_steps: float = np.inf

    def __init__(self, function: Callable[[np.random.Generator, NDArray, int], ArrayLike]) -> None:
        self.function = function

    def for_nodes(self, nodes: Nodes) -> Signal:
        """Return the signal as it applies to ``nodes``, or raise if it does not fit them."""
        return self

    def draw(self, rng: np.random.Generator, steps: NDArray, n_agents: int) -> NDArray:
        """Return the signals of all its agents on the moves from ``steps``."""
        return np.asarray(self.function(rng, steps, n_agents))

    def __repr__(self) -> str:
        return f"<{type(self).__name__} signals>"


class Independent(Signal):
    """Independent draws from a SciPy distribution: what ``truth=norm(1)`` stands for."""

    law: Law

    def __init__(self, law: Law) -> None:
        self.law = law

    def own_part(self, row: int) -> Any:
        """Return the distribution of one agent, if she has her own."""
        own = self.law.select(row)
        return None if own is self.law else own.distribution

    def draw(self, rng: np.random.Generator, steps: NDArray, n_agents: int) -> NDArray:
        """Return the signals of all its agents on the moves from ``steps``."""
        return self.law.sample(rng, (len(steps), n_agents))


class Recorded(Signal):
    """Signals that the user brings.

    Parameters
    ----------
    signals : array_like of shape (n_steps, n_agents) or (n_steps, n_agents, size)
        Row k acts on the move from step k to k + 1. Columns follow the nodes given to
        ``model.add``, except that a DataFrame with a column named after each is matched by label.
    """

    def __init__(self, signals: ArrayLike) -> None:
        names = getattr(signals, "columns", None)
        self._names = None if isinstance(names, pd.RangeIndex) else names
        self.signals = as_floats(signals, "recorded signals")
        if self.signals.ndim < 2:
            raise ValueError(f"recorded signals are step by agent; got shape {self.signals.shape}")
        self.n_steps = len(self.signals)

    def for_nodes(self, nodes: Nodes) -> Signal:
        """Return the signal as it applies to ``nodes``, or raise if it does not fit them."""
        signals = self.signals
        if self._names is not None and all(node in self._names for node in nodes):
            return Recorded(signals[:, self._names.get_indexer(nodes)]).for_nodes(nodes)
        if self._names is not None and any(node in self._names for node in nodes):
            missing = next(node for node in nodes if node not in self._names)
            raise ValueError(f"recorded signals have columns for some agents, but not {missing!r}")
        if signals.shape[1] != len(nodes):
            raise ValueError(
                f"recorded signals have {signals.shape[1]} columns for {len(nodes)} agents"
            )
        if not np.isfinite(signals).all():
            step, k = np.argwhere(~np.isfinite(signals))[0, :2]
            raise ValueError(
                f"the recorded signal of agent {nodes[k]!r} in row {step} is not finite"
            )
        return self

    def draw(self, rng: np.random.Generator, steps: NDArray, n_agents: int) -> NDArray:
        """Return the signals of all its agents on the moves from ``steps``."""
        return self.signals[steps]


class Correlated(Signal):
    """Signals that depend on each other: one draw of a joint distribution serves all the agents.

    Parameters
    ----------
    joint : frozen multivariate SciPy distribution
        With one coordinate per agent.
    marginal : frozen SciPy distribution, optional
        Each agent's own distribution, which theory needs. A joint normal supplies it.

    Examples
    --------
    >>> twins = Correlated(stats.multivariate_normal([0, 0], [[1, 0.9], [0.9, 1]]))
    >>> twins.draw(np.random.default_rng(1), np.arange(5), 2).shape
    (5, 2)
    """

    def __init__(self, joint: Any, marginal: Any = None) -> None:
        self.joint, self._draws = joint, Law(joint)
        if marginal is None and self._draws.family == "multivariate_normal":
            marginal = stats.norm(joint.mean, np.sqrt(np.diag(joint.cov)))
        self.marginal = marginal

    def for_nodes(self, nodes: Nodes) -> Signal:
        """Return the signal as it applies to ``nodes``, or raise if it does not fit them."""
        if (size := int(np.prod(self._draws.shape))) != len(nodes):
            raise ValueError(
                f"the joint distribution has {size} coordinates for {len(nodes)} agents"
            )
        fitted = Correlated(self.joint, self.marginal)
        fitted.law = None if self.marginal is None else Law(self.marginal, nodes)
        return fitted

    def draw(self, rng: np.random.Generator, steps: NDArray, n_agents: int) -> NDArray:
        """Return the signals of all its agents on the moves from ``steps``."""
        return self._draws.sample(rng, (len(steps),)).reshape(len(steps), n_agents)


class Switching(Signal):
    """A truth that changes over time.

    Parameters
    ----------
    truths : dict
        From a step to the truth that holds from then on. It starts at step 0.

    Examples
    --------
    >>> truth = Switching({0: stats.norm(-100), 2: stats.norm(100)}).for_nodes(["ana"])
    >>> np.sign(truth.draw(np.random.default_rng(1), np.arange(3), 1)).ravel()
    array([-1., -1.,  1.])
    """

    def __init__(self, truths: Mapping[int, Any]) -> None:
        if min(truths, default=None) != 0:
            raise ValueError(f"the first truth must start at step 0; got steps {sorted(truths)}")
        self.truths = dict(sorted(truths.items()))

    def for_nodes(self, nodes: Nodes) -> Signal:
        """Return the signal as it applies to ``nodes``, or raise if it does not fit them."""
        fitted = Switching({step: as_signal(truth, nodes) for step, truth in self.truths.items()})
        spells = zip(fitted.truths.items(), [*list(self.truths)[1:], np.inf], strict=True)
        ends = [max(start, truth.n_steps) for (start, truth), end in spells if truth.n_steps < end]
        fitted.n_steps = min(ends, default=np.inf)
        return fitted

    def draw(self, rng: np.random.Generator, steps: NDArray, n_agents: int) -> NDArray:
        """Return the signals of all its agents on the moves from ``steps``."""
        spells = np.split(steps, np.searchsorted(steps, list(self.truths)[1:]))
        pairs = zip(self.truths.values(), spells, strict=True)
        return np.concatenate([truth.draw(rng, s, n_agents) for truth, s in pairs if len(s)])


def as_signal(truth: Any, nodes: Nodes) -> Signal:
    """Return what the user gave as ``truth=`` as the signal of ``nodes``."""
    if isinstance(truth, Signal):
        return truth.for_nodes(nodes)
    if is_distribution(truth):
        return Independent(Law(truth, nodes))
    raise TypeError(
        "truth must be a frozen SciPy distribution such as norm(0), or a Signal such as "
        f"Recorded(signals); got {truth!r}"
    )
