"""Plots, the HTML report and the dashboard.

Each plot function draws on ``ax``, or on a new figure, and returns the axes. The dashboard needs
the extra ``viz``, and is imported on its own as `swaynet.visualization.dashboard`.
"""

from swaynet.visualization.plots.bands import plot_bands
from swaynet.visualization.plots.beliefs import (
    plot_aggregate_weights,
    plot_beliefs,
    plot_favourites,
    plot_log_beliefs,
)
from swaynet.visualization.plots.causes import plot_causes
from swaynet.visualization.plots.estimates import plot_convergence, plot_estimates, plot_recovery
from swaynet.visualization.plots.figures import show_or_save
from swaynet.visualization.plots.forecasts import plot_backtest, plot_forecast
from swaynet.visualization.plots.layout import spring_places
from swaynet.visualization.plots.matrices import plot_heatmap, plot_weight_matrix
from swaynet.visualization.plots.network import plot_network
from swaynet.visualization.plots.opinions import (
    plot_opinion_distribution,
    plot_opinions,
    plot_states,
)
from swaynet.visualization.plots.peers import plot_effects, plot_peer_weights
from swaynet.visualization.plots.style import palette, plain_text
from swaynet.visualization.reports.ensemble import report_ensemble
from swaynet.visualization.reports.fit import report_fit
from swaynet.visualization.reports.influence import report_influence
from swaynet.visualization.reports.network import report_network
from swaynet.visualization.reports.peers import report_peers
from swaynet.visualization.reports.report import Report
from swaynet.visualization.reports.simulation import report_simulation

__all__ = [
    "Report",
    "palette",
    "plain_text",
    "plot_aggregate_weights",
    "plot_backtest",
    "plot_bands",
    "plot_beliefs",
    "plot_causes",
    "plot_convergence",
    "plot_effects",
    "plot_estimates",
    "plot_favourites",
    "plot_forecast",
    "plot_heatmap",
    "plot_log_beliefs",
    "plot_network",
    "plot_opinion_distribution",
    "plot_opinions",
    "plot_peer_weights",
    "plot_recovery",
    "plot_states",
    "plot_weight_matrix",
    "report_ensemble",
    "report_fit",
    "report_influence",
    "report_network",
    "report_peers",
    "report_simulation",
    "show_or_save",
    "spring_places",
]
