"""The influence network: who listens to whom, and how much."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from swaynet.networks.labels import label_at, label_index
from swaynet.networks.structure import Balance, Structure
from swaynet.networks.weights import checked_weights, edge_matrix, scaled_rows, worst_edge

if TYPE_CHECKING:
    import networkx as nx


class InfluenceNetwork:
    """A weighted directed graph in which an edge ``u -> v`` means that v listens to u.

    A network never changes; its methods return new ones. Build one with `from_matrix`,
    `from_edges`, `from_networkx`, `read_network` or `weak_graph`.

    Attributes
    ----------
    origin : str
        For a network read from a file, which file and how it was understood.
    signed : bool
        Whether weights may be negative, as every constructor allows with ``signed=True``.

    Examples
    --------
    >>> network = InfluenceNetwork.from_matrix([[0, 0], [3, 1]], labels=["ana", "bo"])
    >>> network
    <InfluenceNetwork of 2 agents and 2 edges: 'ana', 'bo'>
    >>> network.structure.sending
    [['ana']]
    """

    def __init__(
        self,
        weights: Any,
        labels: Iterable[Hashable] | None = None,
        origin: str = "",
        signed: bool = False,
    ) -> None:
        if isinstance(weights, pd.DataFrame):
            weights, labels = _align_columns(weights), weights.index if labels is None else labels
        if not sparse.issparse(weights):
            weights = np.asarray(weights)
        if weights.ndim != 2 or weights.shape[0] != weights.shape[1] or not weights.shape[0]:
            raise ValueError(f"weights must be a non-empty square matrix; got {weights.shape}")
        if weights.dtype.kind == "c":
            raise TypeError("weights must be real numbers; got complex ones")
        self.origin, self.signed = origin, bool(signed)
        self._index = _checked_index(labels, weights.shape[0])
        self._weights = checked_weights(weights, self._index, signed)

    @classmethod
    def from_matrix(
        cls, weights: Any, labels: Iterable[Hashable] | None = None, *, signed: bool = False
    ) -> InfluenceNetwork:
        """Build a network from a dense or sparse matrix, keeping the weights as given.

        Parameters
        ----------
        weights : array_like, sparse array or DataFrame of shape (n_agents, n_agents)
            Entry ``[i, j]`` is the weight that i gives to j. A DataFrame brings its labels, and
            its columns are matched to its rows by label.
        labels : iterable of hashable, optional
            One distinct label per row; 0 to n - 1 by default.
        signed : bool
            Whether weights may be negative.
        """
        return cls(weights, labels, signed=signed)

    @classmethod
    def from_edges(
        cls,
        edges: Iterable[tuple],
        labels: Iterable[Hashable] = (),
        *,
        directed: bool = True,
        signed: bool = False,
    ) -> InfluenceNetwork:
        """Build a network from tuples ``(u, v)`` or ``(u, v, weight)``, where v listens to u.

        Repeated edges add up. Nodes are ordered as in ``labels``, which may name isolated ones,
        and then by first mention. Unless ``directed``, each edge goes both ways.

        Examples
        --------
        >>> InfluenceNetwork.from_edges([("a", "b"), ("a", "b", 2)]).weights.toarray()
        array([[0., 0.],
               [3., 0.]])
        """
        position = {label: k for k, label in enumerate(dict.fromkeys(labels))}
        speakers, listeners, weights = [], [], []
        for edge in edges:
            if isinstance(edge, str) or len(edge) not in (2, 3):
                raise ValueError(f"an edge is (u, v) or (u, v, weight); got {edge!r}")
            speakers.append(position.setdefault(edge[0], len(position)))
            listeners.append(position.setdefault(edge[1], len(position)))
            try:
                weights.append(float(edge[2]) if len(edge) == 3 else 1.0)
            except (TypeError, ValueError):
                raise ValueError(
                    f"the weight of the edge {edge[0]!r} -> {edge[1]!r} is not a number: "
                    f"{edge[2]!r}"
                ) from None
        matrix = edge_matrix(speakers, listeners, weights, len(position), directed)
        return cls(matrix, position, signed=signed)

    @classmethod
    def from_networkx(
        cls, graph: nx.Graph, weight: str | None = "weight", *, signed: bool = False
    ) -> InfluenceNetwork:
        """Build a network from a NetworkX graph whose edge ``u -> v`` means that v listens to u.

        Undirected edges go both ways and parallel edges add up. An edge without the attribute
        named by ``weight`` weighs 1, as do all edges when it is None.
        """
        edges = graph.edges() if weight is None else graph.edges(data=weight, default=1.0)
        return cls.from_edges(edges, graph, directed=graph.is_directed(), signed=signed)

    @property
    def weights(self) -> sparse.csr_array:
        """The read-only weight matrix, with listeners in rows."""
        return self._weights

    @property
    def index(self) -> pd.Index:
        """The node labels as a flat pandas index."""
        return self._index

    @cached_property
    def labels(self) -> list[Hashable]:
        """The node labels, in the order of the rows of `weights`."""
        return self._index.tolist()

    @property
    def n_edges(self) -> int:
        """The number of directed edges, self-loops included."""
        return int(self._weights.nnz)

    @cached_property
    def structure(self) -> Structure:
        """Who sends, who receives, and who controls whom in the normalized network."""
        self.refuse_signs("the long-run share of a sender (network.structure)")
        return Structure(self._weights, self._index)

    @cached_property
    def balance(self) -> Balance:
        """The hostile camps of a signed network, and where its opinions end."""
        return Balance(self._weights, self._index)

    def positions(self, nodes: Iterable[Hashable]) -> NDArray[np.intp]:
        """Return the row of each label in ``nodes``.

        Examples
        --------
        >>> InfluenceNetwork.from_edges([("a", "b")]).positions(["b", "a"])
        array([1, 0])
        """
        wanted = label_index(nodes)
        found = self._index.get_indexer(wanted)
        if (found < 0).any():
            raise ValueError(f"the network has no node {label_at(wanted, found.argmin())!r}")
        return found

    def normalized(self, total: ArrayLike | Mapping | pd.Series = 1) -> InfluenceNetwork:
        """Return the network with each row scaled to sum to ``total``.

        ``total`` is one number, one per node, or a dict or Series by label. A node that listens
        to nobody listens to itself. Signed weights keep their signs, and their sizes sum to it.

        Examples
        --------
        >>> InfluenceNetwork.from_matrix([[0, 0], [3, 1]]).normalized().weights.toarray()
        array([[1.  , 0.  ],
               [0.75, 0.25]])
        """
        scaled = scaled_rows(self._weights, row_totals(total, self._index))
        return InfluenceNetwork(scaled, self._index, signed=self.signed)

    def reversed(self) -> InfluenceNetwork:
        """Return the network with every edge turned round."""
        return InfluenceNetwork(self._weights.T, self._index, signed=self.signed)

    def unsigned(self) -> InfluenceNetwork:
        """Return the network with the size of each weight in its place."""
        return InfluenceNetwork(abs(self._weights), self._index) if self.signed else self

    def to_networkx(self) -> nx.DiGraph:
        """Return a NetworkX digraph with an edge ``u -> v`` wherever v listens to u."""
        import networkx as nx

        graph = nx.DiGraph()
        graph.add_nodes_from(self._index.tolist())
        edges = self._weights.tocoo()
        speakers, listeners = self._index[edges.col].tolist(), self._index[edges.row].tolist()
        graph.add_weighted_edges_from(zip(speakers, listeners, edges.data.tolist(), strict=True))
        return graph

    def refuse_signs(self, purpose: str) -> None:
        """Raise a ValueError that names ``purpose`` and a negative edge, if there is one."""
        if self.signed and self._weights.data.min(initial=0) < 0:
            raise ValueError(
                f"{purpose} has no meaning for signed weights, and "
                f"{worst_edge(self._weights, self._index)}; see network.balance, or drop the "
                "signs with network.unsigned()"
            )

    def __len__(self) -> int:
        return len(self._index)

    def __reduce__(self) -> tuple:
        return type(self), (self._weights, self._index, self.origin, self.signed)

    def __repr__(self) -> str:
        names = ", ".join(map(repr, self._index[:5].tolist())) + (", ..." if len(self) > 5 else "")
        edges = f"{self.n_edges:,} {'signed ' * self.signed}edges"
        return f"<InfluenceNetwork of {len(self):,} agents and {edges}: {names}>"


def row_totals(total: ArrayLike | Mapping | pd.Series, index: pd.Index) -> NDArray[np.float64]:
    """Return what `InfluenceNetwork.normalized` was given as one number, or one for each node."""
    if isinstance(total, Mapping | pd.Series):
        given = dict(total.items())
        if missing := [label for label in index.tolist() if label not in given]:
            raise ValueError(f"total has no value for node {missing[0]!r}")
        total = [given[label] for label in index.tolist()]
    totals = np.asarray(total, dtype=float)
    if totals.shape not in ((), (len(index),)):
        raise ValueError(f"total must be one number or {len(index)}; got shape {totals.shape}")
    if (bad := np.flatnonzero(~np.isfinite(totals) | (totals < 0))).size:
        where = f" for node {label_at(index, bad[0])!r}" if totals.ndim else ""
        raise ValueError(f"total must be finite and not negative; got {totals.flat[bad[0]]}{where}")
    return totals


def _align_columns(table: pd.DataFrame) -> NDArray:
    rows, columns = label_index(table.index), label_index(table.columns)
    order = _checked_index(columns, len(columns)).get_indexer(rows)
    if (order < 0).any():
        raise ValueError(f"the row {label_at(rows, order.argmin())!r} has no column of that name")
    if len(extra := columns.delete(order)):
        raise ValueError(f"the column {label_at(extra, 0)!r} has no row of that name")
    return table.to_numpy()[:, order]


def _checked_index(labels: Iterable[Hashable] | None, n: int) -> pd.Index:
    index = label_index(range(n) if labels is None else labels)
    if len(index) != n:
        raise ValueError(f"expected {n} labels, one per row; got {len(index)}")
    if not index.is_unique:
        raise ValueError(f"the label {label_at(index, index.duplicated().argmax())!r} is repeated")
    return index
