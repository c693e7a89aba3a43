"""The majority rule of Galam."""

from typing import Annotated, Any

import numpy as np

from swaynet.agents.attributes import Between
from swaynet.agents.individual import Individual
from swaynet.agents.rules.base import OpinionRule, imitate
from swaynet.equations import compiled


class Gathering(Individual):
    """She gathers a group, which takes a vote."""

    opinion: Annotated[float, Between(-1, 1, gap=2)] = 1.0
    group_size: Annotated[int, Between(1)] = 3
    tie: Annotated[int, Between(-1, 1)] = 0
    zealot: bool = False

    @compiled
    def next_opinion(self) -> float:
        """Return the opinion that wins, and sway the others to it."""
        group, votes = self.pick_others(self.group_size - 1), self.opinion
        for other in group:
            votes += other.opinion
        winner = np.sign(votes) if votes else self.tie
        for other in group:
            if winner and other.hears(self) and not other.zealot:
                other.sway(winner)
        return winner if winner and not self.zealot else self.opinion


class MajorityRule(OpinionRule):
    """A random agent gathers a group from those she hears, and it adopts its majority's opinion.

    Members who do not hear her have a vote, but keep their opinion. Opinions are -1 or +1.

    Parameters
    ----------
    group_size : int or one per agent
        Counting herself. The others are distinct, and chosen by weight.
    tie : -1, 0 or +1
        The opinion that wins a tie; at 0, a tie changes nothing.
    zealot : bool or one per agent
    """

    order = "random"
    refuses = ("signed weights", "topics", "states")
    expose = staticmethod(imitate)

    def __init__(self, group_size: Any = 3, tie: Any = 0, zealot: Any = False) -> None:
        super().__init__(Gathering, group_size=group_size, tie=tie, zealot=zealot)
