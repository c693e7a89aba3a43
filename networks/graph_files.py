"""Reading networks from files, and writing them as GraphML."""

import gzip
import os
import re
import zlib

import numpy as np
import pandas as pd

from swaynet.networks.network import InfluenceNetwork, edge_matrix

MAX_GRAPHML_EDGES = 10**6


def read_network(
    path: str | os.PathLike[str],
    reverse: bool = False,
    *,
    undirected: bool = False,
    weight: str | bool = True,
    header: bool | None = None,
    matrix: bool | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> InfluenceNetwork:
    r"""Read an edge list, an adjacency matrix, GraphML, GML, GEXF, Pajek or Matrix Market.

    The file may be gzipped. An edge ``u v`` means that v listens to u, and a matrix has listeners
    in rows. Repeated edges add up, undirected ones go both ways, and labels are text as typed.
    The network's ``origin`` says how the file was understood.

    Parameters
    ----------
    path : path
    reverse : bool
        For files where ``u v`` means that u follows v, or a matrix has listeners in columns.
    undirected : bool
        Let every edge go both ways.
    weight : str or bool
        The column or attribute that holds the weights. True looks for it; False counts each edge
        as 1.
    header, matrix : bool, optional
        Whether an edge list's first row names its columns, and whether a table is an adjacency
        matrix. By default both are told from the content.
    sheet, encoding : str, optional
        As in `swaynet.files.read_table`.

    Examples
    --------
    >>> import tempfile
    >>> from pathlib import Path
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = Path(folder, "edges.txt").write_text("# Who is heard by whom\n007 NA 2\n")
    ...     network = read_network(Path(folder, "edges.txt"))
    >>> network.structure.sending, network.structure.receiving
    ([['007']], ['NA'])
    """
    from swaynet.networks.detection import read_listing  # Loads PyArrow and NetworkX.

    try:
        listing = read_listing(path, weight, header, matrix, sheet, encoding)
        if not len(listing.labels):
            raise ValueError("it holds no nodes")
        if listing.listener_first is False and reverse:
            raise ValueError("its header says that the second node listens; leave out --reverse")
        listener_first = listing.listener_first or listing.matrix != reverse
        ends = (
            (listing.second, listing.first) if listener_first else (listing.first, listing.second)
        )
        both_ways = undirected | listing.undirected
        weights = listing.weights if weight else (listing.weights != 0)
        edges = edge_matrix(*ends, weights, len(listing.labels), np.logical_not(both_ways))
        direction = _direction(listing.matrix, listener_first, both_ways)
        return InfluenceNetwork(
            edges, listing.labels, f"{path} was read as {listing.form}. {direction}"
        )
    except (ValueError, OverflowError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        named = str(error).startswith((f"{path}:", f"{path},"))
        raise ValueError(str(error) if named else f"{path}: {error}") from None


def _direction(matrix: bool, listener_first: bool, both_ways: bool | np.ndarray) -> str:
    if np.any(both_ways) and np.all(both_ways):
        return "Every edge goes both ways."
    if matrix:
        return f"Listeners are in {'rows' if listener_first else 'columns'}."
    meaning = "u listens to v" if listener_first else "v listens to u"
    mixed = "; undirected ones go both ways" if np.any(both_ways) else ""
    return f"An edge u v means that {meaning}{mixed}."


def write_graphml(
    network: InfluenceNetwork,
    path: str | os.PathLike[str],
    attributes: pd.DataFrame | None = None,
    overwrite: bool = False,
) -> None:
    """Write a network as GraphML, for Gephi, with an edge ``u -> v`` where v listens to u.

    Parameters
    ----------
    network : InfluenceNetwork
        Its labels are written as text.
    path : path
    attributes : DataFrame, optional
        Node attributes, indexed by label, such as ``analyze_network(network).agents``.
    overwrite : bool
        Whether to replace an existing file.
    """
    import networkx as nx

    from swaynet.files import atomic_path
    from swaynet.networks.listing import distinct_names

    if network.n_edges > MAX_GRAPHML_EDGES:
        raise ValueError(
            f"{network.n_edges:,} edges are above the limit of {MAX_GRAPHML_EDGES:,} for GraphML; "
            "save network.weights with scipy.io.mmwrite"
        )
    labels = network.index.tolist()
    names = distinct_names(map(_xml_text, labels), range(len(labels)))
    graph = InfluenceNetwork(network.weights, names).to_networkx()
    for field, column in () if attributes is None else attributes.items():
        known = column.dropna()
        values = known.tolist() if column.dtype.kind in "biuf" else map(_xml_text, known)
        by_name = dict(zip(names[network.positions(known.index)], values, strict=True))
        nx.set_node_attributes(graph, by_name, _xml_text(field))
    with atomic_path(path, overwrite) as draft:
        nx.write_graphml_xml(graph, draft, named_key_ids=True)


def _xml_text(value: object) -> str:
    """Spell out the control characters that XML cannot hold."""
    return re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", lambda match: repr(match[0])[1:-1], str(value))
