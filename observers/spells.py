"""The rows of a record: held in memory, or spilled to a file as they come."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

BLOCK_BYTES = 2**24  # How much of a streamed record is in memory at a time.


@dataclass
class Spell:
    """Evenly spaced rows of a record, during which the observed agents stay the same.

    Of its ``n_rows``, the first ``n_spilled`` are on disk. ``values`` holds the others, over
    (variable, row, agent, ...), and has room for more.
    """

    first_step: int
    agents: pd.Index
    slots: NDArray[np.intp] | slice
    roster_version: int
    values: NDArray[np.float64]
    n_rows: int = 0
    n_settled: int = 0
    n_spilled: int = 0

    def __post_init__(self) -> None:
        self.row_shape = (len(self.values), *self.values.shape[2:])
        self.row_bytes = self.values.itemsize * math.prod(self.row_shape)
        self.block_rows = max(1, BLOCK_BYTES // max(self.row_bytes, 1))

    def rows(self, low: int, high: int) -> NDArray[np.float64]:
        """Return a view of rows that are in memory."""
        return self.values[:, low - self.n_spilled : high - self.n_spilled]

    def make_room(self, n_more: int) -> None:
        """Make sure that ``n_more`` rows fit."""
        old, n_held = self.values, self.n_rows - self.n_spilled
        if n_held + n_more > old.shape[1]:
            self.values = np.empty((len(old), max(n_held + n_more, 2 * n_held), *old.shape[2:]))
            self.values[:, :n_held] = old[:, :n_held]


def pack_spells(spells: list[Spell]) -> xr.Dataset:
    """Return settled spells as flat arrays, however many there are."""
    counts = [(s.first_step, len(s.agents), s.n_rows, s.n_spilled) for s in spells]
    values = [spell.rows(spell.n_spilled, spell.n_rows).ravel() for spell in spells]
    agents = spells[0].agents.append([s.agents for s in spells[1:]]) if spells else pd.Index([])
    return xr.Dataset(
        {
            "counts": (("spell", "count"), np.array(counts, dtype=np.int64).reshape(-1, 4)),
            "values": ("value", np.concatenate([np.zeros(0), *values])),
        },
        {"member": agents.rename("member")},
    )


def unpack_spells(state: xr.Dataset, n_variables: int, further: tuple[int, ...]) -> list[Spell]:
    """Undo `pack_spells`. The spells' slots are left to be looked up anew."""
    spells, agents, values = [], state.get_index("member"), state["values"].to_numpy()
    for first_step, n_agents, n_rows, n_spilled in state["counts"].to_numpy().tolist():
        shape = (n_variables, n_rows - n_spilled, n_agents, *further)
        held, values = values[: math.prod(shape)].reshape(shape).copy(), values[math.prod(shape) :]
        members, agents = agents[:n_agents], agents[n_agents:]
        spells.append(Spell(first_step, members, slice(0), -1, held, n_rows, n_rows, n_spilled))
    return spells
