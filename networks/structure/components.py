"""Groups of nodes that hear nobody outside."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse


def closed_components(weights: sparse.csr_array, strong: NDArray[np.int32]) -> NDArray[np.intp]:
    """Number the ``strong`` components that hear no other, by first node; other nodes get -1."""
    listener = np.repeat(strong, np.diff(weights.indptr))
    receives = np.zeros(len(strong), bool)
    receives[listener[listener != strong[weights.indices]]] = True
    closed = ~receives[strong]
    component = np.full(len(strong), -1)
    component[closed] = pd.factorize(strong[closed])[0]
    return component


def best_of_each(score: NDArray[np.float64], component: NDArray[np.intp]) -> NDArray[np.intp]:
    """Return the node of highest score in each component, in the order of their numbers."""
    members = np.flatnonzero(component >= 0)
    best = pd.Series(score[members], members).groupby(component[members]).idxmax()
    return best.to_numpy(np.intp)


def grouped(labels: pd.Index, group: NDArray[np.intp]) -> list[list[Hashable]]:
    """Return the labels in each group, in the order of the groups' numbers."""
    ordered = labels[np.argsort(group, kind="stable")].tolist()
    ends = np.bincount(group).cumsum().tolist()
    return [ordered[start:end] for start, end in zip([0, *ends], ends, strict=False)]
