"""Lining up agents who hear the same news, each after a delay of her own."""

import numpy as np
from scipy.signal import lfilter

from swaynet.inference.opinions.estimation.checks import standardized
from swaynet.inference.opinions.estimation.hints import Hint, memory_like
from swaynet.inference.state_space.inputs import Array, Indices

CLEAR, BETTER = 3.5, 2.0  # In standard errors.
STRONG = 0.2  # A correlation that edges alone seldom give to the average agent.
SWEEPS = 3


def lined_up(residuals: Array, longest: int) -> Hint | None:
    """Return the start for a cause whose delays differ by two steps or more, if one shows."""
    series = standardized(residuals)
    # Slow series would match nearly as well at any shift.
    lasting = np.sum(series[:, 1:] * series[:, :-1]) / (np.sum(series**2) + 1e-9)
    shifts, matches = _best_shifts(
        standardized(lfilter([1, -lasting], [1], series).T), max(longest, 0)
    )
    delays = (matches != 0) * (shifts - shifts[matches != 0].min(initial=longest))
    if not 2 <= delays.max() <= longest or np.mean(matches**2) < STRONG**2:
        return None
    aligned = np.array([np.roll(row, -delay) for row, delay in zip(series, delays, strict=True)])
    course = matches @ aligned
    loadings = 0.8 * aligned @ course / np.sqrt(course @ course * len(course))
    return Hint(0.0, loadings, memory_like(course), delays)


def _best_shifts(series: Array, reach: int) -> tuple[Indices, Array]:
    """Return by how much each series lags the others' sum, and its correlation with it or 0.

    One after another joins the sum where it matches best, at a shift that is already in use unless
    a new one is clearly better. The first is the one that best matches the sum of all.
    """
    padded, (n, length) = np.pad(series, [(0, 0), (reach, reach)]), series.shape
    total = series.sum(axis=0)
    order = np.argsort(
        [-np.var(np.correlate(row, total - own)) for row, own in zip(padded, series, strict=True)]
    )
    shifts, matches, course = np.full(n, reach), 1.0 * (np.arange(n) == order[0]), series[order[0]]
    for i in np.tile(order, SWEEPS)[1:]:
        others, matches[i] = course - matches[i] * padded[i, shifts[i] :][:length], 0
        scores = np.correlate(padded[i], others / (np.linalg.norm(others) + 1e-3))
        used = np.isin(range(len(scores)), shifts[matches != 0])
        shifts[i] = np.argmax(np.abs(scores) + BETTER * used)
        matches[i] = scores[shifts[i]] / length**0.5 * (abs(scores[shifts[i]]) > CLEAR)
        course = others + matches[i] * padded[i, shifts[i] :][:length]
    return shifts - reach, matches
