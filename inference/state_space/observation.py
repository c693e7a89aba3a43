"""The observation: an opinion is seen through normal noise, or not at all.

The filters know what an answer means only through these functions.
"""

import math

from swaynet.inference.state_space.compiling import inlined


@inlined
def compare(seen: float, mean: float, variance: float, noise: float) -> tuple[float, float]:
    """Return the error of a predicted opinion, and its precision. Both are 0 if nothing is seen."""
    if math.isnan(seen):
        return 0.0, 0.0
    return seen - mean, 1 / (variance + noise)


@inlined
def shares(precision: float, noise: float) -> tuple[float, float]:
    """Return the shares of the observation and of the prediction in a filtered opinion."""
    kept = noise * precision if precision > 0 else 1.0
    return 1 - kept, kept


@inlined
def loss_slopes(error: float, square: float, precision: float) -> tuple[float, float]:
    """Return the slopes of minus the log density in the predicted mean and variance.

    ``error`` and ``square`` are the error and its square, or what they are expected to be.
    """
    return -error * precision, (1 - square * precision) * precision / 2


@inlined
def information_roots(precision: float) -> tuple[float, float]:
    """Return the square roots of the information about the predicted mean and variance."""
    return math.sqrt(precision), precision * math.sqrt(0.5)
