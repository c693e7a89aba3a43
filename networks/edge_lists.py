"""Edge lists, read from the cells of a table."""

import re
import warnings
from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from swaynet.files import Table, list_names, match_name
from swaynet.files.table import tidy_label
from swaynet.networks.headers import is_number, named_ends, take_header
from swaynet.networks.listing import WEIGHT_NAMES, Listing

_NOT_WEIGHTS = r"(?i).*(time|date|year).*|(edge_?)?id|key|index|label|type|kind|day|month|t|ts"


def read_edge_list(table: Table, weight: str | bool, header: bool | None) -> Listing:
    """Read the edges in a table whose header, if it has one, is still among its rows."""
    table, titles = take_header(table, header)
    if len(table.columns) < 2:
        raise table.error("an edge list needs two columns, for the two ends of each edge")
    start = int(len(titles) > 2 and not titles[0])  # A column of row numbers has no title.
    i, j, listener_first = named_ends(titles) or (start, start + 1, None)
    ends = table.columns[i], table.columns[j]
    if match_name(WEIGHT_NAMES[0], ends):
        raise table.error("an edge list needs the two ends of each edge, and then its weight")
    labels, first, second = _encode(table, *ends)
    _doubt_similar_labels(table, labels)
    if header is None and not titles:
        _doubt_first_row(table, labels, first, second)
    # A row with one end only declares a node.
    whole = (first >= 0) & (second >= 0)
    others = [c for c in table.columns[start:] if c not in ends and (table.cells[c] != "").any()]
    column = _weight_column(table, others, weight, bool(titles))
    if not whole.any():
        raise table.error(f"no row has both ends of an edge, in the columns {list_names(ends)}")
    if not whole.all():
        if (
            column is not None
            and (lost := ~whole & (table.cells[column] != "").to_numpy(bool)).any()
        ):
            raise table.error("this edge lacks an end", table.cells.index[lost.argmax()])
        table, first, second = table.where(whole), first[whole], second[whole]
    weights = np.ones(len(first)) if column is None else _weights(table, column, weight)
    undirected: bool | NDArray[np.bool_] = False
    if titles and (kind := table.find("type")) is not None:
        undirected = (table.labels(kind).str.lower() == "undirected").to_numpy()
    form = f"an edge list, ends in columns {ends[0]!r} and {ends[1]!r}"
    form += "" if column is None else f", weights from column {column!r}"
    return Listing(form, labels, first, second, weights, undirected, listener_first=listener_first)


def _doubt_first_row(table: Table, labels: pd.Index, first: NDArray, second: NDArray) -> None:
    """Warn where the first row may be a header: two words that never come again."""
    if len(first) < 5 or len(table.columns) > 2 or (first[0], second[0]) != (0, 1):
        return
    if not any(map(is_number, labels[:2])) and min(first[1:].min(), second[1:].min()) > 1:
        warnings.warn(
            f"{table.name}: its first row, {list_names(labels[:2])}, was read as an edge; pass "
            "--header if it names the columns, or --no-header if not",
            stacklevel=5,
        )


def _doubt_similar_labels(table: Table, labels: pd.Index) -> None:
    """Warn of labels that look like one node typed twice: Bo and BO, or 1 and 1.0."""
    names = pa.array(labels, pa.large_string())
    if pc.any(pc.match_substring_regex(names, r"[A-Z.]|[^ -~]")).as_py():
        folded = pc.utf8_lower(pc.utf8_normalize(names, "NFKC"))
        folded = pd.Index(pc.replace_substring_regex(folded, r"\.0?$", "").to_pandas())
        if (again := folded.duplicated()).any():
            alike = list_names(labels[folded == folded[again.argmax()]])
            message = (
                f"{table.name}: the labels {alike} look alike, but were kept as separate nodes"
            )
            warnings.warn(message, stacklevel=5)


def _weight_column(table: Table, others: list, weight: str | bool, titled: bool) -> Hashable:
    if isinstance(weight, str):
        return table.column(weight)
    if not weight or not others:
        return None
    # An extra word in some rows may be the rest of a label.
    for column in others[0 if titled else 1 :]:
        if table.separator == " " and isinstance(column, int):
            _refuse_extra_words(table, column)
    if named := [column for name in WEIGHT_NAMES for column in match_name(name, others)]:
        return named[0]
    if not titled:
        return others[0]
    head = table.cells.head(20)
    numeric = [
        column
        for column in others
        if not re.fullmatch(_NOT_WEIGHTS, str(column))
        and any(map(is_number, head[column].str.strip()))
    ]
    if len(numeric) > 1:
        raise table.error(
            f"the weights may be in any of the columns {list_names(numeric)}; choose one with "
            "--weight, or pass --unweighted"
        )
    return numeric[0] if numeric else None


def _refuse_extra_words(table: Table, column: Hashable) -> None:
    filled = (table.cells[column] != "").to_numpy(bool)
    if filled.any() and not filled.all():
        raise table.error(
            "this row has more words than others; labels with spaces need quotes, or commas "
            "between them",
            table.cells.index[filled.argmax()],
        )


def _weights(table: Table, column: Hashable, weight: str | bool) -> NDArray[np.float64]:
    if table.separator == " ":  # Among rows of words, an edge may leave out its weight.
        table = replace(table, cells=table.cells[[column]].replace("", "1"))
    try:
        weights = table.numbers([column], required=True)[:, 0]
    except ValueError as error:
        if weight is True and isinstance(column, int):
            raise ValueError(
                f"{error}; if this column holds no weights, pass --unweighted"
            ) from None
        raise
    if weight is True and isinstance(column, int) and weights.min(initial=np.inf) > 3e8:
        raise table.error(
            f"these numbers look like times; pass --unweighted, or --weight {column} if they are "
            "weights",
            column=column,
        )
    return weights


def _encode(table: Table, first: Hashable, second: Hashable) -> tuple[pd.Index, NDArray, NDArray]:
    """Return the labels in order of first mention, and each end's position or -1 if empty."""
    n = len(table.cells)
    chunks = []
    for column in (first, second):
        cells = pa.chunked_array(pa.array(table.cells[column]))
        chunks += cells.chunks
    codes, distinct = _dictionary(pa.chunked_array(chunks))
    mention = np.full(len(distinct), 2 * n, np.int32)
    for k in (0, 1):
        np.minimum.at(mention, codes[k * n : (k + 1) * n], np.arange(k, 2 * n, 2, dtype=np.int32))
    order = np.argsort(mention)[: (mention < 2 * n).sum()]
    names = distinct.take(order)
    labels = pd.Index(names.to_pandas())
    position = np.full(len(distinct), -1, np.int32)
    position[order] = np.arange(len(order))
    if pc.any(pc.match_substring_regex(names, r"^$|^[\s']|\s$|[^ -~]")).as_py():
        tidy = pd.Index([tidy_label(label) or None for label in labels.tolist()])
        position[order], labels = pd.factorize(tidy)
    codes = position[codes]
    return labels, codes[:n], codes[n:]


def _dictionary(cells: pa.ChunkedArray) -> tuple[NDArray[np.int32], pa.Array]:
    """Number the distinct cells. Small whole numbers, plainly written, need no hashing."""
    if pc.all(pc.ascii_is_decimal(cells)).as_py():
        lengths = pc.binary_length(cells)
        padded = pc.and_(pc.starts_with(cells, "0"), pc.greater(lengths, 1))
        if pc.max(lengths).as_py() <= 9 and not pc.any(padded).as_py():
            codes = cells.cast(pa.int32()).to_numpy()
            if codes.max() < len(cells):
                return codes, pa.array(np.arange(codes.max() + 1)).cast(pa.string())
    encoded = cells.dictionary_encode()
    codes = np.concatenate([chunk.indices for chunk in encoded.chunks])
    return codes, encoded.chunks[-1].dictionary
