"""Finding the sending component that holds most of each agent's long-run opinion."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from swaynet.networks.network import InfluenceNetwork
from swaynet.networks.structure.systems import LeakySystem

MAJORITY = 0.5 + 1e-9
EXACT_WORK = 10**8  # Edges times components for which every share is computed.
BASE = 4


@dataclass(frozen=True)
class Control:
    """For each node, bounds on the largest share, and a component that has at least the lower."""

    component: NDArray[np.intp]
    lower: NDArray[np.float64]
    upper: NDArray[np.float64]


def find_control(network: InfluenceNetwork) -> Control:
    """Find each node's largest share without forming the table of all shares.

    With too many components to solve for each, a few dozen solves bound the shares, and exact
    ones are spent on the components that leave most agents undecided.
    """
    structure, n = network.structure, len(network)
    affordable = max(8, EXACT_WORK // (network.n_edges + n))
    if structure.n_sending <= affordable + BASE * _n_digits(structure.n_sending):
        component, share = _largest_share(network, np.arange(structure.n_sending))
        return Control(component, share, share)

    candidate, upper = _upper_bounds(network)
    lower = _lower_bounds(network, candidate)
    undecided = (lower <= MAJORITY) & (upper > MAJORITY)
    need = np.bincount(candidate[undecided], minlength=structure.n_sending)
    chosen = np.lexsort((structure.reach, need))[-affordable:]
    component, share = _largest_share(network, chosen)
    # Only the candidate can have a majority, so its exact share settles the question.
    known = np.isin(candidate, chosen)
    upper[known] = np.minimum(upper, np.maximum(share, 0.5))[known]
    component = np.where(share > lower, component, candidate)
    lower = np.maximum(share, lower)
    return Control(component, lower, np.maximum(upper, lower))


def _largest_share(
    network: InfluenceNetwork, components: NDArray[np.intp]
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    structure = network.structure
    best, share = np.zeros(len(network), np.intp), np.zeros(len(network))
    for start in range(0, len(components), 16):
        block = components[start : start + 16]
        shares = structure.spread(np.arange(structure.n_sending)[:, None] == block)
        best = np.where((largest := shares.max(axis=1)) > share, block[shares.argmax(axis=1)], best)
        share = np.maximum(share, largest)
    return best, share.clip(0, 1)


def _n_digits(n_components: int) -> int:
    return len(np.base_repr(n_components - 1, BASE))


def _upper_bounds(network: InfluenceNetwork) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Pool the components by each digit of their number, and solve for the pools.

    No component has more than its pool. One with a majority wins every digit, which spells out
    its number.
    """
    structure = network.structure
    numbers = np.arange(structure.n_sending)
    candidate, upper = np.zeros(len(network), np.intp), np.ones(len(network))
    for place in BASE ** np.arange(_n_digits(structure.n_sending)):
        pools = structure.spread((numbers // place % BASE)[:, None] == np.arange(BASE))
        candidate += place * pools.argmax(axis=1)
        upper = np.minimum(upper, pools.max(axis=1))
    exists = candidate < structure.n_sending
    return np.where(exists, candidate, 0), np.where(exists, upper, np.minimum(upper, 0.5))


def _lower_bounds(network: InfluenceNetwork, candidate: NDArray[np.intp]) -> NDArray[np.float64]:
    """Count only what reaches an agent through others who have the same candidate."""
    weights, receives = network.weights, network.structure.component < 0
    alike = np.repeat(candidate, np.diff(weights.indptr)) == candidate[weights.indices]
    inner = sparse.csr_array((weights.data * alike, weights.indices, weights.indptr), weights.shape)
    outer = (weights - inner)[receives]
    inner = inner[receives]
    inner.eliminate_zeros()
    heard = inner @ ~receives
    lower = np.ones(len(network))
    lower[receives] = LeakySystem(inner[:, receives], heard + outer.sum(axis=1)).solve(heard)
    return lower.clip(0, 1)
