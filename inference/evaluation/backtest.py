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
from swaynet.inference.opinions.panel import LONGEST_GAP, as_table, build_panel, rows_in_use
from swaynet.inference.opinions.simple_rules import last_answer, moving_average, own_mean
from swaynet.inference.opinions.timeline import count_steps
from swaynet.inference.state_space.inputs import Array

SIMPLE_RULES = {"persistence": last_answer, "mean": own_mean, "moving_average": moving_average}
MODELS = ("default", "switching", "friedkin_johnsen", "degroot", *SIMPLE_RULES)
N_ORIGINS = 10


@dataclass(frozen=True, repr=False, eq=False)
class Backtest:
    """Mean absolute errors of forecasts, with one column per model.

    Attributes
    ----------
    errors, by_horizon, by_agent : DataFrame
        By origin, by steps ahead, and by agent. All models are scored on the same cells, but one
        that could be fitted at no origin is NaN.
    relative_error : Series
        Each model's error over that of persistence.
    forecasts : DataFrame of (model, origin, steps ahead) by agent
    failures : dict
        Why a model could not be fitted, at the last origin where that happened.
    n_fitted : Series
        At how many origins each model was fitted. At the others it forecasts no change.
    """

    errors: pd.DataFrame
    by_horizon: pd.DataFrame
    by_agent: pd.DataFrame
    relative_error: pd.Series
    forecasts: pd.DataFrame
    failures: dict[str, str]
    n_fitted: pd.Series

    @property
    def mean_error(self) -> pd.Series:
        """Each model's error, averaged over the origins."""
        return self.errors.mean().rename("mean_error")

    @property
    def summary(self) -> pd.DataFrame:
        """One row per model: its mean and relative errors, and at how many origins it fitted."""
        origins = self.n_fitted.rename("origins")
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

    The sources' later opinions count as known. All models are scored on the same cells: the
    opinions given in the steps forecast, by agents who were seen at or before the origin. Where a
    model has no forecast for one of them, her last answer stands in.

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
        ``"friedkin_johnsen"``, ``"degroot"``, ``"persistence"`` (each agent's last answer),
        ``"mean"`` (her own) and ``"moving_average"`` (her own, exponentially weighted). By default
        all, without the switching model if there is no source. The paper's three models use the
        agents seen at the origin.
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
    latest = np.array([last_answer(values[: row + 1]) for row in rows])[:, None]
    change = np.abs(actual - latest)  # NaN in the cells that are not scored.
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
    n_fitted = (~np.isnan(forecasts)).any(axis=(2, 3)).sum(axis=1)
    forecasts = np.where(np.isnan(forecasts), latest, forecasts)
    forecasts[n_fitted == 0] = np.nan
    errors = np.abs(forecasts - actual)

    def by(axis: int, labels: pd.Index) -> pd.DataFrame:
        cells = np.moveaxis(errors, axis, 0).reshape(len(labels), len(names), -1)
        return pd.DataFrame(_mean(cells), labels, names)

    by_origin = by(1, rows.index.rename("origin"))
    ahead = pd.RangeIndex(1, horizon + 1, name="steps ahead")
    cases = pd.MultiIndex.from_product([names, by_origin.index, ahead])
    baseline = _mean(change.reshape(len(rows), -1)).mean()
    return Backtest(
        errors=by_origin,
        by_horizon=by(2, ahead),
        by_agent=by(3, table.columns),
        relative_error=(by_origin.mean() / baseline).rename("relative_error"),
        forecasts=pd.DataFrame(
            forecasts.reshape(len(cases), -1), cases, table.columns
        ).sort_index(),
        failures=failures,
        n_fitted=pd.Series(n_fitted, names, name="n_fitted"),
    )


def _forecast(
    model: str,
    history: pd.DataFrame,
    past: pd.DataFrame | None,
    future: pd.DataFrame,
    options: dict[str, Any],
) -> Array:
    if model in SIMPLE_RULES:  # A gap that was too long to lay out still ages what came before.
        ages = np.diff(history.index, prepend=history.index[0]).clip(max=LONGEST_GAP).cumsum()
        return SIMPLE_RULES[model](history.set_axis(ages).reindex(range(ages[-1] + 1)).to_numpy())
    seen = history.notna().any() if model == "default" else history.iloc[-1].notna()
    if not seen.any():
        raise ValueError("nobody was seen at that time")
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
    is_seen = ~np.isnan(values)
    # For each row, the first at which any of those seen in it was seen.
    known_since = np.where(is_seen, is_seen.argmax(axis=0), len(values)).min(axis=1)

    def usable(row: int) -> bool:
        is_scored = (known_since[row + 1 : row + 1 + horizon] <= row).any()
        return bool(is_scored and linked[row : row + horizon].all())

    if origins is None:
        early = times[times + horizon < len(values)]
        late = early.iloc[min(2 * len(times) // 3, len(early) - 1) :]
        late = late[late.map(usable).astype(bool)]
        spread = np.unique(np.linspace(0, len(late) - 1, min(N_ORIGINS, len(late))).round())
        chosen = late.iloc[spread.astype(int)]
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
