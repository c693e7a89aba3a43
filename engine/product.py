"""The sparse product at the heart of both models.

Rows are cut into chunks that fit the processor's first cache. Within a chunk they are stored by
length, so that the processor foresees where each one ends, and rows that are summed side by side
need few edges of weight 0 to even them out. Each row is still summed in its own order, so the
layout changes no result, and a matrix that is used only a few times is multiplied as it lies.
"""

from functools import cached_property
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from swaynet.engine.driver import CHUNK, Program, Stage
from swaynet.engine.frames import Ring
from swaynet.engine.product_code import LOOKAHEAD, bundle_size, multiply_chunk
from swaynet.equations import compiled, kernel

Floats: TypeAlias = NDArray[np.float64]
Positions: TypeAlias = NDArray[np.uint32]
Rows: TypeAlias = tuple[Positions, Positions, Positions, Floats]  # order, starts, speakers, weights

NEAR_EDGES = 2**18
_NEAR_BYTES = 2**20  # Values up to this size need no asking for ahead; bundles hide longer waits.
_NO_ORDER = np.zeros(0, np.uint32)


class Compressed(NamedTuple):
    """Some rows of a CSR matrix, which need not be its first."""

    indptr: NDArray[np.integer]
    indices: NDArray[np.integer]
    data: Floats


Matrix: TypeAlias = sparse.csr_array | Compressed


class Product:
    """A sparse matrix, laid out to multiply arrays of shape (n_columns, width).

    Attributes
    ----------
    fields : dict
        What `multiply` reads from a frame. ``far`` is 1 if the edges are not in a fast cache, as
        when the matrix ``is_cold``, and 2 if the values are not either.
    work : int
        The rough cost of one product, in multiplications.
    """

    def __init__(
        self, matrix: Matrix, width: int = 1, lays_out: bool = True, is_cold: bool = False
    ) -> None:
        n, n_edges = len(matrix.indptr) - 1, matrix.indptr.item(-1) - matrix.indptr.item(0)
        if lays_out or not matrix.indptr.itemsize == matrix.indices.itemsize == 4:
            rows = _laid_out(matrix, bundle_size(width))
        else:
            rows = _NO_ORDER, matrix.indptr.view("u4"), matrix.indices.view("u4"), matrix.data
        is_wide = 8 * n * width > _NEAR_BYTES * bundle_size(width) ** 2
        self.fields: dict[str, Any] = {
            "rows": rows,
            "width": width,
            "far": 2 if is_wide else int(is_cold or n_edges > NEAR_EDGES),
        }
        self.n_rows, self.width = n, width
        self.work = (n_edges + 4 * n) * (width + 2) // 3

    def __matmul__(self, values: Floats) -> Floats:
        program, fields = self._program
        out = np.empty_like(values)
        fields["values"].point(values[None], 0)
        fields["out"].point(out[None], 0)
        program.run(0, 1)
        return out

    @cached_property
    def _program(self) -> tuple[Program, dict[str, Any]]:
        like = np.empty((1, self.n_rows, self.width))
        fields = {"product": self.fields, "values": Ring(like), "out": Ring(like)}
        return Program([Stage(_product, fields.get, self.n_rows, self.work)]), fields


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
def multiply(product: Any, low: int, values: Floats, out: Floats) -> None:
    """Write the chunk from row ``low`` of the product with ``values`` to the start of ``out``."""
    end = min(low + CHUNK, len(product.rows[0]) or len(product.rows[1]) - 1)
    multiply_chunk(product.rows, low, end, values, out, product.width, product.far)


def row_sizes(matrix: Matrix) -> Floats:
    """Return the sum of the sizes of each row's weights."""
    sizes = np.zeros(len(matrix.indptr) - 1)
    _add_sizes(matrix.indptr, matrix.data, sizes)
    return sizes


def order_by_length(lengths: NDArray, bundle: int) -> NDArray[np.intp]:
    """Return each chunk's rows from the shortest up, after the -1s that fill its bundles."""
    n, longest = len(lengths), np.iinfo(np.uint16).max
    keys = np.pad(lengths.clip(max=longest), (0, -n % CHUNK), constant_values=longest)
    order = keys.astype(np.uint16).reshape(-1, CHUNK).argsort(axis=1, kind="stable")
    order = (order + CHUNK * np.arange(len(order))[:, None]).ravel()[:n]
    return np.insert(order, n - n % CHUNK, np.full(-n % bundle, -1))


def _laid_out(matrix: Matrix, bundle: int) -> Rows:
    lengths = np.diff(matrix.indptr)
    order = order_by_length(lengths, bundle)
    sizes = bundle * np.append(lengths, 0)[order].reshape(-1, bundle).max(axis=1)
    starts = np.append(0, np.cumsum(sizes))
    if starts[-1] >= 2**32:
        raise ValueError(f"{lengths.sum():,} edges are too many for one model")
    rows: Rows = (
        (order.clip(min=0) % CHUNK).astype(np.uint32),
        starts.astype(np.uint32),
        np.zeros(starts[-1] + LOOKAHEAD, np.uint32),
        np.zeros(starts[-1]),
    )
    _lay_out(order, bundle, matrix.indptr, matrix.indices, matrix.data, rows)
    return rows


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


@kernel
def _add_sizes(indptr: NDArray, data: Floats, out: Floats) -> None:
    for row in range(len(out)):
        total = 0.0
        for edge in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            total += abs(data[edge])
        out[row] = total


def _product(frame: Any, low: int, high: int) -> None:
    multiply(frame.product, low, frame.values, frame.out[low:high])
