"""Equation (1) of Mao, Hovakimyan and Abdelzaher, one individual at a time.

A model takes it this way if its agents take turns or rewire. Otherwise it takes a sparse product.
"""

import numpy as np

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
            total += abs(self.weight_of(other))
        for source in self.sources:
            weight = self.attention_to(source)
            attention, pull = attention + weight, pull + weight * source.opinion
        return next_opinion(heard, total, self.subconscious_bias, self.noise_bound, attention, pull)


class Reasoning(Individual):
    """The same with topics. What she hears passes through her logic, after Parsegov and others."""

    logic: np.ndarray

    @compiled
    def next_opinion(self) -> np.ndarray:  # type: ignore[override]
        """Return the mixture on each topic."""
        n_topics, total = len(self.logic), 0.0
        heard, attention, pull, out = np.zeros((4, n_topics))
        for other in self.neighbors:
            for k in range(n_topics):
                heard[k] += self.weight_of(other) * other.opinion[k]  # type: ignore[index]
            total += abs(self.weight_of(other))
        for source in self.sources:
            weights = self.attention_to(source)
            attention, pull = attention + weights, pull + weights * source.opinion
        for k in range(n_topics):
            mixed = 0.0
            for j in range(n_topics):
                mixed += self.logic[k, j] * heard[j]
            own = self.subconscious_bias[k]  # type: ignore[index]
            out[k] = next_opinion(mixed, total, own, self.noise_bound, attention[k], pull[k])
        return out
