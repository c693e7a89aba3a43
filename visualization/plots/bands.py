"""Plots of ensembles: the middle of many replicates, and the band that they fill."""

import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from swaynet.visualization.plots import style
from swaynet.visualization.plots.fonts import lettered
from swaynet.visualization.plots.scales import Ends, scale_of, span


def is_ensemble(values: object) -> bool:
    """Return whether this is a variable of an ensemble, whole or reduced."""
    return isinstance(values, xr.DataArray) and bool({"replicate", "statistic"} & set(values.dims))


@lettered
def plot_bands(
    values: xr.DataArray,
    *,
    theory: pd.Series | pd.DataFrame | None = None,
    scale: Ends = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a variable of an ensemble over time, as a line in a band.

    Parameters
    ----------
    values : DataArray over step, and replicate or statistic
        Replicates give their median, and a band from 5% to 95%. Statistics give their mean or
        median, and a band from the first of: the outermost quantiles, "std", "sem" (as a 95%
        interval), or "min" and "max". Along any further axes, up to six are drawn, evenly spaced.
    theory : Series or DataFrame by step, optional
        Drawn dashed, under its names.
    scale : (low, high), optional
        The ends of the axis, at which a band of deviations stops.
    ax : Axes, optional

    Examples
    --------
    >>> runs = xr.DataArray([[0, 1], [0, 3]], dims=["replicate", "step"], name="polarization")
    >>> plot_bands(runs).get_title()
    'Polarization in 2 replicates'
    """
    if not is_ensemble(values) or "step" not in values.dims:
        raise ValueError(
            "expected a variable of an ensemble that had an observer, over step and replicate or "
            f"statistic; got the axes {getattr(values, 'dims', None)}"
        )
    further = [dim for dim in values.dims if dim not in ("step", "replicate", "statistic")]
    names, title = [""], style.name_text(values.name, "Value")
    ax = style.prepare(ax, "", "Step", title)
    if "replicate" in values.dims:
        title += f" in {values.sizes['replicate']:,} replicates"
    values = values.isel(step=style.evenly(values.sizes["step"], style.MAX_POINTS))
    values = values.stack(line=further) if further else values.expand_dims("line")
    if further:
        title += style.shown_of(style.MAX_COLOURS, values.sizes["line"], "curves")
        values = values.isel(line=style.evenly(values.sizes["line"], style.MAX_COLOURS))
        kinds = [style.name_text(dim) for dim in further]
        names = [", ".join(map(style.kind_text, kinds, key)) for key in values.get_index("line")]
    ax.title.set_text(title)

    (middle, line), (low, high, band) = _summary(values.transpose(..., "line", "step"))
    if scale is not None:
        scale = scale_of((), scale)
        ends = span(middle, scale, margin=0)
        low, high = (edge.clip(*ends) if "±" in band else edge for edge in (low, high))
    steps, legend = values["step"], {}
    for k, (name, colour) in enumerate(zip(names, style.palette(len(names)), strict=True)):
        ax.fill_between(steps, low[k], high[k], color=colour, alpha=0.2, linewidth=0)
        legend[name or line] = ax.plot(steps, middle[k], color=colour, linewidth=1.6)[0]
    if band:
        shade = style.key(style.GREY, linewidth=8, alpha=0.3, solid_capstyle="butt")
        legend[f"{line}, with\n{band}" if further else band] = shade
    curves = pd.DataFrame(theory)
    for (label, curve), dashes in zip(curves.items(), style.DASHES, strict=False):
        name = style.short_text(label) if isinstance(label, str) else "Theory"
        legend[name] = ax.plot(curve, color=style.INK, linewidth=1, linestyle=dashes)[0]
    if scale is not None:
        ax.set_ylim(span(ax.dataLim.intervaly, scale))
    ax.locator_params("x", integer=True)
    style.add_legend(ax, legend)
    return ax


def _summary(values: xr.DataArray) -> tuple[tuple, tuple]:
    """Return the line with its name, and the two edges of the band with its name."""
    if "replicate" in values.dims:
        low, middle, high = values.astype(float).quantile([0.05, 0.5, 0.95], "replicate")
        return (middle, "Median"), (low, high, "5% to 95%")
    has = dict(zip(values["statistic"].to_numpy(), values.to_numpy(), strict=True))
    if (line := next((name for name in ("mean", "median", "50%") if name in has), None)) is None:
        raise ValueError(f'the statistics must include "mean" or "median"; got {", ".join(has)}')
    middle = has[line]
    levels = sorted((name for name in has if name.endswith("%")), key=lambda n: float(n[:-1]))
    if len(levels) > 1:
        band = has[levels[0]], has[levels[-1]], f"{levels[0]} to {levels[-1]}"
    elif "std" in has:
        band = middle - has["std"], middle + has["std"], "± 1 deviation"
    elif "sem" in has:
        band = middle - 1.96 * has["sem"], middle + 1.96 * has["sem"], "± 1.96 standard errors"
    elif {"min", "max"} <= has.keys():
        band = has["min"], has["max"], "least to most"
    else:
        band = middle, middle, ""
    return (middle, "Mean" if line == "mean" else "Median"), band
