"""Opinion panels from files."""

from swaynet.datasets.panel import Panel
from swaynet.datasets.voteview import fetch_voteview, read_voteview

__all__ = ["Panel", "fetch_voteview", "read_voteview"]
