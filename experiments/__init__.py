"""Ensembles, parameter sweeps and interventions."""

from swaynet.experiments.ensembles import ensemble
from swaynet.experiments.links import LinkPlan, links_to_free, links_to_win
from swaynet.experiments.setups import Setup, set_up_learning, set_up_opinions
from swaynet.experiments.sources import SourcePlan, best_source
from swaynet.experiments.sweeps import SweepError, sweep

__all__ = [
    "LinkPlan",
    "Setup",
    "SourcePlan",
    "SweepError",
    "best_source",
    "ensemble",
    "links_to_free",
    "links_to_win",
    "set_up_learning",
    "set_up_opinions",
    "sweep",
]
