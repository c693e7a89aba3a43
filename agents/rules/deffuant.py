"""Bounded confidence in pairs, after Deffuant and others, with Sîrbu's algorithmic bias."""

from typing import Annotated, Any

from swaynet.agents.attributes import Between
from swaynet.agents.individual import Individual
from swaynet.agents.rules.base import OpinionRule
from swaynet.equations import compiled

_NEAREST = 2e-4  # Algorithmic bias treats nearer opinions as this far apart: 1e-4 of the range.


class Compromising(Individual):
    """She meets one neighbour, and each moves toward the other if they are close."""

    confidence: Annotated[float, Between(0)]
    convergence: Annotated[float, Between(0, 1)] = 0.5
    algorithmic_bias: Annotated[float, Between(0, 50)] = 0.0

    @compiled
    def next_opinion(self) -> float:
        """Return her side of the compromise, and sway the other to his."""
        other = self._pick_alike() if self.algorithmic_bias else self._pick_other()
        if other is not self and other.hears(self):
            other.sway(other._toward(self))
        return self._toward(other)

    def _toward(self, other: Individual) -> float:
        gap = other.opinion - self.opinion
        return self.opinion + self.convergence * gap * (abs(gap) < self.confidence)

    def _pick_other(self) -> Any:
        other = self.pick_neighbor()
        if other is self:
            for another in self.pick_others(1):
                return another
        return other

    def _pick_alike(self) -> Any:
        """Fractional powers are slow, so the bias's whole part proposes, and the rest rejects."""
        whole = int(self.algorithmic_bias)
        while True:
            chosen, total, most = self, 0.0, 0.0
            for other in self.neighbors:
                likeness = self._likeness(other)
                chance = self.weight_of(other) * (other is not self)
                for _ in range(whole):
                    chance *= likeness
                total, most = total + chance, max(most, likeness)
                chosen = other if self.rng.random() * total < chance else chosen
            if chosen is self:
                return self
            ratio, draw = self._likeness(chosen) / most, self.rng.random()
            if draw < ratio or draw < ratio ** (self.algorithmic_bias - whole):
                return chosen

    def _likeness(self, other: Individual) -> float:
        return (other is not self) * _NEAREST / max(abs(other.opinion - self.opinion), _NEAREST)


class Deffuant(OpinionRule):
    """A random agent meets someone she hears; if they are close, they move closer.

    The other moves only if he hears her too.

    Parameters
    ----------
    confidence : float or one per agent
        She moves if the gap is below this. Opinions span 2, so d in work on [0, 1] is 2 d here.
    convergence : float or one per agent
        The share of the gap that she closes.
    algorithmic_bias : float or one per agent
        She meets others in proportion to their weight times ``gap ** -algorithmic_bias``.
    """

    order = "random"
    refuses = ("signed weights", "topics", "states")

    def __init__(self, confidence: Any, convergence: Any = 0.5, algorithmic_bias: Any = 0) -> None:
        super().__init__(
            Compromising,
            confidence=confidence,
            convergence=convergence,
            algorithmic_bias=algorithmic_bias,
        )
