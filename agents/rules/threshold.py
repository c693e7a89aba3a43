"""Global cascades, after Watts."""

from typing import Annotated, Any

from swaynet.agents.attributes import Between
from swaynet.agents.individual import Individual
from swaynet.agents.rules.base import OpinionRule, imitate
from swaynet.equations import compiled


class Joining(Individual):
    """She joins once enough of those she hears have, and never leaves."""

    opinion: Annotated[float, Between(-1, 1, gap=2)] = -1.0
    threshold: Annotated[float, Between(0)]
    zealot: bool = False

    @compiled
    def next_opinion(self) -> float:
        """Return +1 if she has joined."""
        share = (1 + self.expectation) / 2
        joins = share > 0 and share >= self.threshold - 1e-12 and not self.zealot
        return 1.0 if joins else self.opinion


class Threshold(OpinionRule):
    """All at once, each goes from -1 to +1 for good once enough of those she hears are there.

    That is someone, and at least the share ``threshold`` of her weights.
    """

    expose = staticmethod(imitate)
    refuses = ("signed weights", "topics", "states")

    def __init__(self, threshold: Any, zealot: Any = False) -> None:
        super().__init__(Joining, threshold=threshold, zealot=zealot)
