"""Signs of a common cause in the residuals of a fit.

A cause makes the residuals of several agents move together, in the band of frequencies where it
lives. So in each band, the largest eigenvalue of their correlations is measured on the scale of
Tracy and Widom, and the highest score is compared with those of residuals that share nothing.
What an agent does by herself, such as a drift of her own, leaves correlations alone.
"""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy.fft import dct, idct
from scipy.sparse.linalg import LinearOperator, eigsh

from swaynet.inference.state_space.causes import memory_of
from swaynet.inference.state_space.inputs import Array, Indices, Mask

NARROWEST = 4  # The fewest cosines in a band.
FAINTEST = 0.03  # A smaller excess of an eigenvalue is harmless, however many rows prove it.
CLEAR = 3.5  # In standard errors.
N_NULLS = 6
# The mean and deviation of the highest score, for independent normal residuals of a few agents.
USUAL, SCATTER = -1.2, 0.6
BEYOND_DOUBT = 6.0  # The strength of a hint.


class Hint(NamedTuple):
    """A start for fitting a cause."""

    strength: float  # How many deviations its score lies above the usual highest.
    loadings: Array  # By agent, in deviations of her residuals.
    memory: Array
    delays: Indices | int = 0  # By agent.


class _Band(NamedTuple):
    score: float
    value: float
    direction: Array
    rows: slice


def find_hint(residuals: Array, expected: Callable[[], Array] | None = None) -> Hint | None:
    """Return the clearest sign of a cause in standard residuals, NaN where unseen, if one is clear.

    ``expected`` makes the residuals of a panel without causes, if those are correlated too.
    """
    if len(residuals) < 2 * NARROWEST or residuals.shape[1] < 2:
        return None
    seen = ~np.isnan(residuals)
    residuals = seen * _without_pairs(np.nan_to_num(residuals))
    cosines = _cosines(residuals)
    best = _Band(-np.inf, 1.0, np.zeros(0), slice(0))
    bands = sorted(
        (_measure(cosines, rows) for rows in _bands(len(cosines))), key=lambda b: -b.score
    )
    baseline = cache(lambda: _cosines(np.nan_to_num(expected()))) if expected else None
    nulls = cache(partial(_nulls, residuals, seen))
    for band in bands:
        if band.score < max(best.score, USUAL + 2 * SCATTER):
            break
        along = _normalized(baseline()[band.rows]) @ band.direction if baseline else np.ones(1)
        score = _score(band.value + 1 - max(float(along @ along), 1), cosines[band.rows])
        chance = [_measure(null, band.rows).score for null in nulls(band.rows.start == 0)]
        score -= max(float(np.mean(chance) + 2 * np.std(chance)) - USUAL - SCATTER, 0)
        best = max(best, band._replace(score=score), key=lambda band: band.score)
    if best.score < USUAL + 3 * SCATTER:
        return None
    return Hint((best.score - USUAL) / SCATTER, *_start(cosines, best))


def hint_among(residuals: Array, agents: list[int]) -> Hint:
    """Return the start for a slow cause that moves these agents, and any who go with them."""
    cosines = _cosines(np.nan_to_num(residuals))
    direction = np.isin(range(cosines.shape[1]), agents) / len(agents) ** 0.5
    return Hint(0.0, *_start(cosines, _Band(0.0, 2.0, direction, slice(len(cosines) // 8 + 2))))


def slow_hint(residuals: Array) -> Hint:
    """Return the start for a slow cause, however little the residuals show of one."""
    cosines = _cosines(np.nan_to_num(residuals))
    loadings, _ = _start(cosines, _measure(cosines, slice(len(cosines) // 12 + 2)))
    return Hint(0.0, loadings, memory_of(np.array([0.95, 0])))


def memory_like(course: Array) -> Array:
    """Return a cautious start for the memory of a cause with this course."""
    first, second = (course[lag:] @ course[:-lag] / (course @ course) for lag in (1, 2))
    return memory_of(np.clip([first, (second - first**2) / (1 - first**2) / 2], -0.99, [0.99, 0.5]))


def _cosines(residuals: Array) -> Array:
    return dct(residuals, axis=0, norm="ortho")


def _without_pairs(residuals: Array) -> Array:
    """Take out what one agent clearly passes on to another in one step, unless many seem to."""
    before, after = residuals[:-1], residuals[1:]
    products = before.T @ after
    clear = products**2 > CLEAR**2 * (before**2).T @ after**2
    np.fill_diagonal(clear, False)
    clear[:, clear.sum(axis=0) > len(clear) / 3] = False
    slopes = clear * products / (np.sum(before**2, axis=0)[:, None] + 1e-9)
    return np.vstack([residuals[:1], after - before @ slopes])


def _nulls(residuals: Array, seen: Mask, shifted: bool) -> list[Array]:
    """Return the cosines of residuals with their gaps and sizes in place, but no common sign.

    Signs that are ``shifted`` in time keep an agent's own drifts. They would also keep a season,
    so bands without the lowest frequencies get random signs.
    """
    rng, nulls = np.random.default_rng(0), []
    for _ in range(N_NULLS):
        signs = rng.choice([-1.0, 1.0], residuals.shape)
        for i, rows in enumerate(seen.T if shifted else ()):
            signs[rows, i] = signs[0, i] * np.roll(
                np.sign(residuals[rows, i]), rng.integers(len(rows))
            )
        nulls.append(_cosines(signs * np.abs(residuals)))
    return nulls


def _bands(n_cosines: int) -> Iterator[slice]:
    """Yield all frequencies, then ever lower ones, and the upper half of each such band."""
    while n_cosines >= 2 * NARROWEST:
        yield from (slice(0, n_cosines), slice(n_cosines // 2, n_cosines))
        n_cosines //= 2


def _measure(cosines: Array, rows: slice) -> _Band:
    value, direction = _leading(_normalized(cosines[rows]))
    return _Band(_score(value, cosines[rows]), value, direction, rows)


def _normalized(columns: Array) -> Array:
    return columns / (np.linalg.norm(columns, axis=0) + 1e-9)


def _score(value: float, columns: Array) -> float:
    m, n = np.sqrt(columns.shape)
    return (m**2 * (value - FAINTEST) - (m + n) ** 2) / ((m + n) * (1 / m + 1 / n) ** (1 / 3))


def _leading(columns: Array) -> tuple[float, Array]:
    """Return the largest eigenvalue of ``columns.T @ columns``, and its vector."""
    n = columns.shape[1]
    if n <= 60:
        values, vectors = np.linalg.eigh(columns.T @ columns)
    else:  # Adding one keeps the search going where all columns are zero.
        product = LinearOperator((n, n), lambda v: (columns @ v) @ columns + v, dtype=float)
        values, vectors = eigsh(product, 1, v0=np.ones(n), tol=1e-2)
        values -= 1
    return float(values[-1]), vectors[:, -1]


def _start(cosines: Array, band: _Band) -> tuple[Array, Array]:
    """Return the loadings and the memory of a cause that would fill the band."""
    inside = np.zeros(len(cosines))
    inside[band.rows] = cosines[band.rows] @ band.direction
    inside /= np.linalg.norm(inside)
    share = max(1 - 1 / band.value, 0.1)
    return inside @ cosines * np.sqrt(share / len(cosines)), memory_like(idct(inside, norm="ortho"))
