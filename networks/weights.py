"""Matrices of weights with listeners in rows: one network's, or several one below the other."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from swaynet.networks.labels import label_at


def edge_matrix(
    speakers: ArrayLike, listeners: ArrayLike, weights: ArrayLike, n: int, directed: ArrayLike
) -> sparse.coo_array:
    """Return the weight matrix of edges given by position, with repeats not yet added up.

    Its entries are the edges, and then the way back for each that `goes_back`.
    """
    rows, columns = np.asarray(listeners, np.int32), np.asarray(speakers, np.int32)
    data = np.asarray(weights, float)
    if not np.all(directed):
        back = goes_back(columns, rows, directed)
        rows, columns = np.append(rows, columns[back]), np.append(columns, rows[back])
        data = np.append(data, data[back])
    return sparse.coo_array((data, (rows, columns)), shape=(n, n))


def goes_back(speakers: NDArray, listeners: NDArray, directed: ArrayLike) -> NDArray[np.bool_]:
    """Return which edges stand for a second one, in the other direction."""
    return (speakers != listeners) & np.logical_not(directed)


def checked_weights(given: Any, index: pd.Index, signed: bool) -> sparse.csr_array:
    """Return a private, canonical, read-only copy of the weights."""
    if not sparse.issparse(given):
        given = sparse.csr_array(given.astype(float, copy=False))
    elif given.format not in ("csr", "csc", "coo"):
        given = given.tocoo()
    # Checked before repeats add up, which could hide a negative entry.
    low, high = given.data.min(initial=0), given.data.max(initial=0)
    if not np.isfinite([low, high]).all():
        raise ValueError(f"weights must be finite, but {worst_edge(given, index)}")
    if low < 0 and not signed:
        raise ValueError(
            f"weights must be finite and not negative, but {worst_edge(given, index)}; pass "
            "signed=True if such weights stand for hostility"
        )
    shared = given.format == "csr"
    rows = given if shared else given.astype(float, copy=False).tocsr()
    positions = np.int32 if max(rows.nnz, *rows.shape) < 2**31 else np.int64
    arrays = (
        rows.data.astype(float, copy=shared),
        rows.indices.astype(positions, copy=shared),
        rows.indptr.astype(positions, copy=shared),
    )
    weights = sparse.csr_array(arrays, shape=rows.shape)
    weights.sum_duplicates()
    if not weights.data.all():
        weights.eliminate_zeros()
    for array in (weights.data, weights.indices, weights.indptr):
        array.flags.writeable = False
    return weights


def worst_edge(weights: Any, index: pd.Index) -> str:
    """Name the first edge whose weight is not finite, or else the first negative one."""
    edges = weights.tocoo()
    k = (2 * ~np.isfinite(edges.data) + (edges.data < 0)).argmax()
    speaker, listener = label_at(index, edges.col[k]), label_at(index, edges.row[k] % len(index))
    return f"the edge {speaker!r} -> {listener!r} weighs {edges.data[k]}"


def scaled_rows(weights: sparse.csr_array, totals: NDArray[np.float64]) -> sparse.csr_array:
    """Let the sizes of each listener's weights sum to her total; without any, she hears herself."""
    n_rows, n = weights.shape
    if len(deaf := np.flatnonzero(np.diff(weights.indptr) == 0)):
        weights = weights + sparse.csr_array((np.ones(len(deaf)), (deaf, deaf % n)), (n_rows, n))
    counts = np.diff(weights.indptr)
    data = np.abs(weights.data)
    np.divide(weights.data, np.repeat(np.add.reduceat(data, weights.indptr[:-1]), counts), out=data)
    data *= np.repeat(np.tile(totals, n_rows // n), counts) if totals.ndim else totals
    return sparse.csr_array((data, weights.indices, weights.indptr), shape=weights.shape)
