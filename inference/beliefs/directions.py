"""The contrasts of log beliefs whose rates tell the weights, and those whose rates are known.

Log-belief ratios grow at the rates ``-divergences @ weights``. These rates can vary in only as many
directions as the rank of C less one: the telling directions. With more hypotheses than that there
are spare directions, whose rate is the same whatever the weights.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import helmert

from swaynet.inference.beliefs.trend import RESOLUTION


class Directions(NamedTuple):
    """Orthonormal contrasts of log beliefs, as columns, and the rates along them."""

    spare: NDArray[np.float64]  # (hypothesis, direction)
    telling: NDArray[np.float64]  # (hypothesis, direction)
    strength: NDArray[np.float64]  # How far the rate moves with the weights, per telling direction
    rates: NDArray[np.float64]  # (hypothesis, component), in units of `scale`
    scale: float

    @classmethod
    def of(cls, divergences: NDArray[np.float64]) -> "Directions":
        """Split the directions for a table of hypothesis by sending component."""
        rates = divergences.mean(axis=0) - divergences
        scale = np.abs(rates).max() or 1.0
        rates /= scale
        contrasts = helmert(len(rates))
        centred = contrasts @ (rates - rates.mean(axis=1, keepdims=True))
        basis, strength, _ = np.linalg.svd(centred, full_matrices=len(centred) > rates.shape[1])
        n_telling = np.count_nonzero(strength > RESOLUTION)
        telling, spare = np.hsplit(contrasts.T @ basis, [n_telling])
        return cls(spare, telling, strength[:n_telling], rates, scale)

    @property
    def vertices(self) -> NDArray[np.float64]:
        """Each component's own rates, over (telling direction, component)."""
        return self.telling.T @ self.rates

    def determined(self) -> NDArray[np.bool_]:
        """Return, for each component, whether exact rates would fix its weight."""
        system = np.insert(self.vertices, 0, 1, axis=0)
        return (np.linalg.qr(system.T).Q ** 2).sum(axis=1) > 1 - RESOLUTION
