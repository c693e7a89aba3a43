"""Watching a model in a browser or a notebook, with Mesa and Solara. Needs the extra ``viz``.

Importing this turns off Solara's telemetry, and its call home from notebooks.
"""

from swaynet.visualization.dashboard.adjustments import Slider
from swaynet.visualization.dashboard.components import (
    BeliefView,
    DistributionView,
    LogBeliefView,
    NetworkView,
    OpinionView,
    SourceSliders,
    SteadyStateView,
    Verdict,
    WeightView,
    live_plot,
)
from swaynet.visualization.dashboard.following import AgentChooser
from swaynet.visualization.dashboard.gallery import Gallery
from swaynet.visualization.dashboard.page import Dashboard
from swaynet.visualization.dashboard.server import serve

__all__ = [
    "AgentChooser",
    "BeliefView",
    "Dashboard",
    "DistributionView",
    "Gallery",
    "LogBeliefView",
    "NetworkView",
    "OpinionView",
    "Slider",
    "SourceSliders",
    "SteadyStateView",
    "Verdict",
    "WeightView",
    "live_plot",
    "serve",
]
