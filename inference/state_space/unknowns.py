"""The vector of unknowns that the default fit works on.

Each agent has a block: her weights, then the five entries named below. Her subconscious bias ``s``
enters as the ``anchor = room * s``, where
``room = 1 - r - chi``: the dynamics are almost linear in the anchor, and every constraint of the
model becomes a linear one.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from swaynet.inference.state_space.observations import Array, Mask

Indices: TypeAlias = NDArray[np.intp]

# Positions counted from the end of an agent's weights. The last two are variances.
CONFIRMATION, NOVELTY, ANCHOR, PROCESS, OBSERVATION = range(5)
N_TRAITS = 5
LEAST_VARIANCE = 1e-11  # Of the process noise. Keeps the likelihood of noiseless data finite.


class System(NamedTuple):
    """One opinion model as the plain arrays that compiled loops take."""

    starts: Indices  # Agent i's edges are starts[i] to starts[i + 1].
    speakers: NDArray[np.uint32]
    weights: Array
    own: Array  # Her weight on herself.
    traits: Array  # By agent: r, chi, s, eps, eta.
    reach: Mask  # Agent by source.
    noise: Array  # By agent: the variances of process and observation noise.

    @staticmethod
    def build(weights: sparse.csr_array, *traits: Array, reach: Mask, noise: Array) -> "System":
        """Gather a weight matrix and the four arrays chi, s, eps and eta."""
        return System(
            weights.indptr.astype(np.intp),
            weights.indices.astype(np.uint32),
            np.array(weights.data, dtype=float),
            weights.diagonal(),
            np.column_stack([weights.sum(axis=1), *traits]),
            np.array(reach, order="C"),
            np.array(noise, order="C"),
        )


@dataclass(frozen=True)
class Unknowns:
    """Where each unknown lies in the vector, and what is taken as known.

    Attributes
    ----------
    listeners, speakers : ndarray of shape (n_edges,)
        The edges that may carry weight, sorted, with every agent's edge to herself.
    reach : ndarray of shape (n_agents, n_sources)
    noise_bound : ndarray of shape (n_agents,)
    fixed_noise : ndarray of shape (n_agents,)
        Where positive, the variance that both noises are held at.
    rounding : float
        The part of the observation variance that comes from rounding, and so is known.
    weak : ndarray of shape (n_edges,)
        The edges that the data do not support one by one, which shrink toward their own level.
    """

    listeners: Indices
    speakers: Indices
    reach: Mask
    noise_bound: Array
    fixed_noise: Array
    rounding: float
    weak: Mask | bool = False

    @property
    def n_agents(self) -> int:
        """The number of agents."""
        return len(self.reach)

    @property
    def size(self) -> int:
        """The number of unknowns."""
        return len(self.speakers) + N_TRAITS * self.n_agents

    @cached_property
    def starts(self) -> Indices:
        """The first edge of each agent, and then the number of edges."""
        return np.searchsorted(self.listeners, np.arange(self.n_agents + 1))

    @cached_property
    def blocks(self) -> Indices:
        """The first position of each agent's block, and then the size."""
        return self.starts + N_TRAITS * np.arange(self.n_agents + 1)

    @cached_property
    def weight_slots(self) -> Indices:
        """The position of each edge's weight."""
        return np.arange(len(self.speakers)) + N_TRAITS * self.listeners

    @cached_property
    def trait_slots(self) -> Indices:
        """The positions of the entries after the weights: trait by agent."""
        return self.blocks[1:] - N_TRAITS + np.arange(N_TRAITS)[:, None]

    @cached_property
    def noise_slots(self) -> Indices:
        """The positions of all process variances, and then of all observation variances."""
        return self.trait_slots[PROCESS:].ravel()

    @cached_property
    def social(self) -> Mask:
        """Whether each edge joins two different agents."""
        return self.listeners != self.speakers

    @cached_property
    def n_sources(self) -> Indices:
        """How many sources reach each agent."""
        return self.reach.sum(axis=1)

    @cached_property
    def free_noise(self) -> Array:
        """The slope of each agent's variances in the unknowns: 1, or 0 where they are held."""
        return 1.0 * (self.fixed_noise == 0)

    def keep(self, edges: Mask) -> "Unknowns":
        """Return the unknowns with only the chosen edges."""
        return replace(self, listeners=self.listeners[edges], speakers=self.speakers[edges])

    def pick(self, slots: Indices) -> sparse.csr_array:
        """Return the matrix whose rows read the given positions."""
        shape = (len(slots), self.size)
        return sparse.csr_array((np.ones(len(slots)), slots, np.arange(len(slots) + 1)), shape)

    @cached_property
    def totals(self) -> sparse.csr_array:
        """The matrix whose rows sum each agent's weights."""
        entries = (np.ones(len(self.speakers)), self.weight_slots, self.starts)
        return sparse.csr_array(entries, (self.n_agents, self.size))

    def room(self, vector: Array) -> Array:
        """Return ``1 - r - chi``, the weight left for the subconscious bias and the sources."""
        return 1 - self.noise_bound - self.totals @ vector

    def scales(self, vector: Array) -> Array:
        """Return the span that each unknown can move over: 1, or an agent's total noise."""
        scales = np.ones(self.size)
        scales[self.trait_slots[PROCESS:]] = (
            vector[self.trait_slots[PROCESS:]].sum(axis=0) + LEAST_VARIANCE + self.rounding
        )
        return scales

    def weights(self, vector: Array) -> sparse.csr_array:
        """Return the weight matrix, with an entry for every edge of the unknowns."""
        entries = (vector[self.weight_slots], self.speakers, self.starts)
        return sparse.csr_array(entries, (self.n_agents, self.n_agents))

    def system(self, vector: Array) -> System:
        """Return the model that ``vector`` stands for."""
        traits = vector[self.trait_slots]
        variances = traits[PROCESS:].T + np.array([LEAST_VARIANCE, self.rounding])
        return System.build(
            self.weights(vector),
            self.noise_bound,
            traits[ANCHOR] / self.room(vector),
            *(traits[:ANCHOR] * (self.n_sources > 0)),
            reach=self.reach,
            noise=np.where(self.fixed_noise[:, None] > 0, self.fixed_noise[:, None], variances),
        )

    def pack(self, weights: Array, traits: Array) -> Array:
        """Return the vector that holds the given weights and traits."""
        vector = np.empty(self.size)
        vector[self.weight_slots], vector[self.trait_slots] = weights, traits
        return vector
