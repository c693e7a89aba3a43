"""Influence networks: construction, generators, structure and graph files."""

from swaynet.networks.analysis import NetworkAnalysis, analyze_network
from swaynet.networks.generators import weak_graph
from swaynet.networks.graph_files import read_network, write_graphml
from swaynet.networks.labels import label_at as label_at
from swaynet.networks.labels import label_index as label_index
from swaynet.networks.network import InfluenceNetwork
from swaynet.networks.schedule import NetworkSchedule
from swaynet.networks.schedule import fixed_network as fixed_network
from swaynet.networks.structure import Balance, Structure
from swaynet.networks.structure.elimination import ConvergenceError
from swaynet.networks.structure.systems import LeakySystem as LeakySystem
from swaynet.networks.structure.systems import solve_fixed_point
from swaynet.networks.weighting import averaging_weights, metropolis_weights

__all__ = [
    "Balance",
    "ConvergenceError",
    "InfluenceNetwork",
    "NetworkAnalysis",
    "NetworkSchedule",
    "Structure",
    "analyze_network",
    "averaging_weights",
    "metropolis_weights",
    "read_network",
    "solve_fixed_point",
    "weak_graph",
    "write_graphml",
]
