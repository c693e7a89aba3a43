"""Removing the bias of the local likelihood.

Leaving out covariances gives the gradient a mean that is not zero at the truth, most of all where
many agents follow one. That mean is measured on a panel simulated from the present estimate, with
the real sources and gaps, and subtracted. The corrected equations hold at the truth on average, so
their error shrinks with more data. The simulated forecasts are scored against the true expected
opinions rather than their noisy observations, which removes most of the simulation's own noise.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from swaynet.inference.state_space.local_filter import (
    ERROR,
    expand_locally,
    loss_gradient,
    run_filter,
)
from swaynet.inference.state_space.observations import Array, Observations
from swaynet.inference.state_space.scoring import Expansion, Likelihood
from swaynet.inference.state_space.transition import simulate
from swaynet.inference.state_space.unknowns import Unknowns

SHORTEST_PANEL = 500  # Over fewer rows, the bias is smaller than the error of sampling.


def corrected_likelihood(panel: Observations, rng: Any) -> Likelihood:
    """Return `expand_locally` with its gradient corrected, always by the same random draws."""
    if len(panel.opinions) < SHORTEST_PANEL:
        return partial(expand_locally, panel)
    rng = np.random.default_rng(rng)
    shocks = rng.uniform(-(3**0.5), 3**0.5, panel.opinions.shape)
    blurs = rng.standard_normal(shocks.shape) + 0 * panel.opinions  # NaN where nothing was seen.
    firsts = np.append(True, ~panel.linked[:-1])
    shocks[firsts] = 0
    starts = np.clip(np.nan_to_num(panel.opinions[firsts]), -1, 1)

    def bias(unknowns: Unknowns, vector: Array) -> Array:
        system = unknowns.system(vector)
        process, observation = np.sqrt(system.noise.T)
        path = process * shocks
        path[firsts] = starts
        simulate(system, panel.sources, path[None], panel.linked)
        path += observation * blurs
        _, track = run_filter(system, replace(panel, opinions=path))
        misses = track[:, ERROR] - process * shocks - observation * np.nan_to_num(blurs)
        return loss_gradient(panel, unknowns, system, track, misses, system.noise.sum(axis=1))

    def expand(unknowns: Unknowns, vector: Array, informed: bool) -> Expansion:
        mean = bias(unknowns, vector)
        found = expand_locally(panel, unknowns, vector, informed)
        return found._replace(gradient=found.gradient - mean, bias=mean)

    return expand
