"""Iterative solution of large leaky systems, with a bound on the error.

If ``A @ t >= 1`` for a positive ``t``, then ``A`` has a non-negative inverse, and no entry of a
solution is off by more than ``max(t)`` times its largest residual. Only solutions that pass this
test are returned: a small residual alone says little about a network that mixes slowly.
"""

from collections.abc import Callable
from functools import cache, cached_property, partial

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, bicgstab, splu

from swaynet.equations import kernel
from swaynet.networks.structure.elimination import ConvergenceError, check_pivots

TOLERANCE = 1e-10
CACHED_VALUES = 2**19
REFINEMENTS = 12


class Refinement:
    """Solves a leaky system, or its transpose, by improving rough solutions until one is proven.

    Subclasses say how to find a rough solution.
    """

    def __init__(self, links: sparse.csr_array, leak: NDArray[np.float64], transpose: bool) -> None:
        self.pivots = leak + links.sum(axis=1)
        check_pivots(self.pivots)
        shares = links.data / np.repeat(self.pivots, np.diff(links.indptr))
        self.links = sparse.csr_array((shares, links.indices, links.indptr), shape=links.shape)
        self.leak = leak / self.pivots
        self.transpose = transpose

    def __call__(self, constant: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the solution, each column to `TOLERANCE` times its largest entry."""
        pivots = self.pivots[:, None]
        solution = np.empty_like(constant)
        # Columns share their passes over the links while they fit in the processor's cache.
        width = int(np.clip(CACHED_VALUES // len(constant), 1, 4))
        for start in range(0, constant.shape[1], width):
            block = np.s_[:, start : start + width]
            if self.transpose:
                solution[block] = self._refine(np.ascontiguousarray(constant[block])) / pivots
            else:
                solution[block] = self._refine(np.divide(constant[block], pivots, order="C"))
        return solution

    def rough(self, constant: NDArray[np.float64], reduction: float) -> NDArray[np.float64]:
        """Return a solution whose residual is about ``reduction`` times the constant."""
        raise NotImplementedError

    @cached_property
    def _amplification(self) -> float:
        """An upper bound on the infinity norm of the inverse."""
        ones = np.ones((len(self.leak), 1))
        times, residual = 0 * ones, ones
        for _ in range(REFINEMENTS):
            times += self.rough(residual, 1e-3)
            residual = self._residual(times, ones)
            if residual.max() < 0.5:
                check_pivots(times)
                return float(times.max() / (1 - residual.max()))
        raise _stalled(len(ones), np.abs(residual).max())

    def _refine(self, constant: NDArray[np.float64]) -> NDArray[np.float64]:
        solution, residual = np.zeros_like(constant), constant
        # Asking one round for more than rounding allows would make it wander.
        attainable = min(1e-16 * self._amplification, 1e-3)
        reduction = max(TOLERANCE / self._amplification / 10, attainable)
        for _ in range(REFINEMENTS):
            correction = self.rough(residual, reduction)
            solution += correction
            # The correction's residual can fall below the rounding of the solution's own.
            error = self._amplification * _largest(self._residual(correction, residual))
            excess = (error / (TOLERANCE * _largest(solution) + 1e-300)).max()
            if excess <= 1:
                return solution
            residual = self._residual(solution, constant)
            reduction = np.clip(0.01 / excess, attainable, 1e-3)
        raise _stalled(len(constant), np.abs(residual).max())

    def _residual(self, x: NDArray[np.float64], constant: NDArray[np.float64]) -> NDArray:
        residual = constant - self.leak[:, None] * x
        add_links = _add_flows if self.transpose else _add_differences
        add_links(*_arrays(self.links), x, residual)
        return residual


class Factorization(Refinement):
    """Rough solutions by sparse LU, for lattices and other graphs with narrow cuts."""

    @cached_property
    def _factors(self) -> sparse.linalg.SuperLU:
        matrix = (sparse.eye_array(len(self.leak)) - self.links).tocsc()
        try:
            return splu(matrix, "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
        except RuntimeError:  # Singular in floating point.
            raise _stalled(len(self.leak), np.inf) from None

    def rough(self, constant: NDArray[np.float64], reduction: float) -> NDArray[np.float64]:
        """Return the solution by the factors."""
        return np.ascontiguousarray(self._factors.solve(constant, "T" if self.transpose else "N"))


class Iteration(Refinement):
    """Rough solutions by BiCGSTAB over Gauss-Seidel sweeps, for graphs that mix well.

    Sweeps visit nodes in ``order``, those heard before their listeners, so that one sweep settles
    all that lies on no cycle. Each rough solution may take ``patience`` steps per digit.
    """

    def __init__(
        self,
        links: sparse.csr_array,
        leak: NDArray[np.float64],
        transpose: bool,
        order: NDArray[np.intp],
        patience: int,
    ) -> None:
        super().__init__(links, leak, transpose)
        shares = self.links.T.tocsr() if transpose else self.links
        self.sweeps = Sweeps(shares, order[::-1].copy() if transpose else order)
        self.patience = patience

    def rough(self, constant: NDArray[np.float64], reduction: float) -> NDArray[np.float64]:
        """Return an iterated solution."""
        start, zeros = np.zeros((2, *constant.shape))

        def apply(x: NDArray[np.float64]) -> NDArray[np.float64]:
            self.sweeps.sweep(swept := x.copy(), zeros)
            return np.subtract(x, swept, out=swept)

        self.sweeps.sweep(start, constant)
        return krylov(apply, start, reduction, self.patience)


class Sweeps:
    """Passes over ``x = shares @ x + constant``, for arrays of up to four columns."""

    def __init__(self, shares: sparse.csr_array, order: NDArray[np.intp]) -> None:
        self.rows = (*_arrays(shares), order)

    def sweep(self, x: NDArray[np.float64], constant: NDArray[np.float64]) -> None:
        """Let each entry in turn obey its equation, as Gauss and Seidel do."""
        _sweep(x.shape[1])(*self.rows, constant.ravel(), x.ravel(), x.ravel())

    def unexplained(self, x: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return ``x - shares @ x``."""
        heard = np.zeros_like(x)
        _sweep(x.shape[1])(*self.rows, heard.ravel(), x.ravel(), heard.ravel())
        return np.subtract(x, heard, out=heard)


def krylov(
    apply: Callable[[NDArray], NDArray], goal: NDArray, reduction: float, patience: int
) -> NDArray[np.float64]:
    """Solve ``apply(x) = goal`` by BiCGSTAB, treating all columns as one long vector."""
    scale, size = _largest(goal) + 1e-300, (goal.size, goal.size)
    operator = LinearOperator(size, lambda x: apply(x.reshape(goal.shape)).ravel(), dtype=float)
    scaled, steps = (goal / scale).ravel(), int(patience * -np.log10(reduction))
    solution, outcome = bicgstab(operator, scaled, rtol=reduction, maxiter=steps)
    if outcome > 0 or not np.isfinite(solution).all():
        raise _stalled(len(goal), np.abs(scaled - operator @ solution).max())
    return solution.reshape(goal.shape) * scale


def _stalled(n: int, residual: float) -> ConvergenceError:
    return ConvergenceError(
        f"the long-run weights of {n:,} tightly knit agents did not converge (residual "
        f"{residual:.1e}); some of them are all but cut off from the rest, so drop or strengthen "
        "the weakest links"
    )


def _largest(columns: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.array([np.abs(column).max() for column in columns.T])


def _arrays(matrix: sparse.csr_array) -> tuple[NDArray, NDArray, NDArray]:
    """Return CSR arrays with unsigned indices, which spare Numba its test for negative ones."""
    unsigned = f"u{matrix.indices.itemsize}"
    return matrix.indptr.view(unsigned), matrix.indices.view(unsigned), matrix.data


@cache
def _sweep(n_columns: int) -> Callable[..., None]:
    """Compile a pass over the rows that keeps up to four flattened columns in registers."""

    @kernel
    def sweep(
        indptr: NDArray,
        indices: NDArray,
        data: NDArray,
        order: NDArray,
        constant: NDArray,
        x: NDArray,
        out: NDArray,
    ) -> None:
        for i in order:
            a = b = c = d = 0.0
            for k in range(indptr[i], indptr[i + 1]):
                j, share = indices[k] * n_columns, data[k]
                a += share * x[j]
                if n_columns > 1:
                    b += share * x[j + 1]
                if n_columns > 2:
                    c += share * x[j + 2]
                if n_columns > 3:
                    d += share * x[j + 3]
            for column in range(n_columns):
                place = i * n_columns + column
                out[place] = constant[place] + (a, b, c, d)[column]

    return sweep


@kernel
def _add_differences(
    indptr: NDArray, indices: NDArray, data: NDArray, x: NDArray, residual: NDArray
) -> None:
    """Add the links' part of the residual, in a form that is exact where neighbours agree."""
    for i in range(len(x)):
        for column in range(x.shape[1]):
            total = 0.0
            for k in range(indptr[i], indptr[i + 1]):
                total += data[k] * (x[indices[k], column] - x[i, column])
            residual[i, column] += total


@partial(kernel, _nrt=True)  # It allocates.
def _add_flows(
    indptr: NDArray, indices: NDArray, data: NDArray, x: NDArray, residual: NDArray
) -> None:
    """Do the same for the transpose, with compensated sums so that no flow is lost."""
    lost = np.zeros(x.shape)
    for i in range(len(x)):
        for column in range(x.shape[1]):
            for k in range(indptr[i], indptr[i + 1]):
                flow = data[k] * x[i, column]
                for node, term in ((np.intp(indices[k]), flow), (i, -flow)):
                    old = residual[node, column]
                    new = residual[node, column] = old + term
                    lost[node, column] += (old - (new - (new - old))) + (term - (new - old))
    for i in range(len(x)):
        for column in range(x.shape[1]):
            residual[i, column] += lost[i, column]
