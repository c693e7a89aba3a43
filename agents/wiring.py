"""The network of a running model, which agents may change."""

import math
from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from swaynet.agents.parameters import Slots
from swaynet.agents.strategies.links import Links
from swaynet.agents.timetable import Timetable
from swaynet.engine.edges import END, FIRST, EdgeStore, edit
from swaynet.engine.product import row_sizes
from swaynet.networks import InfluenceNetwork, NetworkSchedule, fixed_network, label_index

Network = InfluenceNetwork | NetworkSchedule
_MANY = 10_000


class Wiring:
    """Nodes and edges by *slot*, a node's position in the model's arrays.

    A node keeps its slot for good, even after it leaves, so that nobody's random numbers depend on
    who else comes and goes. Edits are cheap: they go to an `EdgeStore`, from which `matrix` is
    made when it is next read. Under a schedule they last until its next network.

    Attributes
    ----------
    labels : list
        The node in each slot.
    present : ndarray of bool
        Which slots hold a node that has not left.
    version, roster_version : int
        Grow with every change, and with every change of nodes, so that whatever is derived from the
        wiring can tell that it is stale.
    signed : bool
        Whether weights may be negative.
    timetable : Timetable or None
    spell : tuple
        The steps at which the schedule's present network begins and ends, and its position.
    is_on_schedule : bool
        Whether that network is, slot for slot, the `matrix`.
    links : Links or None
        What draws each step's `network` from the `matrix`.
    """

    # Each is derived when it is next read, and None until then.
    _matrix: Any
    _drawn: sparse.csr_array | None
    _network: InfluenceNetwork | None
    _given: InfluenceNetwork | None
    _stale: bool  # Whether `_matrix` lacks some edits.
    _is_untouched: bool  # Whether the network that was taken is still, slot for slot, the truth.

    def __init__(self, network: Network, normalizes: bool) -> None:
        if not isinstance(network, Network):
            raise TypeError(
                f"expected an InfluenceNetwork, got a {type(network).__name__}; "
                "see InfluenceNetwork.from_matrix and .from_networkx"
            )
        self.labels, self.normalizes = list(network.labels), normalizes
        self.present = np.ones(len(self.labels), dtype=bool)
        self.version = self.roster_version = 0
        self.links: Links | None = None
        self._edges: EdgeStore | None = None
        self._laid_out = 0  # The roster's version then.
        self._index: pd.Index | None = network.index
        self._moment: tuple[int, Any] = 0, None  # The step, and the model's key.
        self._lots: tuple[Any, Any] = None, None  # A matrix, and the fields for drawing from it.
        self.adopt(network)

    def adopt(self, network: Network, check: Any = None) -> None:
        """Take a network or schedule on the present nodes, if the rows' sums pass a ``check``."""
        if len(network.index) != len(self.index):
            raise ValueError(
                f"the model has {len(self.index)} nodes and the new network {len(network.index)}; "
                "use model.add_nodes and agent.remove to change who is in it"
            )
        is_aligned = len(self.index) == len(self) and network.index.equals(self.index)
        places = np.arange(len(self)) if is_aligned else self.slots(network.labels)
        if self.normalizes and network.signed:
            whole = network.networks if isinstance(network, NetworkSchedule) else [network]
            for part in whole:
                part.refuse_signs("social learning")
        timetable = None
        if isinstance(network, NetworkSchedule):
            timetable = Timetable(network, self.normalizes)
        most: Any = timetable.totals.max(axis=0) if timetable else None
        if check:
            check(places, most if timetable else row_sizes(network.weights))
        self.signed, self.timetable = network.signed and not self.normalizes, timetable
        self._places, self._is_aligned, self._most = places, is_aligned, most
        self.spell: tuple[int, float, int] = (0, 0, 0) if timetable else (0, math.inf, 0)
        if isinstance(network, NetworkSchedule):
            self.turn_to(*self._moment)
        else:
            self._take(network)

    def turn_to(self, step: int, key: Any) -> None:
        """Have the edges of the move from a step."""
        if self.links and (step, key) != self._moment:
            self.version, self._network, self._drawn = self.version + 1, None, None
        self._moment = step, key
        if self.timetable and not self.spell[0] <= step < self.spell[1]:
            self.spell = self.timetable.spell(step)
            self._take(None)

    def refuse_changes(self, purpose: str) -> None:
        """Raise if the edges differ from step to step."""
        if self.timetable:
            fixed_network(self.timetable.schedule, purpose)
        if self.links:
            raise ValueError(f"{purpose} needs one fixed network, not links={self.links!r}")

    def draw_with(self, links: Links | None) -> None:
        """Let chance draw each step's edges, or no longer."""
        if not isinstance(links, Links | None):
            raise TypeError(f"links must be FailingLinks(probability) or Gossip(); got {links!r}")
        self.links, self.version, self._network, self._drawn = links, self.version + 1, None, None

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
        """The present nodes, and their edges on the next move: one object until they change."""
        if self._network is None:
            self._network = self._as_network(self.drawn) if self.links else self.given
        return self._network

    @property
    def given(self) -> InfluenceNetwork:
        """The `network` before chance has drawn from it."""
        if self._given is None:
            self._given = self._source() if self._is_untouched else self._as_network(self.matrix)
        return self._given

    @property
    def matrix(self) -> sparse.csr_array:
        """The weights among all slots, with listeners in rows."""
        if self._matrix is None:
            self._matrix = self._source().weights
            if not self._is_aligned:
                edges = self._matrix.tocoo()
                places = self._places[edges.row], self._places[edges.col]
                self._matrix = sparse.csr_array((edges.data, places), shape=(len(self),) * 2)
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
    def drawn(self) -> sparse.csr_array:
        """The `matrix` as chance has drawn it for the next move."""
        if self.links is None:
            return self.matrix
        if self._drawn is None:
            chance, (step, key) = self.links.chance, self._moment
            if self._lots[0] is not self.matrix:
                self._lots = self.matrix, chance.edge_fields(self.matrix)
            self._drawn = chance.drawn(self._lots[1], key, step)
        return self._drawn

    @property
    def edges(self) -> EdgeStore:
        """The edges for compiled code. If that edits them, it must be followed by `note_edits`."""
        if self._edges is None or self._laid_out != self.roster_version or self._edges.is_crowded:
            self._edges, self._laid_out = EdgeStore.of(self.matrix), self.roster_version
        return self._edges

    @property
    def n_edges(self) -> int:
        """The number of edges when `matrix` was last read, or the mean over a schedule."""
        if self.timetable:
            return self.timetable.stacked.nnz // len(self.timetable.totals)
        return (self.matrix if self._matrix is None else self._matrix).nnz

    def __getstate__(self) -> dict[str, Any]:
        return {"_matrix": self.matrix, **vars(self), "_edges": None, "_lots": (None, None)}

    def row(self, slot: int, as_given: bool = False) -> dict[int, float]:
        """Return the weight that one listener gives to each slot that she hears."""
        is_drawn = self.links is not None and not as_given
        if (store := self._edges) is not None and not is_drawn:
            edges = slice(store.rows.item(slot, FIRST), store.rows.item(slot, END))
            speakers, weights = store.speakers[edges], store.weights[edges]
        else:
            known = self.matrix if self._matrix is None else self._matrix
            matrix = self.drawn if is_drawn else known
            edges = slice(*matrix.indptr[slot : slot + 2]) if slot < matrix.shape[0] else slice(0)
            speakers, weights = matrix.indices[edges], matrix.data[edges]
        pairs = zip(speakers.tolist(), weights.tolist(), strict=True)
        if not self.roster_version:
            return dict(pairs)
        return {speaker: weight for speaker, weight in pairs if self.present[speaker]}

    def totals(self, slots: Slots) -> NDArray[np.float64]:
        """Return the greatest sum that the sizes of each listener's weights have or will have."""
        if len(slots) == 1 and not self.timetable:
            return np.array([sum(map(abs, self.row(int(slots[0]), True).values()))], dtype=float)
        totals = row_sizes(self.matrix)
        if self.timetable:
            totals[self._places] = np.maximum(totals[self._places], self._most)
        return totals[slots]

    def set_weight(self, listener: int, speaker: int, weight: float, in_use: bool) -> None:
        """Change one edge. A store that is ``in_use`` by compiled code is never replaced."""
        store = self._edges
        if store is None or (store.is_crowded and not in_use):
            store = self.edges
        edit(store, listener, speaker, weight)
        self.note_edits()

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
        self._stale = True
        self._is_untouched = self.is_on_schedule = False
        self._network = self._given = self._drawn = None

    def _take(self, network: InfluenceNetwork | None) -> None:
        """Replace all weights by a network's, or the schedule's, which are read when needed."""
        self.note_edits()
        self._taken, self._matrix, self._edges = network, None, None
        self._stale = len(self._places) != len(self) or not self.present.all()
        self._is_untouched = self._is_aligned and not self._stale
        self.is_on_schedule = network is None and self._is_untouched

    def _source(self) -> InfluenceNetwork:
        if self._taken is None:
            assert self.timetable
            self._taken = self.timetable.schedule.networks[self.spell[2]]
        return self._taken

    def _as_network(self, matrix: sparse.csr_array) -> InfluenceNetwork:
        if not self.present.all():
            matrix = matrix[self.present][:, self.present]
        return InfluenceNetwork(matrix, self.index, signed=self.signed)
