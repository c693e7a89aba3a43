"""Sparse linear systems of the form x = matrix @ x + constant, and the choice of their solver."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee
from scipy.sparse.linalg import spsolve

from swaynet.networks.structure.components import best_of_each, closed_components
from swaynet.networks.structure.elimination import (
    ConvergenceError,
    Round,
    dense_inverse,
    eliminate,
    without_diagonal,
)

Solver: TypeAlias = Callable[[NDArray[np.float64]], NDArray[np.float64]]

SMALL = 500
MAX_DENSE = 8000
MAX_CUT = 3000
MAX_TRAPS = 100
WEAK = 1e-3


class LeakySystem:
    """The equations ``(leak + links.sum(axis=1)) * x - links @ x = constant``.

    They describe agents who hear one another through ``links`` and give the weight ``leak`` to
    something outside. Solving again is cheaper, as the system remembers what worked.

    Parameters
    ----------
    links : csr_array of shape (n, n)
        Not negative. The diagonal plays no part.
    leak : ndarray of shape (n,)
    groups : ndarray of shape (n,), optional
        SciPy's numbering of the strong components, if known. It affects speed only.

    Examples
    --------
    >>> system = LeakySystem(sparse.csr_array([[0.0, 1], [1, 0]]), leak=np.array([1.0, 2]))
    >>> system.solve(np.array([1.0, 0]))
    array([0.6, 0.2])
    """

    def __init__(
        self, links: sparse.csr_array, leak: NDArray[np.float64], groups: NDArray | None = None
    ) -> None:
        self.links = without_diagonal(links)
        self.leak = leak
        self._groups = groups
        self._solvers: dict[bool, Solver] = {}

    @classmethod
    def among(
        cls, weights: sparse.csr_array, inside: NDArray[np.bool_], groups: NDArray | None = None
    ) -> LeakySystem:
        """Return the system of the nodes ``inside``, which leak to the others."""
        rows = weights[inside]
        return cls(rows[:, inside], rows @ ~inside, None if groups is None else groups[inside])

    def solve(self, constant: NDArray[np.float64], transpose: bool = False) -> NDArray[np.float64]:
        """Solve the system or its transpose, for a vector or for each column of a matrix.

        Raises
        ------
        ConvergenceError
            If no method reaches 1e-10 times the largest entry of each column.
        """
        if not constant.size:
            return np.zeros(constant.shape)
        with np.errstate(all="ignore"):
            for solver in self._candidates(transpose):
                try:
                    solution = solver(constant.reshape(len(constant), -1))
                except ConvergenceError as error:
                    reason = str(error)
                    continue
                if np.isfinite(solution).all():
                    self._solvers[transpose] = solver
                    return solution.reshape(constant.shape)
                reason = "the long-run weights overflow: they differ by a factor above 1e308"
        raise ConvergenceError(reason)

    def _candidates(self, transpose: bool) -> Iterator[Solver]:
        """Yield solvers, from the cheapest to the most dependable."""
        if transpose in self._solvers:
            yield self._solvers[transpose]
        if len(self.leak) <= SMALL:
            yield self._dense(transpose)
            return
        from swaynet.networks.structure.iteration import Factorization, Iteration  # Loads Numba.
        from swaynet.networks.structure.multigrid import Multigrid

        yield Iteration(self.links, self.leak, transpose, self._order, patience=5)
        rounds, core = self._reduction
        if len(core.leak) > 4 * SMALL:
            # Factors pay off in a long, narrow graph, which iteration is slow to cross.
            if _is_narrow(core.links):
                yield _through(rounds, Factorization(core.links, core.leak, transpose), transpose)
            brief = Iteration(core.links, core.leak, transpose, core._order, patience=10)
            yield _through(rounds, brief, transpose)
            yield _through(rounds, Multigrid(core.links, core.leak, transpose, 10), transpose)
            if len(core.leak) > MAX_DENSE / 2 and 0 < len(core._traps) <= MAX_TRAPS:
                yield _through(rounds, partial(core._solve_around_traps, transpose), transpose)
            patient = Iteration(core.links, core.leak, transpose, core._order, patience=500)
            yield _through(rounds, patient, transpose)
        if len(core.leak) <= MAX_DENSE:
            yield _through(rounds, core._dense(transpose), transpose)

    def _dense(self, transpose: bool) -> Solver:
        return (self._inverse.T if transpose else self._inverse).dot

    @cached_property
    def _inverse(self) -> NDArray[np.float64]:
        return dense_inverse(self.links.toarray(), self.leak)

    @cached_property
    def _order(self) -> NDArray[np.intp]:
        """The nodes by strong component; SciPy numbers those heard before their listeners."""
        if self._groups is None:
            self._groups = connected_components(self.links, connection="strong")[1]
        return np.argsort(self._groups, kind="stable")

    @cached_property
    def _reduction(self) -> tuple[list[Round], LeakySystem]:
        rounds, links, leak = eliminate(self.links, self.leak, until=SMALL)
        return rounds, LeakySystem(links, leak)

    @cached_property
    def _traps(self) -> NDArray[np.intp]:
        """One node of each group that only weak links leave. Iteration stalls on such groups."""
        shares = sparse.diags_array(1 / (self.leak + self.links.sum(axis=1)))
        strong = shares @ sparse.hstack([self.links, self.leak[:, None]], format="csr") > WEAK
        strong.resize(strong.shape[1], strong.shape[1])  # The last node stands for the outside.
        closed = closed_components(strong, connected_components(strong, connection="strong")[1])
        return best_of_each(strong.sum(axis=0), closed)[:-1]

    @cached_property
    def _trap_reduction(self) -> tuple[Round, LeakySystem]:
        """Remove all nodes but `_traps`. With those held fixed, the others mix quickly."""
        removed = np.ones(len(self.leak), bool)
        removed[self._traps] = False
        solve = self._part(removed)._solve_graded
        entering, leaving = self.links[~removed][:, removed], self.links[removed][:, ~removed]
        exits = entering @ solve(np.column_stack([leaving.toarray(), self.leak[removed]]), False)
        links = sparse.csr_array(self.links[~removed][:, ~removed] + exits[:, :-1])
        traps = LeakySystem(links, self.leak[~removed] + exits[:, -1])
        return Round(removed, solve, entering, leaving), traps

    def _solve_around_traps(self, transpose: bool, constant: NDArray) -> NDArray[np.float64]:
        step, traps = self._trap_reduction
        return _through([step], traps._dense(transpose), transpose)(constant)

    def _solve_graded(self, constant: NDArray, transpose: bool) -> NDArray[np.float64]:
        """Solve, then solve again for the far smaller entries, so that they too are accurate."""
        solution = self.solve(constant, transpose)
        links = self.links.T if transpose else self.links
        for x, given in zip(solution.T, constant.T, strict=True):
            small = np.ones(len(x), bool)
            while (small := small & (abs(x) < WEAK * abs(x[small]).max())).any():
                heard = given + links @ np.where(small, 0, x)
                x[small] = self._part(small).solve(heard[small], transpose)
        return solution

    def _part(self, inside: NDArray[np.bool_]) -> LeakySystem:
        part = LeakySystem.among(self.links, inside)
        part.leak += self.leak[inside]
        return part

    def __repr__(self) -> str:
        return f"<LeakySystem of {len(self.leak):,} agents and {self.links.nnz:,} links>"

    def __reduce__(self) -> tuple:
        return type(self), (self.links, self.leak, self._groups)


def _through(rounds: list[Round], core: Solver, transpose: bool) -> Solver:
    """Return a solver of the whole system from a solver of what elimination left."""

    def solve(constant: NDArray[np.float64]) -> NDArray[np.float64]:
        constants = [constant]
        for step in rounds:
            constants.append(step.restrict(constants[-1], transpose))
        solution = core(constants.pop())
        for step in reversed(rounds):
            solution = step.extend(solution, constants.pop(), transpose)
        return solution

    return solve


def _is_narrow(links: sparse.csr_array) -> bool:
    """Return whether the bandwidth in Cuthill-McKee order makes sparse LU cheap."""
    rank = np.argsort(reverse_cuthill_mckee(links))
    edges = links.tocoo()
    widest = np.abs(rank[edges.row] - rank[edges.col]).max(initial=0)
    return bool(widest <= min(MAX_CUT, len(rank) / 100))


def mirrored(matrix: sparse.csr_array) -> sparse.csr_array:
    """Return the matrix without negative entries that acts on (x, -x) as this one does on x."""
    plus, minus = matrix.maximum(0), (-matrix).maximum(0)
    return sparse.block_array([[plus, minus], [minus, plus]], format="csr")


def solve_fixed_point(matrix: Any, constant: ArrayLike) -> NDArray[np.float64]:
    """Solve ``x = matrix @ x + constant``, where repeating that update would settle.

    Parameters
    ----------
    matrix : array_like or sparse array of shape (n, n)
        Its spectral radius is below 1.
    constant : array_like of shape (n,) or (n, n_columns)

    Raises
    ------
    ConvergenceError
        If the solution cannot be found to 1e-10 times the largest entry of each column.

    Examples
    --------
    >>> solve_fixed_point([[0.5, 0], [0.25, 0.5]], [1, 0])
    array([2., 1.])
    """
    matrix, constant = sparse.csr_array(matrix, dtype=float), np.asarray(constant, dtype=float)
    n = matrix.shape[0]
    if matrix.shape != (n, n) or constant.ndim not in (1, 2) or len(constant) != n:
        raise ValueError(
            f"expected a square matrix and a constant with as many rows; got shapes {matrix.shape} "
            f"and {constant.shape}"
        )
    if not (np.isfinite(matrix.data).all() and np.isfinite(constant).all()):
        raise ValueError("matrix and constant must be finite")
    if (links := without_diagonal(matrix)).data.min(initial=0) >= 0:
        return LeakySystem(links, 1 - matrix.sum(axis=1)).solve(constant)
    with suppress(ConvergenceError):
        solution = solve_fixed_point(mirrored(matrix), np.concatenate([constant, -constant]))[:n]
        residual = matrix @ solution + constant - solution
        if np.abs(residual).max() <= 1e-10 * np.abs(constant).max():
            return solution
    # The update settles only because signs cancel.
    solution = spsolve(sparse.eye_array(n, format="csr") - matrix, constant)
    if not np.isfinite(solution).all():
        raise ConvergenceError("x = matrix @ x + constant has no unique solution")
    return solution.reshape(constant.shape)
