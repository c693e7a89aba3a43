"""Rules that choose weights from who hears whom."""

import numpy as np
from scipy import sparse

from swaynet.networks.network import InfluenceNetwork


def averaging_weights(network: InfluenceNetwork) -> InfluenceNetwork:
    """Return the network in which everyone weighs herself and each neighbour equally.

    Examples
    --------
    >>> averaging_weights(InfluenceNetwork.from_edges([(0, 1, 9)])).weights.toarray()
    array([[1. , 0. ],
           [0.5, 0.5]])
    """
    return InfluenceNetwork(_neighborhoods(network), network.index).normalized()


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
    weights = _neighborhoods(network)
    sizes = np.diff(weights.indptr)
    weights.data = 1 / np.maximum(np.repeat(sizes, sizes), sizes[weights.indices])
    return InfluenceNetwork(weights + sparse.diags_array(1 - weights.sum(axis=1)), network.index)


def _neighborhoods(network: InfluenceNetwork) -> sparse.csr_array:
    return (network.weights + sparse.eye_array(len(network))).sign()
