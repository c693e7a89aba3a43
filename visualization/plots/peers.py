"""Plots of peer effects."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from swaynet.inference import PeerFit
from swaynet.visualization.plots.fonts import lettered
from swaynet.visualization.plots.style import BLUE, GREY, INK, VERMILION, prepare, short_text


@lettered
def plot_effects(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw estimates with their intervals: rows of a `PeerFit`'s ``effects`` or ``comparison``."""
    ax = prepare(ax, "Estimates with 95% intervals", "Weight in one step")
    colours = {"regression": VERMILION, "placebo": GREY}
    for k, (name, row) in enumerate(table.iterrows()):
        colour = colours.get(name, BLUE)
        if np.isfinite(row[["estimate", "lower", "upper"]].to_numpy(float)).all():
            ax.plot([row["lower"], row["upper"]], [k, k], color=colour, linewidth=2)
            ax.plot(row["estimate"], k, "o", color=colour)
        else:
            ax.annotate("undetermined", (0, k), (4, 0), textcoords="offset points", va="center")
    ax.axvline(0, color=INK, linewidth=0.8)
    ax.set_yticks(range(len(table)), [short_text(name) for name in table.index])
    ax.set_ylim(len(table) - 0.5, -0.5)
    return ax


def plot_peer_weights(fit: PeerFit, *, ax: Axes | None = None) -> Axes:
    """Draw how people's own weights on their peers are spread."""
    ax = prepare(ax, "Each person's weight on her peers", "Weight in one step", "People")
    weights = fit.by_agent["peers"]
    ends = min(weights.min(), 0) - 0.05, max(weights.max(), 0.3) + 0.05
    ax.hist(weights, bins=40, range=ends, color=BLUE)
    ax.axvline(0, color=INK, linewidth=0.8)
    return ax
