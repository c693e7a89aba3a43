"""Makes Solara keep to itself. The package imports this before anything else."""

import warnings

import solara.checks
from solara.server import settings

settings.telemetry.mixpanel_enable = False
solara.checks.should_perform_jupyter_check = lambda: False  # It loads a page from solara.dev.

with warnings.catch_warnings():
    # Solara finds fault with one of Mesa's own components, which a user can do nothing about.
    warnings.filterwarnings("ignore", ".*ComponentsView")
    from mesa.visualization import Slider

__all__ = ["Slider"]
