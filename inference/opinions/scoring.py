"""Maximising a penalised likelihood by Fisher scoring.

Each round replaces the likelihood by a quadratic, which takes one pass over the data, and then
finds the best point and the best shrinkage for that quadratic by an interior-point method.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from swaynet.inference.opinions.curvature import Curvature
from swaynet.inference.opinions.layout import Layout
from swaynet.inference.opinions.panel import Array
from swaynet.inference.opinions.shrinkage import Shrinkage

TOLERANCE = 0.02  # The gain in log-likelihood that is not worth another round.
MAX_ROUNDS = 100
ADAPTIVE_ROUNDS = 30  # After these, the shrinkage stays as it is.
MAX_NEWTON_STEPS = 20


class Expansion(NamedTuple):
    """Minus a log-likelihood, with its gradient and, if asked for, its information."""

    loss: float
    gradient: Array
    information: Curvature | None


Likelihood: TypeAlias = Callable[[Layout, Array, bool], Expansion]


@dataclass(frozen=True)
class Optimum:
    """Where scoring stands; ``gap`` is the gain in log-likelihood that one more round promised."""

    layout: Layout
    vector: Array
    strengths: Array
    loss: float = np.inf
    n_effective: float = 0.0
    n_iter: int = 0
    gap: float = np.inf


def maximise(expand: Likelihood, start: Optimum) -> Optimum:
    """Return the optimum that scoring reaches from ``start``, which must be strictly feasible."""
    layout, vector, strengths, gap = start.layout, start.vector, start.strengths, start.gap
    shrinkage = Shrinkage.of(layout)
    here = expand(layout, vector, True)
    information, warm = here.information, False
    for n_iter in range(1, MAX_ROUNDS + 1):
        model = information = here.information or information
        assert model is not None
        # While the means are far off, their misfit would pass for noise and mislead the shrinkage.
        near = gap < 10 * layout.size
        warm = warm or near or n_iter > 5
        if not warm:
            slots = layout.noise_slots
            model = model.plus(layout.pick(slots), 1e12 / vector[slots] ** 2)
        adapt = near and n_iter < ADAPTIVE_ROUNDS
        target, strengths, n_effective = _solve(
            shrinkage, here.gradient, model, vector, strengths, adapt
        )
        step, penalty = target - vector, shrinkage.penalty(vector, strengths)
        length = step @ (model @ step)
        gap = penalty - shrinkage.penalty(target, strengths) - step @ here.gradient - length / 2
        if gap < TOLERANCE and near:
            break
        for halvings in range(12):
            trial = vector + step / 2**halvings
            # The information costs the most, and a short step barely changes it.
            there = expand(layout, trial, length > 10 or n_iter % 4 == 0)
            gain = here.loss + penalty - there.loss - shrinkage.penalty(trial, strengths)
            if gain > -TOLERANCE / 4:
                break
        else:
            break
        vector, here = trial, there
    return Optimum(layout, vector, strengths, here.loss, n_effective, start.n_iter + n_iter, gap)


def _solve(
    shrinkage: Shrinkage,
    slope: Array,
    information: Curvature,
    vector: Array,
    strengths: Array,
    adapt: bool,
) -> tuple[Array, Array, float]:
    """Minimise a quadratic plus the penalty by primal-dual Newton steps.

    Returns the minimum, the strengths (changed only if ``adapt``), and the effective number of
    parameters.
    """
    layout = shrinkage.layout
    owners = np.repeat(np.arange(layout.n_agents), np.diff(layout.blocks))
    owners[layout.noise_slots] = layout.n_agents
    force = shrinkage.spread(strengths) + shrinkage.barrier  # Each part times its multiplier.
    settled = False
    for _ in range(MAX_NEWTON_STEPS):
        parts = shrinkage.parts(vector)
        ratio, rows = shrinkage.linearise(vector)
        weights = shrinkage.stiffness(strengths, ratio, force)
        curvature = information.plus(rows, weights)
        if settled and adapt:
            strengths = shrinkage.reweigh(strengths, ratio, curvature.covariances(rows))
        total = slope + (shrinkage.slopes(strengths, ratio) @ rows)[: layout.size]
        direction = -curvature.solve(total)
        decrement = -total @ direction
        if decrement < TOLERANCE / 2 and (settled or not adapt):
            break
        settled = decrement < 0.1 * layout.size

        # Each agent stops short of her own boundary, without holding up the others.
        change = shrinkage.matrix @ direction / parts
        limits = np.zeros(layout.n_agents + 1)
        np.maximum.at(limits, shrinkage.owner, -change / 0.9)
        penalty = shrinkage.penalty(vector, strengths)
        for halvings in range(30):
            step = direction / np.maximum(limits, 2**halvings)[owners]
            bend = information @ step
            if step @ (slope + bend / 2) + shrinkage.penalty(vector + step, strengths) < penalty:
                break
        else:
            break
        vector, slope = vector + step, slope + bend
        ideal = shrinkage.spread(strengths) + shrinkage.barrier
        multipliers = np.maximum(ideal - force * change, 0.1 * force) / parts
        force = np.maximum(multipliers * shrinkage.parts(vector), ideal)
    return vector, strengths, rows.shape[1] - weights @ curvature.covariances(rows)
