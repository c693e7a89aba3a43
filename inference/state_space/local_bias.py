"""Removing the bias of the local likelihood.

Leaving out covariances gives the gradient a mean that is not zero at the truth, most of all where
many agents follow one. That mean is measured on a panel simulated from the present estimate, with
the real sources and gaps, and subtracted. The corrected equations hold at the truth on average, so
their error shrinks with more data. The simulated forecasts are scored against the true expected
opinions rather than their noisy observations, which removes most of the simulation's own noise.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from swaynet.inference.state_space.inputs import Array, Observations
from swaynet.inference.state_space.local_filter import ERROR, loss_gradient, run_filter
from swaynet.inference.state_space.scoring import Expansion, Likelihood
from swaynet.inference.state_space.transition import simulate
from swaynet.inference.state_space.unknowns import System, Unknowns

SHORTEST_PANEL = 500  # Over fewer rows, the bias is smaller than the error of sampling.


class Imitation:
    """Panels with the sources and gaps of a real one, always from the same random draws."""

    def __init__(self, panel: Observations, rng: Any):
        rng = np.random.default_rng(rng)
        self.panel, self.firsts = panel, np.append(True, ~panel.linked[:-1])
        self.shocks = rng.uniform(-(3**0.5), 3**0.5, panel.opinions.shape) * ~self.firsts[:, None]
        self.blurs = rng.standard_normal(self.shocks.shape) + 0 * panel.opinions  # NaN if unseen.
        first_rows = panel.opinions[self.firsts]
        self.starts = np.clip(np.where(np.isnan(first_rows), panel.means, first_rows), -1, 1)

    def of(self, system: System) -> Observations:
        """Return the panel that ``system`` gives, without common causes or drifts."""
        process, observation = np.sqrt(system.noise.T)
        path = process * self.shocks
        path[self.firsts] = self.starts
        simulate(system, self.panel.sources, path[None], self.panel.linked)
        return replace(self.panel, opinions=path + observation * self.blurs)

    def corrected(self, likelihood: Likelihood) -> Likelihood:
        """Return a local likelihood with the bias taken out of its gradient.

        Common causes take up the largest of the covariances themselves. Beside them the same
        correction would count twice, so none is made.
        """

        def expand(unknowns: Unknowns, vector: Array, informed: bool) -> Expansion:
            if unknowns.n_causes:
                return likelihood(unknowns, vector, informed)
            mean, found = self._bias(unknowns, vector), likelihood(unknowns, vector, informed)
            return found._replace(gradient=found.gradient - mean, bias=mean)

        return likelihood if len(self.shocks) < SHORTEST_PANEL else expand

    def _bias(self, unknowns: Unknowns, vector: Array) -> Array:
        system = unknowns.system(vector)._replace(drift=np.zeros(unknowns.n_agents))
        process, observation = np.sqrt(system.noise.T)
        _, track = run_filter(system, self.of(system))
        misses = track[:, ERROR] - process * self.shocks - observation * np.nan_to_num(self.blurs)
        bias = loss_gradient(self.panel, unknowns, system, track, misses, system.noise.sum(axis=1))
        bias[unknowns.drift_slots] = 0
        return bias
