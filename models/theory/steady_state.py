"""The steady state of a linear opinion model."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from swaynet.agents import InformationSource
from swaynet.agents.individual_arrays import IndividualArrays
from swaynet.agents.strategies.biases import bias_name
from swaynet.equations import (
    confirmation_weight,
    next_opinion,
    novelty_weight,
    regime_terms,
    sensed_expectation,
)
from swaynet.networks import InfluenceNetwork, Structure, solve_fixed_point

_LEAST_LEAK = 1e-12  # A row that sums to within this of 1 is taken to sum to 1.


def steady_state(arrays: IndividualArrays, order: str) -> NDArray[np.float64]:
    """Return the limit of ``x = matrix @ x + intercept``, by slot.

    A closed group that gives all its weight to its members forgets nothing: it agrees on the mean
    of its present opinions under its Perron vector. Everyone else has one fixed point given those.
    """
    matrix, intercept = _linear_system(arrays)
    structure = InfluenceNetwork.from_matrix(abs(matrix)).structure
    component = structure.component
    closed = component >= 0
    closed &= ~np.isin(component, component[matrix.sum(axis=1) < 1 - _LEAST_LEAK])
    opinions = np.zeros(len(intercept))
    if order != "together" and len(set(component[closed])) < closed.sum():
        raise ValueError(f"in the order {order!r}, chance decides what a closed group agrees on")
    if closed.any():
        perron = structure.perron.reindex(np.flatnonzero(closed)).to_numpy()
        weighted = perron * arrays.opinions[closed]
        _refuse_cycles(arrays, matrix, structure, closed, weighted)
        opinions[closed] = np.bincount(component[closed], weighted)[component[closed]]
    if not closed.all():
        inflow = (intercept + matrix @ opinions)[~closed]
        opinions[~closed] = solve_fixed_point(matrix[~closed][:, ~closed], inflow)
    return opinions


def _linear_system(arrays: IndividualArrays) -> tuple[sparse.csr_array, NDArray[np.float64]]:
    if arrays.rule is not None:
        raise ValueError(f"only equation (1) has a known steady state, not {arrays.rule!r}")
    if arrays.noises.is_used(arrays.wiring.present):
        raise ValueError("the steady state is known only under uniform noise, not process_noise")
    given, weights, n = arrays.parameters(), arrays.wiring.matrix, len(arrays.opinions)
    bias, terms = given["subconscious_bias"], np.zeros((3, n))
    for source in arrays.sources:
        reached = np.arange(n) if source.slots is None else source.slots
        _refuse_nonlinear(arrays, source, reached[arrays.wiring.present[reached]])
        strengths = given["confirmation"][reached], given["novelty"][reached]
        terms[:, reached] += regime_terms(bias[reached], *strengths, source.opinion)
    own, expected, pull = terms
    total = weights.sum(axis=1)
    scale = 1 + expected * sensed_expectation(1, total, 0)
    diagonal = own + expected * sensed_expectation(0, total, 1)
    matrix = sparse.diags_array(scale) @ weights + sparse.diags_array(diagonal)
    return matrix.tocsr(), next_opinion(0, total, bias, given["noise_bound"], 0, pull)


def _refuse_nonlinear(
    arrays: IndividualArrays, source: InformationSource, reached: NDArray
) -> None:
    extreme = source.is_constant and abs(source.opinion) == 1
    for function, strengths in arrays.strengths.items():
        linear = extreme and function in (confirmation_weight, novelty_weight)
        if not linear and strengths[reached].any():
            node = arrays.wiring.labels[reached[strengths[reached].argmax()]]
            raise ValueError(
                f"the model is not linear: agent {node!r} heeds {source!r} through her "
                f"{bias_name(function)} bias. Only confirmation and novelty bias toward a source "
                "held at +1 or -1 keep it linear; run the model instead"
            )


def _refuse_cycles(
    arrays: IndividualArrays,
    matrix: sparse.csr_array,
    structure: Structure,
    closed: NDArray,
    weighted: NDArray,
) -> None:
    """Raise if the members of a closed group pass different opinions round for ever.

    A group's period is the greatest common divisor of its cycles' lengths. It splits the group
    into as many classes, each of which agrees; the opinions settle only if all classes agree too.
    """
    slots = np.flatnonzero(closed)
    component = structure.component[slots]
    if (period := np.asarray(structure.period)[component]).max() > 1:
        roots = np.unique(component, return_index=True)[1]
        depth = dijkstra(matrix[slots][:, slots], indices=roots, unweighted=True, min_only=True)
        phases = np.unique([component, depth % period], axis=1, return_inverse=True)[1]
        by_phase = np.bincount(phases, weighted)[phases] * period
        if (apart := np.abs(by_phase - np.bincount(component, weighted)[component]) > 1e-9).any():
            raise ValueError(
                f"there is no steady state: the group of agent "
                f"{arrays.wiring.labels[slots[apart.argmax()]]!r} passes its opinions round with "
                f"period {period[apart.argmax()]}"
            )
