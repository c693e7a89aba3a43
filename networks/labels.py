"""Node labels of any hashable type, held in pandas indexes."""

from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd


def label_index(labels: Iterable[Hashable]) -> pd.Index:
    """Return a flat index that changes no label: tuples stay tuples, and 1 beside 2.5 stays 1.

    Examples
    --------
    >>> label_index([1, 2.5, ("a", 0)]).tolist()
    [1, 2.5, ('a', 0)]
    """
    if isinstance(labels, pd.Index):
        return labels.to_flat_index().rename(None)
    if isinstance(labels, range) or (isinstance(labels, np.ndarray) and labels.dtype != object):
        return pd.Index(labels)
    if isinstance(labels, str) or not isinstance(labels, Iterable):
        raise TypeError(f"expected a list of node labels; got {labels!r}")
    values = list(labels)
    kinds = set(map(type, values))
    uniform = len(kinds) == 1 and issubclass(kinds.pop(), int | str | np.integer)
    return pd.Index(values, dtype=None if uniform else object, tupleize_cols=False)


def label_at(index: pd.Index, position: int | np.integer) -> Hashable:
    """Return one label as a plain Python object, fit for a message."""
    return index[[position]].tolist()[0]
