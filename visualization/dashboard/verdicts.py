"""What the page says in words: of the whole model, and of one agent."""

from typing import Any

import numpy as np
import pandas as pd

from swaynet.files import count
from swaynet.visualization.dashboard.tracker import Tracker
from swaynet.visualization.origins import trace_origins
from swaynet.visualization.viewpoint import Viewpoint, has_passing_links
from swaynet.visualization.words import (
    favourites,
    hypothesis_text,
    joined,
    largest_shares,
    state_shares,
    tally,
)

_HORIZON = 200  # The steps over which an opinion is traced back.
_MOST_NAMED = 6


def verdict(model: Any) -> str:
    """Say what the simulation shows now, and what theory predicts."""
    tracker = Tracker.of(model)
    analysis, audience = tracker.analysis(), tracker.audience
    prediction = analysis.prediction
    if not tracker.learns:
        view = tracker.view
        now, theory = _moments(view.opinions), prediction is not None and _moments(prediction)
        return f"Simulation{view.suffix}: {now}. {_predicted(theory, analysis.obstacle)}."
    obstacle, theory = analysis.obstacle, ""
    if prediction is not None and not tracker.collapses:
        now = f"on average {_beliefs(model.beliefs[audience].mean())}"
        reasons = prediction.reason[audience].dropna()
        if len(reasons):
            obstacle = f"for {len(reasons):,} of them, {reasons.iloc[0]}"
        else:
            theory = _beliefs(prediction.belief[audience].mean())
            theory += ", roughly" * (not prediction.exact)
    else:
        now = tally(favourites(model.log_beliefs[audience]))
        theory = prediction is not None and tally(favourites(prediction.rates[audience]))
    whom = count(audience.sum(), "agent" if audience.all() else "receiver")
    return f"Simulation, of {whom}: {now}. {_predicted(theory, obstacle)}.{_strongest(model)}"


def state_of(model: Any, agent: Any) -> str:
    """Say who an agent is, and what she thinks now."""
    tracker = Tracker.of(model)
    kinds = "".join(f", a {kind}," for kind, agents in tracker.marked.items() if agent in agents)
    if tracker.learns:
        return f"Agent {agent}{kinds} believes {_beliefs(model.beliefs.loc[[agent]].iloc[0])}."
    form, opinions = "state {:g}" if model.states else "{:+z.2f}", model.agent(agent).opinion
    held = [form.format(view.of(opinions)) + view.suffix for view in Viewpoint.all_of(model)]
    return f"Agent {agent}{kinds} holds {joined(held)}."


def heard_by(model: Any, agent: Any) -> list[tuple[str, str]]:
    """Return all whom an agent hears, with their weights, the heaviest first."""
    network = model.network
    row = network.weights[network.positions([agent])]
    weights = row.data / (row.data.sum() if Tracker.of(model).learns else 1)
    order = np.argsort(-np.abs(weights), kind="stable")
    names = network.index[row.indices[order]]
    return [(str(name), f"{w:.2g}") for name, w in zip(names, weights[order], strict=True)]


def sway_on(model: Any, agent: Any) -> str:
    """Say who sways an agent, along all paths."""
    network, tracker = model.network, Tracker.of(model)
    if tracker.has_changing_network:
        return "Whom she hears changes from step to step."
    if tracker.learns or not tracker.view.is_traceable:
        structure = network.unsigned().structure
        if structure.n_sending == 1:
            weights = structure.perron.rename(str)
            return f"The network gives most weight to {largest_shares(weights, _MOST_NAMED)}."
        shares = structure.sway(agent).set_axis(structure.names)
        return f"In the long run she is swayed by {largest_shares(shares, _MOST_NAMED)}."
    if tracker.view.has_hooks:
        return "Some agents follow a rule of their own, so who sways her cannot be traced."
    her = np.arange(len(network)) == network.positions([agent])[0]
    origins = trace_origins(model, her.astype(float), _HORIZON)
    own = pd.Series({"herself": origins.agents[her].sum()})
    shares = pd.concat([own, origins.agents[~her], origins.sources])
    return f"Over {_HORIZON} steps she is swayed by {largest_shares(shares, _MOST_NAMED)}."


def _predicted(theory: Any, obstacle: str) -> str:
    return f"Theory: {theory}" if theory else f"No prediction: {obstacle}"


def _strongest(model: Any) -> str:
    structure = model.network.structure
    if has_passing_links(model) or structure.n_sending == 1:
        return ""
    name, share = structure.names[structure.reach.argmax()], structure.reach.max()
    share /= len(model.network)
    return f" The strongest, {name}, holds {share:.1%} of everyone's long-run weight."


def _moments(values: pd.Series) -> str:
    if values.dtype == "category":
        return state_shares(values)
    return f"mean opinion {values.mean():+z.2f}, deviation {values.std(ddof=0):.2f}"


def _beliefs(beliefs: pd.Series) -> str:
    return ", ".join(f"{belief:.2f} in {hypothesis_text(h)}" for h, belief in beliefs.items())
