"""Bounded confidence, after Hegselmann and Krause."""

from typing import Annotated, Any

from swaynet.agents.attributes import Between
from swaynet.agents.individual import Individual
from swaynet.agents.rules.base import OpinionRule
from swaynet.equations import compiled


class Averaging(Individual):
    """She heeds only opinions that are near her own."""

    confidence: Annotated[float, Between(0)]

    @compiled
    def next_opinion(self) -> float:
        """Return the weighted mean of those near her."""
        shift = trusted = total = 0.0
        hears_herself = False
        for other in self.neighbors:
            gap = other.opinion - self.opinion
            heeded = self.weight_of(other) * (abs(gap) <= self.confidence)
            shift, trusted = shift + heeded * gap, trusted + heeded
            total += self.weight_of(other)
            hears_herself |= other is self
        if not hears_herself:
            trusted += total / len(self.neighbors) if total else 1.0
        return self.opinion + shift / trusted


class HegselmannKrause(OpinionRule):
    """All at once, each takes the weighted mean of the opinions within ``confidence`` of hers.

    Her own always counts: with her self-loop's weight or, lacking one, the mean of her weights.
    Opinions span 2, so a confidence of d in work on [0, 1] is 2 d here.
    """

    refuses = ("signed weights", "topics", "states")

    def __init__(self, confidence: Any) -> None:
        super().__init__(Averaging, confidence=confidence)
