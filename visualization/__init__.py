"""Plots, the HTML report and the dashboard.

Each plot function draws on ``ax``, or on a new figure, and returns the axes. The dashboard needs
the extra ``viz``, and is imported on its own as `swaynet.visualization.dashboard`.
"""

from swaynet.visualization.beliefs import plot_aggregate_weights, plot_beliefs, plot_log_beliefs
from swaynet.visualization.causes import plot_causes
from swaynet.visualization.estimates import plot_convergence, plot_estimates, plot_recovery
from swaynet.visualization.figures import show_or_save
from swaynet.visualization.forecasts import plot_backtest, plot_forecast
from swaynet.visualization.matrices import plot_heatmap, plot_weight_matrix
from swaynet.visualization.network import plot_network
from swaynet.visualization.opinions import plot_opinion_distribution, plot_opinions
from swaynet.visualization.peers import plot_effects, plot_peer_weights
from swaynet.visualization.report import Report
from swaynet.visualization.report_fit import report_fit
from swaynet.visualization.report_influence import report_influence
from swaynet.visualization.report_network import report_network
from swaynet.visualization.report_peers import report_peers
from swaynet.visualization.report_simulation import report_simulation
from swaynet.visualization.style import palette, plain_text

__all__ = [
    "Report",
    "palette",
    "plain_text",
    "plot_aggregate_weights",
    "plot_backtest",
    "plot_beliefs",
    "plot_causes",
    "plot_convergence",
    "plot_effects",
    "plot_estimates",
    "plot_forecast",
    "plot_heatmap",
    "plot_log_beliefs",
    "plot_network",
    "plot_opinion_distribution",
    "plot_opinions",
    "plot_peer_weights",
    "plot_recovery",
    "plot_weight_matrix",
    "report_fit",
    "report_influence",
    "report_network",
    "report_peers",
    "report_simulation",
    "show_or_save",
]
