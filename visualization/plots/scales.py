"""The scale on which opinions are drawn."""

from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from swaynet.datasets import Scale

Ends: TypeAlias = Scale | tuple[float, float] | None


def scale_of(opinions: ArrayLike, given: Ends) -> Scale:
    """Return the scale that is given or, failing that, round ends that hold the opinions.

    These depend on the opinions' size and not on their spread, which may be rounding noise.

    Examples
    --------
    >>> print(scale_of([0.2, 0.3], None), "and", scale_of([4.15, 4.15 + 1e-15], None))
    -1 to 1 and 4 to 4.5
    """
    if given is not None:
        return given if isinstance(given, Scale) else Scale(*given)
    low, high = _extremes(opinions, 0)
    if (size := max(-low, high)) <= 1 + 1e-9:
        return Scale()
    unit = 10 ** np.floor(np.log10(size)) / 2
    low, high = np.floor(low / unit + 1e-6), np.ceil(high / unit - 1e-6)
    if low < 0 < high:  # Zero is neutral.
        low, high = min(low, -high), max(high, -low)
    return Scale(float(unit * (low - (low == high))), float(unit * (high + (low == high))))


def span(opinions: ArrayLike, scale: Scale, margin: float = 0.04) -> tuple[float, float]:
    """Return the limits of an axis that shows the whole scale, and any opinions beyond it."""
    low, high = _extremes(opinions, scale.low)
    low, high = min(low, scale.low), max(high, scale.high)
    return low - margin * (high - low), high + margin * (high - low)


def _extremes(opinions: ArrayLike, default: float) -> tuple[float, float]:
    values = np.asarray(opinions, float)
    values = values[np.isfinite(values)]
    return (values.min(), values.max()) if values.size else (default, default)
