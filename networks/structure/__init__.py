"""Who sends and who receives in a network, and the sparse systems that tell how much."""

from swaynet.networks.structure.weak_graphs import Structure

__all__ = ["Structure"]
