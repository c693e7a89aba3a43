"""What is known before the default fit, and the points from which its searches start."""

from dataclasses import replace

import numpy as np

from swaynet.inference.state_space.inputs import Array, Observations
from swaynet.inference.state_space.scoring import Optimum
from swaynet.inference.state_space.shrinkage import Shrinkage
from swaynet.inference.state_space.unknowns import ANCHOR, N_TRAITS, Unknowns


def typical_variance(panel: Observations) -> float:
    """Return a first guess at either noise variance, from the changes between observations."""
    return max(np.mean(np.concatenate(_changes(panel)) ** 2) / 3, 1e-10)


def rounding_variance(panel: Observations) -> float:
    """Return the noise that a coarse scale implies; without it, long ties would look noiseless."""
    changes = np.concatenate(_changes(panel))
    finest = np.abs(changes[changes != 0]).min()
    return float(min(finest**2 / 12, typical_variance(panel) / 2))


def typical_changes(panel: Observations) -> Array:
    """Return how far each agent moves between observations, drawn a little toward the group."""
    typical = 3 * typical_variance(panel)
    return np.sqrt([(moves @ moves + typical) / (len(moves) + 1) for moves in _changes(panel)])


def resting_opinions(panel: Observations) -> Array:
    """Return each agent's mean opinion, kept clear of the ends of the scale."""
    return np.clip(panel.means, -0.9, 0.9)


def _changes(panel: Observations) -> list[Array]:
    return [np.diff(column[~np.isnan(column)]) for column in panel.opinions.T]


def first_guess(panel: Observations, unknowns: Unknowns) -> Optimum:
    """Return a point well inside the constraints, with causes that move nobody."""
    capacity, n_heard = 1 - unknowns.noise_bound, np.diff(unknowns.starts) - 1
    shares = np.where(unknowns.social, 0.2 / np.maximum(n_heard, 1)[unknowns.listeners], 0.5)
    traits = np.full((N_TRAITS, unknowns.n_agents), typical_variance(panel))
    traits[:ANCHOR] = np.where(
        unknowns.n_sources, 0.02 * capacity / np.maximum(unknowns.n_sources, 1), 1
    )
    vector = unknowns.pack(shares * capacity[unknowns.listeners], traits)
    anchors, room = panel.means - unknowns.weights(vector) @ panel.means, unknowns.room(vector)
    vector[unknowns.trait_slots[ANCHOR]] = np.clip(anchors, -0.8 * room, 0.8 * room)
    return Optimum(Shrinkage.of(unknowns), vector)


def restart(panel: Observations, unknowns: Unknowns, fit: Optimum, share: float = 0.8) -> Optimum:
    """Return a start for other edges, a ``share`` of the way from `first_guess` to ``fit``."""
    unknowns = replace(unknowns, late=fit.unknowns.late)
    guess, carried = first_guess(panel, unknowns), carry_over(fit, unknowns)
    vector = share * carried + (1 - share) * guess.vector
    vector[unknowns.cause_slots] = carried[unknowns.cause_slots]
    return replace(guess, vector=vector, n_iter=fit.n_iter)


def carry_over(fit: Optimum, unknowns: Unknowns) -> Array:
    """Return the vector of ``fit`` for other edges, on which it has no weight."""
    old, weights = fit.unknowns, fit.weights_on(unknowns)
    return unknowns.pack(np.abs(weights), fit.vector[old.trait_slots], fit.vector[old.cause_slots])


def with_causes(fit: Optimum, loadings: Array, memory: Array, late: tuple[bool, ...]) -> Optimum:
    """Return ``fit`` with these causes in place of its own."""
    old = fit.unknowns
    unknowns = replace(old, late=late)
    kept = fit.vector[old.weight_slots], fit.vector[old.trait_slots]
    vector = unknowns.pack(*kept, np.append(loadings, memory))
    return Optimum(Shrinkage.of(unknowns), vector, n_iter=fit.n_iter)


def without_causes(fit: Optimum, dropped: list[int] | None = None) -> Optimum:
    """Return ``fit`` without some of its causes, or without all."""
    (loadings, memory), late = causes_of(fit), np.array(fit.unknowns.late, bool)
    kept = np.zeros(len(late), bool) if dropped is None else ~np.isin(range(len(late)), dropped)
    states = kept.repeat(2)
    return with_causes(fit, loadings[:, states], memory[states], tuple(late[kept].tolist()))


def causes_of(fit: Optimum) -> tuple[Array, Array]:
    """Return the loadings and the memory of a fit's causes."""
    return fit.vector[fit.unknowns.loading_slots], fit.vector[fit.unknowns.memory_slots]
