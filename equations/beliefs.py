"""Beliefs in the log domain.

The dynamics are those of Matta, Bordignon, Santos and Sayed, "Interplay between Topology and Social
Learning over Weak Graphs". A *log ratio* is a log belief less that of the first hypothesis. Bayes'
rule and log-linear pooling are linear in log ratios and need no normalising.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from swaynet.equations.compilation import Values, compiled, kernel

_NEGLIGIBLE = -45.0  # A term this far below the largest cannot change a sum of exponentials.
_UNDERFLOW = -600.0  # Near the least exponent whose products with weights keep their precision.


@compiled
def learn(log_belief: Values, evidence: Values, memory: Values, gain: Values) -> Values:
    """Return the unnormalised log belief after a signal whose log likelihood is ``evidence``.

    With ``memory`` and ``gain`` at 1 this is Bayes' rule.
    """
    return memory * log_belief + gain * evidence


def to_log_ratios(log_beliefs: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return log ratios from log beliefs, normalised or not, with hypotheses on the last axis."""
    size = log_beliefs.shape[-1]
    out = np.empty((*log_beliefs.shape[:-1], size - 1))
    _subtract_first(np.ascontiguousarray(log_beliefs).reshape(-1, size), out.reshape(-1, size - 1))
    return out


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
    _normalize(log_ratios.reshape(-1, width), out.reshape(-1, width + 1))
    return out


def to_decisions(log_ratios: NDArray[np.float64], out: NDArray[np.float64]) -> None:
    """Write `decide` for log ratios with hypotheses on the last axis."""
    _decide(log_ratios.reshape(-1, log_ratios.shape[-1]), out.reshape(-1, out.shape[-1]))


def log_mixture(weights: sparse.csr_array, log_beliefs: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return ``log(weights @ exp(log_beliefs))``, linear pooling, without underflow."""
    tops, shifted = np.empty(log_beliefs.shape[1]), np.empty_like(log_beliefs)
    _shift_columns(log_beliefs, tops, shifted)
    pooled = weights @ np.exp(shifted, out=shifted)
    np.log(pooled, out=pooled)
    _shift_back((weights.indptr, weights.indices, weights.data), log_beliefs, tops, pooled)
    return pooled


@compiled
def normalize(log_ratios: NDArray[np.float64], out: NDArray[np.float64]) -> None:
    """Write the log belief that one agent's log ratios stand for."""
    top = out[0] = 0.0
    for h in range(len(log_ratios)):
        out[h + 1] = log_ratios[h]
        top = max(top, log_ratios[h])
    total = 0.0
    for h in range(len(out)):
        out[h] -= top
        total += _exp(out[h])
    if total > 1:
        log_total = math.log(total)
        for h in range(len(out)):
            out[h] -= log_total


@compiled
def decide(log_ratios: NDArray[np.float64], out: NDArray[np.float64]) -> None:
    """Write 1 for the hypothesis that an agent favours and 0 for the rest. Equals share the 1."""
    top = 0.0
    for h in range(len(log_ratios)):
        top = max(top, log_ratios[h])
    total = out[0] = 1.0 * (top == 0)
    for h in range(len(log_ratios)):
        out[h + 1] = log_ratios[h] == top
        total += out[h + 1]
    for h in range(len(out) if total > 1 else 0):
        out[h] /= total


@compiled
def store_ratios(log_belief: NDArray[np.float64], out: NDArray[np.float64]) -> bool:
    """Write one agent's log ratios, and return whether they are as many as needed, and finite."""
    fine = len(log_belief) == len(out) + 1
    for h in range(len(out) if fine else 0):
        out[h] = log_belief[h + 1] - log_belief[0]
        fine &= abs(out[h]) < np.inf
    return fine


@kernel
def _normalize(log_ratios: NDArray[np.float64], out: NDArray[np.float64]) -> None:
    for i in range(len(out)):
        normalize(log_ratios[i], out[i])


@kernel
def _decide(log_ratios: NDArray[np.float64], out: NDArray[np.float64]) -> None:
    for i in range(len(out)):
        decide(log_ratios[i], out[i])


@kernel
def _subtract_first(log_beliefs: NDArray[np.float64], out: NDArray[np.float64]) -> None:
    for i in range(len(out)):
        store_ratios(log_beliefs[i], out[i])


@kernel
def _shift_columns(logs: NDArray[np.float64], tops: NDArray[np.float64], out: NDArray) -> None:
    for h in range(len(tops)):
        top = -np.inf
        for i in range(len(logs)):
            top = max(top, logs[i, h])
        for i in range(len(logs)):
            out[i, h] = max(logs[i, h] - top, _UNDERFLOW)
        tops[h] = top


@kernel
def _shift_back(
    edges: tuple, logs: NDArray[np.float64], tops: NDArray[np.float64], out: NDArray[np.float64]
) -> None:
    """Undo the shift, and sum anew, from their own largest term, the entries that underflowed."""
    starts, speakers, weights = edges
    for i in range(len(out)):
        for h in range(len(tops)):
            top = tops[h]
            if out[i, h] < _UNDERFLOW - _NEGLIGIBLE:
                top, total = -np.inf, 0.0
                for edge in range(starts[i], starts[i + 1]):
                    top = max(top, logs[speakers[edge], h])
                for edge in range(starts[i], starts[i + 1]):
                    total += weights[edge] * math.exp(logs[speakers[edge], h] - top)
                out[i, h] = math.log(total)
            out[i, h] += top


@compiled
def _exp(gap: float) -> float:
    """Return ``exp(gap)`` for a gap of at most 0, cheaply for beliefs that have collapsed."""
    return 1.0 if gap == 0 else 0.0 if gap < _NEGLIGIBLE else math.exp(gap)
