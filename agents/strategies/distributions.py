"""One face for SciPy's many kinds of distribution."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from swaynet.agents.parameters import Nodes, is_per_node, numbers
from swaynet.engine.streams import Stream, branch, gamma, normal, uniform
from swaynet.equations import compiled

_MOST_TABULATED = 64  # Outcomes of a discrete distribution that a compiled loop searches through.


def is_distribution(value: Any) -> bool:
    """Return whether ``value`` is a SciPy distribution."""
    return hasattr(value, "rvs") or (hasattr(value, "sample") and hasattr(value, "icdf"))


class Law:
    """A SciPy distribution: frozen or a random variable, discrete or not, of numbers or vectors.

    Parameters
    ----------
    distribution : SciPy distribution
    nodes : sequence, optional
        The agents that it is for, if its parameters may differ between them.

    Attributes
    ----------
    family : str
        SciPy's name for it, such as ``"norm"``.
    parameters : dict
        The shapes, location and scale of a frozen distribution of numbers.
    """

    def __init__(self, distribution: Any, nodes: Nodes | None = None) -> None:
        if not is_distribution(distribution):
            raise TypeError(f"expected a frozen SciPy distribution; got {distribution!r}")
        if callable(distribution) and isinstance(
            distribution, stats.rv_continuous | stats.rv_discrete
        ):
            distribution = distribution()
        self.family = type(distribution).__name__.removesuffix("_frozen")
        self.parameters: dict[str, Any] = {}
        if generic := getattr(distribution, "dist", None):
            self.family, given = generic.name, _named_arguments(distribution)
            if nodes is not None and any(map(is_per_node, given.values())):
                given = {
                    name: numbers(v, nodes, f"{name} of the truth") for name, v in given.items()
                }
                distribution = generic(**given)
            self.parameters = {"loc": 0.0, "scale": 1.0} | given
            if np.isnan(distribution.support()).any():
                raise ValueError(f"the distribution {self.family} has invalid parameters: {given}")
        self.distribution = distribution

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """The shape of one draw: empty for a number."""
        if hasattr(self.distribution, "support"):
            return ()
        return np.shape(self.distribution.rvs(size=2, random_state=0))[1:]

    @cached_property
    def is_discrete(self) -> bool:
        """Whether its outcomes can be counted."""
        if hasattr(self.distribution, "rvs"):
            return hasattr(self.distribution, "logpmf")
        return bool(np.isinf(self.distribution.pdf(self.distribution.median())).all())

    @property
    def is_named(self) -> bool:
        """Whether its family and parameters say all about it."""
        return (
            bool(self.parameters) and type(self.distribution.dist).__name__ == f"{self.family}_gen"
        )

    def select(self, rows: NDArray[np.intp] | int) -> "Law":
        """Return the distribution of some of the agents."""
        if not any(map(np.ndim, self.parameters.values())):
            return self
        chosen = {name: value[rows] for name, value in _named_arguments(self.distribution).items()}
        return Law(self.distribution.dist(**chosen))

    def sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> NDArray:
        """Return draws in an array of shape ``size + self.shape``."""
        if not hasattr(self.distribution, "rvs"):
            return self.distribution.sample(size, rng=rng)
        draws = self.distribution.rvs(size=np.prod(size) if self.shape else size, random_state=rng)
        return np.reshape(draws, size + self.shape)

    def log_density(self, signals: NDArray) -> NDArray[np.float64]:
        """Return the log density, or log mass, of each signal."""
        evaluate = self.distribution.logpmf if self.is_discrete else self.distribution.logpdf
        if not self.shape:
            return evaluate(signals)
        flat = signals.reshape(-1, *self.shape)
        if self.family in ("dirichlet", "wishart", "invwishart"):  # These want the draws last.
            flat = np.moveaxis(flat, 0, -1)
        return np.reshape(evaluate(flat), signals.shape[: -len(self.shape)])

    def tails(self, probability: NDArray[np.float64]) -> tuple[NDArray, NDArray]:
        """Return the numbers below which, and above which, a draw falls with ``probability``."""
        if hasattr(self.distribution, "ppf"):
            return self.distribution.ppf(probability), self.distribution.isf(probability)
        return self.distribution.icdf(probability), self.distribution.iccdf(probability)

    @cached_property
    def sampler(self) -> tuple[Callable[..., float], NDArray[np.float64]] | None:
        """A compiled function that draws from it, and its arguments: one row, or one per agent."""
        given = self.parameters
        if self.family in ("norm", "beta"):
            names = ["loc", "scale", "a", "b"] if self.family == "beta" else ["loc", "scale"]
            table = np.column_stack(np.broadcast_arrays(*(given[name] for name in names)))
            return _draw_beta if self.family == "beta" else _draw_normal, table.astype(float)
        if given and self.is_discrete and not any(map(np.ndim, given.values())):
            low, high = self.distribution.support()
            if high - low < _MOST_TABULATED:
                listed = getattr(self.distribution.dist, "xk", None)
                outcomes = np.arange(low, high + 1) if listed is None else listed + given["loc"]
                table = np.append(self.distribution.cdf(outcomes), outcomes)
                return _draw_tabulated, table[None].astype(float)
        return None


def _named_arguments(frozen: Any) -> dict[str, Any]:
    names = [*(frozen.dist.shapes or "").replace(",", " ").split(), "loc", "scale"]
    return dict(zip(names, frozen.args, strict=False)) | frozen.kwds


@compiled
def _draw_normal(stream: Stream, row: NDArray[np.float64]) -> float:
    return row[0] + row[1] * normal(stream)


@compiled
def _draw_beta(stream: Stream, row: NDArray[np.float64]) -> float:
    first, second = gamma(branch(stream, 0), row[2]), gamma(branch(stream, 1), row[3])
    # Rounding must not reach 0 or 1, where a Beta likelihood is zero or infinite.
    return row[0] + row[1] * min(max(1e-300, first / (first + second)), 1 - 2.0**-53)


@compiled
def _draw_tabulated(stream: Stream, row: NDArray[np.float64]) -> float:
    """Invert a distribution function; ``row`` holds its values and then the outcomes."""
    n_outcomes, level = len(row) // 2, uniform(stream)
    outcome = row[n_outcomes]
    for k in range(n_outcomes - 1):
        outcome = row[n_outcomes + k + 1] if row[k] < level else outcome
    return outcome
