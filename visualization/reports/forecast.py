"""The parts of a fit's report that look ahead: the backtest and the forecast."""

from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from swaynet.datasets import Panel, Scale
from swaynet.files import count
from swaynet.visualization.plots.forecasts import plot_backtest, plot_forecast
from swaynet.visualization.reports.report import Plot, Report, Section

if TYPE_CHECKING:
    from swaynet.inference import Backtest, OpinionFit

_MODELS = {
    "default": "This model",
    "switching": "Switching least squares",
    "friedkin_johnsen": "Friedkin-Johnsen",
    "degroot": "DeGroot",
    "persistence": "Nothing changes",
    "mean": "Own mean",
    "moving_average": "Moving average",
}
_SIMPLE_RULES = {
    "persistence": "assuming that nothing changes",
    "mean": "taking each agent's own mean",
    "moving_average": "taking each agent's moving average",
}


def backtest_part(backtest: "Backtest", scale: Scale) -> Report:
    """Return what a report says of a backtest."""
    summary = backtest.summary.assign(mean_error=scale.unit * backtest.mean_error)
    horizon = count(len(backtest.by_horizon), "step")
    finding, caveats = [], []
    if pd.notna(ratio := backtest.relative_error.get("default")):
        finding.append(
            f"On data that it had not seen, the model's forecasts up to {horizon} ahead erred by "
            f"{summary.at['default', 'mean_error']:.3g} on average, "
            f"{_compared(ratio, 'persistence')}."
        )
        simple = backtest.relative_error.filter(_SIMPLE_RULES).to_dict()
        best = min(rules := {"persistence": 1.0} | simple, key=rules.__getitem__)
        if best != "persistence" and rules[best] > 0:
            finding.append(f"That is {_compared(ratio / rules[best], best)}, the best simple rule.")
        if ratio > 1.05 * rules[best]:
            caveats.append(
                f"The model forecast worse than {_SIMPLE_RULES[best]}, so take its story with care."
            )
    text = (
        f"Each model was fitted to the data up to each of {count(len(backtest.errors), 'time')}, "
        f"and then forecast {horizon}. The relative error is against assuming that nothing changes."
    )
    if failed := [_MODELS[name] for name in backtest.failures]:
        text += (
            f" Some or all of the time, these could not be fitted: {', '.join(failed)}. Where one "
            "was not, it is scored as if nothing changes."
        )
    named = summary.rename(_MODELS).dropna(subset="mean_error")
    caption = "The mean absolute error of each model's forecasts."
    plot = Plot(
        "backtest",
        caption,
        partial(plot_backtest, named["mean_error"]),
        (8, 1.3 + 0.3 * len(named)),
    )
    return Report(
        "Backtest",
        [],
        finding,
        caveats,
        [Section("Backtest", text, [plot], named.reset_index())],
        {"backtest.csv": ("Each model's error, by origin.", scale.unit * backtest.errors)},
        lambda: {"backtest": dict(summary.reset_index().items())},
    )


def _compared(ratio: float, rule: str) -> str:
    verdict = f"{abs(1 - ratio):.0%} {'less' if ratio < 1 else 'more'} than"
    return f"{'as much as' if verdict.startswith('0%') else verdict} {_SIMPLE_RULES[rule]}"


def forecast_part(fit: "OpinionFit", panel: Panel, n_steps: int) -> Report:
    """Return what a report says of the next ``n_steps``."""
    given = (panel.opinions, panel.schedule(n_steps))
    if fit.diagnostics is None:
        paths = {"mean": fit.forecast(*given)}
    else:
        bands = fit.forecast_bands(*given, past_source=panel.source)
        paths = {"mean": bands.mean, "lower": bands.lower, "upper": bands.upper}
    # An end of the scale binds future answers unless past ones have crossed it, as noisy polls do.
    seen = panel.opinions.to_numpy(float)
    ends = [None if (end * seen > 1 + 1e-9).any() else end for end in (-1, 1)]
    paths = {name: panel.scale.from_model(path.clip(*ends)) for name, path in paths.items()}
    table = pd.DataFrame({name: path.stack() for name, path in paths.items()})
    table = table.rename_axis(["time", "agent"])
    times = paths["mean"].index
    labels = times if times.dtype.kind in "if" else times.astype(str)

    caveats = []
    if panel.source is not None and (
        panel.planned is None or len(panel.planned.dropna()) < n_steps
    ):
        caveats.append(
            "The forecast holds each source at the last opinion given for it. To plan otherwise, "
            "add later rows that have only the sources' opinions."
        )
    history = panel.scale.from_model(panel.opinions.tail(max(40, 4 * n_steps)))
    caption = "Observed opinions, and dashed, the forecast."
    moves = (paths["mean"].iloc[-1] - history.ffill().iloc[-1]).abs()
    order = moves.sort_values(ascending=False, kind="stable").index
    draw = partial(plot_forecast, history[order], *paths.values(), scale=panel.scale)
    plot = Plot("forecast", caption, draw)
    last = pd.DataFrame({name: path.iloc[-1] for name, path in paths.items()}).rename_axis("agent")
    section = Section(
        f"Forecast for {labels[-1]}, {count(n_steps, 'step')} ahead",
        "Those who are to move most are first."
        + " Bands hold each future observation with a chance of 95%." * ("lower" in paths),
        [plot],
        last.loc[order].rename_axis("agent").reset_index(),
    )
    files = {"forecast.csv": ("The forecast, by time and agent.", table)}
    values = {"forecast": {"times": labels, **paths}}
    return Report("Forecast", [], [], caveats, [section], files, values.copy)
