"""Plots of a fit's unseen common causes."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from swaynet.visualization.plots import style
from swaynet.visualization.plots.fonts import lettered

if TYPE_CHECKING:
    from swaynet.inference import CommonCauses


@lettered
def plot_causes(causes: "CommonCauses", *, ax: Axes | None = None) -> Axes:
    """Draw the course of each common cause in a lane of its own, the strongest on top.

    Parameters
    ----------
    causes : CommonCauses
        A fit's ``causes``.
    ax : Axes, optional

    Examples
    --------
    >>> from swaynet.inference import fit_opinions
    >>> rng = np.random.default_rng(0)
    >>> polls = pd.DataFrame(rng.normal(0, 0.1, (300, 1)) + rng.normal(0, 0.1, (300, 5)))
    >>> plot_causes(fit_opinions(polls).causes).get_yticklabels()[0].get_text()
    '1: shocks'
    """
    course = causes.course
    if course.index.nlevels > 1:
        course = course.set_axis(pd.RangeIndex(len(course), name="rows, run after run"))
    ax = style.prepare(ax, "Unseen common causes", style.time_text(course.index))
    times = style.times_on(ax, course.index)
    for lane, (name, colour) in enumerate(zip(course, style.palette(len(causes)), strict=True)):
        values = course[name] - (course[name].max() + course[name].min()) / 2
        ax.plot(times, 0.42 * values / (values.max() or 1) - lane, color=colour, linewidth=1)
    names = [f"{name}: {kind}" for name, kind in causes.table["looks_like"].items()]
    ax.set_yticks(-np.arange(len(names)), map(style.plain_text, names))
    ax.set_ylim(0.5 - max(len(names), 1), 0.5)
    return ax
