"""The model's constraints, and the shrinkage that keeps a fit inside them.

Each constraint says that a *part*, linear in the unknowns, is positive: a weight, a bias, the
weight left unused, ``room * (1 + s)`` and ``room * (1 - s)``, a noise factor. The parts of one
group are taken as draws from a gamma distribution around the group's level. That gives the penalty
``strength * (ratio - 1 - log(ratio))`` on each part's ratio to the level. It pulls agents toward
each other and is a barrier at zero, but leaves the level to the likelihood. Each group's strength
maximises the marginal likelihood, by the fixed point of Fellner and Schall.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import digamma

from swaynet.inference.opinions.curvature import scale_rows
from swaynet.inference.opinions.layout import Indices, Layout
from swaynet.inference.opinions.panel import Array

# The pools have their own mean as level. The two sides of a subconscious bias have the room as
# theirs, the idle biases of someone whom no source reaches have 1, and own weights have none.
WEIGHTS, CONFIRMATIONS, NOVELTIES, UNUSED, PROCESSES, OBSERVATIONS, SIDES, IDLE, OWN = range(9)
N_POOLS = SIDES

# The data cannot tell well which of the two noises differs between agents, so both get one strength.
STRENGTHS = ("weights", "confirmation", "novelty", "resistance", "noise", "subconscious_bias")
STRENGTH_OF_GROUP = np.array([0, 1, 2, 3, 4, 4, 5, 6, 7])
NOISE = STRENGTHS.index("noise")

# What a strength stays near when the data say nothing: a flat or exponential distribution, and
# one noise level for everyone.
DEFAULT_STRENGTHS = np.array([1.0, 1.0, 1.0, 1.0, 1000.0, 1.0])
BARRIER = 0.5  # Keeps each level, and each own weight, just off zero.


@dataclass(frozen=True)
class Shrinkage:
    """The parts ``matrix @ vector + offset`` of a layout, and the group of each."""

    layout: Layout
    matrix: sparse.csr_array
    offset: Array
    group: Indices
    owner: Indices  # The agent whom a part belongs to; the noise counts as one more.
    barrier: Array
    levels: sparse.csr_array  # With a row of room's slopes for each side, and else pool indicators.

    @staticmethod
    def of(layout: Layout) -> "Shrinkage":
        """Gather the constraints of ``layout``."""
        agents, capacity = np.arange(layout.n_agents), 1 - layout.noise_bound
        eps, eta, anchor, process, observation = map(layout.pick, layout.trait_slots)
        reached = layout.n_sources > 0
        unused = -layout.totals - scale_rows(eps + eta, 2.0 * layout.n_sources)
        kinds = np.where(layout.social, WEIGHTS, OWN)
        pieces = [
            (anchor - layout.totals, capacity, SIDES, agents),
            (-anchor - layout.totals, capacity, SIDES, agents),
            (layout.pick(layout.weight_slots), 0, kinds, layout.listeners),
            (eps, 0, np.where(reached, CONFIRMATIONS, IDLE), agents),
            (eta, 0, np.where(reached, NOVELTIES, IDLE), agents),
            (unused, capacity, UNUSED, agents),
            (process, 0, PROCESSES, layout.n_agents),
            (observation, 0, OBSERVATIONS, layout.n_agents),
        ]
        offset, group, owner = (
            np.concatenate([np.broadcast_to(piece[k], piece[0].shape[0]) for piece in pieces])
            for k in (1, 2, 3)
        )
        pooled = group < N_POOLS
        barrier = BARRIER * (pooled / np.bincount(group)[group] + (group == OWN))
        rooms = sparse.vstack([-layout.totals] * 2, format="csr")
        rooms.resize(len(group), layout.size)
        pools = sparse.csr_array(1.0 * (group[:, None] == np.arange(N_POOLS)))
        levels = sparse.hstack([rooms, pools], format="csr")
        levels.eliminate_zeros()
        matrix = sparse.vstack([piece[0] for piece in pieces], format="csr")
        return Shrinkage(layout, matrix, offset, group, owner, barrier, levels)

    def parts(self, vector: Array) -> Array:
        """Return the quantities that must be positive."""
        return self.matrix @ vector + self.offset

    def penalty(self, vector: Array, strengths: Array) -> float:
        """Return minus the log density of ``vector``, up to terms in ``strengths`` alone."""
        parts = self.parts(vector)
        if parts.min() <= 0:
            return np.inf
        ratio = parts / self._level(vector, parts)
        return self.spread(strengths) @ (ratio - 1 - np.log(ratio)) - self.barrier @ np.log(parts)

    def spread(self, strengths: Array) -> Array:
        """Return the strength that acts on each part."""
        return np.append(strengths, [1.0, 0.0])[STRENGTH_OF_GROUP[self.group]]

    def linearise(self, vector: Array) -> tuple[Array, sparse.csr_array]:
        """Return each part's ratio to its level, and the rows that the penalty's slopes act on.

        The rows are the derivatives of the log ratios, of the log parts, and of the pools' log
        levels, which have columns of their own after those of ``vector``.
        """
        parts = self.parts(vector)
        level = self._level(vector, parts)
        absolute = scale_rows(self.matrix, 1 / parts)
        absolute.resize(self.levels.shape)
        relative = absolute - scale_rows(self.levels, np.where(self.group < N_POOLS, 1, 1 / level))
        pools = sparse.eye_array(N_POOLS, absolute.shape[1], k=self.layout.size, format="csr")
        return parts / level, sparse.vstack([relative, absolute, pools], format="csr")

    def slopes(self, strengths: Array, ratio: Array) -> Array:
        """Return the penalty's first derivative along each row of `linearise`."""
        by_ratio = self.spread(strengths) * (ratio - 1)
        return np.concatenate([by_ratio, -self.barrier, np.zeros(N_POOLS)])

    def stiffness(self, strengths: Array, ratio: Array, force: Array) -> Array:
        """Return its second derivative along each, raised where needed to make it convex."""
        by_ratio = self.spread(strengths) * ratio
        by_part = np.maximum(force - by_ratio, self.barrier)
        return np.concatenate([by_ratio, by_part, np.full(N_POOLS, 1e-9)])

    def reweigh(self, strengths: Array, ratio: Array, variances: Array) -> Array:
        """Return better strengths, from the posterior variances of the rows of `linearise`."""
        acting = self.spread(strengths)
        # The share of each part's precision that the penalty supplies; two sides make one bias.
        share, sides = acting * variances[: len(ratio)], self.group == SIDES
        share[sides] = np.tile(share[sides].reshape(2, -1).sum(axis=0), 2)
        chosen = self.group < IDLE
        acting, share = acting[chosen], np.clip(share[chosen], 1e-12, 1)
        learned = acting * (_log_gap(acting) - _log_gap(acting / share)) / (1 + sides[chosen])
        scatter = (ratio - 1 - np.log(ratio))[chosen]
        kinds = STRENGTH_OF_GROUP[self.group[chosen]]
        learned, scatter = (np.bincount(kinds, x) for x in (learned, scatter))
        better = (learned + 1) / (scatter + 1 / DEFAULT_STRENGTHS)
        return np.clip(better, strengths / 3, strengths * 3)

    def _level(self, vector: Array, parts: Array) -> Array:
        means = np.bincount(self.group, parts) / np.maximum(np.bincount(self.group), 1)
        means[N_POOLS:] = 1
        level = means[self.group]
        level[self.group == SIDES] = np.tile(self.layout.room(vector), 2)
        return level


def _log_gap(shape: Array) -> Array:
    """Return the log of the mean minus the mean of the log, for a gamma distribution."""
    return np.log(shape) - digamma(shape)
