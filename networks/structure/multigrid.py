"""Multigrid by aggregation, for graphs of communities and graphs with very uneven weights.

Sweeps soon make agents agree with those whom they heed most, but take long to move such a group as
a whole. So each group becomes one agent of a smaller system of the same kind, and so on down.
"""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from swaynet.networks.structure.elimination import check_pivots, dense_inverse, without_diagonal
from swaynet.networks.structure.iteration import Refinement, Sweeps, krylov

Floats = NDArray[np.float64]

COARSEST = 300
TRIALS = 6  # The sweeps that show which agents move together, and how much each is heard


class Multigrid(Refinement):
    """Rough solutions by BiCGSTAB over cycles, which may take ``patience`` steps per digit."""

    def __init__(
        self, links: sparse.csr_array, leak: Floats, transpose: bool, patience: int
    ) -> None:
        super().__init__(links, leak, transpose)
        self.patience = patience

    @cached_property
    def top(self) -> "_Level":
        """The finest level."""
        return _Level(self.links, self.leak, self.transpose)

    def rough(self, constant: Floats, reduction: float) -> Floats:
        """Return an iterated solution."""

        def apply(x: Floats) -> Floats:
            return self.top.cycle(self.top.sweeps.unexplained(x))

        return krylov(apply, self.top.cycle(constant), reduction, self.patience)


class _Level:
    """The system ``x = shares @ x + constant``, or its transpose, and all the coarser ones."""

    def __init__(self, shares: sparse.csr_array, leak: Floats, transpose: bool) -> None:
        n, self.coarse = len(leak), None
        hearing, speaking = Sweeps(shares, np.arange(n)), Sweeps(shares.T.tocsr(), np.arange(n))
        self.sweeps = speaking if transpose else hearing
        if n <= COARSEST:
            inverse = dense_inverse(shares.toarray(), leak) if n else np.eye(0)
            self.inverse = inverse.T if transpose else inverse
            return
        # Weighing each agent by how much she is heard makes the groups blind to her row's scale.
        voice, moves = np.ones((n, 1)), np.random.default_rng(0).normal(size=(n, 4))
        for _ in range(TRIALS):
            speaking.sweep(voice, np.full((n, 1), 1e-3))
            hearing.sweep(moves, np.zeros((n, 4)))
        flows = sparse.diags_array(voice[:, 0]) @ shares
        groups = _groups(flows, moves, is_slow=leak < 0.5)
        gather = groups.T.tocsr()
        links = without_diagonal(gather @ flows @ groups)
        lost = gather @ (voice[:, 0] * leak + flows @ (groups.sum(axis=1) == 0))
        check_pivots(pivots := lost + links.sum(axis=1))
        scale = sparse.diags_array(1 / pivots)
        self.coarse = _Level(scale @ links, lost / pivots, transpose)
        self.repeats = 2.2 * links.nnz < shares.nnz  # Only then is a second visit cheap.
        mean = scale @ gather @ sparse.diags_array(voice[:, 0])
        self.down, self.up = (gather, mean.T.tocsr()) if transpose else (mean, groups)

    def cycle(self, constant: Floats) -> Floats:
        """Return an approximate solution."""
        if self.coarse is None:
            return self.inverse @ constant
        pooled = self.down @ constant
        groups = self.coarse.cycle(pooled)
        if self.repeats:
            groups += self.coarse.cycle(pooled - self.coarse.sweeps.unexplained(groups))
        x = self.up @ groups
        for _ in range(2):
            self.sweeps.sweep(x, constant)
        return x


def _groups(flows: sparse.csr_array, moves: Floats, is_slow: NDArray[np.bool_]) -> sparse.csr_array:
    """Join each slow node to the neighbour who is closest in flow and motion: node by group."""
    nodes = np.flatnonzero(is_slow)
    ties, moves = (flows + flows.T)[nodes][:, nodes], moves[nodes]
    rows = np.repeat(np.arange(len(nodes)), np.diff(ties.indptr))
    apart = sum((column[rows] - column[ties.indices]) ** 2 for column in moves.T.copy())
    closeness = ties.data / np.sqrt(apart + 1e-30)
    best = np.zeros(len(nodes))
    np.maximum.at(best, rows, closeness)
    chosen = closeness == best[rows]
    pairs = sparse.coo_array(
        (np.ones(chosen.sum()), (rows[chosen], ties.indices[chosen])), ties.shape
    )
    group = connected_components(pairs, directed=False)[1]
    tied = best > 0
    numbers, group = np.unique(group[tied], return_inverse=True)
    return sparse.csr_array(
        (np.ones(len(group)), (nodes[tied], group)), (len(is_slow), len(numbers))
    )
