"""Plots of opinions: their course over time, and their spread at one time."""

import itertools

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from numpy.typing import ArrayLike, NDArray

from swaynet.datasets import Scale
from swaynet.visualization.plots import style
from swaynet.visualization.plots.fonts import lettered
from swaynet.visualization.plots.scales import Ends, scale_of, span

_DASHES = ("--", ":", "-.", (0, (6, 1, 1, 1, 1, 1)))


@lettered
def plot_opinions(
    opinions: pd.DataFrame | xr.DataArray,
    source: ArrayLike | None = None,
    *,
    scale: Ends = None,
    marked: style.Marked | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each agent's opinion over time.

    Up to six agents are named in a legend. More are coloured by their latest opinion, under the
    mean of all. At most 1,000 times are drawn, evenly spaced, and 50 agents, evenly spaced in the
    order of their latest opinions.

    Parameters
    ----------
    opinions : DataFrame or DataArray, time by agent
        Missing values leave gaps, and a value between two gaps is a dot.
    source : array of shape (n_times,) or (n_times, n_sources), optional
        The opinions of sources; entry k holds from row k on, and the last may be left out. A
        pandas object brings their names.
    scale : (low, high), optional
        The ends of the scale that opinions and sources are on. By default -1 to 1 or, if they
        reach beyond, round numbers that hold them.
    marked : dict, optional
        Agents to draw in a colour of their own, by the name of their kind.
    ax : Axes, optional

    Examples
    --------
    >>> plot_opinions(pd.DataFrame({"ana": [2, 3], "bo": [5, 4]}), scale=(1, 7)).get_ylabel()
    'Opinion'
    """
    table = pd.DataFrame(opinions.to_pandas() if isinstance(opinions, xr.DataArray) else opinions)
    rows, n_agents = style.evenly(len(table), style.MAX_POINTS), table.shape[1]
    table = table.iloc[rows]
    title = "Opinions" + style.shown_of(style.MAX_LINES, n_agents, "agents")
    ax = style.prepare(ax, title, style.time_text(table.index), "Opinion")
    times, values = style.times_on(ax, table.index), table.to_numpy(float, na_value=np.nan)
    said = pd.DataFrame(source if source is not None and np.size(source) else None, dtype=float)
    drawn = np.r_[values.ravel(), said.to_numpy().ravel()]
    scale = scale_of(drawn, scale)

    if n_agents <= style.MAX_COLOURS:
        legend = _draw_few(ax, times, values, table.columns, scale)
    else:
        legend = _draw_many(ax, times, values, table.columns, scale, marked or {})
    seen = np.pad(~np.isnan(values[:, : style.MAX_LINES]), [(1, 1), (0, 0)])
    row, agent = np.nonzero(seen[1:-1] & ~seen[:-2] & ~seen[2:])  # No line would show these.
    ax.plot(times[row], values[row, agent], ".", color=style.GREY, markersize=4)
    for (name, held), dashes in zip(said.items(), itertools.cycle(_DASHES)):
        look: dict = {"color": style.INK, "linewidth": 1.2, "linestyle": dashes}
        steps = ax.plot(times, held.iloc[rows.clip(max=len(held) - 1)], ds="steps-post", **look)
        legend[_source_text(name, said.shape[1])] = steps[0]
    ax.autoscale_view()
    ax.set_ylim(span(drawn, scale))
    style.add_legend(ax, legend)
    return ax


def _source_text(name: object, n_sources: int) -> str:
    if isinstance(name, str):
        return style.short_text(name) + " (source)" * ("source" not in name.lower())
    return f"Source {name}" if n_sources > 1 else "Source"


def _draw_few(ax: Axes, times: NDArray, values: NDArray, names: pd.Index, scale: Scale) -> dict:
    """Give each agent a colour, and a line wide enough to show beneath any that run on top."""
    late = values[len(values) // 2 :]
    together = (np.abs(late[:, None] - late[..., None]) < 0.01 * scale.unit).mean(axis=0) > 0.5
    colours, widths = style.palette(len(names)), 1.2 + 1.6 * np.triu(together, 1).sum(axis=1)
    ax.add_collection(style.lines(times, values, colors=colours, linewidths=widths))
    return {style.kind_text("Agent", n): style.key(c) for n, c in zip(names, colours, strict=True)}


def _draw_many(
    ax: Axes, times: NDArray, values: NDArray, names: pd.Index, scale: Scale, marked: style.Marked
) -> dict:
    latest = pd.DataFrame(values).ffill().iloc[-1].to_numpy()
    shown = np.sort(latest.argsort()[style.evenly(len(names), style.MAX_LINES)])
    colours = style.DIVERGING_LINES((scale.to_model(latest[shown]) + 1) / 2)
    ax.add_collection(style.lines(times, values[:, shown], colors=colours, linewidths=1, alpha=0.8))
    legend = {"Ends high": style.key(style.VERMILION), "Ends low": style.key(style.BLUE)}
    for (kind, agents), colour in zip(marked.items(), style.MARK_COLOURS, strict=False):
        theirs = values[:, names.isin(agents)][:, : style.MAX_LINES]
        ax.add_collection(style.lines(times, theirs, colors=colour, linewidths=1.6))
        legend[style.short_text(kind)] = style.key(colour)
    mean = np.ma.masked_invalid(values).mean(axis=1)
    return legend | {"Mean": ax.plot(times, mean, color=style.INK, linewidth=2)[0]}


def plot_opinion_distribution(
    opinions: ArrayLike, *, scale: Ends = None, ax: Axes | None = None
) -> Axes:
    """Draw a histogram of opinions over their whole ``scale``, which is as for `plot_opinions`.

    Examples
    --------
    >>> plot_opinion_distribution([-0.8, -0.7, 0.9]).get_ylabel()
    'Share of agents'
    """
    values = np.ravel(np.asarray(opinions, float))
    values = values[np.isfinite(values)]
    scale = scale_of(values, scale)
    low, high = span(values, scale, margin=0)
    # Rounding keeps a consensus at the edge of a bin in one piece.
    counts, edges = np.histogram(((values - low) / (high - low)).round(6), 21, (0, 1))
    shares, edges = counts / max(len(values), 1), low + edges * (high - low)
    x = np.column_stack([edges[:-1], edges[1:], edges[1:], edges[:-1]])
    corners = np.dstack([x, np.outer(shares, [0, 0, 1, 1])])
    colours = style.DIVERGING((scale.to_model(x.mean(axis=1)) + 1) / 2)
    ax = style.prepare(ax, "Distribution of opinions", "Opinion", "Share of agents")
    ax.add_collection(PolyCollection([*corners], facecolors=colours, edgecolors=style.GREY, lw=0.5))
    ax.set_xlim(low, high)
    ax.set_ylim(0, np.ceil(4 * shares.max() + 1e-9) / 4 if shares.max() < 1 else 1.02)
    return ax
