"""The arrays behind the individuals of an opinion model."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swaynet.agents.arrays import AgentArrays
from swaynet.agents.parameters import ROUNDING, Nodes, Slots, is_per_node, numbers, per_node
from swaynet.agents.strategies.biases import BiasFunction, bias_name, bias_strengths, largest_weight
from swaynet.networks import InfluenceNetwork

if TYPE_CHECKING:
    from swaynet.agents.rules import OpinionRule
    from swaynet.agents.source import InformationSource

SUBCONSCIOUS_BIAS, NOISE_BOUND, FIRST_STRENGTH = range(3)  # Rows of the table under equation (1).
RANGES = {"subconscious_bias": (-1.0, 1.0), "noise_bound": (0.0, 1.0)}


class IndividualArrays(AgentArrays):
    """Opinions, parameters and sources.

    Attributes
    ----------
    opinions : ndarray of shape (n_slots,)
    proposed : memoryview or None
        The batched next opinions, while the hooks of a step run.
    table : ndarray of shape (n_parameters, n_slots)
        One row per numeric parameter, followed by the strength of each of `biases`.
    biases : list of callable
    sources : list of InformationSource
    n_sources : ndarray of shape (n_slots,)
        How many sources reach each individual.
    version : int
        Grows when the biases in use, the sources or their audiences change.
    """

    state_names = ("opinions", "table")

    def __init__(self, network: InfluenceNetwork, rule: OpinionRule | None) -> None:
        super().__init__(network)
        self.rule = rule
        self.ranges = RANGES if rule is None else rule.ranges
        self._defaults: dict[str, Any] = {"opinion": 1.0 if rule and rule.binary else 0.0}
        for name, value in rule.defaults.items() if rule else ():
            if is_per_node(value) and not isinstance(value, Mapping | pd.Series):
                value = dict(
                    zip(network.labels, per_node(value, network.labels, name), strict=True)
                )
            self._defaults[name] = value
        self.opinions = np.zeros(0)
        self.proposed: memoryview | None = None
        self.table = np.zeros((len(self.ranges), 0))
        self.biases: list[BiasFunction] = []
        self.sources: list[InformationSource] = []
        self.n_sources = np.zeros(0, dtype=np.intp)
        self.version = self.n_sources_ever = 0
        self._grow(len(network))

    @property
    def parameter_names(self) -> list[str]:
        """The keywords that `assign` takes."""
        return ["opinion", *self.ranges, *(["biases"] if self.rule is None else [])]

    def assign(self, slots: Slots, nodes: Nodes, parameters: dict[str, Any], new: bool) -> None:
        """Check parameters, then store them; for ``new`` agents the rest take their defaults."""
        self.check_names(parameters)
        if new:
            parameters = self._defaults | {k: v for k, v in parameters.items() if v is not None}
            if self.rule is None:
                parameters.setdefault("subconscious_bias", parameters["opinion"])
        opinions = numbers(parameters.get("opinion", self.opinions[slots]), nodes, "opinion", -1, 1)
        table = np.zeros((len(self.table), len(slots))) if new else self.table[:, slots]
        for row, (name, limits) in enumerate(self.ranges.items()):
            if name in parameters:
                table[row] = numbers(parameters[name], nodes, name, *limits)
        biases = self.biases
        if "biases" in parameters:
            strengths = dict.fromkeys(biases, 0.0) | bias_strengths(parameters["biases"], nodes)
            biases = list(strengths)
            table = np.stack(np.broadcast_arrays(*table[:FIRST_STRENGTH], *strengths.values()))
        if self.rule is not None:
            self.rule.check(opinions, table, nodes)
        elif new or parameters.keys() & {"noise_bound", "biases"}:
            self._check_room(slots, self.wiring.totals(slots), table, biases, self.n_sources[slots])
        if extra := len(biases) - len(self.biases):
            self.table, self.biases = np.pad(self.table, ((0, extra), (0, 0))), biases
            self.version += 1
        self.opinions[slots], self.table[:, slots] = opinions, table

    def set_quickly(self, slot: int, row: int, value: Any, low: float, high: float) -> bool:
        """Store one plainly valid number, as hooks often do; otherwise leave it to `assign`."""
        if self.rule is not None or not isinstance(value, int | float) or not low <= value <= high:
            return False
        old, self.table[row, slot] = self.table.item(row, slot), value
        if row != SUBCONSCIOUS_BIAS and value > old:
            room = _room(self.table[:, slot], self.biases, self.n_sources[slot])
            if sum(self.wiring.row(slot).values()) > room:
                self.table[row, slot] = old
                return False
        return True

    def parameters(self) -> dict[str, NDArray[np.float64]]:
        """Return the numeric parameters, by slot; biases of one name add up."""
        columns = dict(zip(self.ranges, self.table, strict=False))
        if self.rule is None:
            none = np.zeros(len(self.opinions))
            columns |= {"confirmation": none, "novelty": none}
            for function, strength in zip(self.biases, self.table[FIRST_STRENGTH:], strict=True):
                columns[bias_name(function)] = columns.get(bias_name(function), none) + strength
        return columns

    def check_totals(self, slots: Slots, totals: NDArray[np.float64]) -> None:
        """Raise if weights that sum to ``totals`` could make someone's alpha negative."""
        if self.rule is None:
            self._check_room(
                slots, totals, self.table[:, slots], self.biases, self.n_sources[slots]
            )

    def move_audience(self, old: Slots | slice, new: Slots | slice) -> None:
        """Count one source as reaching ``new`` in place of ``old``."""
        if self.rule is not None:
            raise ValueError(f"information sources have no part in {self.rule!r}")
        counts = self.n_sources.copy()
        counts[old] -= 1
        counts[new] += 1
        gained = np.flatnonzero((counts > self.n_sources) & self.wiring.present)
        gained = gained[self.table[FIRST_STRENGTH:, gained].any(axis=0)]
        totals = self.wiring.totals(gained)
        self._check_room(gained, totals, self.table[:, gained], self.biases, counts[gained])
        self.n_sources = counts
        self.version += 1

    def _check_room(
        self,
        slots: Slots,
        totals: NDArray[np.float64],
        table: NDArray[np.float64],
        biases: list[BiasFunction],
        n_sources: NDArray[np.intp],
    ) -> None:
        """Raise unless alpha of equation (5) stays non-negative whatever the opinions."""
        room = _room(table, biases, n_sources)
        if not (over := totals > room + ROUNDING).any():
            return
        k, fitting = over.argmax(), math.floor((room.min() + ROUNDING / 2) * 1e6) / 1e6
        remedy = (
            f"The largest total that fits is network.normalized(total={fitting:g})"
            if fitting >= 0
            else "No normalized(total=...) fits: lower the biases or the noise bound"
        )
        raise ValueError(
            f"alpha of individual {self.wiring.labels[slots[k]]!r} can be negative: her weights "
            f"({totals[k]:g}), noise bound ({table[NOISE_BOUND, k]:g}) and greatest attention to "
            f"{n_sources[k]} source(s) ({1 - table[NOISE_BOUND, k] - room[k]:g}) sum to more than "
            f"1. {remedy}"
        )

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"opinion_view": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, opinion_view=state["opinions"].data)

    def _grow(self, extra: int) -> None:
        universal = sum(source.slots is None for source in self.sources)
        self.opinions = np.pad(self.opinions, (0, extra))
        self.opinion_view = self.opinions.data  # Reads one number faster than NumPy does.
        self.table = np.pad(self.table, ((0, 0), (0, extra)))
        self.n_sources = np.pad(self.n_sources, (0, extra), constant_values=universal)


def _room(table: NDArray[np.float64], biases: list[BiasFunction], n_sources: Any) -> Any:
    """Return the greatest total weight under which alpha cannot be negative."""
    attention = sum(largest_weight(f) * table[row] for row, f in enumerate(biases, FIRST_STRENGTH))
    return 1 - table[NOISE_BOUND] - n_sources * attention
