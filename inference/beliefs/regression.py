"""One listener's next log-belief ratios, regressed on those that her possible speakers shared.

Beliefs wander like random walks, and between those a plain regression finds links that are not
there. So each weight is also measured beside the speakers' beliefs of one step earlier. The model
gives these no weight, but they leave only each speaker's latest move to be judged on, for which the
usual standard errors hold (lag augmentation).
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dtrtri
from scipy.optimize import nnls

from swaynet.inference.beliefs.simplex import best_weights

Floats = NDArray[np.float64]

QUIETEST = 1e-6  # The least noise believed, as a share of a typical move.
MOST_SHIFTS = 20
WANDERING = 2.0  # Random walks make a plain regression's errors up to this much too small.
FORGETS = 3.0  # Standard errors by which a memory must fall short of 1.
_RIDGE = 0.01  # Keeps the errors of duplicates finite.


class Row(NamedTuple):
    """What the regression says of one listener. Coefficients are weights times her memory."""

    weights: Floats  # Not negative, and summing to one
    memory: float
    coefficients: Floats  # Of any sign, with their sum as a last entry
    errors: Floats
    scores: Floats  # The coefficients in standard errors, by the fit that favours them less
    null: Floats  # (speaker, shift): the same with her record shifted against the speakers'
    discord: float  # The most by which the two fits differ, in standard errors
    freedom: int
    residuals: Floats  # (move, direction), whitened, the noisiest direction first
    whitening: Floats  # (whitened direction, direction)
    quietest: float  # Her least noise that is believed, as a share of her largest


class Regression:
    """What listeners of the same speakers share. Beliefs are over (move, speaker, direction)."""

    def __init__(self, heard: Floats, earlier: Floats) -> None:
        n_moves, self.n_speakers, n_directions = heard.shape
        both = _centred(np.concatenate([heard, earlier], axis=1))
        self._basis, triangle = np.linalg.qr(both[:, : self.n_speakers].reshape(n_moves, -1))
        self._triangle = triangle.reshape(-1, self.n_speakers, n_directions)
        self._freedom = n_moves - 1 - len(triangle)
        both = both.mT.reshape(-1, 2 * self.n_speakers)  # A row for each move and direction
        self._heard = both[:, : self.n_speakers].copy()
        moved = _centred(heard - earlier)
        restlessness = np.vecdot(moved[..., 0], moved[..., 0]) + QUIETEST
        self._restlessness = restlessness / restlessness.mean()
        apart = _centred(moved.swapaxes(0, 1)).reshape(-1, n_directions)
        self._variety = apart.T @ apart / len(apart)

        # The cross products are formed in a basis that leaves them well conditioned.
        ridge = _RIDGE * np.eye(2 * self.n_speakers)
        self._unmix = _inverse(_triangle(np.vstack([both, ridge])))
        self._even = both @ self._unmix
        parts = self._even.reshape(n_moves, n_directions, -1).transpose(1, 2, 0).copy()
        self._products = parts[:, None] @ parts.mT
        self._ridge = _RIDGE**2 * self._unmix.T @ self._unmix

    def fit(self, own: Floats, floor: float) -> Row:
        """Fit one listener, taking her noise in any direction as at least ``floor`` of the largest.

        Her noise is measured on what no mix of the speakers' directions explains. It is often
        singular, which pins the weights exactly.
        """
        n, (n_moves, n_directions) = self.n_speakers, own.shape
        own = _centred(own)
        explained = self._basis.T @ own
        _, noise, axes = np.linalg.svd(own - self._basis @ explained, full_matrices=False)
        noise = noise / np.sqrt(self._freedom)
        # Where she barely varies and the speakers differ hardly more, all of it may be rounding.
        alike = (axes @ self._variety * axes).sum(axis=1) < (5 * noise) ** 2
        noise[alike & (noise > QUIETEST) & (noise < 0.05 * noise[0])] = noise[0]
        whitening = axes / np.maximum(noise, max(floor * noise[0], QUIETEST))[:, None]
        system = np.concatenate([self._triangle, explained[:, None]], axis=1)
        system = (whitening @ system.mT).reshape(-1, n + 1)
        system = _triangle(np.vstack([system, _RIDGE * np.eye(n + 1)[:n]]))
        inverse = _with_sum(_inverse(system[:n, :n]))
        plain, plain_errors = inverse @ system[:n, n], WANDERING * np.linalg.norm(inverse, axis=1)
        predicted = (self._heard @ plain[:n]).reshape(own.shape)
        residuals = (own - predicted) @ whitening.T

        changes, errors = self._beside_earlier(residuals, whitening)
        # If her noise is loudest just when the speakers move most, the errors are that much larger.
        loudness = np.einsum("md,md->m", residuals, residuals) + QUIETEST
        storms = np.sqrt(max(1, loudness @ self._restlessness / loudness.sum()))
        errors, plain_errors = storms * errors, storms * plain_errors
        null = changes[:n, 1:] / errors[:n, None]
        discord = np.abs(changes[:n, 0] / np.hypot(errors, plain_errors)[:n]).max()
        # Take the more precise of the two fits. A short record cannot bear twice the unknowns.
        beside = (errors < plain_errors) & (2 * n + 10 <= n_moves)
        freedom = self._freedom - n_directions + 1  # Weighting by an estimate has this price.
        coefficients = plain + beside * changes[:, 0]
        errors = np.where(beside, errors, plain_errors) * self._freedom / freedom
        # Following a move without following the belief is no listening, so both fits must agree.
        scores = np.minimum(coefficients / errors, plain / errors + 0.25)[:n]

        if coefficients[n] + FORGETS * errors[n] >= 1:
            weights, memory = best_weights(system[:, :n] - system[:, n:]), 1.0
        else:
            weights = nnls(system[:, :n], system[:, n], maxiter=30 * n)[0]
            memory = float(np.clip(plain[n], 0, 1))
            weights = weights / weights.sum() if weights.any() else np.full(n, 1 / n)
        quietest = np.where(noise > QUIETEST / 10, noise / max(noise[0], QUIETEST), 1).min()
        return Row(
            weights,
            memory,
            coefficients,
            errors,
            scores,
            null,
            discord,
            freedom,
            residuals,
            whitening,
            quietest,
        )

    def _beside_earlier(self, residuals: Floats, whitening: Floats) -> tuple[Floats, Floats]:
        """Regress the residuals, shifted by 0, 1, 2, ... moves, on both steps' beliefs.

        Return the coefficients of the latest beliefs by shift, and their standard errors.
        """
        n, (n_moves, n_directions) = self.n_speakers, residuals.shape
        shifts = np.arange(min(MOST_SHIFTS, n_moves // 3) + 1)
        padded = np.zeros((n_moves + shifts[-1], n_directions))
        padded[:n_moves] = residuals @ whitening
        shifted = sliding_window_view(padded.ravel(), residuals.size)[::n_directions].copy()
        products = np.tensordot(whitening.T @ whitening, self._products) + self._ridge
        products.flat[:: 2 * n + 1] += 1e-14 * products.trace()
        factor = np.linalg.cholesky(products)
        sides = np.hstack([(shifted @ self._even).T, _with_sum(self._unmix[:n]).T])
        solved = solve_triangular(factor, sides, lower=True, check_finite=False)
        scores, rows = solved[:, : len(shifts)], solved[:, len(shifts) :].T
        scores[:, 1:] *= n_moves / np.sqrt((n_moves - shifts[1:]) * (n_moves - n))
        return rows @ scores, np.linalg.norm(rows, axis=1)


def _centred(values: Floats) -> Floats:
    """Take out the mean along the first axis, by a product, which is quick for narrow arrays."""
    flat = values.reshape(len(values), -1)
    return (flat - np.ones(len(flat)) @ flat / len(flat)).reshape(values.shape)


def _triangle(matrix: Floats) -> Floats:
    """Return a square triangular matrix whose columns have the same inner products."""
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def _inverse(triangle: Floats) -> Floats:
    return dtrtri(triangle)[0]


def _with_sum(rows: Floats) -> Floats:
    return np.vstack([rows, rows.sum(axis=0)])
