"""The dissemination of culture, after Axelrod."""

from typing import Any

from swaynet.agents.individual import Individual
from swaynet.agents.rules.base import OpinionRule, imitate
from swaynet.equations import compiled


class Borrowing(Individual):
    """The more traits she shares with a neighbour, the likelier she takes over another."""

    @compiled
    def next_opinion(self) -> Any:
        """Return her culture, perhaps with one more of his traits."""
        own: Any = self.opinion
        other = self.pick_neighbor().opinion
        n_shared = 0
        for k in range(len(own)):
            n_shared += own[k] == other[k]
        if n_shared == len(own) or self.rng.random() * len(own) >= n_shared:
            return own
        new, k = own.copy(), self.rng.choice(len(own))
        while own[k] == other[k]:
            k = self.rng.choice(len(own))
        new[k] = other[k]
        return new


class Axelrod(OpinionRule):
    """A random agent meets someone she hears, and copies a trait with the chance that they agree.

    The model's ``topics`` are the cultural features, and its ``states`` the traits of each.
    """

    order = "random"
    expose = staticmethod(imitate)
    needs, refuses = ("topics",), ("signed weights",)

    def __init__(self) -> None:
        super().__init__(Borrowing)
