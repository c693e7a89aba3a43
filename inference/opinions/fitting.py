"""Fitting the opinion model to a panel."""

from typing import Any

import pandas as pd

from swaynet.inference.opinions.panel import build_panel, check_scale, per_agent
from swaynet.inference.opinions.paper import fit_paper
from swaynet.inference.opinions.results import OpinionFit


def fit_opinions(
    opinions: Any,
    source: Any = None,
    noise_bound: Any = None,
    method: str = "paper",
    *,
    observation_mean: Any = 0.0,
    step: Any = None,
) -> OpinionFit:
    """Infer who listens to whom, and with which biases, from opinions over time."""
    if method != "paper":
        raise ValueError(f"method must be 'paper'; got {method!r}")
    panel = build_panel(opinions, source, observation_mean=observation_mean, step=step)
    check_scale(panel)
    chi = per_agent(0.0 if noise_bound is None else noise_bound, panel.agents, "noise_bound")
    mean = pd.Series(per_agent(observation_mean, panel.agents, "observation_mean"), panel.agents)
    return fit_paper(panel, chi, observation_mean=mean, step=step)
