"""Rules that choose weights from who hears whom. Edges between two nodes keep their signs."""

import numpy as np
from scipy import sparse

from swaynet.networks.network import InfluenceNetwork
from swaynet.networks.schedule import fixed_network
from swaynet.networks.structure.elimination import without_diagonal


def averaging_weights(network: InfluenceNetwork) -> InfluenceNetwork:
    """Return the network in which everyone weighs herself and each neighbour equally.

    Examples
    --------
    >>> averaging_weights(InfluenceNetwork.from_edges([(0, 1, 9)])).weights.toarray()
    array([[1. , 0. ],
           [0.5, 0.5]])
    """
    weights = _neighborhoods(network, "averaging_weights")
    return InfluenceNetwork(weights, network.index, signed=network.signed).normalized()


def metropolis_weights(network: InfluenceNetwork) -> InfluenceNetwork:
    """Return the network in which i gives neighbour j ``1 / max(n_i, n_j)`` and keeps the rest.

    ``n_i`` counts i and those she hears. Where all edges go both ways the weights are symmetric,
    so all members of a component have the same influence.

    Examples
    --------
    >>> star = InfluenceNetwork.from_edges([(0, 1), (0, 2), (0, 3)], directed=False)
    >>> metropolis_weights(star).weights.toarray()[1]
    array([0.25, 0.75, 0.  , 0.  ])
    """
    weights = _neighborhoods(network, "metropolis_weights")
    sizes = np.diff(weights.indptr)
    weights.data /= np.maximum(np.repeat(sizes, sizes), sizes[weights.indices])
    weights += sparse.diags_array(1 - abs(weights).sum(axis=1))
    return InfluenceNetwork(weights, network.index, signed=network.signed)


def _neighborhoods(network: InfluenceNetwork, purpose: str) -> sparse.csr_array:
    links = without_diagonal(fixed_network(network, purpose, signed=True).weights)
    return (links + sparse.eye_array(len(network))).sign()
