"""Sparse linear systems of the form x = matrix @ x + constant."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.sparse.linalg import splu


@dataclass(frozen=True)
class LeakySystem:
    """The equations ``(leak + links.sum(axis=1)) * x - links @ x = constant``."""

    links: sparse.csr_array
    leak: NDArray[np.float64]
    transpose: bool = False

    @classmethod
    def among(cls, weights: sparse.csr_array, inside: NDArray[np.bool_]) -> LeakySystem:
        """Return the system of the nodes ``inside``, which leak to the others."""
        links = weights[inside][:, inside]
        return cls(links - sparse.diags_array(links.diagonal()), (weights @ ~inside)[inside])

    def transposed(self) -> LeakySystem:
        """Return the system with the transposed matrix."""
        return replace(self, transpose=not self.transpose)

    def solve(self, constant: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the solution for one or more right-hand sides."""
        if not constant.size:
            return constant
        matrix = sparse.diags_array(self.leak + self.links.sum(axis=1)) - self.links
        return splu(matrix.tocsc()).solve(constant, "T" if self.transpose else "N")


def solve_fixed_point(matrix: Any, constant: ArrayLike) -> NDArray[np.float64]:
    """Solve ``x = matrix @ x + constant``."""
    matrix = sparse.csr_array(matrix)
    links = matrix - sparse.diags_array(matrix.diagonal())
    return LeakySystem(links, 1 - matrix.sum(axis=1)).solve(np.asarray(constant, float))
