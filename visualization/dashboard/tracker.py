"""What the dashboard keeps about one model: its record, and what theory and inference say."""

import time
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from swaynet.agents import LogLinearPooling
from swaynet.inference import estimate_influence
from swaynet.models import OpinionModel, SocialLearningModel
from swaynet.observers import BeliefObserver, OpinionObserver
from swaynet.visualization.plots.layout import MAX_NODES
from swaynet.visualization.plots.style import MAX_COLOURS, MAX_TICKS, evenly

_REST = 15  # After an analysis, this many times its duration passes before the next.
_NOT_LINEAR = "theory needs the paper's rule, with any sources held at -1 or +1"


@dataclass(frozen=True)
class Analysis:
    """What theory predicts, or why it cannot, and what the receivers' beliefs reveal."""

    prediction: Any = None
    obstacle: str = ""
    thresholds: tuple[float, ...] = ()
    estimate: Any = None


class Tracker:
    """The record of one model, with all its agents if they are few and a sample otherwise.

    Attributes
    ----------
    observer : BeliefObserver or OpinionObserver
    chosen : label or None
        The agent that the user looks at.
    """

    def __init__(self, model: Any) -> None:
        if not isinstance(model, SocialLearningModel | OpinionModel):
            raise TypeError(f"expected a SocialLearningModel or an OpinionModel; got {model!r}")
        self.model = model
        self.chosen: Hashable | None = None
        self.learns = isinstance(model, SocialLearningModel)
        self.records_all = len(model.network) <= MAX_NODES
        self.observer: Any = self._find_observer()
        self._analysis, self._due, self._network = Analysis(), 0.0, model.network

    @staticmethod
    def of(model: Any) -> "Tracker":
        """Return the tracker of a model, which starts to record on the first call."""
        if not hasattr(model, "_tracker"):
            model._tracker = Tracker(model)
        return model._tracker

    @property
    def collapses(self) -> bool:
        """Whether beliefs are pooled log-linearly, so that Theorem 1 applies."""
        return isinstance(self.model.pooling, LogLinearPooling)

    @property
    def audience(self) -> NDArray[np.bool_]:
        """Marks the agents to watch: learners who only receive, or else everyone."""
        receives = self.model.network.structure.component < 0
        return receives if self.learns and receives.any() else np.ones_like(receives)

    def record(
        self, name: str, steps: Any = slice(None), only: Hashable | None = None
    ) -> xr.DataArray:
        """Return a variable for one agent if she is recorded, or else for the recorded audience."""
        values = self.observer.data[name].isel(step=steps)
        recorded = values["agent"].to_index()
        if only in recorded:
            return values.isel(agent=[recorded.get_loc(only)])
        positions = self.model.network.index.get_indexer(recorded)
        return values.isel(agent=(positions >= 0) & self.audience[positions])

    @property
    def analysis(self) -> Analysis:
        """A recent analysis; a costly one is renewed less often than frames are drawn."""
        if (start := time.monotonic()) >= self._due or self._network is not self.model.network:
            self._network = self.model.network
            try:
                self._analysis = self._analyze()
            except ValueError as error:
                self._analysis = Analysis(obstacle=str(error) if self.learns else _NOT_LINEAR)
            self._due = start + _REST * (time.monotonic() - start)
        return self._analysis

    def expire(self) -> None:
        """Have the next frame show an analysis of the present, whatever it costs."""
        self._due = 0.0

    def _find_observer(self) -> Any:
        """Return the model's own record of everything, noisy or not, or else start one."""
        model, kind = self.model, BeliefObserver if self.learns else OpinionObserver
        if not self.records_all:
            among = np.flatnonzero(self.audience)
            return model.observe(kind(model.network.index[among[evenly(len(among), MAX_TICKS)]]))
        whole = (o for o in model.observers if type(o) is kind and o.nodes is None and o.every == 1)
        return next(whole, None) or model.observe(kind())

    def _analyze(self) -> Analysis:
        model = self.model
        if not self.learns:
            return Analysis(model.steady_state())
        limit, structure = model.limit(), model.network.structure
        if not self.collapses or structure.n_sending > MAX_COLOURS:
            return Analysis(limit)
        divergences, shared = model.divergences(), self.record("log_shared")
        estimate = estimate_influence(shared, divergences) if len(shared) > 10 else None
        return Analysis(limit, thresholds=thresholds(divergences.to_numpy()), estimate=estimate)


def thresholds(divergences: np.ndarray) -> tuple[float, ...]:
    """Return the weights of the first of two components at which Theorem 1's winner changes.

    Examples
    --------
    >>> thresholds(np.array([[0, 2], [0.5, 0.5], [2, 0]]))
    (0.25, 0.75)
    """
    if divergences.shape[1] != 2 or not np.isfinite(divergences).all():
        return ()
    slope, level = divergences[:, 0] - divergences[:, 1], divergences[:, 1]
    a, b = np.nonzero(slope[:, None] > slope)
    x = (level[b] - level[a]) / (slope[a] - slope[b])
    least = np.isclose(level[a] + slope[a] * x, (level + np.outer(x, slope)).min(axis=1))
    return tuple(np.unique(x[least & (x > 0) & (x < 1)].round(9)).tolist())
