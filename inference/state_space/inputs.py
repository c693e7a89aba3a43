"""What a filter is given: opinions and sources as arrays, with a row for each step."""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]


@dataclass(frozen=True)
class Observations:
    """Opinions with one row per step, independent runs laid end to end.

    Attributes
    ----------
    agents : Index
    opinions : ndarray of shape (n_steps, n_agents)
        NaN where nothing was seen.
    sources : ndarray of shape (n_steps, n_sources)
        Row k acts on the move from row k to row k + 1.
    linked : ndarray of shape (n_steps,)
        Whether row k + 1 is the step after row k, under known sources.
    audiences : DataFrame of source by agent
        Whether the source reaches the agent.
    rows : Series
        The row of each of the user's times, which are indexed by run too if there are several.
    step : number, Timedelta or str
        The time that one step takes.
    """

    agents: pd.Index
    opinions: Array
    sources: Array
    linked: Mask
    audiences: pd.DataFrame
    rows: pd.Series
    step: float | pd.Timedelta | str = 1

    @cached_property
    def runs(self) -> Indices:
        """The number of the unbroken run that each row lies in."""
        return np.cumsum(np.append(0, ~self.linked[:-1]))

    @cached_property
    def means(self) -> Array:
        """Each agent's mean opinion, or 0 if she has none. A filter starts each run from there."""
        counts = np.count_nonzero(~np.isnan(self.opinions), axis=0)
        return np.nansum(self.opinions, axis=0) / np.maximum(counts, 1)
