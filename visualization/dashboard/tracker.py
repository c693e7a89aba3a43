"""What the dashboard keeps about one model: its record, and what the user looks at."""

import heapq
import time
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from swaynet.agents import LogLinearPooling
from swaynet.agents.base import NetworkAgent
from swaynet.datasets import Scale
from swaynet.equations import is_internal
from swaynet.models import OpinionModel, SocialLearningModel
from swaynet.observers import BeliefObserver, OpinionObserver
from swaynet.visualization.dashboard.analysis import Analysis, analyze
from swaynet.visualization.plots.layout import MAX_NODES, ring_places, spring_places
from swaynet.visualization.plots.scales import scale_of
from swaynet.visualization.plots.style import MAX_TICKS, evenly
from swaynet.visualization.viewpoint import Viewpoint, has_passing_links

_REST = 15  # After a costly result, this many times its duration passes before the next.
_AT_ONCE = 0.005  # The seconds within which a result is not costly.
_SUGGESTIONS = 8


class Tracker:
    """The record of one model, with all its agents if they are few and a sample otherwise.

    Attributes
    ----------
    observer : BeliefObserver or OpinionObserver
    topic : int
        The position of the topic that the user looks at.
    unknown : str
        What the user last asked for, if no agent is called that.
    """

    def __init__(self, model: Any) -> None:
        if not isinstance(model, SocialLearningModel | OpinionModel):
            raise TypeError(f"expected a SocialLearningModel or an OpinionModel; got {model!r}")
        self.model: Any = model
        self.unknown, self.topic = "", 0
        self._first_network, self._places, self._seen = model.network, None, np.zeros(0)
        self._chosen: Hashable | None = None
        self.learns = isinstance(model, SocialLearningModel)
        self.records_all = len(model.network) <= MAX_NODES
        self.observer: Any = self._find_observer()
        self._followers: dict[Hashable, Any] = {}
        self._results: dict[Callable, tuple[tuple, float, Any]] = {}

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
        """Marks the agents to watch: learners who only ever receive, or else everyone."""
        everyone = np.ones(len(self.model.network), bool)
        if not self.learns or has_passing_links(self.model):
            return everyone
        receives = self.model.network.structure.component < 0
        return receives if receives.any() else everyone

    @property
    def view(self) -> Viewpoint:
        """The opinions on the chosen topic."""
        return Viewpoint(self.model, self.topic)

    @property
    def scale(self) -> Scale:
        """The model's bounds or, without any, ends that hold all opinions shown so far."""
        if self.view.scale is None:
            seen = np.r_[self._seen, np.ravel(self.model.opinions)]
            self._seen = np.array([seen.min(), seen.max()])
        return scale_of(self._seen, self.view.scale)

    @property
    def has_changing_network(self) -> bool:
        """Whether the network has changed, or is sure to."""
        return self.model.network is not self._first_network or has_passing_links(self.model)

    def places(self) -> Any:
        """Return where the nodes of a changing network go next, or None to go by components."""
        network = self.model.network
        if not (self.records_all and self.has_changing_network):
            return None
        if has_passing_links(self.model):
            return ring_places(network.index)
        self._places = spring_places(network, self._places)
        return self._places

    @property
    def marked(self) -> dict[str, list[Hashable]]:
        """The agents of the user's own classes, by class, unless all are of one."""
        return self.recent(_marked)

    @property
    def heeded_sources(self) -> list[Any]:
        """The sources, unless nobody can heed them."""
        if self.learns:
            return []
        arrays, kinds = self.model.arrays, self.model.agents_by_type
        is_heeded = any(map(np.any, arrays.strengths.values())) or not all(map(is_internal, kinds))
        return [*self.model.sources] if is_heeded else []

    @property
    def chosen(self) -> Hashable | None:
        """The agent whom the user follows, for as long as she is in the model."""
        return self._chosen if self._chosen in self.model.network.index else None

    def choose(self, name: str) -> None:
        """Follow the agent who is called this, or nobody if it is empty; record her from now on."""
        labels = self.model.network.labels
        found = [label for label in labels if str(label) == name] or [
            label for label in labels if str(label).casefold() == name.strip().casefold()
        ]
        self.unknown = "" if found else name
        if found or not name:
            self._chosen = found[0] if name else None
        is_recorded = self.records_all or self._chosen in [None, *self.observer.nodes]
        if not is_recorded and self._chosen not in self._followers:
            self._followers[self._chosen] = self.model.observe(type(self.observer)([self._chosen]))

    def suggest(self, typed: str) -> list[str]:
        """Return the few labels that best match what the user has typed so far."""
        part = typed.strip().casefold()
        names = (name for name in map(str, self.model.network.labels) if part in name.casefold())
        return heapq.nsmallest(_SUGGESTIONS, names, lambda n: (n.casefold().find(part), len(n), n))

    def observer_of(self, agent: Hashable | None) -> Any:
        """Return the observer that was started for an agent, or else the common one."""
        return self._followers.get(agent, self.observer)

    def record(
        self, name: str, steps: Any = slice(None), only: Hashable | None = None
    ) -> xr.DataArray:
        """Return a variable for one agent if she is recorded, or else for the recorded audience."""
        values = self.observer_of(only).data[name].isel(step=steps)
        recorded = values["agent"].to_index()
        if only in recorded:
            return values.isel(agent=[recorded.get_loc(only)])
        positions = self.model.network.index.get_indexer(recorded)
        return values.isel(agent=(positions >= 0) & self.audience[positions])

    def recent(self, work: Callable[..., Any], *arguments: Any) -> Any:
        """Return ``work(model, *arguments)``; if costly, it is renewed less often than frames."""
        start, key = time.monotonic(), (len(self.model.network), self.topic, *arguments)
        made_for, due, result = self._results.get(work, ((), 0.0, None))
        if start >= due or made_for != key:
            result = work(self.model, *arguments)
            cost = time.monotonic() - start
            self._results[work] = key, start + (_REST * cost if cost > _AT_ONCE else cost), result
        return result

    def analysis(self) -> Analysis:
        """Return a recent analysis."""
        return self.recent(analyze, self)

    def expire(self) -> None:
        """Have the next frame show results for the present, whatever they cost."""
        self._results.clear()

    def _find_observer(self) -> Any:
        """Return the model's own record of everything, noisy or not, or else start one."""
        model, kind = self.model, BeliefObserver if self.learns else OpinionObserver
        if not self.records_all:
            among = np.flatnonzero(self.audience)
            return model.observe(kind(model.network.index[among[evenly(len(among), MAX_TICKS)]]))
        whole = (o for o in model.observers if type(o) is kind and o.nodes is None and o.every == 1)
        return next(whole, None) or model.observe(kind())


def _marked(model: Any) -> dict[str, list[Hashable]]:
    kinds = {
        kind: agents
        for kind, agents in model.agents_by_type.items()
        if len(agents) and issubclass(kind, NetworkAgent)
    }
    own = [kind for kind in kinds if len(kinds) > 1 and not is_internal(kind)]
    return {kind.__name__: kinds[kind].get("node") for kind in own}
