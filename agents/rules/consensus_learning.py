"""Non-Bayesian social learning, after Jadbabaie, Molavi, Sandroni and Tahbaz-Salehi."""

import numpy as np

from swaynet.agents.learner import Learner
from swaynet.equations import compiled


class ConsensusLearner(Learner):
    """She averages her belief after her signal with her neighbours' beliefs before theirs.

    Her own has her self-loop's weight or, lacking one, the mean of her weights.
    """

    @compiled
    def next_log_belief(self) -> np.ndarray:
        """Return the logarithm of that arithmetic mean."""
        own = self.weight_of(self) or sum(self.weights.values()) / max(len(self.neighbors), 1)
        mixture = self.log_shared + np.log(own or 1.0)
        for other in self.neighbors:
            if other is not self:
                heard, log_weight = other.log_belief, np.log(self.weight_of(other))
                for h in range(len(mixture)):
                    mixture[h] = np.logaddexp(mixture[h], heard[h] + log_weight)
        return mixture
