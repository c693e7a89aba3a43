"""Adjacency matrices, read from the cells of a table."""

from dataclasses import replace

import numpy as np
import pandas as pd

from swaynet.files import Table, list_names
from swaynet.networks.headers import first_rows, is_number, named_ends
from swaynet.networks.listing import Listing, numbered_labels


def is_matrix(table: Table) -> bool:
    """Return whether a table, its header still among its rows, has the shape of a matrix."""
    (n_rows, width), (titles, *rows) = table.cells.shape, first_rows(table)
    if not rows or not all(is_number(cell) or not cell for cell in rows[0][1:]):
        return False
    if n_rows == width:
        names = set(table.labels(table.columns[0]).iloc[1:])
        if not titles[-1] and names == set(titles[:-1]):
            return True
        if names == set(titles[1:]) and (width > 3 or not is_number(titles[0])):
            return True
    if width == 3 and n_rows == 3:  # No label is a fraction.
        return all(map(is_number, titles)) and any("." in row[1] for row in (titles, *rows))
    numeric = all(is_number(row[0]) for row in rows) and n_rows - width in (0, 1)
    if table.separator == " " and not rows[-1][-1]:  # A title, not the rows, made it wide.
        return False
    return (width > 4 or (width == 4 and numeric)) and named_ends(titles) is None


def read_matrix(table: Table) -> Listing:
    """Read a matrix with labels on both sides, only on top, or nowhere. Empty cells are 0."""
    (n_rows, width), titles = table.cells.shape, first_rows(table, 1)[0]
    names = table.labels(table.columns[0]).iloc[1:]
    shifted = not titles[-1] and bool(titles[0])  # R leaves out the corner cell.
    heads = titles[:-1] if shifted else titles[1:]
    labelled = set(names) == set(heads) and len(heads) == len(set(heads))
    if n_rows == width and all(map(is_number, titles)) and not (labelled and width > 3):
        labels, order, columns = numbered_labels(width), np.arange(width), table.columns
    elif n_rows == width + 1 and all(map(is_number, names)) and all(titles):
        labels, order, columns = pd.Index(titles), np.arange(width), table.columns
        table = replace(table, cells=table.cells.iloc[1:])
    else:
        if names.duplicated().any():
            row = names.index[names.duplicated().argmax()]
            raise table.error(f"the matrix has a second row for {names[row]!r}", row)
        if not labelled:
            odd = sorted(set(names) ^ set(heads))
            cause = f"{list_names(odd)} cannot be matched" if odd else "a column is repeated"
            raise table.error(
                f"the rows and columns of a matrix need the same labels, but {cause}; if this is "
                "an edge list, pass --no-matrix"
            )
        labels = pd.Index(names.tolist())
        order, columns = labels.get_indexer(heads), heads
        table = replace(table, cells=table.cells.iloc[1:, 1:].set_axis(heads, axis="columns"))
    values = np.nan_to_num(table.numbers(columns), copy=False)
    first, second = values.nonzero()
    return Listing("a matrix", labels, first, order[second], values[first, second], matrix=True)
