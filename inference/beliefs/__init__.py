"""Estimators that work from recorded beliefs."""

from swaynet.inference.beliefs.graph import NetworkEstimate, estimate_network
from swaynet.inference.beliefs.influence import InfluenceEstimate, estimate_influence

__all__ = ["InfluenceEstimate", "NetworkEstimate", "estimate_influence", "estimate_network"]
