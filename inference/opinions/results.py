"""What `fit_opinions` returns."""

import os
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from swaynet.inference.opinions.common_causes import CommonCauses
from swaynet.inference.opinions.forecasting import Forecast, forecast_bands, forecast_mean
from swaynet.inference.opinions.linear import LinearSystem
from swaynet.inference.opinions.summary import summarize_html, summarize_text

TRAITS = ("subconscious_bias", "confirmation", "novelty")


@dataclass(frozen=True, repr=False, eq=False)
class OpinionParameters:
    """One value for each parameter of the opinion model.

    Attributes
    ----------
    weights : DataFrame of listener by speaker
    subconscious_bias, confirmation, novelty : Series by agent
    """

    weights: pd.DataFrame
    subconscious_bias: pd.Series
    confirmation: pd.Series
    novelty: pd.Series

    @staticmethod
    def from_arrays(agents: pd.Index, weights: Any, *traits: Any) -> "OpinionParameters":
        """Label the four fields, in their order; each may be anything that broadcasts."""
        n = len(agents)
        return OpinionParameters(
            pd.DataFrame(np.broadcast_to(weights, (n, n)), agents, agents, copy=True),
            *(
                pd.Series(np.broadcast_to(values, n), agents, name=name, copy=True)
                for name, values in zip(TRAITS, traits, strict=True)
            ),
        )

    @property
    def traits(self) -> pd.DataFrame:
        """The three fields that have one value per agent, side by side."""
        return pd.DataFrame({name: getattr(self, name) for name in TRAITS})

    def __repr__(self) -> str:
        return f"weights\n{self.weights.round(4)}\n\n{self.traits.round(4)}"


@dataclass(frozen=True)
class Diagnostics:
    """How the default method reached its fit.

    Attributes
    ----------
    likelihood : {"exact", "assumed-density", "local"}
        The Kalman filter's; its approximation for sources inside (-1, 1); or the approximation
        for many agents, which tracks no covariances between them.
    converged : bool
    n_iter : int
        Rounds of Fisher scoring, over all stages.
    gap : float
        The gain in log-likelihood that one more round promised.
    log_likelihood : float
    n_observations : int
    n_effective : float
        The number of parameters that the data set, rather than the shrinkage.
    pruned : bool
        Whether edges without support were set to zero, rather than shrunk.
    false_discovery_rate : float
        That of the fit's ``edges``.
    shrinkage : dict
        For each group of parameters, the shape of the gamma distribution that they are taken to
        come from. Below 1 they are sparse; far above 1 they are held close together.
    inertia, near_inertia : float
        The share of each agent's moving average in forecasts far ahead, and one step ahead.
    smoothing : float or None
        That average's weight on the latest step. It is None in a fit saved by version 0.1.0, whose
        inertia is part of its estimates instead.
    misfits : tuple of str
        What the checks of the residuals found wrong. If anything, every edge also had to show
        without the model.
    n_wandering : int
        How many agents are too like random walks for the model's tests. Their edges had to as well.
    drift_memory : float
        The share of an agent's own drift that outlasts a step, or 0 if the fit has no drifts.
    """

    likelihood: str
    converged: bool
    n_iter: int
    gap: float
    log_likelihood: float
    n_observations: int
    n_effective: float
    pruned: bool
    false_discovery_rate: float
    shrinkage: dict[str, float]
    inertia: float
    near_inertia: float = 0.0
    smoothing: float | None = None
    misfits: tuple[str, ...] = ()
    n_wandering: int = 0
    drift_memory: float = 0.0


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class OpinionFit(OpinionParameters):
    """A fitted opinion model: the four fields of `OpinionParameters`, and how sure they are.

    The fields from ``lower`` to ``diagnostics`` are None for the paper's method.

    Attributes
    ----------
    undetermined : OpinionParameters of bool
        What the data cannot determine. Its interval spans the feasible range.
    noise_bound, observation_mean : Series by agent
    audiences : DataFrame of source by agent
    method : str
    step : number, Timedelta or str
        The time that one step takes, given or found, in a form that ``step=`` accepts. A history
        is laid on it for a forecast.
    lower, upper : OpinionParameters
        The ends of the 95% intervals.
    edges : DataFrame
        The edges between agents that the data support, heaviest first: ``speaker``,
        ``listener``, ``weight``, ``lower``, ``upper`` and ``p_value``.
    negative_edges : DataFrame
        Likewise the pairs whose weight is clearly negative, which only ``signed=True`` can fit.
    causes : CommonCauses
        What moves several agents at once, unseen: its course, and whom it moves.
    process_noise, observation_noise : Series by agent
        Standard deviations.
    drift : Series by agent
        The long-run deviation of a slow push that is hers alone; 0 if the data call for none.
    diagnostics : Diagnostics
    regimes : dict of LinearSystem
        The paper's method only: the systems under the source at +1 and -1, or at 0 without one.
    """

    undetermined: OpinionParameters
    noise_bound: pd.Series
    observation_mean: pd.Series
    audiences: pd.DataFrame
    method: str
    step: Any = None
    lower: OpinionParameters | None = None
    upper: OpinionParameters | None = None
    edges: pd.DataFrame | None = None
    negative_edges: pd.DataFrame | None = None
    causes: CommonCauses | None = None
    process_noise: pd.Series | None = None
    observation_noise: pd.Series | None = None
    drift: pd.Series | None = None
    diagnostics: Diagnostics | None = None
    regimes: dict[int, LinearSystem] = field(default_factory=dict)

    def forecast(
        self, history: pd.DataFrame, source: Any, *, past_source: Any = None
    ) -> pd.DataFrame:
        """Return the opinions expected after ``history``: one further row per entry of ``source``.

        A default fit first filters the noise out of ``history``, which may have missing cells.
        The paper's fit applies its regimes to the last row.

        Parameters
        ----------
        history : DataFrame of time by agent
        source : sequence, or table of step by source
            ``source[0]`` acts on the move from the last row of ``history``. A fit without a
            source uses only its length, and takes a number of steps too.
        past_source : optional
            What the sources said during ``history``, as in `fit_opinions`. It sharpens the filter.
        """
        return forecast_mean(self, history, source, past_source)

    def forecast_bands(
        self,
        history: pd.DataFrame,
        source: Any,
        *,
        past_source: Any = None,
        level: float = 0.95,
        rng: Any = 0,
    ) -> Forecast:
        """Return `forecast` with bands that hold each future observation with chance ``level``.

        They cover both noises, and the uncertainty of the present opinions and of the fit.
        """
        return forecast_bands(self, history, source, past_source, level, rng)

    @property
    def verdict(self) -> list[str]:
        """The sentences to read before any number: none, unless the model does not fit."""
        if self.diagnostics is None or not self.diagnostics.misfits:
            return []
        checked = ", and an edge is listed only if it also shows without the model"
        return [
            f"THE MODEL DOES NOT FIT: {'; '.join(self.diagnostics.misfits)}.",
            f"So the estimates are rough{checked * (self.causes is not None)}.",
        ]

    def summary(self) -> str:
        """Return the fit as text: how it went, each agent's traits, and the supported edges."""
        return summarize_text(self)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Save the fit as a netCDF file, which `load_fit` reads."""
        from swaynet.inference.opinions.storage import save_fit

        save_fit(self, path, overwrite)

    def __repr__(self) -> str:
        return summarize_text(self, max_rows=40)

    def _repr_html_(self) -> str:
        return summarize_html(self, max_rows=40)
