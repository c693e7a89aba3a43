"""Advancing all opinions, by equation (1)."""

from collections.abc import Callable

import numpy as np

from swaynet.agents.individual_arrays import (
    FIRST_STRENGTH,
    NOISE_BOUND,
    SUBCONSCIOUS_BIAS,
    IndividualArrays,
)
from swaynet.agents.parameters import Slots
from swaynet.agents.strategies.biases import BiasFunction, bias_name
from swaynet.engine.product import (
    CHUNK,
    Floats,
    Product,
    Rows,
    chunk_bounds,
    count_chunks,
)
from swaynet.engine.product_code import multiply_chunk
from swaynet.engine.specialization import specialized
from swaynet.engine.streams import Stream, branch, symmetric
from swaynet.engine.threads import Board, claim, finish, run_in_lockstep
from swaynet.equations import compiled, is_compiled, kernel, next_opinion, sensed_expectation

_HEARD, _EXPECTATION, _ATTENTION, _PULL = range(4)  # Rows of the sums that a step builds up.


class EquationEngine:
    """Takes steps of equation (1), for as long as the wiring stays as it is."""

    def __init__(self, arrays: IndividualArrays, key: Stream) -> None:
        self._arrays, self._key = arrays, key
        self._product = Product(arrays.wiring.matrix)
        self._totals = arrays.wiring.matrix @ np.ones(len(arrays.opinions))
        self._version = -1

    @property
    def work(self) -> int:
        """The rough cost of a step, in multiplications."""
        return self._product.work + 2 * len(self._totals) * len(self._arrays.sources)

    @property
    def is_plain(self) -> bool:
        """Whether a bias is not compiled, so that steps must be taken one at a time."""
        self._prepare()
        return bool(self._plain)

    def advance(self, start: int, broadcasts: Floats, trace: Floats) -> None:
        """Take a move per row of ``broadcasts``; the k-th goes to ``trace[k % len(trace)]``."""
        self._prepare()
        arrays, n_steps = self._arrays, len(broadcasts)
        n_threads = self._product.count_threads(n_steps)
        sums = self._plain_sums(broadcasts[0]) if self._plain else np.empty((4, n_threads * CHUNK))
        run_in_lockstep(
            self._loop,
            n_threads,
            n_steps,
            self._product.rows,
            self._totals,
            arrays.table,
            self._audiences,
            broadcasts,
            sums,
            arrays.opinions,
            trace,
            self._key,
            start,
        )

    def _prepare(self) -> None:
        """Choose the loop, and list who hears which source."""
        arrays = self._arrays
        if self._version == arrays.version:
            return
        biases = list(enumerate(arrays.biases, FIRST_STRENGTH)) if arrays.sources else []
        self._plain = [(row, bias) for row, bias in biases if not is_compiled(bias)]
        fused = [bias if is_compiled(bias) else None for _, bias in biases]
        self._loop = _equation_loop(self._product.far, bool(self._plain), *fused)
        universal = [k for k, source in enumerate(arrays.sources) if source.slots is None]
        pairs = [
            np.stack([source.slots, np.full(len(source.slots), k)])
            for k, source in enumerate(arrays.sources)
            if source.slots is not None
        ]
        listeners, sources = np.concatenate([np.zeros((2, 0), np.intp), *pairs], axis=1)
        order = np.argsort(listeners, kind="stable")
        bounds = np.searchsorted(listeners[order], np.arange(0, len(self._totals) + CHUNK, CHUNK))
        parts = universal, bounds, listeners[order] % CHUNK, sources[order]
        self._audiences = tuple(np.array(part, dtype=np.uint32) for part in parts)
        self._version = arrays.version

    def _plain_sums(self, broadcasts: Floats) -> Floats:
        """Return the sums of one step as far as the biases that are not compiled make them up."""
        arrays, sums = self._arrays, np.empty((4, len(self._totals)))
        _start_plain_sums(self._product @ arrays.opinions, self._totals, arrays.opinions, sums)
        for source, said in zip(arrays.sources, broadcasts.tolist(), strict=True):
            reached = slice(None) if source.slots is None else source.slots
            opinions, expectations = arrays.opinions[reached], sums[_EXPECTATION, reached]
            for row, bias in self._plain:
                weights = arrays.table[row, reached] * bias(opinions, expectations, said)
                if not _add_weights(weights, said, source.slots, sums):
                    raise ValueError(f"the bias {bias_name(bias)} gave a weight outside 0 to 1")
        return sums


@specialized
def _equation_loop(far: bool, given: bool, *biases: BiasFunction | None) -> Callable[..., None]:
    """Return the loop; if sums are ``given``, they hold what Python has done of the one step."""
    weigh, biased = _total_weight(biases, FIRST_STRENGTH), bool(biases)

    def loop(
        thread: int,
        board: Board,
        rows: Rows,
        totals: Floats,
        table: Floats,
        audiences: tuple,
        broadcasts: Floats,
        sums: Floats,
        opinions: Floats,
        trace: Floats,
        key: Stream,
        start: int,
    ) -> None:
        universal, bounds, listeners, sources = audiences
        n_chunks, row = count_chunks(rows), 0
        for step in range(len(broadcasts)):
            stream, n_finished = branch(key, start + step), 0
            while True:
                chunk = claim(board, thread, step, n_chunks)
                if chunk < 0:
                    break
                low, high = chunk_bounds(rows, chunk)
                at = low if given else thread * CHUNK
                heard, expectation = sums[_HEARD, at:], sums[_EXPECTATION, at:]
                attention, pull = sums[_ATTENTION, at:], sums[_PULL, at:]
                own, total, offset = opinions[low:high], totals[low:high], np.uint64(low)
                if not given:
                    multiply_chunk(rows, low, high, opinions, heard, 1, far)
                if biased and not given:
                    _start_sums(heard, total, own, expectation, attention, pull)
                if biased:
                    for source in universal:
                        said = broadcasts[step, source]
                        for i in range(len(own)):
                            weight = weigh(
                                own[i], expectation[i], said, table, offset + np.uint64(i)
                            )
                            attention[i] += weight
                            pull[i] += weight * said
                    for pair in range(bounds[chunk], bounds[chunk + 1]):
                        j, said = listeners[pair], broadcasts[step, sources[pair]]
                        weight = weigh(own[j], expectation[j], said, table, offset + j)
                        attention[j] += weight
                        pull[j] += weight * said
                bias, bound = table[SUBCONSCIOUS_BIAS, low:high], table[NOISE_BOUND, low:high]
                after = trace[row, low:high]
                for i in range(len(own)):
                    heeded, pulled = (attention[i], pull[i]) if biased else (0.0, 0.0)
                    after[i] = next_opinion(heard[i], total[i], bias[i], bound[i], heeded, pulled)
                    after[i] += bound[i] * symmetric(branch(stream, low + i))
                n_finished += 1
            finish(board, step, n_finished, n_chunks)
            opinions, row = trace[row], row + 1 if row + 1 < len(trace) else 0

    return loop


@compiled
def _start_sums(
    heard: Floats, total: Floats, own: Floats, expectation: Floats, attention: Floats, pull: Floats
) -> None:
    for i in range(len(own)):
        expectation[i] = sensed_expectation(heard[i], total[i], own[i])
        attention[i] = pull[i] = 0


@kernel
def _start_plain_sums(heard: Floats, totals: Floats, opinions: Floats, sums: Floats) -> None:
    for i in range(len(heard)):
        sums[_HEARD, i] = heard[i]
    _start_sums(heard, totals, opinions, sums[_EXPECTATION], sums[_ATTENTION], sums[_PULL])


@kernel
def _add_weights(weights: Floats, said: float, slots: Slots | None, sums: Floats) -> bool:
    """Add the weights that an audience gives to a source, and return whether all are valid."""
    attention, pull, valid = sums[_ATTENTION], sums[_PULL], True
    for k in range(len(weights)):
        i = k if slots is None else slots[k]
        attention[i] += weights[k]
        pull[i] += weights[k] * said
        valid &= 0 <= weights[k] <= 1
    return valid


def _total_weight(biases: tuple[BiasFunction | None, ...], row: int) -> Callable[..., float]:
    """Return one compiled function that adds up biases, whose strengths start at ``row``."""
    if not biases:
        return _no_weight
    first, rest = biases[0], _total_weight(biases[1:], row + 1)
    if first is None:
        return rest

    @compiled
    def weight(opinion: float, expectation: float, source: float, table: Floats, i: int) -> float:
        others = rest(opinion, expectation, source, table, i)
        return table[row, i] * first(opinion, expectation, source) + others

    return weight


@compiled
def _no_weight(opinion: float, expectation: float, source: float, table: Floats, i: int) -> float:
    return 0.0
