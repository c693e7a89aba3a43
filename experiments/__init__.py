"""Parameter sweeps and interventions."""

from swaynet.experiments.links import LinkPlan, links_to_free, links_to_win
from swaynet.experiments.sources import SourcePlan, best_source
from swaynet.experiments.sweeps import SweepError, sweep

__all__ = [
    "LinkPlan",
    "SourcePlan",
    "SweepError",
    "best_source",
    "links_to_free",
    "links_to_win",
    "sweep",
]
