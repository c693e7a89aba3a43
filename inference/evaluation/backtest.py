"""Forecasting the past: how the fitted model compares with simpler ones on rows it has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from swaynet.inference.opinions.fitting import fit_opinions
from swaynet.inference.opinions.linear import fit_degroot, fit_friedkin_johnsen
from swaynet.inference.opinions.panel import as_table, build_panel, rows_in_use
from swaynet.inference.opinions.timeline import count_steps
from swaynet.inference.state_space.observations import Array

MODELS = ("default", "switching", "friedkin_johnsen", "degroot", "persistence")
N_ORIGINS = 10


@dataclass(frozen=True, repr=False, eq=False)
class Backtest:
    """Mean absolute errors of forecasts, with one column per model.

    Attributes
    ----------
    errors, by_horizon, by_agent : DataFrame
        By origin, by steps ahead, and by agent. NaN where a model gave no forecast.
    relative_error : Series
        Each model's error over that of persistence, on the origins where it gave a forecast.
    forecasts : DataFrame of (model, origin, steps ahead) by agent
    failures : dict
        Why a model could not be fitted, at the last origin where that happened.
    """

    errors: pd.DataFrame
    by_horizon: pd.DataFrame
    by_agent: pd.DataFrame
    relative_error: pd.Series
    forecasts: pd.DataFrame
    failures: dict[str, str]

    @property
    def mean_error(self) -> pd.Series:
        """Each model's error, averaged over the origins."""
        return self.errors.mean().rename("mean_error")

    @property
    def summary(self) -> pd.DataFrame:
        """One row per model: its mean error, its relative error and its number of origins."""
        origins = self.errors.count().rename("origins")
        return pd.concat([self.mean_error, self.relative_error, origins], axis=1)

    def _notes(self) -> list[str]:
        heading = f"Mean absolute error of forecasts up to {len(self.by_horizon)} steps ahead"
        return [heading, *(f"{model}: {reason}" for model, reason in self.failures.items())]

    def __repr__(self) -> str:
        heading, *failures = self._notes()
        return "\n".join([heading, self.summary.to_string(float_format="{:.4g}".format), *failures])

    def _repr_html_(self) -> str:
        heading, *failures = (f"<p>{escape(note)}</p>" for note in self._notes())
        return "".join([heading, self.summary.to_html(float_format="{:.4g}".format), *failures])


def backtest(
    opinions: Any,
    source: Any = None,
    *,
    horizon: int = 1,
    origins: Any = None,
    models: Sequence[str] | None = None,
    step: Any = None,
    **options: Any,
) -> Backtest:
    """Fit each model to the rows up to an origin, forecast the next ones, and repeat.

    The sources' later opinions count as known. An agent is scored wherever she was seen both at
    the origin and at the step forecast.

    Parameters
    ----------
    opinions, source, step
        One run, as for `fit_opinions`.
    horizon : int
        How many steps each forecast covers.
    origins : sequence, optional
        Times of the last rows that the models may see. By default, up to ten in the last third.
    models : sequence of str, optional
        Any of ``"default"`` (`fit_opinions`), ``"switching"`` (the paper's model of two regimes),
        ``"friedkin_johnsen"``, ``"degroot"`` and ``"persistence"`` (nothing changes). By default
        all, without the switching model if there is no source. The paper's three models use the
        agents seen at the origin, and are left out wherever least squares cannot fit them.
    **options
        Passed to `fit_opinions` for the default model.

    Examples
    --------
    >>> polls = pd.DataFrame({"ana": 0.9 ** np.arange(12)})
    >>> backtest(polls, horizon=2, models=["degroot", "persistence"]).relative_error.round(6)
    model
    degroot        0.0
    persistence    1.0
    Name: relative_error, dtype: float64
    """
    if not isinstance(horizon, Integral) or horizon < 1:
        raise ValueError(f"horizon must be a whole number of steps, at least 1; got {horizon!r}")
    names = _model_names(models, source)
    times, table, sources, linked = _on_grid(opinions, source, step)
    values = table.to_numpy()
    rows = _origin_rows(times, values, linked, origins, horizon)

    actual = values[rows.to_numpy()[:, None] + np.arange(1, horizon + 1)]
    change = np.abs(actual - values[rows, None])  # NaN in the cells that are not scored.
    forecasts = np.full((len(names), *actual.shape), np.nan)
    failures = {}
    for k, row in enumerate(rows):
        past = sources.iloc[: row + 1] if sources.shape[1] else None
        future = sources.iloc[row : row + horizon]
        for m, name in enumerate(names):
            try:
                forecasts[m, k] = _forecast(name, table.iloc[: row + 1], past, future, options)
            except ValueError as error:
                failures[name] = f"no forecast from {rows.index[k]}: {error}"
                if name == "default":
                    raise ValueError(failures[name]) from error
    errors = np.where(np.isnan(change), np.nan, np.abs(forecasts - actual))

    def by(axis: int, labels: pd.Index) -> pd.DataFrame:
        cells = np.moveaxis(errors, axis, 0).reshape(len(labels), len(names), -1)
        return pd.DataFrame(_mean(cells), labels, names)

    by_origin = by(1, rows.index.rename("origin"))
    ahead = pd.RangeIndex(1, horizon + 1, name="steps ahead")
    cases = pd.MultiIndex.from_product([names, by_origin.index, ahead])
    baseline = by_origin.notna().mul(_mean(change.reshape(len(rows), -1)), axis=0)
    return Backtest(
        errors=by_origin,
        by_horizon=by(2, ahead),
        by_agent=by(3, table.columns),
        relative_error=(by_origin.sum() / baseline.sum()).rename("relative_error"),
        forecasts=pd.DataFrame(
            forecasts.reshape(len(cases), -1), cases, table.columns
        ).sort_index(),
        failures=failures,
    )


def _forecast(
    model: str,
    history: pd.DataFrame,
    past: pd.DataFrame | None,
    future: pd.DataFrame,
    options: dict[str, Any],
) -> Array:
    if model == "persistence":
        return history.to_numpy()[-1:]
    seen = history.notna().any() if model == "default" else history.iloc[-1].notna()
    present = history.loc[:, seen.to_numpy()]
    if model in ("default", "switching"):
        settings = options if model == "default" else {"method": "paper"}
        forecast = fit_opinions(present, past, **settings).forecast(
            present, future, past_source=past
        )
    else:
        fit = fit_degroot if model == "degroot" else fit_friedkin_johnsen
        forecast = fit(present).forecast(present, future)
    return forecast.reindex(columns=history.columns).to_numpy()


def _model_names(models: Sequence[str] | None, source: Any) -> pd.Index:
    allowed = [name for name in MODELS if name != "switching" or source is not None]
    chosen = allowed if models is None else [models] if isinstance(models, str) else list(models)
    if not chosen or any(name not in allowed for name in chosen):
        raise ValueError(f"models must be chosen from {allowed}; got {chosen}")
    return pd.Index(chosen, name="model").unique()


def _on_grid(
    opinions: Any, source: Any, step: Any
) -> tuple[pd.Series, pd.DataFrame, pd.DataFrame, np.ndarray]:
    """Return the row of each time, and opinions, sources and known moves with a row per step."""
    if isinstance(opinions, list | tuple) and opinions and np.ndim(opinions[0]) == 2:
        raise ValueError("a backtest takes one run at a time; got a list of runs")
    table = as_table(opinions)
    if table.index.nlevels > 1:
        raise ValueError("a backtest takes one run at a time; got rows indexed by run and time")
    whole, table = table.index, table[rows_in_use(table)]
    steps = count_steps(table.index, step)
    # Laying out the step numbers themselves tells which step each row of the grid stands for.
    clock = build_panel(pd.Series(steps, table.index).reindex(whole), source, step=step)
    grid = pd.Index(pd.Series(clock.opinions[:, 0]).interpolate().round().astype(int), name="step")
    sources = np.where(clock.linked[:, None], clock.sources, np.nan)
    return (
        pd.Series(grid.get_indexer(steps), table.index).sort_values(),
        table.set_axis(steps).reindex(grid),
        pd.DataFrame(sources, grid, clock.audiences.index),
        clock.linked,
    )


def _origin_rows(
    times: pd.Series, values: Array, linked: np.ndarray, origins: Any, horizon: int
) -> pd.Series:
    """Return the row of each origin, indexed by its time."""

    def usable(row: int) -> bool:
        scored = ~np.isnan(values[row + 1 : row + 1 + horizon] - values[row])
        return bool(linked[row : row + horizon].all() and scored.any())

    if origins is None:
        early = times[times + horizon < len(values)]
        late = early.iloc[min(2 * len(times) // 3, len(early) - 1) :]
        spread = np.unique(np.linspace(0, len(late) - 1, min(N_ORIGINS, len(late))).round())
        chosen = late.iloc[spread.astype(int)].loc[lambda rows: rows.map(usable).astype(bool)]
        if chosen.empty:
            raise ValueError(
                f"too few rows: none of the {len(times)} is followed by {horizon} steps to forecast"
            )
        return chosen
    wanted = pd.Index(origins if pd.api.types.is_list_like(origins) else [origins])
    if wanted.empty:
        raise ValueError("origins is empty")
    for origin, position in zip(wanted, times.index.get_indexer(wanted), strict=True):
        if position < 0:
            raise ValueError(f"origin {origin} is not a time of the opinions")
        if not usable(times.iloc[position]):
            raise ValueError(
                f"origin {origin} is not followed by {horizon} steps with known sources "
                "and an opinion to compare with"
            )
    return times.iloc[times.index.get_indexer(wanted.unique())]


def _mean(cells: Array) -> Array:
    """Average the last axis over the cells that are not NaN, which may be none."""
    counts = (~np.isnan(cells)).sum(axis=-1)
    return np.nansum(cells, axis=-1) / np.where(counts, counts, np.nan)
