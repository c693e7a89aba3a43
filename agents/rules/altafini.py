"""Consensus with antagonistic ties, after Altafini."""

from typing import Annotated, Any

from swaynet.agents.attributes import Between
from swaynet.agents.individual import Individual
from swaynet.agents.rules.base import OpinionRule
from swaynet.equations import compiled


class Opposing(Individual):
    """She takes the opinions of friends as they are, and those of foes turned round."""

    rate: Annotated[float, Between(0, 1)] = 0.5

    @compiled
    def next_opinion(self) -> float:
        """Return a step toward what she hears."""
        return self.opinion + self.rate * (self.expectation - self.opinion)


class Altafini(OpinionRule):
    """All at once, each moves the share ``rate`` of the way to the signed mean of those she hears.

    A balanced network ends in two camps of opposite opinion, and any other at 0. With one rate
    for all, ``network.balance.limit(opinions)`` gives the end. At a rate of 1 it may cycle.
    """

    def __init__(self, rate: Any = 0.5) -> None:
        super().__init__(Opposing, rate=rate)
