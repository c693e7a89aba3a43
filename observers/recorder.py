"""What all observers share: choosing agents and steps, and holding the rows."""

import operator
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray


@dataclass
class Spell:
    """Evenly spaced rows of a record, during which the observed agents stay the same.

    The arrays in ``values`` have room for more than the ``n_rows`` that are filled.
    """

    first_step: int
    agents: pd.Index
    slots: NDArray[np.intp] | slice
    roster_version: int
    values: dict[str, NDArray[np.float64]]
    n_rows: int = 0
    n_settled: int = 0

    def make_room(self, n_more: int) -> None:
        """Make sure that ``n_more`` rows fit."""
        for name, old in self.values.items():
            if self.n_rows + n_more > len(old):
                new = np.empty((max(self.n_rows + n_more, 2 * self.n_rows), *old.shape[1:]))
                new[: self.n_rows] = old[: self.n_rows]
                self.values[name] = new


class Recorder:
    """Records chosen agents at each step that is a multiple of ``every``.

    It keeps no reference to its model, and takes none of the model's random numbers.

    Attributes
    ----------
    seed : int or None
        The model's.
    parameters : DataFrame
        The observed agents' numeric parameters when recording began.
    """

    variables: tuple[str, ...] = ()

    def __init__(self, nodes: Iterable[Hashable] | None = None, every: int = 1) -> None:
        if operator.index(every) < 1:
            raise ValueError(f"every must be at least 1; got {every}")
        if isinstance(nodes, str) or not isinstance(nodes, Iterable | None):
            raise TypeError(f"nodes must be a list, such as [{nodes!r}]")
        self.nodes = None if nodes is None else [getattr(node, "node", node) for node in nodes]
        self.every = int(every)
        self.seed: int | None = None
        self.parameters = pd.DataFrame()
        self._attached = False
        self._spells: list[Spell] = []
        self._axes: dict[str, pd.Index] = {}
        self._data: xr.Dataset | None = None

    @property
    def data(self) -> xr.Dataset:
        """A copy of the record so far. An agent who is absent at a step is NaN there."""
        if not self._spells:
            raise ValueError(
                "nothing is recorded yet: pass the observer to model.observe, and run the model"
            )
        if self._data is None:
            self._data = self._assemble()
        return self._data

    def attach(self, model: Any) -> None:
        """Begin to observe a model. ``model.observe`` calls this."""
        if self._attached:
            raise ValueError("this observer already has a model; make a new one for each")
        if not set(self.variables) <= set(model.variables):
            raise TypeError(f"a {type(self).__name__} cannot observe a {type(model).__name__}")
        if self.nodes is not None:
            model.arrays.wiring.slots(self.nodes)
        self.seed, self._attached = model.seed, True

    def reserve(self, model: Any, n_steps: int) -> None:
        """Make room for a run of ``n_steps``. ``model.run`` calls this."""
        done = model.moves // self.every
        if n_rows := (model.moves + n_steps) // self.every - done:
            self._spell(model, (done + 1) * self.every).make_room(n_rows)

    def record(self, model: Any, steps: range) -> None:
        """Record steps that the model has just taken, or its present step anew."""
        if self._spells and self._spells[0].first_step >= steps.start:
            self._spells.clear()
        spell = self._spell(model, steps.start)
        spell.make_room(len(steps))
        for name, values in spell.values.items():
            model.read(name, steps, spell.slots, values[spell.n_rows : spell.n_rows + len(steps)])
        spell.n_rows += len(steps)
        self._data = None

    def __repr__(self) -> str:
        who = "all agents" if self.nodes is None else f"{len(self.nodes):,} agents"
        n_rows = sum(spell.n_rows for spell in self._spells)
        return f"<{type(self).__name__} of {who}, every {self.every} steps: {n_rows:,} rows>"

    def _further_axes(self, model: Any) -> dict[str, pd.Index]:
        """Return the axes of the variables beyond step and agent."""
        return {}

    def _settle(self, spell: Spell) -> None:
        """Finish the rows from ``spell.n_settled`` on, before anyone sees them."""

    def _spell(self, model: Any, step: int) -> Spell:
        """Return the spell that takes ``step`` as its next row."""
        wiring = model.arrays.wiring
        last = self._spells[-1] if self._spells else None
        follows = last is not None and last.first_step + last.n_rows * self.every == step
        if last is not None and follows and last.roster_version == wiring.roster_version:
            return last
        if self.nodes is None:
            agents = wiring.index
            slots = slice(None) if wiring.present.all() else np.flatnonzero(wiring.present)
        else:
            slots = wiring.slots([node for node in self.nodes if node in wiring])
            agents = wiring.index[np.cumsum(wiring.present)[slots] - 1]
        if last is None:
            self._axes = self._further_axes(model)
            self.parameters = model.parameters.iloc[wiring.index.get_indexer(agents)]
        elif follows and last.agents.equals(agents):
            last.slots, last.roster_version = slots, wiring.roster_version
            return last
        shape = 0, len(agents), *map(len, self._axes.values())
        values = {name: np.empty(shape) for name in self.variables}
        self._spells.append(Spell(step, agents, slots, wiring.roster_version, values))
        return self._spells[-1]

    def _assemble(self) -> xr.Dataset:
        spells = self._spells
        agents = spells[0].agents.append([spell.agents for spell in spells[1:]]).unique()
        steps = np.concatenate([s.first_step + self.every * np.arange(s.n_rows) for s in spells])
        shape = len(steps), len(agents), *map(len, self._axes.values())
        whole = all(len(spell.agents) == len(agents) for spell in spells)
        values = {n: np.empty(shape) if whole else np.full(shape, np.nan) for n in self.variables}
        row = 0
        for spell in spells:
            self._settle(spell)
            spell.n_settled = spell.n_rows
            columns = (
                slice(None) if agents.equals(spell.agents) else agents.get_indexer(spell.agents)
            )
            for name, part in spell.values.items():
                values[name][row : row + spell.n_rows, columns] = part[: spell.n_rows]
            row += spell.n_rows
        axes = {"step": steps, "agent": agents.rename("agent"), **self._axes}
        return xr.Dataset({name: (tuple(axes), array) for name, array in values.items()}, axes)
