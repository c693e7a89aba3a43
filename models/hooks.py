"""Keeping track of the agents who override a hook."""

from random import Random
from typing import Any

import mesa
import numpy as np
from mesa.agent import AgentSet

from swaynet.agents import Individual, Learner
from swaynet.agents.parameters import Slots

_OWNERS = {
    "step": mesa.Agent,
    "next_opinion": Individual,
    "share": Learner,
    "next_log_belief": Learner,
}


class Hooks:
    """The agents of one model who override each hook.

    Attributes
    ----------
    agents : dict
        From each hook that somebody overrides to those who do, as the keys of a dict.
    version : int
        Grows when they change.
    """

    def __init__(self, random: Random) -> None:
        self.agents: dict[str, dict[Any, None]] = {}
        self.version = 0
        self._random = random
        self._overridden: dict[type, list[str]] = {}
        self._sets: dict[str, tuple[AgentSet, Slots]] = {}

    def register(self, agent: mesa.Agent) -> None:
        """Note the hooks of a new agent."""
        cls = type(agent)
        if (hooks := self._overridden.get(cls)) is None:
            hooks = [
                hook
                for hook, owner in _OWNERS.items()
                if issubclass(cls, owner) and getattr(cls, hook) is not getattr(owner, hook)
            ]
            self._overridden[cls] = hooks
        for hook in hooks:
            self.agents.setdefault(hook, {})[agent] = None
            self._changed(hook)

    def deregister(self, agent: mesa.Agent) -> None:
        """Forget an agent."""
        for hook in self._overridden[type(agent)]:
            del self.agents[hook][agent]
            if not self.agents[hook]:
                del self.agents[hook]
            self._changed(hook)

    def __getitem__(self, hook: str) -> tuple[AgentSet, Slots]:
        """Return the agents who override a hook, and their slots (-1 for those without a node)."""
        if hook not in self._sets:
            agents = self.agents.get(hook, {})
            slots = np.array([getattr(agent, "_slot", -1) for agent in agents], dtype=np.intp)
            self._sets[hook] = AgentSet(agents, self._random), slots
        return self._sets[hook]

    def step(self) -> None:
        """Call the ``step`` hooks, except of agents whom an earlier one removes."""
        if active := self.agents.get("step"):
            self["step"][0].do(lambda agent: agent in active and agent.step())

    def refuse(self, what: str, among: np.ndarray | None = None) -> None:
        """Raise if an agent overrides a hook; ``among`` marks the slots that matter."""
        for hook in self.agents:
            for agent, slot in zip(*self[hook], strict=True):
                if among is None or (slot >= 0 and among[slot]):
                    raise ValueError(f"{what} would depend on {agent!r}, who overrides {hook}()")

    def _changed(self, hook: str) -> None:
        self._sets.pop(hook, None)
        self.version += 1
