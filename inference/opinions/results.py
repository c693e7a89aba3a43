"""What `fit_opinions` returns."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from swaynet.inference.opinions.linear import LinearSystem, forecast_linear
from swaynet.inference.opinions.panel import as_sources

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

    def __repr__(self) -> str:
        traits = pd.DataFrame({name: getattr(self, name) for name in TRAITS})
        return f"weights\n{self.weights.round(4)}\n\n{traits.round(4)}"


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class OpinionFit(OpinionParameters):
    """A fitted opinion model."""

    undetermined: OpinionParameters
    noise_bound: pd.Series
    audiences: pd.DataFrame
    method: str
    observation_mean: pd.Series
    step: Any = None
    lower: OpinionParameters | None = None
    upper: OpinionParameters | None = None
    regimes: dict[int, LinearSystem] = field(default_factory=dict)

    def forecast(self, history: pd.DataFrame, source: Any) -> pd.DataFrame:
        """Return one further row per entry of ``source``."""
        sides = as_sources(source).iloc[:, 0] if len(self.audiences) else [0] * len(source)
        systems = [self.regimes[side] for side in sides]
        return forecast_linear(systems, history, self.weights.index, self.step)
