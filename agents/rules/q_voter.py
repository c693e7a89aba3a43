"""The q-voter model of Castellano, Muñoz and Pastor-Satorras."""

from typing import Annotated, Any

from swaynet.agents.attributes import Between
from swaynet.agents.individual import Individual
from swaynet.agents.rules.base import OpinionRule, imitate
from swaynet.equations import compiled


class Conforming(Individual):
    """She follows a panel of neighbours, if it is of one mind."""

    opinion: Annotated[float, Between(-1, 1, gap=2)] = 1.0
    q: Annotated[int, Between(1)]
    flip: Annotated[float, Between(0, 1)] = 0.0
    zealot: bool = False

    @compiled
    def next_opinion(self) -> float:
        """Return the panel's opinion, or else her own, which may flip."""
        if self.zealot or not self.neighbors:
            return self.opinion
        votes = 0.0
        for _ in range(self.q):
            votes += self.pick_neighbor().opinion
        own = -self.opinion if self.flip and self.rng.random() < self.flip else self.opinion
        return votes / self.q if abs(votes) == self.q else own


class QVoter(OpinionRule):
    """A random agent asks ``q`` of those she hears, with repeats, and follows them if all agree.

    Otherwise she changes side with probability ``flip``. Opinions are -1 or +1.
    """

    order = "random"
    refuses = ("signed weights", "topics", "states")
    expose = staticmethod(imitate)

    def __init__(self, q: Any, flip: Any = 0, zealot: Any = False) -> None:
        super().__init__(Conforming, q=q, flip=flip, zealot=zealot)
