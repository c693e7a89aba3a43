"""Estimators that work from recorded beliefs."""

from swaynet.inference.beliefs.influence import InfluenceEstimate, estimate_influence

__all__ = ["InfluenceEstimate", "estimate_influence"]
