"""Plots of opinions: their course over time, and their spread at one time."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import CenteredNorm
from numpy.typing import ArrayLike

from swaynet.visualization.plots import style


def plot_opinions(
    opinions: pd.DataFrame | xr.DataArray,
    source: ArrayLike | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Draw each agent's opinion over time.

    Up to six agents are named in a legend. More are coloured by their mean opinion. At most 50
    agents and 1,000 times are drawn, evenly spaced.

    Parameters
    ----------
    opinions : DataFrame or DataArray, time by agent
        On any scale. Missing values leave gaps.
    source : array of shape (n_times,) or (n_times, n_sources), optional
        The opinions of sources; entry k holds from row k on, and the last may be left out.
    ax : Axes, optional

    Examples
    --------
    >>> plot_opinions(pd.DataFrame({"ana": [0.1, 0.3], "bo": [-0.2, -0.4]})).get_ylabel()
    'Opinion'
    """
    table = pd.DataFrame(opinions.to_pandas() if isinstance(opinions, xr.DataArray) else opinions)
    n_times, n_agents = table.shape
    rows = style.evenly(n_times, style.MAX_POINTS)
    table = table.iloc[rows, style.evenly(n_agents, style.MAX_LINES)]
    title = "Opinions" + style.shown_of(table.shape[1], n_agents, "agents")
    ax = style.prepare(ax, title, style.time_text(table.index), "Opinion")
    times, values = style.times_on(ax, table.index), table.to_numpy(float, na_value=np.nan)

    if n_agents <= style.MAX_COLOURS:
        colours = style.palette(n_agents)
        legend = {
            style.kind_text("Agent", name): style.key(colour)
            for name, colour in zip(table, colours, strict=True)
        }
    else:
        means = np.ma.masked_invalid(table.mean().to_numpy(float))
        colours = list(
            style.DIVERGING_LINES(CenteredNorm(sum(style.opinion_range(values)) / 2)(means))
        )
        legend = {"Leans high": style.key(style.VERMILION), "Leans low": style.key(style.BLUE)}
    ax.add_collection(style.lines(times, values, colors=colours, linewidths=1, alpha=0.85))
    if source is not None and np.size(source):
        held = np.asarray(source, float)
        held = held[rows.clip(max=len(held) - 1)]
        look: dict = {
            "color": style.INK,
            "linewidth": 1.2,
            "linestyle": "--",
            "drawstyle": "steps-post",
        }
        legend["Source"] = ax.plot(times, held, **look)[0]
    ax.autoscale_view()
    style.add_legend(ax, legend)
    return ax


def plot_opinion_distribution(opinions: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Draw a histogram of opinions, over -1 to 1 if they all lie there.

    Examples
    --------
    >>> plot_opinion_distribution([-0.8, -0.7, 0.9]).get_ylabel()
    'Share of agents'
    """
    values = np.ravel(np.asarray(opinions, float))
    values = values[np.isfinite(values)]
    low, high = style.opinion_range(values)
    counts, edges = np.histogram(values.clip(low, high), 21, (low, high))
    shares = counts / max(len(values), 1)
    x = np.column_stack([edges[:-1], edges[1:], edges[1:], edges[:-1]])
    corners = np.dstack([x, np.outer(shares, [0, 0, 1, 1])])
    colours = style.DIVERGING(np.linspace(0, 1, len(shares)))
    ax = style.prepare(ax, "Distribution of opinions", "Opinion", "Share of agents")
    ax.add_collection(PolyCollection([*corners], facecolors=colours, edgecolors=style.GREY, lw=0.5))
    ax.set_xlim(edges[0], edges[-1])
    ax.set_ylim(0, np.ceil(4 * shares.max() + 1e-9) / 4 if shares.max() < 1 else 1.02)
    return ax
