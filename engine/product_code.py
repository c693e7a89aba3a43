"""The inner loop of the sparse product, as LLVM code.

Numba will not keep several running sums in one vector register, which this loop does: the sums for
all the hypotheses of a row or, when a row has only one, those of a *bundle* of rows.
"""

from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

LOOKAHEAD = 48  # How many edges ahead a speaker's values are asked for, on large networks.
_EDGE_BYTES_AHEAD = 4096

_INDEX, _LANE = ir.IntType(64), ir.IntType(32)
_FUSED = ["contract"]  # Lets LLVM multiply and add in one instruction.


def bundle_size(width: int) -> int:
    """Return how many rows are summed side by side, their edges taking turns."""
    return 4 if width == 1 else 1


@intrinsic(prefer_literal=True)
def multiply_chunk(
    _: Any, rows: Any, low: Any, high: Any, values: Any, out: Any, width: Any, far: Any
) -> Any:
    """Write rows ``low`` to ``high`` of the product with ``values`` to the start of ``out``.

    ``rows``, ``width`` and ``far`` are a `Product`'s, and the last two must be constants.
    """
    if not isinstance(width, types.Literal) or not isinstance(far, types.Literal):
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        arrays = [*cgutils.unpack_tuple(builder, arguments[0]), *arguments[3:5]]
        typed = zip([*rows, values, out], arrays, strict=True)
        arrays = [context.make_array(kind)(context, builder, array) for kind, array in typed]
        constants, data = (width.literal_value, far.literal_value), [a.data for a in arrays]
        with builder.if_else(cgutils.is_not_null(builder, arrays[0].nitems)) as branches:
            for is_laid_out, branch in zip((True, False), branches, strict=True):
                with branch:
                    _Writer(builder, *constants, is_laid_out, data).write(*arguments[1:3])
        return context.get_dummy_value()

    return types.void(rows, types.int64, types.int64, values, out, width, far), generate


@intrinsic
def prefetch(_: Any, array: Any, row: Any) -> Any:
    """Ask the processor for a row of an array that will soon be read."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = context.make_array(array)(context, builder, arguments[0])
        offset = builder.mul(arguments[1], builder.extract_value(values.strides, 0))
        _prefetch(builder, cgutils.pointer_add(builder, values.data, offset))
        return context.get_dummy_value()

    return types.void(array, types.uint64), generate


class _Writer:
    def __init__(self, builder: Any, width: int, far: int, is_laid_out: bool, data: list) -> None:
        self.builder, self.width, self.is_laid_out = builder, width, is_laid_out
        self.far, self.bundle = (far, bundle_size(width)) if is_laid_out else (min(far, 1), 1)
        self.order, self.starts, self.speakers, self.weights, self.values, self.out = data
        size = width * self.bundle  # Split into the lengths of registers: 9 is 8 and 1.
        lengths = [8] * (size // 8) + [length for length in (4, 2, 1) if size & length]
        self.vectors = [ir.VectorType(ir.DoubleType(), length) for length in lengths]

    def write(self, low: Any, high: Any) -> None:
        builder, stride = self.builder, _INDEX(self.bundle)
        totals = [cgutils.alloca_once(builder, vector) for vector in self.vectors]
        with cgutils.for_range_slice(builder, low, high, stride) as (row, _):
            for total, vector in zip(totals, self.vectors, strict=True):
                builder.store(vector(None), total)
            bundle = builder.udiv(row, stride)
            edges = self._position(self.starts, bundle), self._position(self.starts, bundle, 1)
            with cgutils.for_range_slice(builder, *edges, stride) as (edge, _):
                for array in (self.speakers, self.weights) if self.far else ():
                    _prefetch(builder, builder.gep(array, [edge]), _EDGE_BYTES_AHEAD)
                for lane in range(self.bundle if self.far > 1 else 0):
                    self._prefetch(self._position(self.speakers, edge, LOOKAHEAD + lane))
                for total, factors in zip(totals, self._factors(edge), strict=True):
                    term = builder.fmul(*factors, flags=_FUSED)
                    builder.store(builder.fadd(builder.load(total), term, flags=_FUSED), total)
            self._store(row, low, [builder.load(total) for total in totals])

    def _factors(self, edge: Any) -> Iterator[tuple[Any, Any]]:
        """Yield the weights and the values that an edge, or a bundle of edges, multiplies."""
        builder = self.builder
        if self.bundle > 1:
            heard = self.vectors[0](None)
            for lane in range(self.bundle):
                value = builder.gep(self.values, [self._position(self.speakers, edge, lane)])
                heard = builder.insert_element(heard, builder.load(value), _LANE(lane))
            yield builder.load(next(self._parts(self.weights, edge)), align=8), heard
            return
        weight = builder.load(builder.gep(self.weights, [edge]))
        for part in self._parts(self.values, self._position(self.speakers, edge)):
            heard = builder.load(part, align=8)
            first = builder.insert_element(heard.type(None), weight, _LANE(0))
            lanes = ir.VectorType(_LANE, heard.type.count)(None)
            yield builder.shuffle_vector(first, first, lanes), heard

    def _store(self, row: Any, low: Any, totals: list) -> None:
        builder = self.builder
        if self.bundle > 1:
            for lane in range(self.bundle):
                place = builder.gep(self.out, [self._position(self.order, row, lane)])
                builder.store(builder.extract_element(totals[0], _LANE(lane)), place)
            return
        row = self._position(self.order, row) if self.is_laid_out else builder.sub(row, low)
        places = self._parts(self.out, row)
        for total, place in zip(totals, places, strict=True):
            builder.store(total, place, align=8)

    def _position(self, array: Any, index: Any, offset: int = 0) -> Any:
        address = self.builder.gep(array, [self.builder.add(index, _INDEX(offset))])
        return self.builder.zext(self.builder.load(address), _INDEX)

    def _parts(self, array: Any, row: Any) -> Iterator[Any]:
        """Yield the address of each vector in a row of an array."""
        address = self.builder.gep(array, [self.builder.mul(row, _INDEX(self.width))])
        for vector in self.vectors:
            yield self.builder.bitcast(address, vector.as_pointer())
            address = self.builder.gep(address, [_INDEX(vector.count)])

    def _prefetch(self, speaker: Any) -> None:
        first = next(self._parts(self.values, speaker))
        for offset in sorted({*range(0, 8 * self.width, 64), 8 * self.width - 8}):
            _prefetch(self.builder, first, offset)


def _prefetch(builder: Any, address: Any, offset: int = 0) -> None:
    byte = ir.IntType(8).as_pointer()
    kind = ir.FunctionType(ir.VoidType(), [byte, _LANE, _LANE, _LANE])
    prefetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    line = builder.gep(builder.bitcast(address, byte), [_INDEX(offset)])
    builder.call(prefetch, [line, _LANE(0), _LANE(3), _LANE(1)])  # Read, keep near, data.
