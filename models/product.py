"""The sparse product at the heart of both models.

Rows are cut into chunks that fit the processor's first cache. Within a chunk they are stored by
length, so that the processor foresees where each one ends. Each row is still summed in its own
order, so the layout changes no result.
"""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic
from numpy.typing import NDArray
from scipy import sparse

from swaynet.equations import compiled, kernel
from swaynet.models.specialization import specialized
from swaynet.models.threads import Board, claim, count_threads, finish, run_in_lockstep

Floats: TypeAlias = NDArray[np.float64]
Positions: TypeAlias = NDArray[np.uint32]
Rows: TypeAlias = tuple[Positions, Positions, Positions, Floats]  # order, starts, speakers, weights

CHUNK = 512
_FUSED = ["contract"]  # Lets LLVM multiply and add in one instruction.
_LOOKAHEAD = 48  # How many edges ahead a speaker's values are asked for, on large networks.
_NEAR_BYTES = 2**20  # Values up to this size stay in a fast cache without being asked for.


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
        n = matrix.shape[0]
        if matrix.nnz >= 2**32 - _LOOKAHEAD:
            raise ValueError(f"a model takes fewer than 2**32 edges; got {matrix.nnz:,}")
        keys = np.pad(np.diff(matrix.indptr).clip(max=255), (0, -n % CHUNK), constant_values=255)
        order = keys.astype(np.uint8).reshape(-1, CHUNK).argsort(axis=1, kind="stable").ravel()[:n]
        speakers, weights = np.zeros(matrix.nnz + _LOOKAHEAD, np.uint32), np.empty(matrix.nnz)
        self.rows: Rows = order.astype(np.uint32), np.zeros(n + 1, np.uint32), speakers, weights
        _lay_out(matrix.indptr, matrix.indices, matrix.data, self.rows)
        self.width, self.far = width, 8 * n * width > _NEAR_BYTES
        self.work = (matrix.nnz + 4 * n) * (width + 2) // 3

    def __matmul__(self, values: Floats) -> Floats:
        out = np.empty_like(values)
        loop = _product_loop(self.width, self.far)
        run_in_lockstep(loop, count_threads(self.work), 1, self.rows, values, out)
        return out


@compiled
def count_chunks(rows: Rows) -> int:
    """Return the number of chunks."""
    return (len(rows[0]) + CHUNK - 1) // CHUNK


@compiled
def chunk_bounds(rows: Rows, chunk: int) -> tuple[int, int]:
    """Return the first row of a chunk, and the row after its last."""
    return chunk * CHUNK, min((chunk + 1) * CHUNK, len(rows[0]))


@intrinsic(prefer_literal=True)
def multiply_chunk(
    _: Any, rows: Any, low: Any, high: Any, values: Any, out: Any, width: Any, far: Any
) -> Any:
    """Write rows ``low`` to ``high`` of the product with ``values`` to the start of ``out``.

    ``width`` and ``far`` are constants. This is LLVM code because Numba will not keep the ``width``
    sums of a row in one vector register, which halves the time with many hypotheses.
    """
    if not isinstance(width, types.Literal) or not isinstance(far, types.Literal):
        return None
    index, size = ir.IntType(64), width.literal_value
    # A row is split into vectors of the lengths that registers have: 9 is 8 and 1.
    lengths = [8] * (size // 8) + [length for length in (4, 2, 1) if size & length]
    vectors = [ir.VectorType(ir.DoubleType(), length) for length in lengths]

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def data(kind: Any, array: Any) -> Any:
            return context.make_array(kind)(context, builder, array).data

        def position(array: Any, k: Any) -> Any:
            return builder.zext(builder.load(builder.gep(array, [k])), index)

        def parts(array: Any, row: Any) -> Iterator[Any]:
            first = builder.gep(array, [builder.mul(row, index(size))])
            for k, vector in enumerate(vectors):
                address = builder.gep(first, [index(sum(lengths[:k]))])
                yield builder.bitcast(address, vector.as_pointer())

        arrays = cgutils.unpack_tuple(builder, arguments[0])
        order, starts, speakers, weights = map(data, rows, arrays)
        source, target = data(values, arguments[3]), data(out, arguments[4])
        totals = [cgutils.alloca_once(builder, vector) for vector in vectors]
        with cgutils.for_range_slice(builder, arguments[1], arguments[2], index(1)) as (row, _):
            for total, vector in zip(totals, vectors, strict=True):
                builder.store(vector(None), total)
            edges = position(starts, row), position(starts, builder.add(row, index(1)))
            with cgutils.for_range_slice(builder, *edges, index(1)) as (edge, _):
                if far.literal_value:
                    ahead = position(speakers, builder.add(edge, index(_LOOKAHEAD)))
                    _prefetch(builder, next(parts(source, ahead)), 8 * size)
                weight = builder.load(builder.gep(weights, [edge]))
                for total, part in zip(
                    totals, parts(source, position(speakers, edge)), strict=True
                ):
                    heard = builder.load(part, align=8)
                    term = builder.fmul(_repeated(builder, weight, heard.type), heard, flags=_FUSED)
                    builder.store(builder.fadd(builder.load(total), term, flags=_FUSED), total)
            for total, part in zip(totals, parts(target, position(order, row)), strict=True):
                builder.store(builder.load(total), part, align=8)
        return context.get_dummy_value()

    return types.void(rows, types.int64, types.int64, values, out, width, far), generate


def _repeated(builder: Any, number: Any, vector: Any) -> Any:
    lanes = ir.VectorType(ir.IntType(32), vector.count)
    first = builder.insert_element(vector(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, lanes(None))


def _prefetch(builder: Any, address: Any, n_bytes: int) -> None:
    byte, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [byte, flag, flag, flag])
    prefetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    for offset in sorted({*range(0, n_bytes, 64), n_bytes - 8}):
        line = builder.gep(builder.bitcast(address, byte), [flag(offset)])
        builder.call(prefetch, [line, flag(0), flag(3), flag(1)])  # Read, keep near, data.


@kernel
def _lay_out(indptr: NDArray, indices: NDArray, data: Floats, rows: Rows) -> None:
    order, starts, speakers, weights = rows
    filled = 0
    for k in range(len(order)):
        row = k - k % CHUNK + order[k]
        for edge in range(indptr[row], indptr[row + 1]):
            speakers[filled], weights[filled] = indices[edge], data[edge]
            filled += 1
        starts[k + 1] = filled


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
