"""Beliefs in the log domain.

The dynamics are those of Matta, Bordignon, Santos and Sayed, "Interplay between Topology and Social
Learning over Weak Graphs". A *log ratio* is a log belief less that of the first hypothesis. Bayes'
rule and log-linear pooling are linear in log ratios and need no normalising.
"""

import math

import numpy as np
from numpy.typing import NDArray

from swaynet.equations.compilation import Values, compiled, kernel

_NEGLIGIBLE = -45.0  # A term this far below the largest cannot change a sum of exponentials.


@compiled
def learn(log_belief: Values, evidence: Values, memory: Values, gain: Values) -> Values:
    """Return the unnormalised log belief after a signal whose log likelihood is ``evidence``.

    With ``memory`` and ``gain`` at 1 this is Bayes' rule.
    """
    return memory * log_belief + gain * evidence


def to_log_ratios(log_beliefs: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return log ratios from log beliefs, normalised or not, with hypotheses on the last axis."""
    return log_beliefs[..., 1:] - log_beliefs[..., :1]


def to_log_beliefs(
    log_ratios: NDArray[np.float64], out: NDArray[np.float64] | None = None
) -> NDArray[np.float64]:
    """Return normalised log beliefs from log ratios, with hypotheses on the last axis.

    Examples
    --------
    >>> np.exp(to_log_beliefs(np.log([3.0])))
    array([0.25, 0.75])
    """
    width = log_ratios.shape[-1]
    if out is None:
        out = np.empty((*log_ratios.shape[:-1], width + 1))
    _normalise(log_ratios.reshape(-1, width), out.reshape(-1, width + 1))
    return out


@kernel
def _normalise(log_ratios: NDArray[np.float64], out: NDArray[np.float64]) -> None:
    for i in range(len(out)):
        top = out[i, 0] = 0.0
        for h in range(log_ratios.shape[1]):
            out[i, h + 1] = log_ratios[i, h]
            top = max(top, log_ratios[i, h])
        total = 0.0
        for h in range(out.shape[1]):
            out[i, h] -= top
            total += _exp(out[i, h])
        if total > 1:
            log_total = math.log(total)
            for h in range(out.shape[1]):
                out[i, h] -= log_total


@kernel
def log_mixture(
    indptr: NDArray[np.integer],
    indices: NDArray[np.integer],
    weights: NDArray[np.float64],
    log_beliefs: NDArray[np.float64],
    out: NDArray[np.float64],
) -> None:
    """Write ``log(W @ exp(log_beliefs))`` to ``out`` without underflow; ``W`` is in CSR form."""
    for i in range(len(out)):
        for h in range(out.shape[1]):
            top = -np.inf
            for edge in range(indptr[i], indptr[i + 1]):
                top = max(top, log_beliefs[indices[edge], h])
            total = 0.0
            for edge in range(indptr[i], indptr[i + 1]):
                total += weights[edge] * math.exp(log_beliefs[indices[edge], h] - top)
            out[i, h] = top + math.log(total)


@compiled
def _exp(gap: float) -> float:
    """Return ``exp(gap)`` for a gap of at most 0, cheaply for beliefs that have collapsed."""
    return 1.0 if gap == 0 else 0.0 if gap < _NEGLIGIBLE else math.exp(gap)
