"""Symmetric matrices made of diagonal blocks and a coupling of low rank."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from swaynet.inference.opinions.layout import Indices
from swaynet.inference.opinions.panel import Array


@dataclass(frozen=True)
class Curvature:
    """The matrix ``[[blocks, border], [border.T, corner]]`` with its last unknowns eliminated.

    Those few auxiliary unknowns are all that couples the blocks, so the matrix is solved block by
    block.

    Attributes
    ----------
    sizes : ndarray of shape (n_blocks,)
    entries : ndarray
        The blocks, flattened and laid end to end.
    border : ndarray of shape (size + n_auxiliary, n_auxiliary)
        The last columns, corner included.
    """

    sizes: Indices
    entries: Array
    border: Array

    @cached_property
    def size(self) -> int:
        """The number of unknowns, without the auxiliary ones."""
        return int(self.sizes.sum())

    def plus(self, rows: sparse.csr_array, weights: Array) -> "Curvature":
        """Add ``rows.T @ diag(weights) @ rows``, where no row touches two blocks.

        Columns past ``size`` become new auxiliary unknowns, after the present ones.
        """
        added = (rows.T @ scale_rows(rows, weights)).tocoo()
        row, column = added.coords
        width = self.border.shape[1]
        entries, border = self.entries.copy(), np.pad(self.border, (0, rows.shape[1] - self.size))
        inside, beside = (row < self.size) & (column < self.size), column >= self.size
        entries[self._offsets[row[inside]] + column[inside]] += added.data[inside]
        row = row[beside] + width * (row[beside] >= self.size)
        border[row, column[beside] - self.size + width] += added.data[beside]
        return Curvature(self.sizes, entries, border)

    def bent(self, step: Array, change: Array) -> "Curvature":
        """Return the BFGS update that maps ``step`` to ``change``, unless it is nearly flat."""
        image = self @ step
        before, after = step @ image, step @ change
        if not after > before / 20 > 1e-10:
            return self
        border = np.pad(self.border, (0, 2))
        border[: self.size, -2:] = np.column_stack([image, change])
        border[-2:, -2:] = np.diag([before, -after])
        return Curvature(self.sizes, self.entries, border)

    def __matmul__(self, vector: Array) -> Array:
        side, corner = self.border[: self.size], self.border[self.size :]
        return self._blocks @ vector - side @ np.linalg.solve(corner, vector @ side)

    def solve(self, vector: Array) -> Array:
        """Return the inverse times ``vector``."""
        blocks, response, corner = self._inverse
        return blocks @ vector + response @ (corner @ (vector @ response))

    def covariances(self, left: sparse.csr_array, right: sparse.csr_array | None = None) -> Array:
        """Return the diagonal of ``left @ inverse @ right.T``; ``right`` defaults to ``left``.

        Columns past ``size`` stand for the last auxiliary unknowns.
        """
        right = left if right is None else right
        blocks, response, corner = self._inverse
        extra = left.shape[1] - self.size
        response = np.vstack([response, np.eye(len(corner))[len(corner) - extra :]])
        within = (left[:, : self.size] @ blocks).multiply(right[:, : self.size]).sum(axis=1)
        return within + ((left @ response @ corner) * (right @ response)).sum(axis=1)

    @cached_property
    def _offsets(self) -> Indices:
        """Entry (row, column) of a block lies at ``_offsets[row] + column`` of ``entries``."""
        lengths = np.repeat(self.sizes, self.sizes)
        firsts = np.repeat(np.cumsum(self.sizes) - self.sizes, self.sizes)
        return np.cumsum(lengths) - lengths - firsts

    @cached_property
    def _blocks(self) -> sparse.csr_array:
        return self._sparse(self.entries)

    def _sparse(self, entries: Array) -> sparse.csr_array:
        lengths = np.repeat(self.sizes, self.sizes)
        columns = np.arange(len(entries)) - np.repeat(self._offsets, lengths)
        shape = (self.size, self.size)
        return sparse.csr_array((entries, columns, np.append(0, np.cumsum(lengths))), shape)

    @cached_property
    def _inverse(self) -> tuple[sparse.csr_array, Array, Array]:
        """The inverse as ``blocks + response @ corner @ response.T``."""
        entries = np.empty_like(self.entries)
        for size in np.unique(self.sizes):
            chosen = np.repeat(self.sizes == size, self.sizes**2)
            entries[chosen] = _invert(self.entries[chosen].reshape(-1, size, size)).ravel()
        blocks, side = self._sparse(entries), self.border[: self.size]
        response = -(blocks @ side)
        return blocks, response, np.linalg.inv(self.border[self.size :] + side.T @ response)


def scale_rows(matrix: sparse.csr_array, factors: Array) -> sparse.csr_array:
    """Return ``diag(factors) @ matrix``."""
    data = matrix.data * np.repeat(factors, np.diff(matrix.indptr))
    return sparse.csr_array((data, matrix.indices, matrix.indptr), matrix.shape)


def _invert(matrices: Array) -> Array:
    """Invert positive definite matrices whose rows differ greatly in scale."""
    scale = np.diagonal(matrices, axis1=-2, axis2=-1) ** -0.5
    scale = scale[..., :, None] * scale[..., None, :]
    return np.linalg.inv(matrices * scale + 1e-14 * np.eye(matrices.shape[-1])) * scale
