"""Equation (1) of Mao, Hovakimyan and Abdelzaher, one individual at a time.

A model takes it this way if its agents take turns or rewire. Otherwise it takes a sparse product.
"""

from swaynet.agents.individual import Individual
from swaynet.equations import compiled, next_opinion


class Biased(Individual):
    """She mixes her neighbours, her sources and her subconscious bias. The model adds the noise."""

    @compiled
    def next_opinion(self) -> float:
        """Return the mixture."""
        heard = total = attention = pull = 0.0
        for other in self.neighbors:
            heard += self.weight_of(other) * other.opinion
            total += self.weight_of(other)
        for source in self.sources:
            weight = self.attention_to(source)
            attention, pull = attention + weight, pull + weight * source.opinion
        return next_opinion(heard, total, self.subconscious_bias, self.noise_bound, attention, pull)
