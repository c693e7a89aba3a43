"""Continuing a history with a fitted model."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

from swaynet.inference.opinions.estimation.inertia import Inertia
from swaynet.inference.opinions.linear import forecast_linear, sorted_history
from swaynet.inference.opinions.panel import as_sources, build_panel, check_scale
from swaynet.inference.opinions.simple_rules import moving_average
from swaynet.inference.opinions.timeline import continue_index, step_for_history
from swaynet.inference.state_space.causes import Causes
from swaynet.inference.state_space.following import Following, follow
from swaynet.inference.state_space.inputs import Array, Observations
from swaynet.inference.state_space.local_filter import VARIANCE
from swaynet.inference.state_space.transition import simulate
from swaynet.inference.state_space.unknowns import LEAST_VARIANCE, System

if TYPE_CHECKING:
    from swaynet.inference.opinions.results import OpinionFit

N_PATHS = 1000


@dataclass(frozen=True, repr=False, eq=False)
class Forecast:
    """Expected opinions, and bands that hold each observed one with probability ``level``."""

    mean: pd.DataFrame
    lower: pd.DataFrame
    upper: pd.DataFrame
    level: float

    def to_frame(self) -> pd.DataFrame:
        """Return one row per time and agent."""
        return pd.DataFrame(
            {name: getattr(self, name).stack() for name in ("mean", "lower", "upper")}
        )

    def __repr__(self) -> str:
        return f"Forecast with {100 * self.level:g}% bands\n{self.to_frame().round(3)}"


def forecast_mean(fit: OpinionFit, history: Any, source: Any, past_source: Any) -> pd.DataFrame:
    """Return the path that the model takes without further noise."""
    agents, sources = fit.weights.index, _schedule(fit, source)
    table = sorted_history(history, agents)
    if fit.regimes:
        sides = sources[:, 0] if sources.shape[1] else np.zeros(len(sources))
        if unfitted := set(sides.tolist()) - set(fit.regimes):
            raise ValueError(f"the paper's fit needs a source at +1 or -1; got {unfitted.pop():g}")
        systems = [fit.regimes[side] for side in sides]
        path = forecast_linear(systems, table - fit.observation_mean, agents, fit.step)
        return path + fit.observation_mean
    system = as_system(fit)
    panel, following = _present(fit, system, table, past_source)
    path = following.ahead(system, -1, sources)
    if (found := fit.diagnostics) and found.smoothing is not None:
        inertia = Inertia(found.near_inertia, found.inertia, found.smoothing)
        averages = moving_average(panel.opinions, inertia.smoothing)
        path += inertia.shares(len(path)) * np.nan_to_num(averages - path)
    index = continue_index(table.index, len(sources), step_for_history(table, fit.step))
    return pd.DataFrame(path, index, agents) + fit.observation_mean


def forecast_bands(
    fit: OpinionFit, history: Any, source: Any, past_source: Any, level: float, rng: Any
) -> Forecast:
    """Return the forecast with normal bands, whose width comes from simulated paths."""
    from scipy.special import ndtri

    if fit.diagnostics is None:
        raise ValueError("the paper's method estimates no noise, so its forecasts have no bands")
    if not 0 < level < 1:
        raise ValueError(f"level must lie in (0, 1); got {level}")
    mean = forecast_mean(fit, history, source, past_source)
    system, sources = as_system(fit), _schedule(fit, source)
    table = sorted_history(history, fit.weights.index)
    _, following = _present(fit, system, table, past_source)
    # The error of the fitted parameters acts like one offset that stays for the whole path.
    misfit = system.noise.sum(axis=1) * fit.diagnostics.n_effective / fit.diagnostics.n_observations
    generator, (n, size) = np.random.default_rng(rng), following.pushes.shape
    draw, dynamics = generator.standard_normal, following.dynamics
    paths = np.zeros((N_PATHS, 2, n))
    paths[:, 1] = following.opinions[-1] + np.sqrt(following.track[-1, VARIANCE]) * draw(
        (N_PATHS, n)
    )
    offsets = np.sqrt(misfit) * draw((N_PATHS, n))
    values, vectors = np.linalg.eigh(following.course.smoothed_covariance[-1])
    states = (
        following.course.filtered[-1] + draw((N_PATHS, size)) @ (vectors * np.abs(values) ** 0.5).T
    )
    variances, drifts = np.empty(mean.shape), np.zeros((N_PATHS, n))
    for k in range(len(sources)):
        states = states @ dynamics.transition.T + np.sqrt(dynamics.noise) * draw(states.shape)
        paths[:, 0] = paths[:, 1]
        surprises = draw(offsets.shape)
        paths[:, 1] = offsets + drifts + np.sqrt(system.noise[:, 0]) * surprises
        paths[:, 1] += states @ following.pushes.T
        drifts *= system.drift_memory
        drifts += system.drift / np.sqrt(system.noise.sum(axis=1)) * surprises
        simulate(system, sources[k : k + 1], paths)
        variances[k] = paths[:, 1].var(axis=0)
    margin = ndtri((1 + level) / 2) * np.sqrt(variances + system.noise[:, 1])
    return Forecast(mean, mean - margin, mean + margin, level)


def as_system(fit: OpinionFit) -> System:
    """Return a default fit as the arrays that compiled loops take."""
    traits = (fit.noise_bound, fit.subconscious_bias, fit.confirmation, fit.novelty)
    system = System.build(
        sparse.csr_array(fit.weights.to_numpy()),
        *(trait.to_numpy() for trait in traits),
        reach=fit.audiences.to_numpy(bool).T,
        noise=np.array([fit.process_noise, fit.observation_noise]).T ** 2 + LEAST_VARIANCE,
    )
    if fit.drift is None or fit.diagnostics is None:
        return system
    system = system._replace(drift_memory=fit.diagnostics.drift_memory)
    return system._replace(drift=fit.drift.to_numpy() / system.drift_unit)


def _present(
    fit: OpinionFit, system: System, table: pd.DataFrame, past_source: Any
) -> tuple[Observations, Following]:
    """Follow the true opinions and the common causes up to the last row of ``table``."""
    names = fit.audiences.index
    known = past_source is not None and len(names) > 0
    panel = build_panel(
        table,
        past_source if known else None,
        observation_mean=fit.observation_mean,
        step=step_for_history(table, fit.step),
        keep_end=True,
    )
    check_scale(panel)
    if known:
        sources = _columns(pd.DataFrame(panel.sources, columns=panel.audiences.index), names)
    else:
        # What the sources said is unknown: they stand at 0, and their pull counts as noise.
        sources = np.zeros((len(panel.opinions), len(names)))
        pull = 2 * (fit.confirmation + fit.novelty).to_numpy() * system.reach.sum(axis=1)
        system = system._replace(noise=system.noise + np.outer(pull**2, [1, 0]))
    causes = fit.causes.as_arrays() if fit.causes else Causes.none(len(panel.agents))
    return panel, follow(system, replace(panel, sources=sources), causes)


def _schedule(fit: OpinionFit, source: Any) -> Array:
    """Return the sources' coming opinions as an array of step by source."""
    names = fit.audiences.index
    if len(names) == 0 and isinstance(source, int | np.integer):
        return np.zeros((source, 0))
    if np.ndim(source) == 0 and not isinstance(source, dict):
        raise TypeError(f"source needs one entry for each step to forecast; got {source!r}")
    if len(names) == 0:
        return np.zeros((len(source), 0))
    values = _columns(as_sources(source), names)
    if np.isnan(values).any():
        raise ValueError(f"entry {np.argwhere(np.isnan(values))[0, 0]} of source is missing")
    return values


def _columns(table: pd.DataFrame, names: pd.Index) -> Array:
    """Return the sources in the fit's order: by name, or by position if they have no names."""
    if set(names) <= set(table.columns):
        table = table[names]
    elif table.shape[1] != len(names) or (
        len(names) > 1 and not isinstance(table.columns, pd.RangeIndex)
    ):
        raise ValueError(f"the fit has the sources {names.tolist()}; got {table.columns.tolist()}")
    return np.array(table, dtype=float, order="C")
