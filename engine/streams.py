"""Counter-based random numbers for compiled loops.

A number is a hash of the model's key, the step and the agent's slot. No generator has a state, so a
run gives the same result however it is cut up or shared among threads. A *stream* is an unsigned
64-bit integer that stands for one place in that scheme. The functions run only inside kernels.
"""

import math

import numpy as np
from numpy.typing import NDArray

from swaynet.equations import compiled

Stream = np.uint64

_LAYERS = 1024
_TAIL = 4.038849846109505  # Where the tail begins if 1024 layers of equal area cover the density.


@compiled
def branch(stream: Stream, counter: int) -> Stream:
    """Return the independent stream number ``counter`` of a stream, by SplitMix64's hash."""
    bits = stream + (np.uint64(counter) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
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


_EDGES = _ziggurat_edges()
_HEIGHTS = np.exp(-(_EDGES**2) / 2)
