"""Gaussian elimination that never subtracts, after Grassmann, Taksar and Heyman.

A pivot is the sum of a node's links and its leak, not 1 minus its self-weight. Every operation
then acts on non-negative numbers, so a link of weight 1e-30 counts as exactly as any other.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy import sparse


class ConvergenceError(ValueError):
    """A linear system could not be solved to the promised accuracy."""


def check_pivots(pivots: NDArray[np.float64]) -> None:
    """Refuse pivots that are not positive, or that have underflowed."""
    if not (pivots >= np.finfo(float).tiny).all():
        raise ConvergenceError(
            "these weights have no long-run limit that can be computed: some group of agents "
            "amplifies what it hears, or takes over 1e308 steps to hear anyone outside itself"
        )


def dense_inverse(links: NDArray[np.float64], leak: NDArray[np.float64]) -> NDArray[np.float64]:
    """Invert ``diag(leak + links.sum(axis=1)) - links`` by halves.

    Examples
    --------
    >>> dense_inverse(np.array([[0.0, 1], [1, 0]]), np.array([1e-30, 0]))
    array([[1.e+30, 1.e+30],
           [1.e+30, 1.e+30]])
    """
    if len(leak) <= 1:
        check_pivots(leak)
        return 1 / leak[:, None]
    a, b = slice(len(leak) // 2), slice(len(leak) // 2, None)
    first = dense_inverse(links[a, a], leak[a] + links[a, b].sum(axis=1))
    entering, leaving = links[b, a] @ first, first @ links[a, b]
    inverse = np.empty_like(links)
    inverse[b, b] = dense_inverse(links[b, b] + links[b, a] @ leaving, leak[b] + entering @ leak[a])
    inverse[b, a] = inverse[b, b] @ entering
    inverse[a, b] = leaving @ inverse[b, b]
    inverse[a, a] = first + leaving @ inverse[b, a]
    return inverse


def without_diagonal(matrix: sparse.csr_array) -> sparse.csr_array:
    """Return the entries off the diagonal."""
    rows = np.repeat(np.arange(matrix.shape[0], dtype=matrix.indices.dtype), np.diff(matrix.indptr))
    if (loops := rows == matrix.indices).any():
        matrix = matrix.copy()
        matrix.data[loops] = 0
        matrix.eliminate_zeros()
    return matrix


@dataclass(frozen=True)
class Round:
    """The removal of some nodes from a system; ``solve`` solves the equations among those."""

    removed: NDArray[np.bool_]
    solve: Callable[[NDArray[np.float64], bool], NDArray[np.float64]]
    entering: sparse.csr_array
    leaving: sparse.csr_array

    def restrict(self, constant: NDArray[np.float64], transpose: bool) -> NDArray[np.float64]:
        """Return the right-hand side of the system that remains."""
        passing = self.leaving.T if transpose else self.entering
        return constant[~self.removed] + passing @ self.solve(constant[self.removed], transpose)

    def extend(
        self, solution: NDArray[np.float64], constant: NDArray[np.float64], transpose: bool
    ) -> NDArray[np.float64]:
        """Return the whole solution, given that of the system that remains."""
        passing = self.entering.T if transpose else self.leaving
        whole = np.empty_like(constant)
        whole[~self.removed] = solution
        whole[self.removed] = self.solve(constant[self.removed] + passing @ solution, transpose)
        return whole


def eliminate(
    links: sparse.csr_array, leak: NDArray[np.float64], until: int
) -> tuple[list[Round], sparse.csr_array, NDArray[np.float64]]:
    """Remove nodes while that keeps the system sparse; return the rounds and what remains.

    Chains, rings and trees shrink to ``until`` nodes in a logarithmic number of rounds.
    """
    rounds = []
    budget = max(1.25 * links.nnz, 1e6)
    rng = np.random.default_rng(0)
    while len(leak) > until:
        removed = _cheap_independent_nodes(links, budget - links.nnz, rng)
        if removed.mean() < 0.01:
            break
        kept = ~removed
        leaving, staying = links[removed][:, kept], links[kept]
        entering = staying[:, removed]
        pivots = leak[removed] + leaving.sum(axis=1)
        check_pivots(pivots)
        rounds.append(Round(removed, partial(_divide, pivots), entering, leaving))
        shortcuts = entering @ (sparse.diags_array(1 / pivots) @ leaving)
        links = without_diagonal(staying[:, kept] + shortcuts)
        leak = leak[kept] + entering @ (leak[removed] / pivots)
    return rounds, links, leak


def _divide(pivots: NDArray[np.float64], constant: NDArray, transpose: bool) -> NDArray[np.float64]:
    return constant / pivots[:, None]


def _cheap_independent_nodes(
    links: sparse.csr_array, room: float, rng: np.random.Generator
) -> NDArray[np.bool_]:
    """Choose unlinked nodes, cheapest first, whose removal adds at most ``room`` links."""
    edges, n = links.tocoo(), links.shape[0]
    hears, heard = np.diff(links.indptr), np.bincount(edges.col, minlength=n)
    growth = hears * heard - hears - heard
    priority = growth + rng.random(n)
    chosen = np.ones(n, bool)
    chosen[np.where(priority[edges.row] > priority[edges.col], edges.row, edges.col)] = False
    order = np.flatnonzero(chosen)[np.argsort(priority[chosen])]
    chosen[order[growth[order].cumsum() > max(room, 0)]] = False
    return chosen
