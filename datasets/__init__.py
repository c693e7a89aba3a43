"""Opinion panels, beliefs and parameters from files, Voteview's among them."""

from swaynet.datasets.answers import read_answers
from swaynet.datasets.beliefs import read_beliefs, read_divergences
from swaynet.datasets.panel import Panel
from swaynet.datasets.parameters import read_parameters
from swaynet.datasets.reading import read_panel
from swaynet.datasets.scale import Scale
from swaynet.datasets.ties import read_ties
from swaynet.datasets.voteview import fetch_voteview, read_voteview

__all__ = [
    "Panel",
    "Scale",
    "fetch_voteview",
    "read_answers",
    "read_beliefs",
    "read_divergences",
    "read_panel",
    "read_parameters",
    "read_ties",
    "read_voteview",
]
