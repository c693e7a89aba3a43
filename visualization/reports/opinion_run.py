"""The part of a simulation's report that says where opinions went, and what drove them."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from swaynet.datasets import Scale
from swaynet.files import count
from swaynet.observers import count_clusters
from swaynet.visualization.origins import Origins, trace_origins
from swaynet.visualization.plots.network import plot_network
from swaynet.visualization.plots.opinions import (
    plot_opinion_distribution,
    plot_opinions,
    plot_states,
)
from swaynet.visualization.plots.scales import scale_of
from swaynet.visualization.reports.report import Plot, Report, Section, graph_file, merged
from swaynet.visualization.viewpoint import Viewpoint, has_passing_links
from swaynet.visualization.words import AGREEMENT, largest_shares, opinion_text, state_shares

if TYPE_CHECKING:
    from swaynet.experiments import Setup

_MOST_CELLS = 5 * 10**6  # Of a record that is drawn, or written as CSV.
_MOST_TOLD = 4  # Sources, and moves of one.


def opinions_parts(setup: "Setup", observer: Any) -> list[Report]:
    """Return the sentences, plots and files on a run of an opinion model, topic by topic."""
    views = Viewpoint.all_of(setup.model, setup.scale)
    return [_part(view, setup.parameters, observer) for view in views]


def _part(view: Viewpoint, parameters: pd.DataFrame, observer: Any) -> Report:
    model, last = view.model, view.of(view.model.opinions)
    first = parameters.get("opinion")
    if first is None and observer is not None:
        first = view.of(observer.data["opinion"][0]).to_pandas()
    table = pd.DataFrame({"first_opinion": first, "opinion": last}, last.index, dtype=float)
    table, scale = table.rename_axis("agent"), scale_of(table, view.scale)
    finding, caveats = _outcome(view, table["first_opinion"], scale), []
    try:
        table["steady_state"] = view.of(model.steady_state())
    except ValueError:
        caveats.append("Theory gives a steady state only for a linear model that settles.")
    else:
        finding.append(_against_theory(table, scale))
    finding += _structure(model, parameters, table["first_opinion"], scale)

    sources, order = _source_table(view, scale, observer), "Those who moved most are first."
    finding += [f"The source {n} {told}." for n, told in sources["said"][:_MOST_TOLD].items()]
    ranks = [-(last - table["first_opinion"]).abs().to_numpy()]
    if view.is_traceable and not view.has_hooks and model.steps:
        origins = trace_origins(model, np.full(len(table), 1 / len(table)), model.steps)
        finding += _drivers(origins)
        table["influence"], sources["influence"] = origins.agents, origins.sources
        ranks.append(-origins.agents.to_numpy().round(9))
        order = "An agent's influence is her share of the last opinions; the largest are first."
        if len(sources):
            caveats.append("The shares take everyone's attention to the sources as it ended.")

    network = model.network_schedule or model.network
    picture = partial(plot_network, network, view.opinions, sources=view.sources, scale=scale)
    histogram = partial(plot_opinion_distribution, view.opinions, scale=scale)
    plots = [
        Plot(view.tag("network"), "Colours are the last opinions.", picture, (8, 5)),
        Plot(view.tag("distribution"), "The last opinions.", histogram, (8, 3)),
    ]
    percent, ranked = {"influence": "{:.1%}"}, table.iloc[np.lexsort(ranks)].reset_index()
    sections = [Section(f"Where opinions{view.suffix} end", order, plots, ranked, percent)]
    if len(sources):
        sections.insert(0, Section(f"Sources{view.suffix}", "", (), sources.reset_index(), percent))
    files = {f"{view.tag('agents')}.csv": ("Each agent's first and last opinion.", table)}
    files |= graph_file(model.network, table) if view.topic == 0 else {}
    values = {"opinions": last, **{name: table.get(name) for name in ("steady_state", "influence")}}
    tagged = {view.tag(name): value for name, value in values.items()}
    ending = Report("", [], finding, caveats, sections, files, tagged.copy)
    return ending if observer is None else merged(_course(view, observer, scale), [ending])


def _course(view: Viewpoint, observer: Any, scale: Scale) -> Report:
    whole, n_states = observer.data["opinion"], view.model.states
    rows = slice(None, None, 1 + whole.size // _MOST_CELLS)  # A streamed record may exceed memory.
    record, said = view.of(whole[rows]).to_pandas(), view.said(observer).iloc[rows]
    if n_states:
        draw = partial(plot_states, record, n_states)
    else:
        draw = partial(plot_opinions, record, said, scale=scale)
    plot, files = Plot(view.tag("opinions"), "Opinions as they were recorded.", draw), {}
    if rows.step == 1:
        panel = pd.concat([record, said], axis="columns")
        files[f"{view.tag('opinions')}.csv"] = ("The record, for swaynet fit.", panel)
    return Report("", [], [], [], [Section(f"The run{view.suffix}", plots=[plot])], files)


def _outcome(view: Viewpoint, first: pd.Series, scale: Scale) -> list[str]:
    last, text = view.opinions, partial(opinion_text, scale=scale)
    after = f"After {count(view.model.steps, 'step')}{view.suffix}"
    if view.model.states:
        return [f"{after}, the agents hold {state_shares(last)}."]
    if np.ptp(last) < AGREEMENT * scale.unit or text(last.min()) == text(last.max()):
        finding = [f"{after}, everyone agrees on {text(last.mean())}."]
    else:
        middle = view.scale.from_model(0) if view.scale else 0
        finding = [f"{after}, opinions run {_range(last, scale)}."]
        if last.min() < middle < last.max():
            finding.append(
                f"Above {middle:g} are {(last > middle).sum():,} of the agents, and below it "
                f"{(last < middle).sum():,}."
            )
        if view.model.rule is not None:
            finding.append(f"They form {count(count_clusters(scale.to_model(last)), 'cluster')}.")
    return (
        finding if first.hasnans else [*finding, f"At first, opinions ran {_range(first, scale)}."]
    )


def _range(opinions: pd.Series, scale: Scale) -> str:
    numbers = opinions.min(), opinions.max(), opinions.mean(), opinions.std(ddof=0)
    texts = (opinion_text(number, scale) for number in numbers)
    return "from {} to {}, with a mean of {} and a deviation of {}".format(*texts)


def _structure(model: Any, parameters: pd.DataFrame, first: pd.Series, scale: Scale) -> list[str]:
    """Name what shapes a run apart from the rule: hostile ties, and zealots."""
    finding = []
    if (n_hostile := (model.network.weights < 0).sum()) and not has_passing_links(model):
        fit = "They split the network into" if model.network.balance.is_balanced else "They fit no"
        edges = count(model.network.n_edges, "edge")
        finding.append(f"Hostile are {n_hostile:,} of the {edges}. {fit} two camps.")
    if "zealot" in parameters and len(zealots := first[parameters["zealot"] > 0].dropna()):
        sides = [f"{n:,} at {opinion_text(x, scale)}" for x, n in zealots.value_counts().items()]
        finding.append(f"Zealots never move: {', '.join(sides[:_MOST_TOLD])}.")
    return finding


def _against_theory(table: pd.DataFrame, scale: Scale) -> str:
    gaps = (table["opinion"] - table["steady_state"]).abs()
    if gaps.max() < AGREEMENT * scale.unit:
        return "The last opinions are the steady state in theory."
    return (
        f"Theory's steady state has a mean of {opinion_text(table['steady_state'].mean(), scale)}; "
        f"agent {gaps.idxmax()} is the farthest from hers, by {gaps.max():.2g}."
    )


def _drivers(origins: Origins) -> list[str]:
    kinds = {
        "the first opinions": origins.first_opinions.sum(),
        "the subconscious biases": origins.biases.sum(),
        **{f"the source {name}": share for name, share in origins.sources.items()},
    }
    shares = pd.Series(kinds | {"the noise": 1 - sum(kinds.values())})
    finding = [f"What drove the outcome: {largest_shares(shares, 2 + _MOST_TOLD)}."]
    if shares.max() > 1 - 5e-4:
        finding = [f"What drove the outcome: {shares.idxmax()} alone."]
    if (agents := origins.agents).max() > 1.01 * agents.mean() + 1e-6:
        finding.append(f"The agents who weigh most are {largest_shares(agents, 3, rest=False)}.")
    return finding


def _source_table(view: Viewpoint, scale: Scale, observer: Any) -> pd.DataFrame:
    """Return each source's audience and moves: as they were recorded, or else as scheduled."""
    sources, n_steps = [*view.model.sources], view.model.steps
    recorded = view.said(observer) if observer and observer.every == 1 else pd.DataFrame()
    rows = {}
    for k, source in enumerate(sources):
        if recorded.shape == (n_steps, len(sources)):
            told = _moves(recorded.iloc[:, k].to_numpy(), scale)
        elif source.is_function or source.is_constant:
            verb = "held" if source.is_constant else "ended on"
            told = f"{verb} {opinion_text(view.of(source.opinion), scale)}"
        else:
            told = _moves(view.of(source.broadcast(0, max(n_steps, 1))), scale)
        rows[source.name] = len(source.audience), told
    return pd.DataFrame.from_dict(rows, "index", columns=["audience", "said"]).rename_axis("source")


def _moves(said: np.ndarray, scale: Scale) -> str:
    text, steps = partial(opinion_text, scale=scale), np.flatnonzero(np.diff(said)) + 1
    if len(steps) > _MOST_TOLD:
        return (
            f"moved {len(steps):,} times between {text(said.min())} and {text(said.max())}, "
            f"lastly to {text(said[-1])} at step {steps[-1]:,}"
        )
    later = "".join(f", then {text(said[step])} from step {step:,}" for step in steps)
    return f"held {text(said[0])}{later}"
