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
from swaynet.visualization.plots.bands import is_ensemble, plot_bands
from swaynet.visualization.plots.fonts import lettered
from swaynet.visualization.plots.scales import Ends, scale_of, span

_BINS = 21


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
        Missing values leave gaps, and a value between two gaps is a dot. With an axis of topics,
        each has a colour. An ensemble's variable is drawn by `plot_bands`.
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
    if is_ensemble(opinions):
        return plot_bands(xr.DataArray(opinions), scale=scale_of(opinions, scale), ax=ax)
    topics = None
    if isinstance(opinions, xr.DataArray) and "topic" in opinions.dims:
        topics = opinions.get_index("topic")
        opinions = opinions.stack(line=["agent", "topic"], create_index=False).transpose(
            "step", ...
        )
    table = pd.DataFrame(opinions.to_pandas() if isinstance(opinions, xr.DataArray) else opinions)
    rows, n_agents = style.evenly(len(table), style.MAX_POINTS), table.shape[1]
    table, n_topics = table.iloc[rows], 1 if topics is None else len(topics)
    title = "Opinions" + style.shown_of(style.MAX_LINES, n_agents // n_topics, "agents")
    ax = style.prepare(ax, title, style.time_text(table.index), "Opinion")
    times, values = style.times_on(ax, table.index), table.to_numpy(float, na_value=np.nan)
    said = pd.DataFrame(source if source is not None and np.size(source) else None, dtype=float)
    drawn = np.r_[values.ravel(), said.to_numpy().ravel()]
    scale = scale_of(drawn, scale)

    if topics is not None:
        legend = _draw_topics(ax, times, values.reshape(len(rows), -1, n_topics), topics)
    elif n_agents <= style.MAX_COLOURS:
        legend = _draw_few(ax, times, values, table.columns, scale)
    else:
        legend = _draw_many(ax, times, values, table.columns, scale, marked or {})
    seen = np.pad(~np.isnan(values[:, : style.MAX_LINES]), [(1, 1), (0, 0)])
    row, agent = np.nonzero(seen[1:-1] & ~seen[:-2] & ~seen[2:])  # No line would show these.
    ax.plot(times[row], values[row, agent], ".", color=style.GREY, markersize=4)
    for (name, held), dashes in zip(said.items(), itertools.cycle(style.DASHES)):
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


def _draw_topics(ax: Axes, times: NDArray, values: NDArray, topics: pd.Index) -> dict:
    legend, shown = {}, values[:, style.evenly(values.shape[1], style.MAX_LINES)]
    for k, (topic, colour) in enumerate(zip(topics, style.palette(len(topics)), strict=True)):
        ax.add_collection(style.lines(times, shown[..., k], colors=colour, linewidths=1, alpha=0.7))
        if k < style.MAX_LEGEND:
            legend[style.kind_text("Topic", topic)] = style.key(colour)
    return legend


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


@lettered
def plot_states(
    opinions: pd.DataFrame | xr.DataArray, n_states: int, *, ax: Axes | None = None
) -> Axes:
    """Draw what share of the agents is in each state over time, given opinions of step by agent.

    Examples
    --------
    >>> plot_states(pd.DataFrame([[0, 1, 2], [1, 1, 2]]), 3).get_ylabel()
    'Share of agents'
    """
    table = pd.DataFrame(opinions.to_pandas() if isinstance(opinions, xr.DataArray) else opinions)
    table = table.iloc[style.evenly(len(table), style.MAX_POINTS)]
    rows = (row[~np.isnan(row)].astype(int) for row in table.to_numpy(float))
    counts = np.array([np.bincount(row, minlength=n_states) for row in rows])
    ax = style.prepare(ax, "States", style.time_text(table.index), "Share of agents")
    names = [f"State {k}" for k in range(n_states)]
    style.stack_shares(ax, table.index, counts, names, style.state_colours(n_states))
    return ax


@lettered
def plot_opinion_distribution(
    opinions: ArrayLike, *, scale: Ends = None, ax: Axes | None = None
) -> Axes:
    """Draw a histogram of opinions over their whole ``scale``, which is as for `plot_opinions`.

    A table of agent by topic gives an outline for each topic, and a categorical Series a bar for
    each state.

    Examples
    --------
    >>> plot_opinion_distribution([-0.8, -0.7, 0.9]).get_ylabel()
    'Share of agents'
    """
    ax = style.prepare(ax, "Distribution of opinions", "Opinion", "Share of agents")
    if isinstance(opinions, pd.Series) and opinions.dtype == "category":
        shares = opinions.value_counts(normalize=True, sort=False)
        _draw_bars(ax, np.arange(len(shares) + 1) - 0.5, shares, style.state_colours(len(shares)))
        style.label_ticks(ax, "x", shares.index)
        ax.set_xlabel("State")
    else:
        scale = scale_of(opinions, scale)
        edges = np.linspace(*span(opinions, scale, margin=0), _BINS + 1)
        if isinstance(opinions, pd.DataFrame) and opinions.columns.name == "topic":
            shares = opinions.iloc[:, : style.MAX_COLOURS].apply(_histogram, edges=edges)
            outlines = {
                style.kind_text("Topic", topic): ax.stairs(column, edges, color=colour, linewidth=2)
                for (topic, column), colour in zip(
                    shares.items(), style.palette(shares.shape[1]), strict=True
                )
            }
            style.add_legend(ax, dict(outlines))
        else:
            shares, middles = _histogram(opinions, edges), (edges[1:] + edges[:-1]) / 2
            _draw_bars(ax, edges, shares, style.DIVERGING((scale.to_model(middles) + 1) / 2))
    tallest = shares.max(axis=None)
    ax.set_ylim(0, np.ceil(4 * tallest + 1e-9) / 4 if tallest < 1 else 1.02)
    return ax


def _histogram(opinions: ArrayLike, edges: NDArray) -> pd.Series:
    values = np.ravel(np.asarray(opinions, float))
    # Rounding keeps a consensus at the edge of a bin in one piece.
    places = ((values[np.isfinite(values)] - edges[0]) / np.ptp(edges)).round(6)
    return pd.Series(np.histogram(places, _BINS, (0, 1))[0] / max(len(places), 1))


def _draw_bars(ax: Axes, edges: NDArray, heights: pd.Series, colours: ArrayLike) -> None:
    x = np.column_stack([edges[:-1], edges[1:], edges[1:], edges[:-1]])
    corners = np.dstack([x, np.outer(heights, [0, 0, 1, 1])])
    ax.add_collection(PolyCollection([*corners], facecolors=colours, edgecolors=style.GREY, lw=0.5))
    ax.set_xlim(edges[0], edges[-1])
