"""The network of a running model, which agents may change."""

from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from swaynet.agents.parameters import Slots
from swaynet.engine.edges import END, FIRST, EdgeStore, edit
from swaynet.networks import InfluenceNetwork, label_index

_MANY = 10_000


class Wiring:
    """Nodes and edges by *slot*, a node's position in the model's arrays.

    A node keeps its slot for good, even after it leaves, so that nobody's random numbers depend on
    who else comes and goes. Edits are cheap: they go to an `EdgeStore`, from which `matrix` is
    made when it is next read.

    Attributes
    ----------
    labels : list
        The node in each slot.
    present : ndarray of bool
        Which slots hold a node that has not left.
    version, roster_version : int
        Grow with every change, and with every change of nodes, so that whatever is derived from the
        wiring can tell that it is stale.
    """

    def __init__(self, network: InfluenceNetwork) -> None:
        self.labels = list(network.labels)
        self.present = np.ones(len(network), dtype=bool)
        self.version = self.roster_version = 0
        self._matrix = network.weights
        self._edges: EdgeStore | None = None
        self._laid_out = 0  # The roster's version then.
        self._stale = False
        self._network: InfluenceNetwork | None = network
        self._index: pd.Index | None = network.index

    @cached_property
    def _slots(self) -> dict[Hashable, int]:
        return dict(zip(self.labels, range(len(self)), strict=True))

    def __len__(self) -> int:
        return len(self.labels)

    def __contains__(self, node: Hashable) -> bool:
        return node in self._slots and bool(self.present[self._slots[node]])

    def slot(self, node: Hashable) -> int:
        """Return the slot of one node."""
        if node not in self:
            raise ValueError(f"the network has no node {node!r}; model.add_nodes makes new ones")
        return self._slots[node]

    def slots(self, nodes: Iterable[Hashable]) -> Slots:
        """Return the slots of distinct nodes."""
        if isinstance(nodes, str) or not isinstance(nodes, Iterable):
            raise TypeError(f"expected a list of nodes, such as [{nodes!r}]")
        nodes = list(nodes)
        if self.roster_version == 0 and len(nodes) > _MANY:  # Spares a large model the dict.
            slots = self.index.get_indexer(label_index(nodes))
        else:
            slots = np.array([self._slots.get(node, -1) for node in nodes], dtype=np.intp)
        if (unknown := (slots < 0) | ~self.present[slots]).any():
            self.slot(nodes[unknown.argmax()])
        ordered = np.sort(slots)
        if len(repeated := ordered[1:][ordered[1:] == ordered[:-1]]):
            raise ValueError(f"node {self.labels[repeated[0]]!r} is listed twice")
        return slots

    def nodes(self, slots: Slots) -> list[Hashable]:
        """Return the nodes in ``slots``."""
        return list(map(self.labels.__getitem__, slots.tolist()))

    @property
    def index(self) -> pd.Index:
        """The present nodes, in the order of their slots: one object until they change."""
        if self._index is None:
            self._index = label_index(self.nodes(np.flatnonzero(self.present)))
        return self._index

    @property
    def network(self) -> InfluenceNetwork:
        """The present nodes and their edges."""
        if self._network is None:
            matrix = self.matrix
            if not self.present.all():
                matrix = matrix[self.present][:, self.present]
            self._network = InfluenceNetwork.from_matrix(matrix, self.index)
        return self._network

    @property
    def matrix(self) -> sparse.csr_array:
        """The weights among all slots, with listeners in rows."""
        if self._stale:
            matrix = self._matrix.copy() if self._edges is None else self._edges.matrix()
            matrix.resize((len(self), len(self)))
            if not self.present.all():
                listens = np.repeat(self.present, np.diff(matrix.indptr))
                matrix.data *= listens & self.present[matrix.indices]
                matrix.eliminate_zeros()
            self._matrix, self._stale = matrix, False
        return self._matrix

    @property
    def edges(self) -> EdgeStore:
        """The edges for compiled code. If that edits them, it must be followed by `note_edits`."""
        if self._edges is None or not self.keeps(self._edges):
            self._edges, self._laid_out = EdgeStore.of(self.matrix), self.roster_version
        return self._edges

    @property
    def n_edges(self) -> int:
        """The number of edges when `matrix` was last read."""
        return self._matrix.nnz

    def keeps(self, store: EdgeStore) -> bool:
        """Return whether a store is still the one for `edges`."""
        fresh = store is self._edges and self._laid_out == self.roster_version
        return fresh and not store.is_crowded

    def __getstate__(self) -> dict[str, Any]:
        return {"_matrix": self.matrix, **vars(self), "_edges": None}

    def row(self, slot: int) -> dict[int, float]:
        """Return the weight that one listener gives to each slot that she hears."""
        if (store := self._edges) is not None:
            edges = slice(store.rows.item(slot, FIRST), store.rows.item(slot, END))
            speakers, weights = store.speakers[edges], store.weights[edges]
        elif slot < (matrix := self._matrix).shape[0]:
            edges = slice(matrix.indptr[slot], matrix.indptr[slot + 1])
            speakers, weights = matrix.indices[edges], matrix.data[edges]
        else:
            return {}
        pairs = zip(speakers.tolist(), weights.tolist(), strict=True)
        return {speaker: weight for speaker, weight in pairs if self.present[speaker]}

    def totals(self, slots: Slots) -> NDArray[np.float64]:
        """Return the sum of each listener's weights."""
        if len(slots) == 1:
            return np.array([sum(self.row(int(slots[0])).values())], dtype=float)
        return (self.matrix @ np.ones(len(self)))[slots]

    def set_weight(self, listener: int, speaker: int, weight: float, in_use: bool) -> None:
        """Change one edge. A store that is ``in_use`` by compiled code is never replaced."""
        store = self._edges
        if store is None or (store.is_crowded and not in_use):
            store = self.edges
        edit(store, listener, speaker, weight)
        self.note_edits()

    def arrange(self, network: InfluenceNetwork) -> sparse.csr_array:
        """Return by slot the weights of another network on the same nodes."""
        if len(network) != len(self.index):
            raise ValueError(
                f"the model has {len(self.index)} nodes and the new network {len(network)}; "
                "use model.add_nodes and agent.remove to change who is in it"
            )
        slots, edges = self.slots(network.labels), network.weights.tocoo()
        places = slots[edges.row], slots[edges.col]
        return sparse.csr_array((edges.data, places), shape=(len(self), len(self)))

    def replace(self, matrix: sparse.csr_array) -> None:
        """Replace all weights."""
        self.note_edits()
        self._matrix, self._edges, self._stale = matrix, None, False

    def add_nodes(self, nodes: list[Hashable]) -> None:
        """Add nodes without edges. One that left earlier returns to its slot."""
        for node in nodes:
            if node in self:
                raise ValueError(f"the network already has a node {node!r}")
        returning = [self._slots[node] for node in nodes if node in self._slots]
        if returning:
            self.replace(self.matrix)  # Drops the edges that they had before they left.
        for node in nodes:
            if self._slots.setdefault(node, len(self)) == len(self):
                self.labels.append(node)
        self.present = np.append(self.present, np.ones(len(self) - len(self.present), bool))
        self.present[returning] = True
        if self._edges is not None:
            self._edges = self._edges.grown(len(self) - len(self._edges.rows))
        self.note_edits(roster=True)

    def remove_node(self, slot: int) -> None:
        """Take a node and all its edges out."""
        self.present[slot] = False
        self.note_edits(roster=True)

    def note_edits(self, roster: bool = False) -> None:
        """Mark all that is derived from the edges, or from the nodes too, as stale."""
        if roster:
            self._index, self.roster_version = None, self.roster_version + 1
        self.version += 1
        self._stale, self._network = True, None
