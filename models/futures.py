"""Many futures of one model, on arrays alone: no agent is made or called."""

import copy
import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numba import float64
from numpy.typing import NDArray

from swaynet.engine.arrays import flat, leading
from swaynet.engine.compiler import specialized
from swaynet.engine.driver import Program
from swaynet.engine.frames import Ring
from swaynet.engine.replay import Replay
from swaynet.equations import decide, normalize

_VALUES_PER_BATCH = 2**17  # Drawn ahead, and still in a fast cache when they are used.
_WORK_PER_BATCH = 2**27
_CONVERSIONS = {"log_belief": normalize, "log_shared": normalize, "decision": decide}
_UNPACKING = float64[:, :, :, :, ::1], float64[:, :, :, ::1]


class Futures:
    """Takes replicates through a model's compiled step. Each thread needs its own.

    A replicate is the run that ``model.branch(key)`` would take. Where a step is only a product
    and formulas, it takes several at once, as *lanes* along a further axis of the state.

    Attributes
    ----------
    n_lanes : int
    cost : int
        The rough multiplications in one replicate's step.
    """

    def __init__(self, model: Any, dynamics: Any, names: tuple[str, ...], tolerance: Any) -> None:
        self._model, self._dynamics, self._names = model, dynamics, names
        self._start, self.n_lanes = model.moves, len(dynamics.keys)
        program, stop = dynamics.whole_step, np.zeros(1, bool)
        if tolerance is not None:
            fields = {"stop": stop, "tolerance": np.full(1, float(tolerance))}
            program = Program([*program.parts, dynamics.stage(_agree, 1, 0, **fields)])
        held = model.arrays.columns | dynamics.begin_replay()
        self._watched = [v if isinstance(v, Ring) else Ring(v[None]) for v in map(held.get, names)]
        dynamics.point(self._start, 1 if model.network_schedule else _WORK_PER_BATCH)
        self._replay = Replay(program, dynamics.keys, dynamics.changing(), self._watched, stop)
        self._loops: dict[tuple, Any] = {}
        self.cost = program.work // self.n_lanes + 1

    @classmethod
    def of(
        cls, model: Any, names: tuple[str, ...], may_widen: bool, tolerance: float | None = None
    ) -> Self | None:
        """Return the futures that record some variables, or None if a step needs Python.

        Lanes are used only if it ``may_widen``. Given a ``tolerance``, a replicate stops once all
        opinions lie within it.
        """
        if model.has_side_effects() or not set(names) <= {*model.variables, *model.arrays.columns}:
            return None
        is_wide = may_widen and tolerance is None and set(names) <= set(model.variables)
        n_lanes = model.dynamics_type.lanes_for(model) if is_wide else 1
        twin = copy.copy(model)
        vars(twin).update({k: v.copy() for k, v in vars(model).items() if type(v) is np.ndarray})
        twin.arrays = model.arrays.detached(n_lanes)
        dynamics = model.dynamics_type(twin, model.hooks, n_lanes)
        if dynamics.is_stepwise or dynamics.takes_one or dynamics.whole_step.is_plain:
            return None
        return cls(twin, dynamics, names, tolerance) if dynamics.edge_fields.can_replay else None

    def run(
        self, keys: NDArray, n_steps: int, due: NDArray, n_before: int
    ) -> tuple[dict[str, NDArray], NDArray]:
        """Return each variable (replicate, step, slot, ...), and when each stopped, or else -1.

        The steps that are ``due`` follow ``n_before`` rows, which are left for the caller to fill.
        """
        dynamics, n, end = self._dynamics, len(keys), self._start + n_steps
        keys = np.resize(keys, (-(-n // self.n_lanes), self.n_lanes))
        span = max(1, _WORK_PER_BATCH // (self.cost * self.n_lanes))
        if size := dynamics.feed_size:
            span = min(span, max(2, _VALUES_PER_BATCH // size))
        n_together = max(1, span // max(n_steps, 1))
        span = int(min(span, dynamics.edge_fields.longest_run(self._start)))
        n_together = n_together if span >= n_steps else 1
        stopped_at, likes = np.full(len(keys), -1), [ring.rows[0] for ring in self._watched]
        records = [np.empty((len(keys), len(due), *like.shape), like.dtype) for like in likes]
        for low in range(0, len(keys), n_together):
            batch = slice(low, low + n_together)
            for start in range(self._start, end, span):
                moves = range(start, min(start + span, end))
                feeds = self._feed(keys[batch], moves)
                out = [record[batch] for record in records]
                is_first = start == self._start
                try:
                    self._replay.run(
                        keys[batch], moves, is_first, feeds, due, out, stopped_at[batch]
                    )
                except Exception as error:
                    raise dynamics.explained(error) from None
                if stopped_at[low] >= 0:
                    break
        pairs = zip(self._names, records, strict=True)
        found = {name: self._finished(name, values, n_before)[:n] for name, values in pairs}
        return found, stopped_at.repeat(self.n_lanes)[:n]

    def _feed(self, keys: NDArray, moves: range) -> list[Ring]:
        if (wiring := self._model.arrays.wiring).timetable:
            wiring.turn_to(moves.start, None)
            self._dynamics.edge_fields.point(moves.start, len(moves))
        return self._dynamics.feed_replay(keys, moves.start, len(moves))

    def _finished(self, name: str, values: NDArray, n_before: int) -> NDArray:
        """Return a record with its lanes among the replicates, in the form that observers give."""
        if name == "log_shared" and values.shape[2] > self._dynamics.n_slots:
            values = values.take(self._dynamics.voices, axis=2)
        convert = _CONVERSIONS.get(name) if name in self._model.variables else None
        shape = values.shape[3:] if self.n_lanes == 1 else ()
        width = math.prod(values.shape[3:]) // self.n_lanes
        shape = (width + 1,) if convert else shape
        lanes = np.asarray(values, float).reshape(*values.shape[:3], self.n_lanes, width)
        size = len(values) * self.n_lanes, n_before + values.shape[1], values.shape[2]
        out = np.empty((*size, width + bool(convert)))
        if (key := (convert or _copy, width, out.shape[3])) not in self._loops:
            self._loops[key] = _unpacking_loop(_UNPACKING, *key)
        self._loops[key](lanes, out)
        return out.reshape(*size, *shape)


@specialized
def _unpacking_loop(convert: Callable[..., None], width: int, new_width: int) -> Callable:
    """Return a loop from (batch, step, slot, lane, ...) to the last steps of each replicate."""

    def loop(lanes: NDArray, out: NDArray) -> None:
        n_batches, n_steps, n_slots, n_lanes, _ = lanes.shape
        for batch in range(n_batches):
            for lane in range(n_lanes):
                for step in range(n_steps):
                    row = out[batch * n_lanes + lane, out.shape[1] - n_steps + step]
                    for slot in range(n_slots):
                        convert(
                            leading(lanes[batch, step, slot, lane], width),
                            leading(row[slot], new_width),
                        )

    return loop


def _copy(values: NDArray, out: NDArray) -> None:
    for k in range(len(out)):
        out[k] = values[k]


def _agree(frame: Any, low: int, high: int) -> None:
    """Stop if the opinions on each topic lie within the tolerance."""
    for k in range(frame.width):
        least, most = np.inf, -np.inf
        for slot in frame.members:
            opinion = flat(frame.after)[slot * frame.width + k]
            least, most = min(least, opinion), max(most, opinion)
            if most - least > frame.tolerance[0]:
                return
    frame.stop[0] = True
