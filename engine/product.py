"""The sparse product at the heart of both models.

Rows are cut into chunks that fit the processor's first cache. Within a chunk they are stored by
length, so that the processor foresees where each one ends, and rows that are summed side by side
need few edges of weight 0 to even them out. Each row is still summed in its own order, so the
layout changes no result.
"""

from collections.abc import Callable
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from swaynet.engine.product_code import LOOKAHEAD, bundle_size, multiply_chunk
from swaynet.engine.specialization import specialized
from swaynet.engine.threads import Board, claim, count_threads, finish, run_in_lockstep
from swaynet.equations import compiled, kernel

Floats: TypeAlias = NDArray[np.float64]
Positions: TypeAlias = NDArray[np.uint32]
Rows: TypeAlias = tuple[Positions, Positions, Positions, Floats]  # order, starts, speakers, weights

CHUNK = 512
_EDGES_PER_THREAD = 15_000
_NEAR_BYTES = 2**20  # Values up to this size need no asking for ahead; bundles hide longer waits.


class Product:
    """A square sparse matrix, laid out to multiply arrays of shape (n_rows, width).

    Attributes
    ----------
    rows : tuple of arrays
        What `multiply_chunk` reads.
    far : bool
        Whether the values are too many for a fast cache.
    work : int
        The rough cost of one product, in multiplications.
    """

    def __init__(self, matrix: sparse.csr_array, width: int = 1) -> None:
        n, lengths, bundle = matrix.shape[0], np.diff(matrix.indptr), bundle_size(width)
        order = _order_by_length(lengths, bundle)
        sizes = bundle * np.append(lengths, 0)[order].reshape(-1, bundle).max(axis=1)
        starts = np.append(0, np.cumsum(sizes))
        if starts[-1] >= 2**32:
            raise ValueError(f"{matrix.nnz:,} edges are too many for one model")
        self.rows: Rows = (
            (order.clip(min=0) % CHUNK).astype(np.uint32),
            starts.astype(np.uint32),
            np.zeros(starts[-1] + LOOKAHEAD, np.uint32),
            np.zeros(starts[-1]),
        )
        _lay_out(order, bundle, matrix.indptr, matrix.indices, matrix.data, self.rows)
        self.width, self.far = width, 8 * n * width > _NEAR_BYTES * bundle**2
        self._most_threads = max(1, (matrix.nnz + 4 * n) // _EDGES_PER_THREAD)
        self.work = (matrix.nnz + 4 * n) * (width + 2) // 3

    def count_threads(self, n_steps: int) -> int:
        """Return how many threads pay off; they must hand each other the values at every step."""
        return min(count_threads(self.work * n_steps), self._most_threads)

    def __matmul__(self, values: Floats) -> Floats:
        out = np.empty_like(values)
        loop = _product_loop(self.width, self.far)
        run_in_lockstep(loop, self.count_threads(1), 1, self.rows, values, out)
        return out


class QuickMatrix(sparse.csr_array):
    """An ordinary read-only CSR array, whose product with arrays of one width is a `Product`'s."""

    _product: Product | None = None  # Matrices that SciPy derives from this one have none.

    @classmethod
    def of(cls, matrix: sparse.csr_array, width: int) -> Self:
        """Return a matrix that is quick with arrays of shape (n_rows, width)."""
        quick = cls(matrix)
        quick._product, quick.data.flags.writeable = Product(matrix, width), False
        return quick

    def __matmul__(self, other: Any) -> Any:
        product = self._product
        fits = (
            product and type(other) is np.ndarray and other.shape == (self.shape[1], product.width)
        )
        if product and fits and other.dtype == np.float64:
            return product @ np.ascontiguousarray(other)
        return super().__matmul__(other)


@compiled
def count_chunks(rows: Rows) -> int:
    """Return the number of chunks."""
    return (len(rows[0]) + CHUNK - 1) // CHUNK


@compiled
def chunk_bounds(rows: Rows, chunk: int) -> tuple[int, int]:
    """Return the first row of a chunk, and the row after its last bundle."""
    return chunk * CHUNK, min((chunk + 1) * CHUNK, len(rows[0]))


def _order_by_length(lengths: NDArray, bundle: int) -> NDArray[np.intp]:
    """Return each chunk's rows from the shortest up, after the -1s that fill its bundles."""
    n, longest = len(lengths), np.iinfo(np.uint16).max
    keys = np.pad(lengths.clip(max=longest), (0, -n % CHUNK), constant_values=longest)
    order = keys.astype(np.uint16).reshape(-1, CHUNK).argsort(axis=1, kind="stable")
    order = (order + CHUNK * np.arange(len(order))[:, None]).ravel()[:n]
    return np.insert(order, n - n % CHUNK, np.full(-n % bundle, -1))


@kernel
def _lay_out(
    order: NDArray, bundle: int, indptr: NDArray, indices: NDArray, data: Floats, rows: Rows
) -> None:
    _, starts, speakers, weights = rows
    for k, row in enumerate(order):
        if row >= 0:
            place = np.int64(starts[k // bundle]) + k % bundle
            for edge in range(indptr[row], indptr[row + 1]):
                speakers[place], weights[place] = indices[edge], data[edge]
                place += bundle


@specialized
def _product_loop(width: int, far: bool) -> Callable[..., None]:
    def loop(thread: int, board: Board, rows: Rows, values: Floats, out: Floats) -> None:
        n_chunks, n_finished = count_chunks(rows), 0
        while True:
            chunk = claim(board, thread, 0, n_chunks)
            if chunk < 0:
                break
            low, high = chunk_bounds(rows, chunk)
            multiply_chunk(rows, low, high, values, out[low:high], width, far)
            n_finished += 1
        finish(board, 0, n_finished, n_chunks)

    return loop
