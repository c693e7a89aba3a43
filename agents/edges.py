"""A network's edges as an opinion rule reads them, and how to pick one at random."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from swaynet.equations import compiled


class Edges(NamedTuple):
    """Edges in CSR form: those that agent i hears are ``starts[i]`` up to ``starts[i + 1]``.

    Attributes
    ----------
    starts : ndarray
    speakers, weights : ndarray of shape (n_edges,)
    relative : ndarray of shape (n_edges,)
        Each weight over the largest of its listener's.
    mutual : ndarray of bool, of shape (n_edges,)
        Whether the speaker also hears the listener.
    """

    starts: NDArray[np.uint32]
    speakers: NDArray[np.uint32]
    weights: NDArray[np.float64]
    relative: NDArray[np.float64]
    mutual: NDArray[np.bool_]


def edges_of(matrix: sparse.csr_array, self_loops: bool) -> Edges:
    """Return the edges of a weight matrix, with or without its self-loops."""
    if not self_loops:
        matrix = matrix - sparse.diags_array(matrix.diagonal())
    heard = (matrix > 0).astype(np.int8)
    both = heard + heard.multiply(heard.T)
    both.sort_indices()
    largest = np.repeat(matrix.max(axis=1).toarray().ravel(), np.diff(matrix.indptr))
    starts, speakers = matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32)
    return Edges(starts, speakers, matrix.data.copy(), matrix.data / largest, both.data == 2)


@compiled
def pick_agent(opinions: NDArray[np.float64], rng: np.random.Generator) -> int:
    """Return the position of an agent, at random."""
    return int(rng.random() * len(opinions))


@compiled
def pick_edge(edges: Edges, listener: int, rng: np.random.Generator) -> Any:
    """Return one of the edges that a listener hears, in proportion to its weight; -1 if none."""
    first = np.int64(edges.starts[listener])
    degree = np.int64(edges.starts[listener + 1]) - first
    while degree:
        # The whole part of one draw proposes an edge, and its fraction accepts or rejects it.
        draw = rng.random() * degree
        if draw - int(draw) < edges.relative[first + int(draw)]:
            return first + int(draw)
    return -1
