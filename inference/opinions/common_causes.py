"""The unseen common causes of a fit, as a result."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from swaynet.inference.state_space.causes import Causes, memory_of, state_index
from swaynet.inference.state_space.inputs import Array

FLEETING = 0.3  # An autocorrelation.


@dataclass(frozen=True, repr=False, eq=False)
class CommonCauses:
    """What moves several agents at once without being one of them, the strongest first.

    At each time, a cause adds its ``loadings`` times its present value, and its ``late_loadings``
    times its earlier ones, to the agents' opinions. ``len`` gives the number of causes.

    Attributes
    ----------
    course : DataFrame of time by cause
        The expected value of each cause, given the whole panel, in its long-run deviations.
    loadings : DataFrame of agent by cause
    late_loadings : DataFrame of lag and agent by cause
        ``late_loadings.loc[2]`` holds the loadings on its value two steps before.
    moved : DataFrame of agent by cause
        Whether the cause clearly moves her.
    autocorrelations : DataFrame of lag by cause
        The partial autocorrelations at one and two steps, which say how a cause goes on.
    """

    course: pd.DataFrame
    loadings: pd.DataFrame
    late_loadings: pd.DataFrame
    moved: pd.DataFrame
    autocorrelations: pd.DataFrame

    @staticmethod
    def from_arrays(times: pd.Index, agents: pd.Index, *arrays: Array) -> "CommonCauses":
        """Label the five fields, in their order."""
        lag, agent = np.divmod(np.arange(len(arrays[2])), len(agents))
        late = pd.MultiIndex([np.unique(lag) + 1, agents], [lag, agent], names=["lag", agents.name])
        rows = (times, agents, late, agents, pd.Index([1, 2], name="lag"))
        causes = pd.RangeIndex(1, arrays[0].shape[1] + 1, name="cause")
        return CommonCauses(
            *(pd.DataFrame(*field, causes) for field in zip(arrays, rows, strict=True))
        )

    def __len__(self) -> int:
        return self.course.shape[1]

    @property
    def total_loadings(self) -> pd.DataFrame:
        """Each agent's loadings summed over the lags: what a lasting unit adds at every step."""
        return self._by_agent(self._by_lag.sum(axis=0))

    @property
    def delays(self) -> pd.DataFrame:
        """The lag of each agent's largest loading, or NaN where the cause does not move her."""
        return self._by_agent(np.argmax(np.abs(self._by_lag), axis=0)).where(self.moved)

    @property
    def table(self) -> pd.DataFrame:
        """One row per cause: what it looks like, how many it moves, and its typical push."""
        squares = self._by_agent(np.sum(self._by_lag**2, axis=0))
        return pd.DataFrame(
            {
                "looks_like": {name: self._describe(name) for name in self.course},
                "agents_moved": self.moved.sum(),
                "typical_push": np.sqrt(squares.mean()) * self.course.std(),
            },
            self.course.columns,
        )

    def as_arrays(self) -> Causes:
        """Return the causes as the filters take them."""
        acts = np.count_nonzero(self._by_lag, axis=1).T
        lags = tuple((0, *(1 + np.flatnonzero(row[1:])).tolist()) for row in acts)
        cause, lag, _ = state_index(lags)
        memory = memory_of(self.autocorrelations.to_numpy().T)
        return Causes(self._by_lag[lag, :, cause].T, memory, lags)

    @property
    def _by_lag(self) -> Array:
        """All loadings: lag by agent by cause."""
        rows, n = np.vstack([self.loadings, self.late_loadings]), len(self.loadings)
        return rows.reshape(len(rows) // n, n, len(self))

    def _by_agent(self, values: Array) -> pd.DataFrame:
        return pd.DataFrame(values, self.loadings.index, self.loadings.columns)

    def _describe(self, name: int) -> str:
        values, (first, second) = self.course[name].to_numpy(), self.autocorrelations[name]
        if max(abs(first), abs(second)) < FLEETING:
            return "shocks"
        centred = values - values.mean()
        power = np.abs(np.fft.rfft(centred, 16 * len(values))) ** 2
        cycles = np.argmax(power) / 16
        if cycles >= 3 and power.max() > 0.25 * len(values) * (centred @ centred):
            return f"a season of {len(values) / cycles:.3g} steps"
        by_break, row = _best_break(centred)
        by_trend = np.corrcoef(centred, np.arange(len(values)))[0, 1] ** 2
        if max(by_break, by_trend) < 0.8:
            return "a mood" if first > 0 or second > 0 else "shocks"
        return "a trend" if by_trend > by_break else f"a break at {self._time(row)}"

    def _time(self, row: int) -> str:
        return str(self.course.index[[row]].to_flat_index().astype(str)[0])

    def __repr__(self) -> str:
        return self.table.round(3).to_string() if len(self) else "No common cause"


def _best_break(centred: Array) -> tuple[float, int]:
    """Return the share of the variance that one change of level explains, and its first new row."""
    before = np.arange(1, len(centred))
    explained = np.cumsum(centred)[:-1] ** 2 * len(centred) / (before * before[::-1])
    return float(explained.max() / (centred @ centred)), int(np.argmax(explained)) + 1
