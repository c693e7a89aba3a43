"""Telling a graph file's format from its content."""

import os
import re
from dataclasses import replace
from pathlib import Path

import pandas as pd

from swaynet.files import Table, parse_table, read_table, read_text
from swaynet.networks.edge_lists import read_edge_list
from swaynet.networks.formats import find_reader
from swaynet.networks.listing import Listing
from swaynet.networks.matrices import is_matrix, read_matrix
from swaynet.networks.plain_text import is_plain, split_words

_BINARY = (".xlsx", ".xlsm", ".xls", ".ods", ".parquet", ".pq", ".zip")


def read_listing(
    path: str | os.PathLike[str],
    weight: str | bool,
    header: bool | None,
    matrix: bool | None,
    sheet: str | None,
    encoding: str | None,
) -> Listing:
    """Return the edges in a file of any format that `read_network` knows."""
    file = Path(path).expanduser()
    text = "" if file.suffix.lower() in _BINARY else read_text(file, encoding)
    start = text[:10_000]
    if "\0" in start:
        raise ValueError("it is not text; unpack it, or name its --encoding")
    if re.match(r'\s*([{\[]\s*["{\[]|(strict )?(di)?graph\b[^\n]*\{)', start):
        raise ValueError("JSON and DOT cannot be read; save the graph as an edge list or GraphML")
    if reader := find_reader(text):
        return reader(text, weight)
    if not text:
        table = read_table(path, header=False, sheet=sheet)
    elif is_plain(text):
        table = split_words(str(path), text, weight)
    else:
        table = parse_table(str(path), text, header=False)
    del text
    if file.suffix.lower() in (".parquet", ".pq"):
        table = _with_titles_as_row(table)
    if matrix or (matrix is None and is_matrix(table)):
        return read_matrix(table)
    listing = read_edge_list(table, weight, header)
    # SNAP and KONECT say so in a comment.
    if re.search(r"(?im)^(#\s*undirected (graph|network)|%\s*sym\s)", start):
        return replace(listing, undirected=True)
    return listing


def _with_titles_as_row(table: Table) -> Table:
    titles = pd.DataFrame([["" if isinstance(name, int) else name for name in table.columns]])
    cells = table.cells.astype("string").fillna("").set_axis(titles.columns, axis="columns")
    return replace(table, cells=pd.concat([titles.astype("string"), cells]))
