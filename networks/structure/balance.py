"""Structural balance: the hostile camps of a signed network, and where opinions end.

This is the model of Altafini, "Consensus Problems on Networks with Antagonistic Interactions", in
discrete time. Give each agent a mirror image, who holds the opposite opinion. To weigh someone
negatively is then to listen to her image, and the doubled network is an ordinary weak graph.
"""

from collections.abc import Hashable
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from swaynet.networks.structure.components import grouped
from swaynet.networks.structure.systems import mirrored
from swaynet.networks.structure.weak_graphs import Structure


class Balance:
    """The camps of a network's sending components, each part computed on first use.

    A component is balanced if it splits into two camps, with only positive weights within each and
    only negative ones between them. Its camps end at opposite opinions. Any other ends at 0.

    Attributes
    ----------
    structure : Structure
        That of the weights without their signs. It numbers the components.

    Examples
    --------
    >>> from swaynet.networks import InfluenceNetwork
    >>> ties = [("a", "b", 1), ("a", "c", -1), ("b", "c", -1)]
    >>> balance = InfluenceNetwork.from_edges(ties, directed=False, signed=True).balance
    >>> balance.camps
    [(['a', 'b'], ['c'])]
    >>> balance.limit([0.9, 0.3, 0.6]).round(9)
    array([ 0.2,  0.2, -0.2])
    """

    def __init__(self, weights: sparse.csr_array, index: pd.Index) -> None:
        self.structure = Structure(abs(weights), index)
        self._index, self._weights = index, mirrored(weights)
        self._doubled = Structure(self._weights, pd.RangeIndex(2 * len(index)))

    @cached_property
    def camp(self) -> pd.Series:
        """1 for the camp of a component's first node, and -1 for the other.

        It is 0 for receivers, and in components that are not balanced.
        """
        own, image = self._doubled.component.reshape(2, -1)
        return pd.Series(np.sign(image - own), self._index.rename("agent"), name="camp")

    @cached_property
    def balanced(self) -> NDArray[np.bool_]:
        """Whether each sending component is balanced."""
        return self.camp.to_numpy()[self._firsts] != 0

    @cached_property
    def camps(self) -> list[tuple[list[Hashable], list[Hashable]] | None]:
        """The labels in the two camps of each sending component, or None if it is not balanced."""
        sends = self.structure.component >= 0
        side = 2 * self.structure.component + (self.camp.to_numpy() < 0)
        sides = [*grouped(self._index[sends], side[sends]), []]
        return [
            (sides[2 * k], sides[2 * k + 1]) if is_balanced else None
            for k, is_balanced in enumerate(self.balanced)
        ]

    @cached_property
    def is_balanced(self) -> bool:
        """Whether the whole network, receivers and all, splits into two such camps."""
        own, image = connected_components(self._weights, directed=False)[1].reshape(2, -1)
        return bool((own != image).all())

    @cached_property
    def settles(self) -> NDArray[np.bool_]:
        """Whether each sending component comes to rest. If not, `limit` is a mean over time."""
        period = self._doubled.period[self._doubled.component[self._firsts]]
        return period == np.where(self.balanced, 1, self.structure.period)

    def limit(self, opinions: ArrayLike | pd.Series) -> NDArray[np.float64]:
        """Return where ``opinions = weights @ opinions`` leads in the normalized network.

        Parameters
        ----------
        opinions : array_like of shape (n_agents,) or (n_agents, n_topics)
            In the order of the network's labels; a Series or DataFrame is matched by label.
        """
        if isinstance(opinions, pd.Series | pd.DataFrame):
            opinions = opinions.reindex(self._index)
        opinions, n = np.asarray(opinions, dtype=float), len(self._index)
        if opinions.ndim not in (1, 2) or len(opinions) != n or not np.isfinite(opinions).all():
            raise ValueError(f"opinions must be finite, with a row for each of the {n} agents")
        component, doubled = self.structure.component, self._doubled
        sends = np.flatnonzero(component >= 0)
        voice = self.structure.perron.to_numpy() * self.camp.to_numpy()[sends]
        shape = self.structure.n_sending, n
        agreed = sparse.csr_array((voice, (component[sends], sends)), shape=shape) @ opinions
        held = np.zeros((doubled.n_sending, *opinions.shape[1:]))
        held[doubled.component[n + self._firsts]] = -agreed
        held[doubled.component[self._firsts]] = agreed
        return doubled.spread(held)[:n]

    @cached_property
    def _firsts(self) -> NDArray[np.intp]:
        numbers, firsts = np.unique(self.structure.component, return_index=True)
        return firsts[numbers >= 0]

    def __repr__(self) -> str:
        return f"<Balance: {self.balanced.sum():,} of {len(self.balanced):,} sending components>"
