"""Plots of forecasts and of their errors."""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from swaynet.visualization.plots import style
from swaynet.visualization.plots.fonts import lettered
from swaynet.visualization.plots.scales import Ends, scale_of, span

Opinions: TypeAlias = pd.Series | pd.DataFrame


@lettered
def plot_forecast(
    history: Opinions,
    forecast: Opinions | Mapping[str, pd.Series],
    lower: Opinions | None = None,
    upper: Opinions | None = None,
    *,
    actual: Opinions | None = None,
    scale: Ends = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw past opinions, and dashed, the forecast that follows them.

    Parameters
    ----------
    history : Series over time for one agent, or DataFrame of time by agent
        The first six agents are drawn.
    forecast : the same, or a mapping from the names of models to their Series for one agent
    lower, upper : like ``forecast``, optional
        The edges of a 95% band.
    actual : like ``history``, optional
        What really followed.
    scale : (low, high), optional
        The ends of the scale of opinions. By default the axis fits the curves.
    ax : Axes, optional

    Examples
    --------
    >>> plot_forecast(pd.Series([0.1, 0.2], name="ana"), pd.Series([0.25], [2])).get_title()
    'Forecast for ana'
    """
    past = pd.DataFrame(history)
    if isinstance(history, pd.Series):
        title = "Forecast"
        if history.name is not None:
            title += f" for {style.kind_text('agent', history.name)}"
        ahead = pd.DataFrame(forecast if isinstance(forecast, Mapping) else {"Forecast": forecast})
    else:
        title = "Forecast" + style.shown_of(style.MAX_COLOURS, past.shape[1], "agents")
        past = past.iloc[:, : style.MAX_COLOURS]
        ahead = _columns(forecast, past)
    ax = style.prepare(ax, title, style.time_text(past.index), "Opinion")
    past = past.iloc[style.evenly(len(past), style.MAX_POINTS)]
    known = past if actual is None else pd.concat([past, _columns(actual, past)])
    times = style.times_on(ax, known.index.append(ahead.index))
    future = np.r_[times[len(past) - 1], times[len(known) :]]

    def from_now(table: pd.DataFrame) -> np.ndarray:
        return np.vstack([np.broadcast_to(past.iloc[-1], table.shape[1]), table]).astype(float)

    colours = _colours(ahead.shape[1])
    seen = [style.INK] if isinstance(history, pd.Series) else colours
    ax.add_collection(style.lines(times[: len(known)], known.to_numpy(float), colors=seen))
    ax.add_collection(style.lines(future, from_now(ahead), colors=colours, linestyles="--"))
    legend: dict = {"Observed": style.key(style.INK)} | {
        style.kind_text("Agent", name): style.key(colour, linestyle="--")
        for name, colour in zip(ahead, colours, strict=True)
    }
    if lower is not None and upper is not None:
        lows, highs = (from_now(_columns(edge, past)).T for edge in (lower, upper))
        for low, high, colour in zip(lows, highs, colours, strict=False):
            ax.fill_between(future, low, high, color=colour, alpha=0.15, linewidth=0)
        legend["95% band"] = style.key(style.GREY, linewidth=8, alpha=0.3)
    ax.axvline(future[0], color=style.GREY, linewidth=0.8)
    ax.autoscale_view()
    if scale is not None:
        ax.set_ylim(span(ax.dataLim.intervaly, scale_of(known, scale)))
    style.add_legend(ax, legend)
    return ax


def _colours(n: int) -> list[str]:
    """Return the palette, with grey for a seventh model, as a backtest has up to seven."""
    return [*style.palette(n - 1), style.GREY] if n == style.MAX_COLOURS + 1 else style.palette(n)


def _columns(opinions: Opinions, past: pd.DataFrame) -> pd.DataFrame:
    """Return the opinions of the agents in ``past``, under the same column labels."""
    if isinstance(opinions, pd.Series):
        return opinions.to_frame().set_axis(past.columns, axis=1)
    return opinions.reindex(columns=past.columns)


@lettered
def plot_backtest(errors: pd.Series | pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw the forecast errors of several models; lower is better.

    Parameters
    ----------
    errors : Series by model, or DataFrame with a column for each model
        Rows with numbers for labels, such as horizons, are joined by lines. Other rows, such as
        agents, are groups of bars.
    ax : Axes, optional

    Examples
    --------
    >>> plot_backtest(pd.Series({"fitted": 0.12, "nothing changes": 0.15})).get_xlabel()
    'Mean absolute error'
    """
    title, measure = "Forecast error (lower is better)", "Mean absolute error"
    if isinstance(errors, pd.Series):
        ax = style.prepare(ax, title, measure, "Model")
        bars = ax.barh(range(len(errors)), errors, color=_colours(len(errors)))
        ax.bar_label(bars, fmt="%.3g", padding=3, fontsize="small")
        ax.margins(x=0.15)
        ax.yaxis.set_inverted(True)
        style.label_ticks(ax, "y", errors.index)
        return ax

    ax = style.prepare(ax, title, style.name_text(errors.index.name), measure)
    n_models, legend = errors.shape[1], {}
    joined = pd.api.types.is_numeric_dtype(errors.index)
    for k, (colour, name) in enumerate(zip(_colours(n_models), errors, strict=True)):
        if joined:
            ax.plot(errors.iloc[:, k], color=colour, marker="osD^vPX"[k % 7], markersize=4)
        else:
            places = np.arange(len(errors)) + 0.8 * ((k + 0.5) / n_models - 0.5)
            ax.bar(places, errors.iloc[:, k], 0.8 / n_models, color=colour)
        legend[style.short_text(name)] = ax.lines[-1] if joined else ax.patches[-1]
    if joined:
        ax.locator_params("x", integer=True, min_n_ticks=1)
    else:
        style.label_ticks(ax, "x", errors.index)
    ax.set_ylim(bottom=0)
    style.add_legend(ax, legend)
    return ax
