"""The plots of a running model, and the words that go with them.

The limits of their axes change seldom, as each change costs a full drawing.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from swaynet import visualization as viz
from swaynet.visualization.dashboard.tracker import Tracker
from swaynet.visualization.plots.style import MAX_LINES, evenly, short_text

Panel: TypeAlias = Callable[[Any, Axes], object]

_POINTS = 200
_MAX_LISTED = 8


def network(model: Any, ax: Axes) -> None:
    """Draw the network, coloured by belief or opinion."""
    tracker = Tracker.of(model)
    values, sources = (model.beliefs, []) if tracker.learns else (model.opinions, [*model.sources])
    chosen = tracker.chosen if tracker.chosen in model.network.index else None
    viz.plot_network(model.network, values, sources=sources, highlight=chosen, ax=ax)


def beliefs(model: Any, ax: Axes) -> None:
    """Draw the beliefs of the receivers, or of the chosen agent."""
    limit, record = Tracker.of(model).analysis.prediction, _belief_record(model)
    mixture = None if limit is None or Tracker.of(model).collapses else limit.belief
    viz.plot_beliefs(record, limit=mixture, ax=ax).set_xlim(0, _roomy(model.steps, 50))
    ax.title.set_text(_belief_title("Beliefs", model, record))


def log_beliefs(model: Any, ax: Axes) -> None:
    """Draw their log beliefs, beside the rates of Theorem 1."""
    tracker, record = Tracker.of(model), _belief_record(model)
    limit = tracker.analysis.prediction if tracker.collapses else None
    viz.plot_log_beliefs(record, rates=None if limit is None else limit.rates, ax=ax)
    steps, lowest = _roomy(model.steps, 50), np.nan_to_num(record, neginf=0).min()
    depth = _roomy(-lowest, 12.5 if limit is None else 50)
    ax.axis((0, steps, -depth, 0.03 * depth))
    ax.title.set_text(_belief_title("Log beliefs", model, record))


def aggregate_weights(model: Any, ax: Axes) -> None:
    """Draw the receivers' aggregate weights, with Theorem 1's thresholds and the live estimate."""
    analysis = Tracker.of(model).analysis
    viz.plot_aggregate_weights(
        model.network, estimate=analysis.estimate, thresholds=analysis.thresholds, ax=ax
    )


def opinions(model: Any, ax: Axes) -> None:
    """Draw the latest opinions of everyone, or of the chosen agent, and those of the sources."""
    tracker, recent = Tracker.of(model), slice(-_POINTS - 1, None)
    table = tracker.record("opinion", recent, only=tracker.chosen).to_pandas()
    span = min(_roomy(len(table) - 1, 25), _POINTS)
    sources = tracker.observer.sources.reindex(table.index[:-1])
    table.index = pd.Index(table.index - model.steps, name="steps from now")
    viz.plot_opinions(table, sources, ax=ax)
    ax.axis((-span, 0, -1.08, 1.08))
    if table.shape[1] > 1 and not tracker.records_all:
        ax.title.set_text(f"Opinions of {table.shape[1]} of {len(model.network):,} agents")


def distribution(model: Any, ax: Axes) -> None:
    """Draw the distribution of opinions."""
    viz.plot_opinion_distribution(model.opinions, ax=ax)
    ax.set_ylim(0, 0.5 if ax.get_ylim()[1] <= 0.5 else 1.02)


def steady_state(model: Any, ax: Axes) -> None:
    """Draw each opinion against theory's steady state or, failing that, where it comes from."""
    tracker = Tracker.of(model)
    if (reference := tracker.analysis.prediction) is not None:
        title, across, same = "Simulation against theory", "Steady state in theory", "Settled"
    elif model.rule is None:
        reference = model.parameters["subconscious_bias"]
        title, across, same = "How far each is swayed", "Subconscious bias", "Unswayed"
    else:
        reference = tracker.observer.data.opinion[0].to_pandas()
        title, across, same = "How far each has moved", "First opinion", "Unmoved"
    reference = reference.iloc[evenly(len(reference), 1000)]
    viz.plot_recovery(reference, model.opinions, label="Agent", diagonal=same, ax=ax)
    ax.set(xlabel=across, ylabel="Opinion now", xlim=(-1.08, 1.08), ylim=(-1.08, 1.08))
    ax.title.set_text(title)


def standard_panels(model: Any) -> list[Panel]:
    """Return the four plots that suit a model."""
    if Tracker.of(model).learns:
        return [network, beliefs, aggregate_weights, log_beliefs]
    return [network, opinions, distribution, steady_state]


def verdict(model: Any) -> str:
    """Say what the simulation shows now, and what theory predicts."""
    tracker = Tracker.of(model)
    analysis, audience = tracker.analysis, tracker.audience
    prediction = analysis.prediction
    if not tracker.learns:
        now, theory = _moments(model.opinions), prediction is not None and _moments(prediction)
    elif prediction is not None and not tracker.collapses:
        now, reasons = _mean_belief(model.beliefs[audience]), prediction.reason[audience].dropna()
        if len(reasons):
            whom = f"{len(reasons):,} of {audience.sum():,} agents"
            return f"Simulation: {now}. No prediction for {whom}: for each, {reasons.iloc[0]}."
        theory = _mean_belief(prediction.belief[audience]) + ", roughly" * (not prediction.exact)
    else:
        now = _tally(model.log_beliefs[audience])
        theory = prediction is not None and _tally(prediction.rates[audience])
    predicted = f"Theory: {theory}" if theory else f"No prediction: {analysis.obstacle}"
    return f"Simulation: {now}. {predicted}."


def heard_by_chosen(model: Any) -> str:
    """Say whom the chosen agent hears, and with which weights."""
    chosen = Tracker.of(model).chosen
    if chosen not in model.network.index:
        return ""
    weights = sorted(model.agent(chosen).weights.items(), key=lambda pair: -pair[1])
    total = sum(weight for _, weight in weights) if Tracker.of(model).learns else 1
    parts = [f"{node} ({weight / total:.2g})" for node, weight in weights[:_MAX_LISTED]]
    more = f" and {len(weights) - _MAX_LISTED:,} more" * (len(weights) > _MAX_LISTED)
    return f"Agent {chosen} hears {', '.join(parts) or 'nobody'}{more}."


def _moments(values: pd.Series) -> str:
    return f"mean opinion {values.mean():+z.2f}, deviation {values.std(ddof=0):.2f}"


def _mean_belief(table: pd.DataFrame) -> str:
    means = zip(table.mean(), _hypotheses(table), strict=True)
    return "mean belief " + ", ".join(f"{mean:.2f} in {name}" for mean, name in means)


def _tally(scores: pd.DataFrame) -> str:
    """Count the agents whose best score is for each hypothesis, and those who have several."""
    values = scores.to_numpy()
    best = values == values.max(axis=1, keepdims=True)
    torn = best.sum(axis=1) > 1
    counts = zip(best[~torn].sum(axis=0), _hypotheses(scores), strict=True)
    parts = [f"{n:,} for {name}" for n, name in counts if n]
    return ", ".join([*parts, f"{torn.sum():,} torn"] if torn.any() else parts)


def _hypotheses(table: pd.DataFrame) -> list[str]:
    return [f"hypothesis {name}" if isinstance(name, int) else str(name) for name in table]


def _belief_record(model: Any) -> xr.DataArray:
    tracker = Tracker.of(model)
    steps = evenly(tracker.observer.data.sizes["step"], _POINTS)
    return tracker.record("log_belief", steps, only=tracker.chosen)


def _belief_title(what: str, model: Any, record: xr.DataArray) -> str:
    agents, n = record["agent"].to_index(), Tracker.of(model).audience.sum()
    if len(agents) == 1:
        return f"{what} of agent {short_text(agents[0])}"
    whom, shown = "agents" if n == len(model.network) else "receivers", min(len(agents), MAX_LINES)
    return f"{what} of {shown} of {n:,} {whom}" if shown < n else f"{what} of the {n} {whom}"


def _roomy(value: float, least: float) -> float:
    """Return the first of ``least``, twice that, four times that, ... to reach ``value``."""
    return least * 2 ** np.ceil(np.log2(max(value, least) / least))
