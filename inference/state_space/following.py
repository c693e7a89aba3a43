"""Following opinions and common causes through a panel, under a model that is already fitted."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from swaynet.inference.state_space.cause_filter import Course
from swaynet.inference.state_space.causes import Causes, Dynamics
from swaynet.inference.state_space.inputs import Array, Observations
from swaynet.inference.state_space.local_filter import DRIFT, MEAN, PRECISION, run_filter
from swaynet.inference.state_space.local_likelihood import follow_causes
from swaynet.inference.state_space.transition import simulate
from swaynet.inference.state_space.unknowns import System

ECHOES = 20


class Following(NamedTuple):
    """The local filter's record, and the course of the causes.

    Attributes
    ----------
    pushes : ndarray of agent by the causes' state
        The loadings on opinions.
    common, opinions : ndarray of step by agent
        The causes' part in her error, and her filtered opinion with that part in it.
    """

    track: Array
    course: Course
    pushes: Array
    common: Array
    opinions: Array
    dynamics: Dynamics

    def ahead(self, system: System, row: int, sources: Array) -> Array:
        """Return the opinions expected after ``row``, one step for each row of ``sources``."""
        path, state = np.empty((len(sources) + 1, len(self.pushes))), self.course.filtered[row]
        path[0] = np.clip(self.opinions[row], -1, 1)
        for k, pushed in enumerate(path[1:]):
            state = self.dynamics.transition @ state
            pushed[:] = self.pushes @ state + system.drift_memory**k * self.track[row, DRIFT]
        simulate(system, sources, path[None])
        return np.clip(path[1:], -1, 1)


def follow(
    system: System, panel: Observations, causes: Causes, on_errors: bool = False
) -> Following:
    """Filter a panel, given the causes' loadings on opinions, or else ``on_errors``.

    The two differ by an echo: what earlier pushes left in an opinion without the filter seeing it.
    """
    _, track = run_filter(system, panel)
    precisions, loadings, n = track[:, PRECISION], causes.loadings, len(panel.agents)
    kept = np.where(precisions > 0, system.noise[:, 1] * precisions, 1)
    weights = sparse.csr_array((system.weights, system.speakers, system.starts), (n, n))
    dynamics = Dynamics.of(causes.memory, causes.lags)
    forward, backward = weights * kept.mean(axis=0), dynamics.backward
    pushes = loadings - forward @ loadings @ backward if on_errors else loadings
    for _ in range(0 if on_errors else ECHOES):
        loadings = pushes + forward @ loadings @ backward
    course = follow_causes(panel, track, causes._replace(loadings=loadings))
    common = course.filtered @ loadings.T
    return Following(track, course, pushes, common, track[:, MEAN] + kept * common, dynamics)
