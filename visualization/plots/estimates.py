"""Plots of estimates, with their intervals and against the truth."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike, NDArray

from swaynet.visualization.plots import style
from swaynet.visualization.plots.fonts import lettered
from swaynet.visualization.plots.scales import Ends, scale_of, span


@lettered
def plot_estimates(
    estimate: pd.Series,
    lower: pd.Series | None = None,
    upper: pd.Series | None = None,
    *,
    truth: pd.Series | None = None,
    undetermined: pd.Series | None = None,
    scale: Ends = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw one row for each agent: an estimate, its interval and the true value.

    Parameters
    ----------
    estimate : Series
        Its name labels the axis. The other Series are matched to it by label.
    lower, upper : Series, optional
        The ends of 95% intervals.
    truth : Series, optional
    undetermined : Series of bool, optional
        Where true, the estimate is left out, and the range that remains possible is dotted.
    scale : (low, high), optional
        The ends of the axis.
    ax : Axes, optional

    Examples
    --------
    >>> plot_estimates(pd.Series({"ana": 0.7, "bo": -0.5}, name="subconscious_bias")).get_xlabel()
    'Subconscious bias'
    """
    ax = style.prepare(ax, "Estimates", style.name_text(estimate.name, "Value"), "Agent")
    rows, values = np.arange(len(estimate)), estimate.to_numpy(float)
    unknown = _flags(undetermined, estimate)
    size = 5 if len(rows) <= style.MAX_TICKS else 2
    dots = ax.plot(values[~unknown], rows[~unknown], "o", color=style.BLUE, markersize=size)
    legend: dict = {} if unknown.all() else {"Estimate": dots[0]}
    if lower is not None and upper is not None:
        ends = rows, _like(lower, estimate), _like(upper, estimate)
        legend |= _draw_ranges(ax.hlines, ends, unknown, color=style.BLUE, linewidth=size / 3)
    if truth is not None:
        look: dict = {"color": style.VERMILION, "markersize": 1.4 * size, "markeredgewidth": 1.5}
        legend["Truth"] = ax.plot(_like(truth, estimate), rows, "x", **look)[0]
    style.label_ticks(ax, "y", estimate.index)
    ax.set_ylim(len(rows) - 0.5, -0.5)
    if scale is not None:
        ax.set_xlim(span(ax.dataLim.intervalx, scale_of(values, scale)))
    style.add_legend(ax, legend)
    return ax


@lettered
def plot_recovery(
    truth: ArrayLike,
    estimate: ArrayLike,
    lower: ArrayLike | None = None,
    upper: ArrayLike | None = None,
    *,
    undetermined: ArrayLike | None = None,
    label: str = "Estimate",
    color: str = style.BLUE,
    diagonal: str = "Exact",
    ax: Axes | None = None,
) -> Axes:
    """Draw estimates against the truth: perfect ones lie on the diagonal.

    The four arrays have one shape; pandas objects are matched by label. To compare estimators,
    call again on the same ``ax`` with another ``label`` and ``color``.
    ``diagonal`` names the line in the legend, and ``undetermined`` is as for `plot_estimates`.

    Examples
    --------
    >>> plot_recovery([0.1, 0.4], [0.12, 0.37]).get_xlabel()
    'True value'
    """
    ax = style.prepare(ax, "Estimates against the truth", "True value", "Estimate")
    x, unknown, ranges = np.ravel(np.asarray(truth, float)), _flags(undetermined, truth), {}
    if lower is not None and upper is not None:
        ends = x, _like(lower, truth), _like(upper, truth)
        ranges = _draw_ranges(ax.vlines, ends, unknown, color=color, linewidth=1, alpha=0.45)
    y = np.where(unknown, np.nan, _like(estimate, truth))
    ax.plot(x, y, "o", color=color, markersize=3.5, label=style.plain_text(label))
    ax.axline((np.nanmean(x),) * 2, slope=1, color=style.INK, linewidth=0.8, linestyle="--")
    ax.locator_params(nbins=6)
    handles, labels = ax.get_legend_handles_labels()
    legend = dict(zip(labels, handles, strict=True)) | ranges
    style.add_legend(ax, legend | {diagonal: ax.lines[-1]})
    return ax


@lettered
def plot_convergence(
    estimates: pd.DataFrame, truth: ArrayLike | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw how a receiver's estimated aggregate weights approach the true ones.

    Parameters
    ----------
    estimates : DataFrame, step by sending component
    truth : array with one entry for each component, optional
    ax : Axes, optional

    Examples
    --------
    >>> plot_convergence(pd.DataFrame([[0.5, 0.5], [0.7, 0.3]]), [0.75, 0.25]).get_xlabel()
    'Steps observed'
    """
    ax = style.prepare(ax, "Estimated weights", "Steps observed", "Aggregate weight")
    estimates = estimates.iloc[style.evenly(len(estimates), style.MAX_POINTS)]
    colours, legend = style.palette(estimates.shape[1]), {}
    for (name, curve), colour in zip(estimates.items(), colours, strict=True):
        legend[style.kind_text("Component", name)] = ax.plot(curve, color=colour, marker=".")[0]
    if truth is not None:
        for value, colour in zip(_like(truth, estimates.iloc[0]), colours, strict=True):
            ax.axhline(value, color=colour, linewidth=1, linestyle="--")
        legend["Truth"] = style.key(style.INK, linewidth=1, linestyle="--")
    style.add_legend(ax, legend)
    return ax


def _draw_ranges(draw: Callable, ends: tuple, unknown: NDArray, **look: Any) -> dict:
    """Draw intervals, and apart from them the ranges of what is undetermined."""
    open_look = look | {"color": style.GREY, "linestyle": ":", "alpha": 1}
    kinds = ("95% interval", ~unknown, look), (style.OPEN_RANGE, unknown, open_look)
    return {
        name: draw(*(end[rows] for end in ends), **how) for name, rows, how in kinds if rows.any()
    }


def _flags(flags: ArrayLike | None, template: ArrayLike) -> NDArray[np.bool_]:
    return np.zeros(np.size(template), bool) if flags is None else _like(flags, template) > 0


def _like(values: ArrayLike, template: ArrayLike) -> NDArray[np.float64]:
    """Return ``values`` flat, in the order of ``template``'s labels if both have labels."""
    labelled = pd.Series | pd.DataFrame
    if isinstance(values, labelled) and isinstance(template, labelled):
        values = values.reindex_like(template)
    if np.shape(values) != np.shape(template):
        raise ValueError(f"expected the shape {np.shape(template)}; got {np.shape(values)}")
    return np.ravel(np.asarray(values, float))
