"""Least squares over weights that are non-negative and sum to one.

Throughout, ``misfits`` has one column per weight: the residual that would be left if that weight
were 1, in standard errors. The residual of any weights ``x`` is then ``misfits @ x``.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls
from scipy.special import ndtri

Z_95 = float(ndtri(0.975))


def best_weights(misfits: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return weights with the shortest residual.

    Examples
    --------
    >>> best_weights(np.array([[-1.0, 3.0]]))
    array([0.75, 0.25])
    """
    # The residual is homogeneous, so any pull of the sum towards one gives the same direction.
    system = np.vstack([misfits, np.ones(misfits.shape[1])])
    target = np.zeros(len(system))
    target[-1] = 1
    weights = nnls(system, target, maxiter=30 * misfits.shape[1])[0]
    return weights / weights.sum()


def weights_with_intervals(misfits: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the best weights and their 95% profile intervals, for a stack of problems.

    ``misfits`` is over (problem, residual, weight). The result stacks the estimates, the lower ends
    and the upper ends. Where many weights fit equally well, the intervals span them all.
    """
    n_problems, n_residuals, n_weights = misfits.shape
    result = np.full((3, n_problems, n_weights), np.nan)
    if n_residuals == n_weights - 1:  # Away from the edges of the simplex there is a closed form.
        inverse = np.linalg.inv(np.insert(misfits, n_residuals, 1, axis=1))
        weights, reach = inverse[..., -1], Z_95 * np.linalg.norm(inverse[..., :-1], axis=2)
        result[:] = weights, weights - reach, weights + reach
    for k in np.flatnonzero(~(result[1] >= 0).all(axis=1)):
        weights = best_weights(misfits[k])
        radius = np.hypot(np.linalg.norm(misfits[k] @ weights), Z_95)
        lower = [x and _furthest(misfits[k], s, 0.0, radius) for s, x in enumerate(weights)]
        upper = [_furthest(misfits[k], s, 1.0, radius) for s in range(n_weights)]
        result[:, k] = weights, np.minimum(lower, weights), np.maximum(upper, weights)
    return result


def _furthest(misfits: NDArray[np.float64], column: int, value: float, radius: float) -> float:
    """Move one weight from ``value`` until the others can bring the residual within ``radius``.

    The shortest residual is convex in that weight, so Newton's steps never overshoot.
    """
    own, others = misfits[:, column], np.delete(misfits, column, axis=1)
    for _ in range(50):
        share = min(value, 1 - 1e-9)  # At 1 itself, nothing tells which others should take over.
        rest = others @ best_weights((1 - share) * others + share * own[:, None])
        residual = rest + value * (own - rest)
        length = np.sqrt(residual @ residual)
        if length < radius + 1e-3:
            break
        value -= float((length - radius) * length / (residual @ (own - rest)))
    return value
