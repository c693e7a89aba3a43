"""The edges of a graph file, as every format's reader hands them over."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swaynet.files import list_names, match_name

MAX_AGENTS = 10**7
WEIGHT_NAMES = ("weight", "weights", "value")


@dataclass(frozen=True)
class Listing:
    """Edges in the order and direction in which a file states them.

    Attributes
    ----------
    form : str
        What kind of file it is, in words.
    labels : Index
    first, second : ndarray of int
        The positions of each edge's two ends; in a matrix, its row and column.
    weights : ndarray
    undirected : bool or ndarray of bool
        For all edges, or for each.
    matrix : bool
        Whether rows and columns were read, which by default puts the listener first.
    listener_first : bool or None
        What the file itself says about that.
    """

    form: str
    labels: pd.Index
    first: NDArray[np.integer]
    second: NDArray[np.integer]
    weights: NDArray[np.float64]
    undirected: bool | NDArray[np.bool_] = False
    matrix: bool = False
    listener_first: bool | None = None


def numbered_labels(n: int) -> pd.Index:
    """Return the labels '1' to 'n' of a file that declares only how many nodes it has."""
    import pyarrow as pa

    if n > MAX_AGENTS:
        raise ValueError(
            f"it declares {n:,} nodes, above the limit of {MAX_AGENTS:,}; save a part of the graph"
        )
    return pd.Index(pa.array(np.arange(1, n + 1)).cast(pa.string()).to_pandas())


def distinct_names(names: Iterable[str], ids: Iterable[object]) -> pd.Index:
    """Return the names of nodes, with the id added to any that several nodes share."""
    index = pd.Index(list(names))
    pairs = zip(index.tolist(), ids, index.duplicated(keep=False), strict=True)
    return pd.Index([f"{name} ({id_})" if shared else name for name, id_, shared in pairs])


def weight_field(weight: str | bool, fields: Iterable[str]) -> str | None:
    """Return the edge attribute that holds the weights, if any does."""
    fields = list(fields)
    if isinstance(weight, bool):
        usual = WEIGHT_NAMES if weight else ()
        return next((field for name in usual for field in match_name(name, fields)), None)
    if not (found := match_name(weight, fields)):
        raise ValueError(f"the edges have no {weight!r}; they have {list_names(fields) or 'none'}")
    return found[0]
