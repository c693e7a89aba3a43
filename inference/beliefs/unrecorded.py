"""Edges, and whole groups, that an unrecorded speaker or a mood would explain as well.

Each of her followers is the best guide to what the others will hear, so they seem to follow each
other. Such edges have marks that real ones need not have: their scores are the same both ways, and
products of one number for each follower; the followers' residuals are correlated at least as
strongly; and no weight is left for anyone else. A group that bears all the marks stays in doubt.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components
from scipy.special import chdtri, ndtri

from swaynet.inference.beliefs.regression import Floats, Row

Group = NDArray[np.intp]
Refit = Callable[[Group], Sequence[Row]]

_CLEARED = 0.01  # The chance that one mark seems to be missing from a group that has it.
_MOST_REFITTED = 10  # Among more, the residuals show an unrecorded speaker.
_SHARING = 1.5  # Residuals count as correlated beyond this many standard errors.


def owed_to_common_causes(rows: Sequence[Row]) -> Floats:
    """Return how much of each score a common cause may explain, over (listener, speaker).

    Such a cause makes two agents' residuals correlated, and as far as it lasts, it gives each a
    score on the other of up to that size. How far is read from the other pairs whom it reaches, so
    signals that are only correlated within a step cost little.
    """
    scores, shared = np.array([row.scores for row in rows]), _sharing(rows)
    owed, is_shared = np.zeros(scores.shape), shared > _SHARING
    for pair in np.argwhere(is_shared & (scores > 1)):
        reached = is_shared[pair].all(axis=0)
        sides = [np.ix_(pair, reached), np.ix_(reached, pair), pair[::-1]]
        alike, sizes = (
            np.hstack([np.ravel(m[tuple(at)]) for at in sides]) for m in (scores, shared)
        )
        lasting = np.quantile(alike / sizes, 0.5, weights=sizes**2, method="inverted_cdf")
        lasting += 1.5 / np.linalg.norm(sizes)
        owed[tuple(pair)] = np.clip(lasting, 0, 1) * shared[tuple(pair)]
    return owed


def _sharing(rows: Sequence[Row]) -> Floats:
    """Return the correlations of the listeners' residuals, in standard errors."""
    residuals = np.array([row.residuals @ _unit(row.whitening) for row in rows])
    flat, spreads = (m.reshape(len(rows), -1) for m in (residuals, residuals.mT @ residuals))
    shared = flat @ flat.T / np.sqrt(spreads @ spreads.T / residuals.shape[1] + 1e-12)
    return shared * (1 - np.eye(len(rows)))


def confounded_groups(rows: Sequence[Row], edges: NDArray[np.bool_], refit: Refit) -> list[Group]:
    """Return the groups in doubt, given supported ``edges`` over (listener, speaker).

    In ``rows`` everyone is regressed on everyone. ``refit`` regresses a group on its own members,
    as if all directions were equally noisy.
    """
    groups: list[Group] = []
    # A short record shows only some of a group's edges. A long one may show that it has listeners.
    for connection in ("weak", "strong"):
        labels = connected_components(edges, connection=connection)[1]
        for label in np.flatnonzero(np.bincount(labels) > 1):
            group = np.flatnonzero(labels == label)
            known = any(group[0] in other for other in groups)
            if not known and _bears_marks([rows[int(k)] for k in group], group, refit):
                groups.append(group)
    return groups


def _bears_marks(members: Sequence[Row], group: Group, refit: Refit) -> bool:
    n, one_sided, pairs = len(group), -ndtri(_CLEARED), np.triu_indices(len(group), 1)
    outside = sum(
        (row.coefficients[-1] - row.coefficients[group].sum()) / np.linalg.norm(row.errors[group])
        for row in members
    )
    if outside > one_sided * np.sqrt(n):
        return False
    # Under one likelihood, unequal priors fade without noise and would pin false weights exactly.
    axes = _unit(np.array([row.whitening[0] for row in members]))
    if n <= _MOST_REFITTED and np.abs(axes @ axes[0]).min() > 0.999:
        members, group = refit(group), np.arange(n)
    scores = np.array([(row.coefficients / row.errors)[group] for row in members])
    mutual, n_pairs = (scores + scores.T) / 2, len(pairs[0])
    residuals = _unit(np.array([r.residuals[:, 0] * np.sign(r.whitening[0, 0]) for r in members]))
    shared = residuals @ residuals.T * np.sqrt(residuals.shape[1])
    if (mutual - shared)[pairs].sum() > one_sided * np.sqrt(1.5 * n_pairs):
        return False
    unlike = ((scores - _products(mutual)) ** 2)[~np.eye(n, dtype=bool)].sum()
    return bool(unlike < chdtri(2 * n_pairs - min(n, n_pairs), _CLEARED))


def _unit(rows: Floats) -> Floats:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-12)


def _products(symmetric: Floats) -> Floats:
    """Return the outer product of a positive vector that best fits a matrix off its diagonal."""
    others = 1 - np.eye(len(symmetric))
    target, vector = others * symmetric.clip(1e-3), np.ones(len(symmetric))
    for _ in range(30):
        vector = np.sqrt(vector * (target @ vector) / (others @ vector**2))
    return np.outer(vector, vector)
