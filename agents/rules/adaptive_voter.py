"""The coevolution of networks and opinions, after Holme and Newman."""

from typing import Annotated, Any

from swaynet.agents.attributes import Between
from swaynet.agents.individual import Individual
from swaynet.agents.rules.base import OpinionRule, imitate
from swaynet.equations import compiled


class Sorting(Individual):
    """She either copies a neighbour, or leaves him for someone who thinks as she does."""

    rewiring: Annotated[float, Between(0, 1)]
    zealot: bool = False

    @compiled
    def next_opinion(self) -> float:
        """Return her opinion, unless she takes his."""
        other = self.pick_neighbor()
        if self.rng.random() >= self.rewiring:
            return self.opinion if self.zealot else other.opinion
        new = self.pick_like_minded()
        if other is not self and new is not self and not self.hears(new):
            weight, back = self.weight_of(other), other.weight_of(self)
            self.unfollow(other)
            self.follow(new, weight)
            if back and not new.hears(self):
                other.unfollow(self)
                new.follow(self, back)
        return self.opinion


class AdaptiveVoter(OpinionRule):
    """A random agent copies a neighbour or, with probability ``rewiring``, moves their tie.

    It goes to someone of her own opinion, both ways if it went both ways. Unlike in the paper,
    a tie that would double another stays. For many opinions, give the model ``states``.
    """

    order = "random"
    refuses = ("signed weights", "topics")
    expose = staticmethod(imitate)

    def __init__(self, rewiring: Any, zealot: Any = False) -> None:
        super().__init__(Sorting, rewiring=rewiring, zealot=zealot)
