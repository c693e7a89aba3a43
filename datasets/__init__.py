"""Opinion panels from files, Voteview's among them."""

from swaynet.datasets.panel import Panel
from swaynet.datasets.reading import read_panel
from swaynet.datasets.scale import Scale
from swaynet.datasets.voteview import fetch_voteview, read_voteview

__all__ = ["Panel", "Scale", "fetch_voteview", "read_panel", "read_voteview"]
