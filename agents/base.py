"""The agent that sits on a node of the network."""

from collections.abc import Hashable, Iterable
from typing import Any, ClassVar

import mesa
import numpy as np

from swaynet.agents.arrays import AgentArrays
from swaynet.agents.parameters import numbers


class NetworkAgent(mesa.Agent):
    """A Mesa agent on one node, whose state lives in her model's arrays.

    Override ``step()`` for side effects: it runs first in each step.

    Attributes
    ----------
    node : hashable
        Her label in the network.
    """

    arrays_type: ClassVar[type[AgentArrays]] = AgentArrays
    sends: ClassVar[bool | None] = None  # Whether her node must send, or receive; None for either.
    _neighbors: tuple[int, tuple] = (-1, ())  # The wiring's version, and who they were then.

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name, value in vars(cls).items():
            inherited = getattr(super(cls, cls), name, None)
            ours = isinstance(inherited, property) and "swaynet" in inherited.fget.__module__
            if ours and not hasattr(value, "__get__"):
                raise TypeError(
                    f"{cls.__name__}.{name} would hide the {name} that the model uses; give it to "
                    "model.add, or set it in __init__"
                )

    def __init__(self, model: Any, node: Hashable, **parameters: Any) -> None:
        self._arrays = arrays = model.arrays
        self._slot = arrays.seat(self, node, parameters)
        self.node = arrays.wiring.labels[self._slot]
        super().__init__(model)

    @property
    def neighbors(self) -> tuple:
        """The agents that she listens to; she is among them if her node has a self-loop."""
        arrays = self._arrays
        version, neighbors = self._neighbors
        if version != arrays.wiring.version:
            heard = (arrays.agents[slot] for slot in arrays.wiring.row(self._slot))
            neighbors = tuple(agent for agent in heard if agent is not None)
            if not arrays.n_vacant:
                self._neighbors = arrays.wiring.version, neighbors
        return neighbors

    @property
    def weights(self) -> dict[Hashable, float]:
        """A copy of the weight that she gives to each node; `follow` changes them."""
        wiring = self._arrays.wiring
        return {wiring.labels[slot]: weight for slot, weight in wiring.row(self._slot).items()}

    def follow(self, other: Hashable, weight: float = 1.0) -> None:
        """Give ``weight`` to another agent or node from now on."""
        wiring = self._arrays.wiring
        speaker = wiring.slot(other.node if isinstance(other, NetworkAgent) else other)
        row = wiring.row(self._own_slot())
        row[speaker] = max(0.0, numbers(weight, [self.node], "weight", low=0).item())
        self._arrays.check_totals(np.array([self._slot]), np.array([sum(row.values())]))
        wiring.set_row(self._slot, row)

    def unfollow(self, other: Hashable) -> None:
        """Stop listening to another agent or node."""
        self.follow(other, 0.0)

    def remove(self) -> None:
        """Leave the model, with her node and its edges."""
        if self._arrays.agents[self._slot] is self:
            self._arrays.remove(self._slot)
            super().remove()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.node!r}>"

    def _own_slot(self) -> int:
        if self._arrays.agents[self._slot] is not self:
            raise ValueError(f"agent {self.node!r} has left the model")
        return self._slot

    def _set(self, **parameters: Any) -> None:
        self._arrays.assign(np.array([self._own_slot()]), [self.node], parameters, new=False)


def as_nodes(members: Any) -> Any:
    """Return agents or nodes as nodes. What is no list of them is left for the wiring to refuse."""
    if isinstance(members, str) or not isinstance(members, Iterable):
        return members
    return [member.node if isinstance(member, NetworkAgent) else member for member in members]
