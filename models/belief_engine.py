"""Advancing all beliefs: learning from a signal, sharing, and pooling."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from swaynet.agents import Pooling
from swaynet.agents.learner_arrays import LearnerArrays
from swaynet.agents.parameters import Slots
from swaynet.agents.strategies.pooling import log_linear
from swaynet.engine.product import (
    Floats,
    Product,
    QuickMatrix,
    Rows,
    chunk_bounds,
    count_chunks,
)
from swaynet.engine.product_code import multiply_chunk
from swaynet.engine.specialization import specialized
from swaynet.engine.threads import Board, claim, finish, run_in_lockstep
from swaynet.equations import learn, to_log_beliefs, to_log_ratios
from swaynet.networks import InfluenceNetwork


class BeliefEngine:
    """Takes steps in log ratios, for as long as the wiring and the strategies stay as they are.

    Attributes
    ----------
    product : Product
    altering : list
        The groups who alter what they share by a strategy: the strategy, their slots, their rows.
    """

    def __init__(self, arrays: LearnerArrays, pooling: Pooling, hooked: Slots) -> None:
        self._arrays, self._pooling = arrays, pooling
        self._bayesian = bool((arrays.exponents == 1).all())
        groups = arrays.sharings.groups(np.flatnonzero(arrays.wiring.present))
        self.altering = [(a.strategy, slots, arrays.sharings.row[slots]) for a, slots in groups]
        aware = np.zeros(len(arrays.agents), dtype=bool)
        for sharing, slots, _ in self.altering:
            aware[slots] = sharing.self_aware
        aware[hooked] = True
        self._aware = np.flatnonzero(aware)
        wiring = arrays.wiring
        network = wiring.network if wiring.present.all() else InfluenceNetwork(wiring.matrix)
        weights = with_spokesmen(network.normalized().weights, self._aware)
        self.product = Product(weights, arrays.log_ratios.shape[1])
        self._weights: QuickMatrix | None = None
        self._present: np.ndarray | None = None
        if pooling.function is not log_linear:
            if not wiring.present.all():  # The rule must not see those who have left.
                self._present = np.append(wiring.present, np.ones(len(self._aware), dtype=bool))
                weights = weights[self._present][:, self._present]
            self._weights = QuickMatrix.of(weights, len(arrays.hypotheses))
        self.is_plain = bool(self.altering) or len(hooked) > 0 or self._weights is not None

    def advance(self, evidence: Floats, trace: Floats | None) -> None:
        """Turn each row of ``evidence`` into the beliefs after that step's signal.

        The pooled beliefs of step k go to row k of ``trace``, or to its only row. Without a trace
        there is one step, and `pool` is left to do.
        """
        product, arrays = self.product, self._arrays
        n_steps = 0 if trace is None else len(evidence)
        run_in_lockstep(
            _belief_loop(product.width, product.far, self._bayesian),
            product.count_threads(n_steps),
            n_steps + 1,
            product.rows,
            arrays.exponents,
            arrays.log_ratios,
            evidence,
            evidence if trace is None else trace,
            n_steps,
        )

    def pool(self, own: Floats, shared: Floats) -> Floats:
        """Return the pooled log ratios, given what each learner believes and what she shares."""
        heard = shared
        if len(self._aware):
            heard = np.concatenate([shared, shared[self._aware]])
            heard[self._aware] = own[self._aware]
        if self._weights is None:
            return (self.product @ heard)[: len(own)]
        if self._present is not None:
            heard = heard[self._present]
        pooled = np.asarray(self._pooling.function(self._weights, to_log_beliefs(heard)), float)
        shape = len(heard), heard.shape[1] + 1
        if pooled.shape != shape:
            raise ValueError(f"{self._pooling!r} must give the shape {shape}; got {pooled.shape}")
        if self._present is not None:
            pooled, known = np.zeros((len(self._present), shape[1])), pooled
            pooled[self._present] = known
        return checked_ratios(pooled[: len(own)], self._arrays, slice(None), repr(self._pooling))


def checked_ratios(log_beliefs: Any, arrays: LearnerArrays, slots: Any, origin: str) -> Floats:
    """Return as log ratios what a hook or a strategy gave, or raise naming the agent."""
    size = len(arrays.hypotheses)
    try:
        values = np.asarray(log_beliefs, dtype=float)
        if values.shape[1:] == (size,) and np.isfinite(values).all():
            return to_log_ratios(values)
    except (TypeError, ValueError):
        pass  # The search below names the agent.
    for slot, row in zip(np.arange(len(arrays.agents))[slots], log_beliefs, strict=True):
        if np.shape(row) != (size,) or not np.isfinite(row).all():
            raise ValueError(
                f"{origin} must give agent {arrays.wiring.labels[slot]!r} {size} finite log "
                f"beliefs; got {row}. For a belief of zero, give a very small one"
            )
    raise TypeError(f"{origin} must give log beliefs; got {log_beliefs!r}")


def with_spokesmen(weights: sparse.csr_array, slots: Slots) -> sparse.csr_array:
    """Return weights with one more node per slot, whom all but that slot hear in her place.

    Examples
    --------
    >>> with_spokesmen(sparse.csr_array([[0.5, 0.5], [1, 0]]), np.array([0])).toarray()
    array([[0.5, 0.5, 0. ],
           [0. , 0. , 1. ],
           [0. , 0. , 1. ]])
    """
    if not len(slots):
        return weights
    n, edges = weights.shape[0], weights.tocoo()
    spokesmen, voice = n + np.arange(len(slots)), np.arange(n)
    voice[slots] = spokesmen
    speakers = np.where(edges.row == edges.col, edges.col, voice[edges.col])
    places = np.append(edges.row, spokesmen), np.append(speakers, spokesmen)
    data = np.append(edges.data, np.ones(len(slots)))
    return sparse.csr_array((data, places), shape=(n + len(slots),) * 2)


@specialized
def _belief_loop(width: int, far: bool, bayesian: bool) -> Callable[..., None]:
    def loop(
        thread: int,
        board: Board,
        rows: Rows,
        exponents: Floats,
        log_ratios: Floats,
        evidence: Floats,
        trace: Floats,
        n_steps: int,
    ) -> None:
        # A round pools one step and, while the chunk is at hand, takes in the next one's signals.
        n_chunks = count_chunks(rows)
        for step in range(n_steps + 1):
            n_finished = 0
            pooled = trace[min(step, len(trace)) - 1] if step else log_ratios
            while True:
                chunk = claim(board, thread, step, n_chunks)
                if chunk < 0:
                    break
                low, high = chunk_bounds(rows, chunk)
                beliefs = pooled[low:high]
                if step:
                    multiply_chunk(rows, low, high, evidence[step - 1], beliefs, width, far)
                if step < len(evidence):
                    shared = evidence[step, low:high]
                    if bayesian:
                        own, new = beliefs.flat, shared.flat
                        for k in range(len(shared) * width):
                            new[k] = learn(own[k], new[k], 1.0, 1.0)
                    else:
                        memory, gain = exponents[0, low:high], exponents[1, low:high]
                        for i in range(len(shared)):
                            for h in range(width):
                                shared[i, h] = learn(
                                    beliefs[i, h], shared[i, h], memory[i], gain[i]
                                )
                n_finished += 1
            finish(board, step, n_finished, n_chunks)

    return loop
