"""Fitting the record of an opinion model, to set the result beside the truth."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from swaynet.inference import fit_opinions
from swaynet.visualization import plot_recovery
from swaynet.visualization.dashboard.panels import Panel
from swaynet.visualization.dashboard.tracker import Tracker

_TITLES = {
    "weights": "Weights",
    "subconscious_bias": "Subconscious bias",
    "confirmation": "Confirmation bias",
    "novelty": "Novelty bias",
}


def can_fit(model: Any) -> bool:
    """Return whether a model follows the equation that ``fit_opinions`` fits."""
    return not Tracker.of(model).learns and model.rule is None


def prepare_fit(model: Any) -> Callable[[], tuple[str, list[Panel]]]:
    """Copy the record so far. Return a function that fits it, giving a summary and four plots.

    That function leaves the model alone, so it can run in a thread while the model moves on. If
    the record cannot be fitted, the summary says why and there are no plots.
    """
    tracker = Tracker.of(model)
    opinions, network = tracker.observer.data.opinion.to_pandas(), model.network
    parameters = model.parameters.reindex(columns=[*_TITLES, "noise_bound"], fill_value=0.0)
    weights = pd.DataFrame(network.weights.toarray(), network.index, network.index)
    truths = dict(parameters.items()) | {"weights": weights}
    sources = tracker.observer.sources
    audiences = dict(zip(sources, (source.audience for source in model.sources), strict=False))

    def run() -> tuple[str, list[Panel]]:
        if not truths["noise_bound"].any():
            return "Cannot fit: the fit learns from how noise spreads, and this model has none.", []
        given = {"source": sources, "audiences": audiences} if audiences else {}
        try:
            fit = fit_opinions(opinions, noise_bound=truths["noise_bound"], **given)
        except ValueError as refusal:
            return f"Cannot fit: {refusal}", []
        error = ((fit.weights - weights) ** 2).mean(axis=None) ** 0.5
        n_open = sum(getattr(fit.undetermined, name).to_numpy().sum() for name in _TITLES)
        summary = f"Fitted to {len(opinions) - 1:,} steps: the weights are off by {error:.3f}"
        summary += " (root mean square)."
        if n_open:
            summary += f" The record leaves {n_open} of the parameters open: they get only a range."
        return summary, [partial(_draw, fit, name, truths[name]) for name in _TITLES]

    return run


def _draw(fit: Any, name: str, truth: Any, model: Any, ax: Axes) -> None:
    estimate = getattr(fit, name).mask(getattr(fit.undetermined, name))
    plot_recovery(truth, estimate, getattr(fit.lower, name), getattr(fit.upper, name), ax=ax)
    ax.title.set_text(f"{_TITLES[name]}: inferred against true")
