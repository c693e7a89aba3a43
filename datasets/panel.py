"""Opinions over time, ready to fit."""

from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True)
class Panel:
    """Opinions by time and agent, and the sources that acted on them."""

    opinions: pd.DataFrame
    source: pd.Series | pd.DataFrame | None = None
