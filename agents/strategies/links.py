"""Chance in who hears whom: each step has its own draw from the model's network."""

import numpy as np

from swaynet.engine.chance import Chance


class Links:
    """The base of `FailingLinks` and `Gossip`, which either model takes as ``links=``."""

    chance: Chance


class FailingLinks(Links):
    """Each link fails for a step with some probability, and its listener keeps that weight herself.

    Parameters
    ----------
    probability : float
    both_ways : bool
        Whether the two edges between a pair fail together, so that a symmetric network stays so.
    """

    def __init__(self, probability: float, both_ways: bool = True) -> None:
        if not 0 <= probability <= 1:
            raise ValueError(f"the probability of failure must be from 0 to 1; got {probability}")
        self.probability, self.both_ways = float(probability), bool(both_ways)
        level = np.array([min(int(self.probability * 2**64), 2**64 - 1)], np.uint64)
        self.chance = Chance(level, self.both_ways, gossips=False)

    def __repr__(self) -> str:
        return f"FailingLinks({self.probability!r}, both_ways={self.both_ways})"


class Gossip(Links):
    """Each hears one neighbour in a step, chosen by weight, who gets the weight of all the others.

    She keeps her self-loop, so on average the network is the given one.
    """

    def __init__(self) -> None:
        self.chance = Chance(np.zeros(1, np.uint64), both_ways=False, gossips=True)

    def __repr__(self) -> str:
        return "Gossip()"
