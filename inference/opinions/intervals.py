"""Intervals and edge tests that neither the constraints nor the shrinkage distort.

They centre on one Newton step of the likelihood, taken from the estimate with every candidate edge
free and nothing held back at zero. That point is close to normal wherever the truth lies, and it
does not depend on which edges the estimate kept. The intervals are then cut to what is feasible.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtr, ndtri

from swaynet.inference.opinions.curvature import Curvature, scale_rows
from swaynet.inference.opinions.layout import ANCHOR, PROCESS, Layout
from swaynet.inference.opinions.panel import Array, Mask
from swaynet.inference.opinions.scoring import Expansion

Z = float(ndtri(0.975))


class Range(NamedTuple):
    """Estimates of one field with their 95% intervals."""

    estimate: Array
    lower: Array
    upper: Array
    undetermined: Mask


class Uncertainty(NamedTuple):
    """The ranges of the four fields, the first by edge, and each edge's one-sided p-value."""

    fields: tuple[Range, Range, Range, Range]
    p_values: Array


def quantify(layout: Layout, vector: Array, expansion: Expansion, pooling: float) -> Uncertainty:
    """Return the uncertainty about ``vector``; ``pooling`` is the shrinkage of the noise."""
    assert expansion.information is not None
    capacity = 1 - layout.noise_bound
    widest = capacity / (2 * np.maximum(layout.n_sources, 1))
    eps, eta, anchor = (layout.pick(slots) for slots in layout.trait_slots[: ANCHOR + 1])
    curvature, gradient = regularise(layout, vector, expansion, pooling)

    # The data pin eps + eta far better than either. Both are positive, so the sum bounds their
    # difference, and with it the weights that a change in the difference would move.
    most = np.minimum((eps + eta) @ vector + Z * _deviations(curvature, eps + eta), widest)
    split = _deviations(curvature, eps)
    bounded = curvature.plus(eps - eta, most**-2.0)
    centre = vector - bounded.solve(gradient)
    bias = _subconscious_bias(layout, vector, centre, bounded, anchor)

    weights = layout.pick(layout.weight_slots)
    deviations = _deviations(bounded, weights)
    loose = vector - curvature.solve(gradient)
    near_zero = np.abs(anchor @ centre) < 3 * _deviations(bounded, anchor)
    hidden = (layout.n_sources == 0) | (near_zero & (2 * Z * split > most) & (most < 4 * Z * split))
    biases = (
        _range(
            rows @ vector * (layout.n_sources > 0),
            rows @ loose,
            Z * _deviations(curvature, rows),
            0,
            widest,
            hidden,
            most,
        )
        for rows in (eps, eta)
    )
    return Uncertainty(
        (
            _range(
                weights @ vector, weights @ centre, Z * deviations, 0, capacity[layout.listeners]
            ),
            bias,
            *biases,
        ),
        ndtr(-(weights @ centre) / deviations),
    )


def regularise(
    layout: Layout, vector: Array, expansion: Expansion, pooling: float
) -> tuple[Curvature, Array]:
    """Add to the information what is known beforehand: each unknown's range, and pooled noise."""
    variances = vector[layout.trait_slots[PROCESS:]]
    ranges = np.ones(layout.size)
    ranges[layout.noise_slots] = 10 * np.tile(variances.sum(axis=0), 2)
    ratio = (variances / variances.mean(axis=1, keepdims=True)).ravel()
    logs = scale_rows(layout.pick(layout.noise_slots), 1 / variances.ravel())
    levels = sparse.csr_array(np.repeat(np.eye(2), layout.n_agents, axis=0))
    curvature = expansion.information.plus(layout.pick(np.arange(layout.size)), ranges**-2)
    curvature = curvature.plus(sparse.hstack([logs, -levels], format="csr"), pooling * ratio)
    return curvature, expansion.gradient + (pooling * (ratio - 1)) @ logs


def _deviations(curvature: Curvature, rows: sparse.csr_array) -> Array:
    return np.sqrt(np.abs(curvature.covariances(rows)))


def _range(estimate, centre, margin, least, greatest, hidden=False, most=np.inf) -> Range:
    undetermined = hidden | (2 * margin >= greatest - least)
    lower = np.clip(centre - margin, least, estimate)
    upper = np.maximum(np.minimum(centre + margin, np.minimum(greatest, most)), estimate)
    return Range(
        estimate,
        np.where(undetermined, least, lower),
        np.where(undetermined, greatest, upper),
        undetermined,
    )


def _subconscious_bias(
    layout: Layout, vector: Array, centre: Array, curvature: Curvature, anchor: sparse.csr_array
) -> Range:
    """Return Fieller's interval for ``anchor / room``, whose divisor may be as uncertain."""
    top, room = anchor @ centre, layout.room(centre)
    square = room**2 - Z**2 * curvature.covariances(layout.totals)
    linear = top * room + Z**2 * curvature.covariances(anchor, layout.totals)
    constant = top**2 - Z**2 * curvature.covariances(anchor)
    bounded = (square > 0) & (room > 0)
    square = np.where(bounded, square, 1)
    margin = np.sqrt(np.abs(linear**2 - square * constant)) / square
    estimate = anchor @ vector / layout.room(vector)
    lower, upper = linear / square - margin, linear / square + margin
    undetermined = ~bounded | ((lower <= -1) & (upper >= 1))
    return Range(
        estimate,
        np.where(undetermined, -1, np.clip(lower, -1, estimate)),
        np.where(undetermined, 1, np.clip(upper, estimate, 1)),
        undetermined,
    )
