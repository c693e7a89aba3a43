"""What the arrays of both models share: who sits where, and how parameters get in."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from swaynet.agents.parameters import Nodes, Slots
from swaynet.agents.wiring import Wiring
from swaynet.networks import InfluenceNetwork

if TYPE_CHECKING:
    from swaynet.agents.base import NetworkAgent

NOTHING_HANDED: tuple[int, dict[str, Any] | None] = (-1, None)


class AgentArrays:
    """The state of all the agents in one model. The model owns it; agents are views of it.

    Attributes
    ----------
    wiring : Wiring
    agents : list
        The agent in each slot, or None.
    handed : tuple
        While ``model.add`` makes an agent, her slot and those of her parameters that are stored.
    moving : bool
        True while a step computes the next state, when nobody may join or leave.
    """

    state_names: tuple[str, ...] = ()  # The arrays that a checkpoint keeps.

    def __init__(self, network: InfluenceNetwork) -> None:
        if not isinstance(network, InfluenceNetwork):
            raise TypeError(
                f"expected an InfluenceNetwork, got a {type(network).__name__}; "
                "see InfluenceNetwork.from_matrix and .from_networkx"
            )
        self.wiring = Wiring(network)
        self.agents: list[Any] = [None] * len(network)
        self.n_vacant = len(network)
        self.handed = NOTHING_HANDED
        self.moving = False

    @property
    def parameter_names(self) -> list[str]:
        """The keywords that `assign` takes."""
        raise NotImplementedError

    @property
    def state_bytes(self) -> int:
        """About the memory that recording everyone at one step takes."""
        return 4 * getattr(self, self.state_names[0]).nbytes

    def assign(self, slots: Slots, nodes: Nodes, parameters: dict[str, Any], new: bool) -> None:
        """Check parameters, then store them; for ``new`` agents the rest take their defaults."""
        raise NotImplementedError

    def parameters(self) -> dict[str, NDArray[np.float64]]:
        """Return the numeric parameters, by slot."""
        raise NotImplementedError

    def check_place(self, cls: type[NetworkAgent], slots: Slots) -> None:
        """Raise if agents of this class cannot sit in these slots."""
        self.check_still()
        if not isinstance(self, cls.arrays_type):
            raise TypeError(f"a {cls.__name__} does not belong in this kind of model")
        for slot in slots.tolist():
            if self.agents[slot] is not None:
                raise ValueError(f"node {self.wiring.labels[slot]!r} already has an agent")

    def check_names(self, names: Iterable[str]) -> None:
        """Raise if a keyword is not one that `assign` takes."""
        known = self.parameter_names
        if unknown := [name for name in names if name not in known]:
            raise TypeError(f"unknown parameter {unknown[0]!r}; expected {', '.join(known)}")

    def check_totals(self, slots: Slots, totals: NDArray[np.float64]) -> None:
        """Raise if these listeners' weights may not sum to ``totals``."""

    def check_strategies(self, slots: Slots) -> None:
        """Raise if one of these agents lacks a strategy that has no default."""

    def check_complete(self) -> None:
        """Raise if a node has no agent."""
        if self.n_vacant:
            wiring = self.wiring
            vacant = next(node for node in wiring.index if self.agents[wiring.slot(node)] is None)
            raise ValueError(
                f"node {vacant!r} has no agent ({self.n_vacant} in all have none); "
                "give every node one with model.add"
            )

    def check_still(self) -> None:
        """Raise if a step is computing the next state."""
        if self.moving:
            raise ValueError("agents join and leave in step() or between steps, not in other hooks")

    def seat(self, agent: NetworkAgent, node: Hashable, parameters: dict[str, Any]) -> int:
        """Put one agent on her node and return its slot."""
        (slot, handed), self.handed = self.handed, NOTHING_HANDED
        if handed is None or node is not self.wiring.labels[slot]:
            slot = self.wiring.slot(node)
            self.check_place(type(agent), np.array([slot]))
            self.assign(np.array([slot]), [node], parameters, new=True)
        elif parameters or handed:
            names = {*parameters, *handed}
            if altered := {k for k in names if parameters.get(k) is not handed.get(k)}:
                self._assign_altered(slot, parameters, altered)
        self.agents[slot] = agent
        self.n_vacant -= 1
        return slot

    def unseat(self, slot: int) -> None:
        """Leave a node without an agent."""
        self.agents[slot] = None
        self.n_vacant += 1

    def add_nodes(self, nodes: list[Hashable]) -> None:
        """Add nodes that have no edges and no agent yet."""
        self.check_still()
        nodes = list(dict.fromkeys(nodes))
        self.wiring.add_nodes(nodes)
        self.n_vacant += len(nodes)
        if extra := len(self.wiring) - len(self.agents):
            self.agents += [None] * extra
            self._grow(extra)

    def remove(self, slot: int) -> None:
        """Take an agent out, with her node and its edges."""
        self.check_still()
        self.agents[slot] = None
        self.wiring.remove_node(slot)

    def rewire(self, matrix: sparse.csr_array) -> None:
        """Replace all weights, given by slot."""
        slots = np.flatnonzero(self.wiring.present)
        self.check_totals(slots, matrix.sum(axis=1)[slots])
        self.wiring.replace(matrix)

    def by_agent(self, values: NDArray, **labels: Any) -> Any:
        """Return a copy of values by slot as a Series or DataFrame by agent."""
        kind = pd.Series if values.ndim == 1 else pd.DataFrame
        return kind(values[self.wiring.present], self.wiring.index.rename("agent"), **labels)

    def _assign_altered(self, slot: int, given: dict[str, Any], altered: set[str]) -> None:
        """Store her parameters, of which a subclass has added, changed or withheld ``altered``."""
        self.assign(np.array([slot]), [self.wiring.labels[slot]], given, new=True)

    def _grow(self, extra: int) -> None:
        """Lengthen the arrays by ``extra`` slots."""
        raise NotImplementedError
