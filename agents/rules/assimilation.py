"""Biased assimilation, after Dandekar, Goel and Lee."""

from typing import Annotated, Any

from swaynet.agents.attributes import Between
from swaynet.agents.individual import Individual
from swaynet.agents.rules.base import OpinionRule
from swaynet.equations import compiled


class Assimilating(Individual):
    """She weighs the support for each side by how far she already leans to it."""

    assimilation: Annotated[float, Between(0)]

    @compiled
    def next_opinion(self) -> float:
        """Return the paper's update, with its opinions from 0 to 1 stretched to -1 and 1."""
        own, power = min(max((1 + self.opinion) / 2, 0.0), 1.0), self.assimilation
        inertia = pro = contra = 0.0
        for other in self.neighbors:
            weight = self.weight_of(other) * (other is not self)
            inertia += self.weight_of(other) - weight
            pro += weight * (1 + other.opinion) / 2
            contra += weight * (1 - other.opinion) / 2
        pro *= own if power == 1 else own**power
        contra *= 1 - own if power == 1 else (1 - own) ** power
        total = inertia + pro + contra
        return 2 * (inertia * own + pro) / total - 1 if total else self.opinion


class BiasedAssimilation(OpinionRule):
    """All at once, each takes a mean in which the side that she leans to counts for more.

    ``assimilation`` is the paper's bias b: at 0 this is DeGroot's model, and from 1 on two groups
    that mostly hear themselves polarise. A self-loop is the weight of her own opinion.
    """

    needs, refuses = ("bounds=(-1, 1)",), ("signed weights", "topics", "states")

    def __init__(self, assimilation: Any) -> None:
        super().__init__(Assimilating, assimilation=assimilation)
