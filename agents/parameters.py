"""Matching the values that users give to the nodes they are meant for."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Nodes: TypeAlias = Sequence[Hashable]
Slots: TypeAlias = NDArray[np.intp]  # Positions of nodes in a model's arrays.

ROUNDING = 1e-9  # How far a sum or an opinion may overshoot its bound.


def is_per_node(value: Any) -> bool:
    """Return whether ``value`` holds one entry per node, rather than one for all."""
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    many = Mapping | Sequence | pd.Series | pd.Index
    return isinstance(value, many) and not isinstance(value, str | bytes)


def per_node(value: Any, nodes: Nodes, name: str) -> Any:
    """Return one entry per node from a sequence in their order, or a Series or dict by label.

    Examples
    --------
    >>> per_node({"bo": 2, "ana": 1}, ["ana", "bo"], "age")
    [1, 2]
    """
    if isinstance(value, pd.Series):
        if not value.index.is_unique:
            raise ValueError(f"{name} names {value.index[value.index.duplicated()][0]!r} twice")
        value = value.to_dict()
    if isinstance(value, Mapping):
        try:
            return [value[node] for node in nodes]
        except KeyError as missing:
            raise ValueError(f"{name} has no value for agent {missing.args[0]!r}") from None
    if len(value) != len(nodes):
        raise ValueError(
            f"{name} has {len(value)} values for {len(nodes)} agents; "
            "a sequence must hold one value per agent"
        )
    return value


def each(value: Any, nodes: Nodes, name: str) -> Any:
    """Return one entry per node, repeating a value that is given for all."""
    return per_node(value, nodes, name) if is_per_node(value) else [value] * len(nodes)


def numbers(
    value: Any, nodes: Nodes, name: str, low: float = -np.inf, high: float = np.inf
) -> NDArray[np.float64]:
    """Return one finite number from ``low`` to ``high`` per node.

    Examples
    --------
    >>> numbers(0.5, ["ana", "bo"], "opinion", -1, 1)
    array([0.5, 0.5])
    """
    values = as_floats(per_node(value, nodes, name) if is_per_node(value) else value, name)
    if values.ndim > 1:
        raise ValueError(f"{name} takes one number per agent; got shape {values.shape}")
    if values.ndim == 0:
        values = np.full(len(nodes), values)
    fine = np.isfinite(values) & (values >= low - ROUNDING) & (values <= high + ROUNDING)
    if not fine.all():
        k = int(fine.argmin())
        raise ValueError(
            f"{name} of agent {nodes[k]!r} must be a finite number from {low:g} to {high:g}; "
            f"got {values[k]}"
        )
    return values


def as_floats(value: Any, name: str) -> NDArray[np.float64]:
    """Return a new array of floats, or say that the parameter ``name`` is not numeric."""
    try:
        return np.array(value, dtype=float, order="C")
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must be numeric: {error}") from None


def group_by(members: NDArray[np.intp], keys: NDArray[np.intp]) -> list[NDArray[np.intp]]:
    """Split ``members`` into the groups that have equal ``keys``, each in its given order."""
    order = np.argsort(keys, kind="stable")
    return np.split(members[order], np.flatnonzero(np.diff(keys[order])) + 1) if len(keys) else []
