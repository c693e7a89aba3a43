"""United we stand, after Sznajd-Weron and Sznajd, as Stauffer and others put it on networks."""

from typing import Any

from swaynet.agents.individual import Individual
from swaynet.agents.rules.base import OpinionRule, imitate
from swaynet.equations import compiled


class Persuading(Individual):
    """If she agrees with a neighbour, the two win over all who are in touch with either."""

    zealot: bool = False

    @compiled
    def next_opinion(self) -> float:
        """Keep her opinion, and sway the others to it."""
        for partner in self.pick_others(1):
            if partner.opinion == self.opinion:
                self._persuade(self)
                self._persuade(partner)
        return self.opinion

    def _persuade(self, speaker: Any) -> None:
        for other in speaker.neighbors:
            if other.opinion != self.opinion and other.hears(speaker) and not other.zealot:
                other.sway(self.opinion)


class Sznajd(OpinionRule):
    """A random agent meets someone she hears; if they agree, all their neighbours follow.

    Those are the agents who both hear one of the pair and are heard by her.
    """

    order = "random"
    expose = staticmethod(imitate)
    refuses = ("signed weights", "topics")

    def __init__(self, zealot: Any = False) -> None:
        super().__init__(Persuading, zealot=zealot)
