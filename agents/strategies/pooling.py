"""Pooling: how learners combine the beliefs that their neighbours share."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from swaynet.equations import log_mixture

LogBeliefs = NDArray[np.float64]


class Pooling:
    """A rule that all the learners of a model follow.

    Parameters
    ----------
    function : callable
        ``function(weights, log_shared)`` returns the pooled log beliefs, which need not be
        normalised. ``weights`` is a square sparse array whose rows sum to one, and ``log_shared``
        is an array of agent by hypothesis. Someone who alters what she shares has two rows: her
        own holds her true belief, and a further one what the others hear.

    Examples
    --------
    >>> def cautious(weights, log_shared):
    ...     return 0.5 * log_shared + 0.5 * (weights @ log_shared)
    >>> Pooling(cautious)
    <Pooling: cautious>
    """

    def __init__(self, function: Callable[[sparse.csr_array, LogBeliefs], LogBeliefs]) -> None:
        self.function = function

    def __repr__(self) -> str:
        return f"<Pooling: {getattr(self.function, '__name__', self.function)}>"


class LogLinearPooling(Pooling):
    """The weighted geometric mean of beliefs, under which each settles on one hypothesis."""

    def __init__(self) -> None:
        super().__init__(log_linear)


class LinearPooling(Pooling):
    """The weighted arithmetic mean of beliefs, under which receivers keep a mixture."""

    def __init__(self) -> None:
        super().__init__(log_mixture)


def log_linear(weights: sparse.csr_array, log_shared: LogBeliefs) -> LogBeliefs:
    """Return the weighted sum of log beliefs; a model takes it with its own sparse product."""
    return weights @ log_shared
