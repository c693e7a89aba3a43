"""Objects that record a run, and measures of what they record."""

from swaynet.observers.attributes import AttributeObserver
from swaynet.observers.beliefs import BeliefObserver, DecisionObserver
from swaynet.observers.checkpoint import run_with_checkpoints
from swaynet.observers.edges import EdgeObserver
from swaynet.observers.measures import consensus_time, count_clusters, disagreement, polarization
from swaynet.observers.opinions import OpinionObserver
from swaynet.observers.storage import Record, load_record

__all__ = [
    "AttributeObserver",
    "BeliefObserver",
    "DecisionObserver",
    "EdgeObserver",
    "OpinionObserver",
    "Record",
    "consensus_time",
    "count_clusters",
    "disagreement",
    "load_record",
    "polarization",
    "run_with_checkpoints",
]
