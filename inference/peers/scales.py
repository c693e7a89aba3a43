"""Between answers in the user's units and the standard scale on which opinions are followed.

Each answer becomes an interval of that scale. It is a single point for a continuous answer, it is
open-ended for one at a ceiling, and it lies between two thresholds for a category.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

OUTCOMES = ("continuous", "count", "ordinal", "binary", "adoption")
MOST_CATEGORIES = 101
_FENCE, _FAR = 5.0, 12.0  # In standard deviations: an outlier if alone, and one in any case.
_ROOT = np.sqrt(2 * np.pi)
_PILE = 0.02  # The share of answers at an end of the scale that makes it a floor or a ceiling.

Floats = NDArray[np.float64]
Codes = NDArray[np.intp]


@dataclass(frozen=True)
class Ruler:
    """The scale of continuous answers, or of counts, to one question."""

    centre: float
    spread: float
    floor: float
    ceiling: float
    log: bool

    @staticmethod
    def of(values: Floats, log: bool) -> "Ruler":
        """Measure the bulk of the answers, and see whether they pile up at an end."""
        values = np.log1p(values) if log else values
        low, centre, high = np.quantile(values, [0.1, 0.5, 0.9])
        rough = (high - low) / 2.56 or values.std() or 1.0
        spread = values[np.abs(values - centre) <= _FENCE * rough].std() or rough
        floor, ceiling = (
            end if (values == end).sum() >= max(_PILE * len(values), 5) else beyond
            for end, beyond in ((values.min(), -np.inf), (values.max(), np.inf))
        )
        if len(np.unique(values)) < 3:
            floor, ceiling = -np.inf, np.inf
        return Ruler(float(centre), float(spread), float(floor), float(ceiling), log)

    def place(self, values: Floats) -> Floats:
        """Return values on the standard scale."""
        values = np.log1p(np.maximum(values, 0)) if self.log else values
        return (values - self.centre) / self.spread

    def point(self, values: Floats) -> Floats:
        """Return where someone who is shown these values takes them to lie. Wild ones are tamed."""
        z = self.place(values)
        most = max(_FENCE, 2 * np.nanquantile(np.append(np.abs(z), 0), 0.9))
        return np.clip(z, -most, most)

    def intervals(self, values: Floats, lane: Codes | None) -> tuple[Floats, Floats]:
        """Return the ends of each answer's interval.

        An outlier, far from the bulk and from the rest of its lane, gets NaN. Without lanes, it is
        pulled in instead, which needs no later answer.
        """
        z = self.place(values)
        if lane is None:
            z = np.clip(z, -_FENCE, _FENCE)
        else:
            apart = np.abs(z - pd.Series(z).groupby(lane).transform("median").to_numpy())
            z[(np.minimum(np.abs(z), apart) > _FENCE) | (np.abs(z) > _FAR)] = np.nan
        floor, ceiling = ((end - self.centre) / self.spread for end in (self.floor, self.ceiling))
        z = np.clip(z, floor, ceiling)
        return np.where(z <= floor, -np.inf, z), np.where(z >= ceiling, np.inf, z)

    def answer(self, z: Floats, spread: Floats | float = 0.0) -> Floats:
        """Return the mean answer for an opinion that is normal about ``z``; of logs for counts."""
        middle, sd = self.centre + self.spread * z, np.maximum(self.spread * spread, 1e-100)
        values = middle.copy()
        for end, side in ((self.floor, 1), (self.ceiling, -1)):
            if np.isfinite(end):  # The mean of what is cut off beyond this end.
                beyond = side * (end - middle) / sd
                values += side * sd * (beyond * ndtr(beyond) + np.exp(-(beyond**2) / 2) / _ROOT)
        values = np.clip(values, self.floor, self.ceiling)
        return np.maximum(np.expm1(values), 0) if self.log else values


@dataclass(frozen=True)
class Ladder:
    """The categories of one question, and the thresholds between them."""

    levels: tuple[float, ...]
    cuts: tuple[float, ...]

    @staticmethod
    def of(values: Floats) -> "Ladder":
        """Place the thresholds so that standard normal opinions give each category its share."""
        levels, counts = np.unique(values, return_counts=True)
        cuts = ndtri(counts.cumsum()[:-1] / counts.sum())
        return Ladder(tuple(levels.tolist()), tuple(cuts.tolist()))

    def point(self, values: Floats) -> Floats:
        """Return the mean opinion behind each category, and interpolate between categories."""
        edges = np.array([-np.inf, *self.cuts, np.inf])
        means = -np.diff(np.exp(-(edges**2) / 2)) / np.diff(ndtr(edges)) / _ROOT
        return np.where(np.isnan(values), np.nan, np.interp(values, self.levels, means))

    def intervals(self, values: Floats, lane: Codes | None) -> tuple[Floats, Floats]:
        """Return the thresholds around each answer. A new category counts as the next one up."""
        rung = np.searchsorted(self.levels[:-1], values)
        edges = np.array([-np.inf, *self.cuts, np.inf])
        return edges[rung], edges[rung + 1]

    def answer(self, z: Floats, spread: Floats | float = 0.0) -> Floats:
        """Return the mean answer for an opinion that is normal about ``z``."""
        total = np.full(np.shape(z), self.levels[0])
        for cut, rise in zip(self.cuts, np.diff(self.levels), strict=True):
            total += rise * ndtr((z - cut) / np.maximum(spread, 1e-300))
        return total


Scale = Ruler | Ladder


def scale_of(values: Floats, outcome: str) -> Scale:
    """Return the scale of one question's answers, none of which is missing."""
    if outcome == "adoption":
        return Ladder((0.0, 1.0), (1.0,))
    if outcome in ("continuous", "count"):
        return Ruler.of(values, log=outcome == "count")
    return Ladder.of(values)
