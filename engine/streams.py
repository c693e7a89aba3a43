"""Counter-based random numbers for compiled loops.

A number is a hash of the model's key, the step and the agent's slot. No generator has a state, so a
run gives the same result however it is cut up or shared among threads. A *stream* is an unsigned
64-bit integer that stands for one place in that scheme. The functions run only inside kernels.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, overload_method
from numpy.typing import NDArray

from swaynet.equations import compiled

Stream = np.uint64

_GAP = np.uint64(0x9E3779B97F4A7C15)
_LAYERS = 1024
_TAIL = 4.038849846109505  # Where the tail begins if 1024 layers of equal area cover the density.


@compiled
def branch(stream: Stream, counter: Any) -> Stream:
    """Return the independent stream number ``counter`` of a stream, by SplitMix64's hash."""
    bits = stream + (np.uint64(counter) + np.uint64(1)) * _GAP
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@compiled
def uniform(stream: Stream) -> float:
    """Return a number strictly between 0 and 1."""
    return (float(np.int64(stream >> np.uint64(12))) + 0.5) * 2.0**-52


@compiled
def symmetric(stream: Stream) -> float:
    """Return a number strictly between -1 and 1."""
    return (float(np.int64(stream) >> 11) + 0.5) * 2.0**-52


@compiled
def normal(stream: Stream) -> float:
    """Return a standard normal number, by Marsaglia and Tsang's ziggurat."""
    while True:
        layer = np.int64(stream & np.uint64(_LAYERS - 1))
        value = symmetric(stream) * _EDGES[layer]
        if abs(value) < _EDGES[layer + 1]:
            return value
        if layer == 0:
            return math.copysign(_normal_tail(stream), value)
        low, high = _HEIGHTS[layer], _HEIGHTS[layer + 1]
        if low + uniform(branch(stream, 0)) * (high - low) < math.exp(-value * value / 2):
            return value
        stream = branch(stream, 1)


@compiled
def gamma(stream: Stream, shape: float) -> float:
    """Return a gamma number of scale 1, by Marsaglia and Tsang's cubed normal."""
    boost = uniform(branch(stream, 3)) ** (1 / shape) if shape < 1 else 1.0
    mode = shape + (shape < 1) - 1 / 3
    spread = 1 / math.sqrt(9 * mode)
    while True:
        z, u = normal(branch(stream, 0)), uniform(branch(stream, 1))
        cube = (1 + spread * z) ** 3
        if cube > 0 and (
            u < 1 - 0.0331 * z**4 or math.log(u) < z * z / 2 + mode * (1 - cube + math.log(cube))
        ):
            return boost * mode * cube
        stream = branch(stream, 2)


@compiled
def draw(cursor: NDArray[np.uint64]) -> Stream:
    """Return the next branch of the stream that is the one entry of ``cursor``, and move it on."""
    stream = branch(cursor[0], 0)
    cursor[0] += _GAP
    return stream


@intrinsic
def generator(_: Any, cursor: Any) -> Any:
    """Return a `numpy.random.Generator` that takes its bits from `draw`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = cgutils.create_struct_proxy(types.npy_bitgen)(context, builder)
        state = context.make_array(cursor)(context, builder, arguments[0]).data
        bits.state = builder.ptrtoint(state, bits.state.type)
        for name, (result, reader) in _READERS.items():  # Each becomes a C function of the state.
            kind = result(types.CPointer(types.uint64))
            described = context.compile_subroutine(builder, reader, kind).fndesc
            shape = ir.FunctionType(context.get_value_type(result), [state.type])
            function = ir.Function(builder.module, shape, builder.module.get_unique_name(name))
            function.linkage = "internal"
            function.attributes.add("alwaysinline")
            inner = ir.IRBuilder(function.append_basic_block())
            inner.ret(context.call_internal_no_propagate(inner, described, kind, function.args)[1])
            setattr(bits, f"fnptr_next_{name}", builder.ptrtoint(function, bits.state.type))
        made = cgutils.create_struct_proxy(types.npy_rng)(context, builder)
        made.bit_generator = bits._getvalue()
        return made._getvalue()

    return types.npy_rng(cursor), generate


@overload_method(types.NumPyRandomGeneratorType, "choice", jit_options={"forceinline": True})
def _choice(rng: Any, a: Any, size: None = None, p: Any = None) -> Any:
    """Give Numba the choice of one item, which it lacks."""

    def position(rng: Any, a: Any, size: None = None, p: Any = None) -> Any:
        if a < 1:
            raise ValueError("there is nothing to choose from")
        if p is None:
            return int(rng.random() * a)
        total = 0.0
        for chance in p:
            total += chance if chance >= 0 else np.nan
        if len(p) != a or not abs(total - 1) < 1e-8:
            raise ValueError("p must hold a probability for each item, and sum to 1")
        level, k = rng.random() * total - p[0], 0
        while level >= 0 and k < a - 1:
            level, k = level - p[k + 1], k + 1
        return k

    def item(rng: Any, a: Any, size: None = None, p: Any = None) -> Any:
        return a[rng.choice(len(a), None, p)]

    if cgutils.is_nonelike(size):
        return position if isinstance(a, types.Integer) else item
    return None


@compiled
def _normal_tail(stream: Stream) -> float:
    while True:
        excess = -math.log(uniform(branch(stream, 0))) / _TAIL
        if -2 * math.log(uniform(branch(stream, 1))) > excess * excess:
            return _TAIL + excess
        stream = branch(stream, 2)


def _ziggurat_edges() -> NDArray[np.float64]:
    height = math.exp(-(_TAIL**2) / 2)
    area = _TAIL * height + math.sqrt(math.pi / 2) * math.erfc(_TAIL / math.sqrt(2))
    edges = [area / height, _TAIL]
    while len(edges) < _LAYERS:
        height += area / edges[-1]
        edges.append(math.sqrt(-2 * math.log(height)))
    return np.array([*edges, 0.0])


_READERS = {
    "uint64": (types.uint64, lambda cursor: draw(cursor)),
    "uint32": (types.uint32, lambda cursor: draw(cursor) >> np.uint64(32)),
    "double": (types.float64, lambda cursor: uniform(draw(cursor))),
}
_EDGES = _ziggurat_edges()
_HEIGHTS = np.exp(-(_EDGES**2) / 2)
