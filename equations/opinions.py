"""Opinions under confirmation and novelty bias.

Equation numbers are those of Mao, Hovakimyan and Abdelzaher, "Social System Inference from Noisy
Observations". The elementwise formulas take numbers, or arrays that broadcast.
"""

import numpy as np
from numpy.typing import NDArray

from swaynet.equations.compilation import Values, compiled


@compiled
def sensed_expectation(heard: Values, total: Values, opinion: Values) -> Values:
    """Return the mean opinion among an individual's neighbours, equation (4).

    ``heard`` is ``W @ x`` and ``total`` is the row sum of ``W``. The paper leaves out the case of
    someone who hears nobody; she expects her own opinion.

    Examples
    --------
    >>> sensed_expectation(np.array([0.2, 0.0]), np.array([0.5, 0.0]), np.array([0.9, 0.7]))
    array([0.4, 0.7])
    """
    alone = total == 0
    return (heard + alone * opinion) / (total + alone)


@compiled
def confirmation_weight(
    opinion: Values, expectation: Values, source: Values, strength: Values = 1.0
) -> Values:
    """Return the weight that a source earns by agreeing with the individual, equation (2)."""
    return strength * (2 - np.abs(opinion - source))


@compiled
def novelty_weight(
    opinion: Values, expectation: Values, source: Values, strength: Values = 1.0
) -> Values:
    """Return the weight that a source earns by departing from her neighbours, equation (3)."""
    return strength * np.abs(expectation - source)


@compiled
def resistance(total: Values, noise_bound: Values, attention: Values) -> Values:
    """Return alpha of equation (5): the weight left for the subconscious bias. It must be >= 0."""
    return 1 - total - noise_bound - attention


@compiled
def next_opinion(
    heard: Values,
    total: Values,
    subconscious_bias: Values,
    noise_bound: Values,
    attention: Values,
    pull: Values,
) -> Values:
    """Return the opinion after one step, before process noise: equations (1) and (5).

    ``attention`` is the sum of the weights that the individual gives to sources, and ``pull`` is
    the sum of each such weight times its source's opinion.

    Examples
    --------
    >>> next_opinion(0.25, 0.5, subconscious_bias=1, noise_bound=0, attention=0.25, pull=-0.25)
    0.25
    """
    return resistance(total, noise_bound, attention) * subconscious_bias + heard + pull


def regime_terms(
    subconscious_bias: Values, confirmation: Values, novelty: Values, source: float
) -> tuple[Values, Values, Values]:
    """Return what a source held at +1 or -1 adds to an individual's next opinion.

    The addition is linear, equations (8) and (10). Its three terms are the factor of her own
    opinion, the factor of her sensed expectation, and a constant.
    """
    distance = 1 - source * subconscious_bias
    constant = (confirmation + novelty) * (source - subconscious_bias)
    return distance * confirmation, -distance * novelty, constant


def regime_system(
    weights: NDArray[np.float64],
    subconscious_bias: NDArray[np.float64],
    confirmation: NDArray[np.float64],
    novelty: NDArray[np.float64],
    source: float,
    noise_bound: Values = 0.0,
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the matrix and intercept of the dynamics under one source held at +1 or -1.

    Equations (7) to (10). ``weights`` is dense, of shape (n_agents, n_agents).

    Examples
    --------
    >>> regime_system(np.array([[0.5]]), np.zeros(1), np.array([0.1]), np.zeros(1), source=1)
    (array([[0.6]]), array([0.1]))
    """
    total = weights.sum(axis=1)
    own, expected, pull = regime_terms(subconscious_bias, confirmation, novelty, source)
    averaging = sensed_expectation(weights, total[:, None], np.eye(len(total)))
    matrix = weights + expected[:, None] * averaging + np.diag(own)
    return matrix, next_opinion(0, total, subconscious_bias, noise_bound, 0, pull)
