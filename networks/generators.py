"""The random weak graph of Matta, Bordignon, Santos and Sayed."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from swaynet.networks.network import InfluenceNetwork
from swaynet.networks.weighting import averaging_weights
from swaynet.networks.weights import edge_matrix

MAX_DRAWS = 1000
MAX_EDGES = 100_000_000


def weak_graph(
    sending: Sequence[int],
    receiving: Sequence[int],
    link_probability: ArrayLike,
    density: float = 0.7,
    rng: int | np.random.Generator | None = None,
) -> InfluenceNetwork:
    """Draw sending groups, and receiving groups that listen to them.

    Each group is a connected Erdos-Renyi graph with averaging weights. A receiver who hears any
    senders gives them half of her weight, in equal parts. Each receiving group hears every
    sending group whose probability is above 0. Nodes are numbered group by group, senders first.

    Parameters
    ----------
    sending, receiving : sequence of int
        The size of each group.
    link_probability : float or array_like of shape (n_sending,) or (n_sending, n_receiving)
        The chance that a given receiver hears a given member of each sending group.
    density : float
        The chance that two members of one group hear each other.
    rng : int or Generator, optional

    Examples
    --------
    >>> weak_graph(sending=[3, 2], receiving=[2], link_probability=[0.5, 0.5], rng=1).structure
    <Structure: 5 senders in 2 sending components, 2 receivers>
    """
    senders, receivers = _checked_sizes("sending", sending), _checked_sizes("receiving", receiving)
    if not senders:
        raise ValueError("sending must hold at least one group")
    if not 0 <= density <= 1:
        raise ValueError(f"density must lie between 0 and 1; got {density}")
    chances = _checked_chances(link_probability, len(senders), len(receivers))
    sizes = np.array(senders + receivers, float)
    expected = density * sizes @ sizes + senders @ chances @ receivers
    if expected > MAX_EDGES:
        raise ValueError(
            f"this graph would have about {expected:.1e} edges, above the limit of "
            f"{MAX_EDGES:.0e}; lower density or link_probability"
        )
    rng = np.random.default_rng(rng)
    groups = [_connected_group(size, density, rng) for size in senders + receivers]
    within = averaging_weights(InfluenceNetwork(sparse.block_diag(groups))).weights

    first = np.cumsum([0, *senders, *receivers])
    speakers, listeners = [np.empty(0, int)], [np.empty(0, int)]
    for s, r in np.argwhere(chances):
        pairs = _some_successes(senders[s] * receivers[r], chances[s, r], rng)
        speakers.append(first[s] + pairs % senders[s])
        listeners.append(first[len(senders) + r] + pairs // senders[s])
    rows = np.concatenate(listeners)
    shares = 1 / np.bincount(rows)[rows]
    between = edge_matrix(np.concatenate(speakers), rows, shares, first[-1], directed=True)
    return InfluenceNetwork(within + between).normalized()


def _checked_sizes(name: str, sizes: Sequence[int]) -> list[int]:
    if np.ndim(sizes) != 1 or not all(isinstance(n, int | np.integer) and n > 0 for n in sizes):
        raise ValueError(f"{name} must be a list of positive whole group sizes; got {sizes!r}")
    return [int(size) for size in sizes]


def _checked_chances(given: ArrayLike, n_sending: int, n_receiving: int) -> NDArray[np.float64]:
    chances = np.asarray(given, dtype=float)
    if chances.shape not in ((), (n_sending,), (n_sending, n_receiving)):
        raise ValueError(
            f"link_probability must be one number, one per sending group ({n_sending}) or a "
            f"{n_sending} by {n_receiving} table; got shape {chances.shape}"
        )
    if not ((chances >= 0) & (chances <= 1)).all():
        raise ValueError(f"link_probability must lie between 0 and 1; got {chances.tolist()}")
    chances = np.broadcast_to(chances.T, (n_receiving, n_sending)).T
    if (deaf := np.flatnonzero(~chances.any(axis=0))).size:
        raise ValueError(f"receiving group {deaf[0]} hears nobody: its link_probability is all 0")
    return chances


def _connected_group(size: int, density: float, rng: np.random.Generator) -> sparse.coo_array:
    # Refuse at once where nearly every draw would leave someone out.
    hopeful = size == 1 or size * (1 - density) ** (size - 1) < 2 * np.log(MAX_DRAWS)
    for _ in range(MAX_DRAWS if hopeful else 0):
        u, v = np.divmod(_successes(size * size, density, rng), size)
        group = edge_matrix(u[u < v], v[u < v], np.ones((u < v).sum()), size, directed=False)
        if connected_components(group, directed=False)[0] == 1:
            return group
    raise ValueError(
        f"a group of {size} is hardly ever connected at density {density}; "
        f"try {2 * np.log(size) / size:.2g} or more"
    )


def _successes(trials: int, chance: float, rng: np.random.Generator) -> NDArray[np.int64]:
    """Return which of many independent trials succeed, without visiting each."""
    return rng.choice(trials, rng.binomial(trials, chance), replace=False, shuffle=False)


def _some_successes(trials: int, chance: float, rng: np.random.Generator) -> NDArray[np.int64]:
    """Draw `_successes` given that there is one: the first follows a truncated geometric law."""
    if chance == 1:
        return np.arange(trials)
    log_miss = np.log1p(-chance)
    first = int(np.log1p(rng.random() * np.expm1(trials * log_miss)) / log_miss)
    return np.append(first, first + 1 + _successes(trials - first - 1, chance, rng))
