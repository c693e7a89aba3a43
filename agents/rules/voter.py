"""The voter model."""

from typing import Any

from swaynet.agents.individual import Individual
from swaynet.agents.rules.base import OpinionRule, imitate
from swaynet.equations import compiled


class Copying(Individual):
    """She has no mind of her own, unless she is a zealot."""

    zealot: bool = False

    @compiled
    def next_opinion(self) -> float:
        """Return the opinion of a neighbour."""
        return self.opinion if self.zealot else self.pick_neighbor().opinion


class Voter(OpinionRule):
    """A random agent copies someone she hears, chosen by weight, unless she is a ``zealot``."""

    order = "random"
    refuses = ("signed weights",)
    expose = staticmethod(imitate)

    def __init__(self, zealot: Any = False) -> None:
        super().__init__(Copying, zealot=zealot)
