"""Objects that record a run, and measures of what they record."""

from swaynet.observers.beliefs import BeliefObserver
from swaynet.observers.measures import consensus_time, count_clusters, disagreement, polarization
from swaynet.observers.opinions import OpinionObserver

__all__ = [
    "BeliefObserver",
    "OpinionObserver",
    "consensus_time",
    "count_clusters",
    "disagreement",
    "polarization",
]
