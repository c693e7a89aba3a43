"""Readers of GraphML, GEXF, GML, Pajek and Matrix Market text."""

import io
import re
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pandas as pd
import scipy.io
from scipy import sparse

from swaynet.networks.labels import label_index
from swaynet.networks.listing import Listing, distinct_names, numbered_labels, weight_field

MAX_MARKUP_BYTES = 200 * 10**6

Reader: TypeAlias = Callable[[str, str | bool], Listing]


def find_reader(text: str) -> Reader | None:
    """Return the reader for a text in one of these formats, whatever its file is called."""
    start = text[:100_000].lstrip()
    if re.search(r"(?i)%MatrixMarket", start[:100]):
        return _read_matrix_market
    if re.search(r"(?im)^[ \t]*\*vertices\s+\d", start):
        return _read_pajek
    if re.match(r"<(\?xml|!--|!DOCTYPE|graphml|gexf)", start):
        return _read_xml
    if re.search(r'(?m)(^|")[ \t]*graph\s*\[', start):
        return _read_gml
    return None


def _check_size(text: str) -> None:
    if len(text) > MAX_MARKUP_BYTES:
        raise ValueError(
            f"it is larger than this format's limit of {MAX_MARKUP_BYTES // 10**6} MB; save the "
            "graph as an edge list or in Matrix Market format"
        )


def _read_matrix_market(text: str, weight: str | bool) -> Listing:
    data = text.lstrip().replace("\r\n", "\n").replace("\r", "\n").encode() + b"\n"
    rows, columns, entries, _, field, symmetry = scipy.io.mminfo(io.BytesIO(data))
    if rows != columns or field == "complex":
        raise ValueError(f"a network needs a square real matrix; got {rows} by {columns}, {field}")
    labels = numbered_labels(rows)
    if entries > len(data):
        raise ValueError(f"it declares {entries:,} entries, more than it can hold; is it cut off?")
    matrix = sparse.coo_array(scipy.io.mmread(io.BytesIO(data), spmatrix=False))
    kept = matrix.row >= matrix.col if (symmetric := symmetry == "symmetric") else slice(None)
    edges = matrix.row[kept], matrix.col[kept], matrix.data[kept].astype(float)
    return Listing("Matrix Market", labels, *edges, undirected=symmetric, matrix=True)


def _read_xml(text: str, weight: str | bool) -> Listing:
    """Let NetworkX read each edge as directed and unique, and put back what the file said."""
    _check_size(text)
    text = re.sub(r"http://www\.gexf\.net/1\.3", "http://gexf.net/1.3", text.lstrip(), count=1)
    root = _parsed(ElementTree.fromstring, text)
    form = {"graphml": "GraphML", "gexf": "GEXF"}.get(root.tag.rpartition("}")[2])
    graphs = root.findall("{*}graph")
    if form is None or len(graphs) != 1:
        raise ValueError("it is XML, but not GraphML or GEXF with exactly one graph")
    for_all, for_one = (
        ("defaultedgetype", "type") if form == "GEXF" else ("edgedefault", "directed")
    )
    default = graphs[0].get(for_all, "undirected")
    graphs[0].set(for_all, "directed")
    for node in root.iterfind(".//{*}node"):
        if node.find("{*}graph") is not None:  # NetworkX enters only groups marked in yEd's way.
            node.set("yfiles.foldertype", "group")
    undirected = []
    for number, edge in enumerate(root.iterfind(".//{*}edge")):
        if None in (edge.get("source"), edge.get("target")):
            raise ValueError(f"edge {number + 1} lacks a source or a target")
        undirected.append(
            edge.attrib.pop(for_one, default).lower() not in ("directed", "true", "1")
        )
        edge.set("id", str(number))
    data = io.BytesIO(ElementTree.tostring(root))
    root.clear()
    if form == "GEXF":
        graph = _parsed(nx.read_gexf, data)
        numbers = [int(number) for *_, number in graph.edges(data="id")]
        labels = _names(graph, "label")
    else:
        graph = _parsed(partial(nx.read_graphml, force_multigraph=True), data)
        numbers = [number for *_, number in graph.edges(keys=True)]
        labels = _graphml_names(graph)
    return _listing(form, graph, labels, np.array(undirected, bool)[numbers], weight)


def _graphml_names(graph: nx.Graph) -> pd.Index:
    """Return the ids, unless they only count nodes that have names of their own."""
    if all(re.fullmatch(r"n?(0|[1-9]\d*)", node) for node in graph):
        for field in ("name", "label"):
            if len(set(nx.get_node_attributes(graph, field).values()) - {""}) == len(graph):
                return _names(graph, field)
    return pd.Index(list(graph))


def _read_gml(text: str, weight: str | bool) -> Listing:
    """Declare repeated edges, and quote the numbers that NetworkX would alter: 007, 1e-5."""

    def rewrite(match: re.Match[str]) -> str:
        if match["key"]:
            return f'{match["key"]} "{match["value"]}"' * (match["key"] != "key")
        return match[0] + " multigraph 1 " * bool(match["graph"])

    _check_size(text)
    pattern = (
        r'"[^"]*"|#.*|(?P<graph>\bgraph\s*\[)'
        r"|\b(?P<key>(?!directed\b)[A-Za-z]\w*)\s+(?P<value>[-+.\d][^\s\]]*)"
    )
    graph = _parsed(partial(nx.parse_gml, label=None), re.sub(pattern, rewrite, text))
    return _listing("GML", graph, _names(graph, "label"), not graph.is_directed(), weight)


def _parsed(parse: Callable[[Any], Any], source: Any) -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):
            return parse(source)
    except (nx.NetworkXError, ElementTree.ParseError) as error:
        raise ValueError(str(error)[:200]) from None
    except (AttributeError, LookupError, RuntimeError, TypeError) as error:
        raise ValueError(f"it is malformed ({error!r})") from None


def _names(graph: nx.Graph, field: str) -> pd.Index:
    names = (node if name in (None, "") else name for node, name in graph.nodes(data=field))
    return distinct_names(map(str, names), graph)


def _listing(
    form: str, graph: nx.Graph, labels: pd.Index, undirected: Any, weight: str | bool
) -> Listing:
    defaults = graph.graph.get("edge_default") or {}
    fields = {field for *_, data in graph.edges(data=True) for field in data}.union(defaults)
    field = weight_field(weight, sorted(fields))
    edges = list(graph.edges(data=field or "", default=defaults.get(field, 1)))
    nodes = label_index(graph)
    first, second = (nodes.get_indexer(label_index(edge[k] for edge in edges)) for k in (0, 1))
    weights = np.empty(len(edges))
    for k, (*_, value) in enumerate(edges):
        try:
            weights[k] = float(value)
        except (TypeError, ValueError):
            ends = f"{labels[first[k]]!r} -> {labels[second[k]]!r}"
            raise ValueError(f"the weight {value!r} of the edge {ends} is not a number") from None
    form += f", weights from {field!r}" if field else ""
    return Listing(form, labels, first, second, weights, undirected)


def _read_pajek(text: str, weight: str | bool) -> Listing:
    """Read every section. NetworkX's reader takes all that follow the first to be of its kind."""
    _check_size(text)
    labels, names, edges = pd.Index([]), {}, []
    section, row = "", 0
    for number, line in enumerate(text.splitlines(), start=1):
        words = [quoted or bare for quoted, bare in re.findall(r'"([^"]*)"|(\S+)', line)]
        if not words or words[0].startswith("%"):
            continue
        try:
            if words[0].startswith("*"):
                section, row = words[0].lower(), 0
                if section == "*vertices" and len(labels):
                    break  # A project file goes on to partitions and vectors.
                if section == "*vertices":
                    labels = numbered_labels(int(words[1]))
            elif section == "*vertices":
                names[_vertex(words[0], len(labels))] = (words[1:] or words)[0]
            else:
                row += 1
                for u, v, value in _pajek_edges(section, words, row, len(labels)):
                    ends = _vertex(u, len(labels)), _vertex(v, len(labels))
                    edges.append((*ends, value, section.startswith("*edges")))
        except ValueError as error:
            raise ValueError(f"line {number}, {line.strip()[:60]!r}: {error}") from None
    if names:
        ids = labels.tolist()
        labels = distinct_names((names.get(k) or id_ for k, id_ in enumerate(ids)), ids)
    first, second, weights, undirected = np.array(edges).reshape(-1, 4).T
    return Listing("Pajek", labels, first.astype(int), second.astype(int), weights, undirected > 0)


def _pajek_edges(section: str, words: list[str], row: int, n: int) -> list[tuple[str, str, float]]:
    if section in ("*arcs", "*edges"):
        if len(words) < 2:
            raise ValueError("an edge needs two ends")
        # Without a weight, drawing options such as "c Blue" may follow.
        weighted = len(words) == 3 or (len(words) > 3 and not words[2].isalpha())
        return [(words[0], words[1], float(words[2]) if weighted else 1)]
    if section in ("*arcslist", "*edgeslist"):
        return [(words[0], word, 1) for word in words[1:]]
    if section == "*matrix":
        if len(words) != n:
            raise ValueError(f"a row of the matrix needs {n} numbers")
        return [(str(row), str(k + 1), w) for k, w in enumerate(map(float, words)) if w != 0]
    if n and section not in ("*partition", "*vector"):
        raise ValueError(f"the section {section} is unknown")
    return []


def _vertex(word: str, n: int) -> int:
    if not word.isdecimal() or not 1 <= int(word) <= n:
        raise ValueError(f"{word!r} is not a vertex number from 1 to {n}")
    return int(word) - 1
