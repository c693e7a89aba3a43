"""Whether the regression on beliefs fits, and p-values that hold against the record's own null."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, stdtr

from swaynet.inference.beliefs.regression import Floats, Row

FALSE_DISCOVERIES = 0.05
# A record too short for the checks to bite gives faint false edges, so one edge must be clearer.
FIRST_DISCOVERY = 0.01
FAINTEST = 0.005  # Among dense edges, a faint score is as often the trace of a path off the record.
FALSE_ALARMS = 0.002  # The chance that one check faults a record that fits.
WIDESPREAD = 0.1  # A fault in more than this share of the agents puts all in doubt.
_LAGS = np.array([0, 1, 3, 15, 100])  # Residuals are compared with their sums between these lags.
_WIDTHS = np.diff(_LAGS)

ECHO = "their residuals are correlated in time"
EARLIER = "they follow the latest moves of others, not their beliefs, as if reading the same news"
LINEAR = "they pool beliefs linearly, not log-linearly"
IMPOSSIBLE = "they need negative weights, or weights that sum to more than one"
SHARED = "so many others depart from it that the cause may reach them too"


def p_values(rows: Sequence[Row], scores: Floats, freedom: Floats) -> Floats:
    """Return the chance of each score by Student's law or by the shifted record, the larger."""
    null = np.sort(np.abs(np.concatenate([row.null.ravel() for row in rows])))
    # A shifted fit cannot take its own gain out of the noise, so the real one must not either.
    alike = np.abs(scores) / np.sqrt(1 + scores**2 / freedom)
    return np.maximum(stdtr(freedom, -scores), (1 - np.searchsorted(null, alike) / len(null)) / 2)


def discoveries(chances: Floats, is_strict: bool) -> NDArray[np.bool_]:
    """Return which p-values to accept, by Benjamini and Hochberg with Storey's share of nulls.

    If ``is_strict``, each must stand alone, by Bonferroni.
    """
    from scipy.stats import false_discovery_control

    if is_strict or not len(chances):
        return chances * len(chances) < FALSE_DISCOVERIES
    nulls = min(1, 2 * (1 + np.count_nonzero(chances >= 0.5)) / len(chances))
    adjusted = np.maximum(nulls * false_discovery_control(chances), chances)
    passed = (adjusted < FALSE_DISCOVERIES) & (chances < FAINTEST)
    return passed & (adjusted.min() < FIRST_DISCOVERY)


def faults(
    rows: Sequence[Row], moves: Sequence[NDArray[np.intp]], gaps: Sequence[Floats]
) -> NDArray[np.object_]:
    """Return how each listener departs from the model, or None.

    ``moves`` place her residuals in time, and ``gaps`` are from `pooling_gap`. Each listener is
    checked alone. Those who pass are then checked together, which notices a small departure that
    many share, and faults them all.
    """
    sizes = np.array([(len(row.residuals), len(row.weights), row.freedom) for row in rows])
    n_moves, n_speakers, freedom = sizes.T
    # Fitting many speakers leaves the residuals slightly anticorrelated, by at most this much.
    bias = np.outer(n_speakers / np.sqrt(n_moves), np.sqrt(_WIDTHS))
    products = np.zeros((len(rows), len(_WIDTHS), max(at[-1] for at in moves) + 1))
    for own, row, at in zip(products, rows, moves, strict=True):
        own[:, at] = _products(row.residuals)
    outside = [np.append(-r.coefficients[:-1], r.coefficients[-1] - 1) / r.errors for r in rows]
    impossible = p_values(rows, np.array([scores.max() for scores in outside]), freedom)
    linear = np.array([_follows(row, gap) for row, gap in zip(rows, gaps, strict=True)])

    found, alone = np.full(len(rows), None), FALSE_ALARMS / len(rows)
    found[impossible * (n_speakers + 1) < alone] = IMPOSSIBLE
    discord = p_values(rows, np.array([row.discord for row in rows]), freedom)
    found[2 * discord * n_speakers < alone] = EARLIER
    found[_echo(products, n_moves[:, None], bias) > -ndtri(alone / len(_WIDTHS))] = ECHO
    found[linear > -ndtri(alone)] = LINEAR
    fine = np.flatnonzero(~found.astype(bool))
    if linear.sum() > -ndtri(FALSE_ALARMS / 10) * np.sqrt(np.count_nonzero(linear)):
        found[:] = LINEAR  # All the learners of a group pool in one way.
    elif len(rows) - len(fine) > WIDESPREAD * len(rows):
        found[fine] = SHARED
    elif len(fine):
        common = _products(_common([(moves[k], rows[k].residuals[:, 0]) for k in map(int, fine)]))
        usual, total = bias[fine].mean(axis=0), n_moves[fine].sum()
        summed = _echo(products[fine].sum(axis=0), total, usual * np.sqrt(len(fine)) / 2)
        if max(summed, _echo(common, n_moves[fine].min(), usual)) > -ndtri(FALSE_ALARMS / 2):
            found[fine] = ECHO
    return found


def pooling_gap(row: Row, heard: Floats) -> Floats:
    """Return what pooling her clearest speakers linearly would add to a listener's log beliefs.

    ``heard`` holds log beliefs over (move, speaker, hypothesis).
    """
    clear = np.flatnonzero((row.scores > 2.5) & (row.weights > 0))
    if len(clear) < 2:
        return np.zeros((len(heard), heard.shape[2]))
    weights, heard = row.weights[clear] / row.weights[clear].sum(), heard.swapaxes(0, 1)[clear]
    heard -= heard.max(axis=0)
    return np.log(np.tensordot(weights, np.exp(heard), 1)) - np.tensordot(weights, heard, 1)


def _follows(row: Row, gap: Floats) -> float:
    """Return how well the changes of ``gap`` predict the residuals, in standard errors."""
    changes = np.diff(gap[:, : len(row.whitening)], axis=0) @ row.whitening.T
    changes -= changes.mean(axis=0)
    products = (changes * row.residuals[1 : len(gap)]).sum(axis=1)
    spread = max(products @ products, (changes**2).sum() / 2)
    return float(products.sum() / np.sqrt(spread)) if spread else 0.0


def _products(residuals: Floats) -> Floats:
    """Return each residual times the sums of earlier ones, over (span of lags, move)."""
    n_moves, reach = len(residuals), _LAGS[-1]
    sums = np.zeros((n_moves + reach + 1, residuals.shape[1]))
    np.cumsum(residuals, axis=0, out=sums[reach + 1 :])
    before = np.array([sums[reach - lag : reach - lag + n_moves] for lag in _LAGS])
    return np.einsum("wmd,md->wm", before[:-1] - before[1:], residuals)


def _echo(products: Floats, n_moves: NDArray[np.intp], bias: Floats) -> Floats:
    """Return the strongest correlation in time, in standard errors that the products measure."""
    spread = np.maximum((products**2).sum(axis=-1), n_moves * _WIDTHS / 2)
    scores = products.sum(axis=-1) / np.sqrt(spread)
    return np.maximum(scores, -scores - bias).max(axis=-1)


def _common(residuals: Sequence[tuple[NDArray[np.intp], Floats]]) -> Floats:
    """Return the course that the listeners' residuals most share, by power iteration."""
    table = np.zeros((len(residuals), max(at[-1] for at, _ in residuals) + 1))
    for row, (at, values) in zip(table, residuals, strict=True):
        row[at] = values
    course = table[(table**2).sum(axis=1).argmax()]
    for _ in range(10):
        course = table @ course @ table
        course /= max(course.std(), 1e-6)
    return course[:, None] * min(1, table.std(axis=1).max())
