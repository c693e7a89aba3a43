"""Estimators that work from recorded opinions."""

from swaynet.inference.opinions.backtest import Backtest, backtest
from swaynet.inference.opinions.dwell_time import DwellTimeBound
from swaynet.inference.opinions.fitting import fit_opinions
from swaynet.inference.opinions.linear import (
    LinearSystem,
    fit_degroot,
    fit_friedkin_johnsen,
    fit_linear_system,
)
from swaynet.inference.opinions.paper import unmix_regimes
from swaynet.inference.opinions.results import OpinionFit, OpinionParameters

__all__ = [
    "Backtest",
    "DwellTimeBound",
    "LinearSystem",
    "OpinionFit",
    "OpinionParameters",
    "backtest",
    "fit_degroot",
    "fit_friedkin_johnsen",
    "fit_linear_system",
    "fit_opinions",
    "unmix_regimes",
]
