"""The rows of a record: held in memory, or spilled to a file as they come."""

import math
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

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


class RowFile:
    """The file that a record is bound for, and beside it the file of the raw rows so far.

    Rows are only ever appended, so a kill cannot harm those that a checkpoint counts on.
    """

    def __init__(self, path: str | os.PathLike[str], overwrite: bool) -> None:
        self.path = Path(path).expanduser().resolve()
        self.partial = self.path.with_name(f"{self.path.name}.partial")
        self.overwrite = overwrite
        self.n_bytes = 0
        self.is_claimed = False

    def check_free(self) -> None:
        """Refuse to replace an earlier run's work."""
        if self.path.is_dir():
            raise IsADirectoryError(f"{self.path} is a folder; give the name of a file")
        for file in (self.path, self.partial):
            if file.exists() and not self.overwrite:
                raise FileExistsError(
                    f"{file} already exists; choose another path, resume its run from a "
                    "checkpoint, or pass overwrite=True to replace it"
                )
        self.path.parent.mkdir(parents=True, exist_ok=True)

    def resume(self, n_bytes: int) -> None:
        """Take over the file of rows from a run that had written ``n_bytes``."""
        if not self.partial.exists() or self.partial.stat().st_size < n_bytes:
            raise ValueError(
                f"the run cannot resume: {self.partial} lacks the rows recorded so far. "
                "It is deleted when its observer is closed"
            )
        self.n_bytes, self.is_claimed, self.overwrite = n_bytes, True, True

    def check_space(self, n_more: int) -> None:
        """Refuse a run whose record would fill the disk."""
        needed, free = self.n_bytes + 2 * n_more, shutil.disk_usage(self.path.parent).free
        if needed > free:
            raise ValueError(
                f"writing {self.path} would take {needed / 1e9:,.1f} GB of disk, and "
                f"{free / 1e9:,.1f} GB are free; record fewer nodes, or less often with every="
            )

    def spill(self, spells: list[Spell], durably: bool = False) -> None:
        """Move the rows that are in memory to the end of the file."""
        with self.partial.open("r+b") as file:
            file.seek(self.n_bytes)
            for spell in spells:
                rows = spell.rows(spell.n_spilled, spell.n_rows)
                rows.swapaxes(0, 1).copy().tofile(file)
                self.n_bytes += rows.nbytes
                spell.n_spilled = spell.n_rows
                if spell is not spells[-1]:
                    spell.values = spell.values[:, :0].copy()
            file.truncate()
            if durably:
                os.fsync(file.fileno())


def blocks(
    spells: list[Spell], stream: RowFile | None
) -> Iterator[tuple[Spell, int, NDArray[np.float64]]]:
    """Yield all rows in order, some at a time: their spell, the first one's number, the values."""
    offset = 0
    for spell in spells:
        size = spell.block_rows
        for low in range(0, spell.n_spilled, size):
            assert stream is not None
            shape = (min(size, spell.n_spilled - low), *spell.row_shape)
            values = np.fromfile(stream.partial, count=math.prod(shape), offset=offset)
            offset += values.nbytes
            yield spell, low, values.reshape(shape).swapaxes(0, 1)
        for low in range(spell.n_spilled, spell.n_rows, size):
            yield spell, low, spell.rows(low, min(low + size, spell.n_rows))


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
