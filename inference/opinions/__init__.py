"""Estimators that work from recorded opinions."""

from swaynet.inference.opinions.common_causes import CommonCauses
from swaynet.inference.opinions.fitting import fit_opinions
from swaynet.inference.opinions.forecasting import Forecast
from swaynet.inference.opinions.likelihood import ConvergenceWarning
from swaynet.inference.opinions.linear import (
    LinearSystem,
    fit_degroot,
    fit_friedkin_johnsen,
    fit_linear_system,
)
from swaynet.inference.opinions.paper import unmix_regimes
from swaynet.inference.opinions.results import Diagnostics, OpinionFit, OpinionParameters
from swaynet.inference.opinions.storage import load_fit

__all__ = [
    "CommonCauses",
    "ConvergenceWarning",
    "Diagnostics",
    "Forecast",
    "LinearSystem",
    "OpinionFit",
    "OpinionParameters",
    "fit_degroot",
    "fit_friedkin_johnsen",
    "fit_linear_system",
    "fit_opinions",
    "load_fit",
    "unmix_regimes",
]
