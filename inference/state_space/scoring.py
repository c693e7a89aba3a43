"""Maximising a penalised likelihood by Fisher scoring.

Each round replaces the likelihood by a quadratic, which takes one pass over the data, and then
finds the best point for that quadratic by an interior-point method. The quadratic is the
information, corrected by what the last steps showed of the true curvature. Near the optimum, each
round also updates the strengths of the shrinkage.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from swaynet.inference.state_space.causes import Causes
from swaynet.inference.state_space.curvature import Curvature
from swaynet.inference.state_space.inputs import Array
from swaynet.inference.state_space.shrinkage import Shrinkage
from swaynet.inference.state_space.unknowns import System, Unknowns

MEMORY = 8  # How many past steps correct the information.
MAX_ROUNDS, TRIAL_ROUNDS = 60, 30
MAX_NEWTON_STEPS = 20
# Slacks: enough to compare models by, and only enough to start another search from.
FAIR, ROUGH = 8.0, 100.0


class Expansion(NamedTuple):
    """Minus a log-likelihood, with its gradient and, if asked for, its information."""

    loss: float
    gradient: Array
    information: Curvature | None
    bias: Array | None = None  # What has been subtracted from the loss's own gradient.
    residuals: Array | None = None  # By step and agent; independent and standard if the model fits.


Likelihood: TypeAlias = Callable[[Unknowns, Array, bool], Expansion]


@dataclass(frozen=True)
class Optimum:
    """Where scoring stands; ``gap`` is the gain in log-likelihood that one more round promised."""

    shrinkage: Shrinkage
    vector: Array
    loss: float = np.inf
    n_effective: float = 0.0
    n_iter: int = 0
    gap: float = np.inf

    @property
    def unknowns(self) -> Unknowns:
        """The unknowns of ``vector``."""
        return self.shrinkage.unknowns

    @cached_property
    def system(self) -> System:
        """The model that ``vector`` stands for."""
        return self.unknowns.system(self.vector)

    @property
    def causes(self) -> Causes:
        """Its common causes."""
        return self.unknowns.causes(self.vector)

    def weights_on(self, edges: Unknowns) -> Array:
        """Return the signed weight on each edge of ``edges``, which is 0 where this has none."""
        return self.unknowns.weights(self.vector)[edges.listeners, edges.speakers]


def tolerance(unknowns: Unknowns) -> float:
    """Return the gain in log-likelihood that is not worth another round."""
    return 0.01 + 2e-4 * unknowns.size


def maximize(expand: Likelihood, start: Optimum, slack: float = 1.0) -> Optimum:
    """Return the optimum that scoring reaches from ``start``, which must be strictly feasible.

    It stops at ``slack`` times the `tolerance`, and with any slack gives up sooner.
    """
    unknowns, shrinkage, vector, gap = start.unknowns, start.shrinkage, start.vector, start.gap
    noise, enough = unknowns.noise_slots, tolerance(unknowns) * slack
    here = expand(unknowns, vector, True)
    information, variances, drift, pace = here.information, None, 0.0, 1.0
    secants: deque[tuple[Array, Array]] = deque(maxlen=MEMORY)
    for n_iter in range(1, (MAX_ROUNDS if slack == 1 else TRIAL_ROUNDS) + 1):
        model = information = here.information or information
        assert model is not None
        near = gap < unknowns.size or n_iter > 12
        if near and variances is not None:
            shrinkage = shrinkage.adapted(vector, variances, pace)
            pace *= 0.9
        for secant in secants:
            model = model.bent(*secant)
        if early := gap > 10 * unknowns.size and n_iter < 5:
            # While the means are far off, their misfit would pass for noise.
            model = model.plus(unknowns.pick(noise), 1e12 / vector[noise] ** 2)
        target, variances, n_effective = _solve(shrinkage, here.gradient, model, vector)
        step, penalty = target - vector, shrinkage.penalty(vector)
        length = float(step @ (model @ step))
        gap = penalty - shrinkage.penalty(target) - float(step @ here.gradient) - length / 2
        if gap < enough and near and not early and n_iter > 1:
            break
        # The quadratic holds only so far: no variance falls below a tenth, and no noise trebles.
        scales = unknowns.scales(vector)
        reach = step / scales
        reach[unknowns.cause_slots] = 0
        reach[unknowns.memory_slots] = 4 * np.abs(step / scales)[unknowns.memory_slots]
        step /= max(1, np.max(-step[noise] / vector[noise]) / 0.9, np.max(reach) / 2)
        # The information costs the most, so it is kept until the unknowns have moved a tenth.
        drift += np.quantile(np.abs(step) / scales, 0.98)
        stale = bool(drift > 0.1) or gap > 100 * unknowns.size
        drift *= not stale
        for _ in range(12):
            there = expand(unknowns, vector + step, stale)
            gain = here.loss + penalty - there.loss - shrinkage.penalty(vector + step)
            if here.bias is not None and there.bias is not None:
                gain += float((here.bias + there.bias) @ step) / 2
            if gain > -enough / 4:
                break
            step /= 2
            secants.clear()
        else:
            break
        secants.append((step, there.gradient - here.gradient))
        if gap > unknowns.size:
            secants.clear()
        vector, here = vector + step, there
    return Optimum(shrinkage, vector, here.loss, n_effective, start.n_iter + n_iter, gap)


def _solve(
    shrinkage: Shrinkage, slope: Array, information: Curvature, vector: Array
) -> tuple[Array, Array, float]:
    """Minimise a quadratic plus the penalty by primal-dual Newton steps.

    Returns the minimum, the variances that `Shrinkage.adapted` needs, and the effective number
    of parameters.
    """
    unknowns = shrinkage.unknowns
    owners = np.repeat(np.arange(unknowns.n_agents), np.diff(unknowns.blocks))
    owners = np.append(owners, np.full(2 * unknowns.n_causes, unknowns.n_agents))
    owners[unknowns.noise_slots] = unknowns.n_agents
    ideal = shrinkage.pull + shrinkage.push
    force = ideal  # Each part times its Lagrange multiplier, which at the minimum is the ideal.
    for _ in range(MAX_NEWTON_STEPS):
        parts = shrinkage.parts(vector)
        rows, slopes, weights = shrinkage.linearize(vector, force)
        curvature = information.plus(rows, weights)
        total = slope + shrinkage.tilt + (slopes @ rows)[: unknowns.size]
        direction = -curvature.solve(total)
        if -total @ direction < tolerance(unknowns) / 2:
            break

        # Each agent stops short of her own boundary, without holding up the others.
        change = shrinkage.matrix @ direction / parts
        limits = np.zeros(unknowns.n_agents + 1)
        np.maximum.at(limits, shrinkage.owner, -change / 0.9)
        penalty = shrinkage.penalty(vector)
        for halvings in range(30):
            step = direction / np.maximum(limits, 2**halvings)[owners]
            bend = information @ step
            if step @ (slope + bend / 2) + shrinkage.penalty(vector + step) < penalty:
                break
        else:
            break
        vector, slope = vector + step, slope + bend
        multipliers = np.maximum(ideal - force * change, 0.1 * force) / parts
        force = np.maximum(multipliers * shrinkage.parts(vector), ideal)
    variances = curvature.covariances(rows)
    return vector, variances, rows.shape[1] - weights @ variances
