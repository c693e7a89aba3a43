"""A network's edges as a rule on whole arrays reads them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse


class Edges(NamedTuple):
    """Read-only edges in CSR form: agent i hears those from ``starts[i]`` up to ``starts[i + 1]``.

    Attributes
    ----------
    starts : ndarray
    speakers, weights : ndarray of shape (n_edges,)
    relative : ndarray of shape (n_edges,)
        Each weight over the largest size among its listener's.
    mutual : ndarray of bool, of shape (n_edges,)
        Whether the speaker also hears the listener.
    """

    starts: NDArray[np.uint32]
    speakers: NDArray[np.uint32]
    weights: NDArray[np.float64]
    relative: NDArray[np.float64]
    mutual: NDArray[np.bool_]


def edges_of(matrix: sparse.csr_array) -> Edges:
    """Return the edges of a weight matrix."""
    heard = (matrix != 0).astype(np.int8)
    both = heard + heard.multiply(heard.T)
    both.sort_indices()
    largest = np.repeat(abs(matrix).max(axis=1).toarray().ravel(), np.diff(matrix.indptr))
    starts, speakers = matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32)
    edges = Edges(starts, speakers, matrix.data.view(), matrix.data / largest, both.data == 2)
    for array in edges:
        array.flags.writeable = False
    return edges
