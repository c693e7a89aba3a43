"""Who sends and who receives in a network, and the sparse systems that tell how much."""

from swaynet.networks.structure.balance import Balance
from swaynet.networks.structure.weak_graphs import Structure

__all__ = ["Balance", "Structure"]
