"""The part of a simulation's report that says where opinions went, and what drove them."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from swaynet.datasets import Scale
from swaynet.files import count
from swaynet.observers import count_clusters
from swaynet.visualization.origins import Origins, trace_origins
from swaynet.visualization.plots.network import plot_network
from swaynet.visualization.plots.opinions import plot_opinion_distribution, plot_opinions
from swaynet.visualization.reports.report import Plot, Report, Section, graph_file
from swaynet.visualization.words import largest_shares, opinion_text

if TYPE_CHECKING:
    from swaynet.experiments import Setup

_MOST_CELLS = 5 * 10**6  # Of a record that is drawn, or written as CSV.
_MOST_TOLD = 4  # Sources, and moves of one.


def opinions_part(setup: "Setup", observer: Any) -> Report:
    """Return the sentences, plots and files on a run of an opinion model."""
    model, scale = setup.model, setup.scale
    first, last = setup.parameters["opinion"], scale.from_model(model.opinions)
    table = pd.DataFrame({"first_opinion": first, "opinion": last}).rename_axis("agent")
    finding, caveats = _outcome(model, first, last, scale), []
    try:
        table["steady_state"] = scale.from_model(model.steady_state())
    except ValueError:
        caveats.append("Theory gives a steady state only for a linear model that settles.")
    else:
        finding.append(_against_theory(table, scale))

    sources, order = _source_table(model, scale), "Those who moved most are first."
    finding += [f"The source {n} {said}." for n, said in sources["said"][:_MOST_TOLD].items()]
    ranked = table.iloc[np.argsort(-(last - first).abs().to_numpy(), kind="stable")]
    if model.rule is None and model.steps:
        origins = trace_origins(model, np.full(len(table), 1 / len(table)), model.steps)
        finding += _drivers(origins)
        table["influence"], sources["influence"] = origins.agents, origins.sources
        ranked = table.loc[ranked.index].sort_values("influence", ascending=False, kind="stable")
        order = "An agent's influence is her share of the last opinions; the largest are first."
        if len(sources):
            caveats.append("The shares take everyone's attention to the sources as it ended.")
    elif len(zealots := first[setup.parameters.get("zealot", 0 * first) > 0]):
        sides = [f"{n:,} at {opinion_text(x, scale)}" for x, n in zealots.value_counts().items()]
        finding.append(f"Zealots never move: {', '.join(sides[:_MOST_TOLD])}.")

    picture = partial(plot_network, model.network, last, sources=[*model.sources], scale=scale)
    histogram = partial(plot_opinion_distribution, last, scale=scale)
    plots = [
        Plot("network", "Colours are the last opinions.", picture, (8, 5)),
        Plot("distribution", "The last opinions.", histogram, (8, 3)),
    ]
    percent = {"influence": "{:.1%}"}
    sections = [Section("Where opinions end", order, plots, ranked.reset_index(), percent)]
    if len(sources):
        sections.insert(0, Section("Sources", table=sources.reset_index(), formats=percent))
    files = {"agents.csv": ("Each agent's first and last opinion.", table)}
    if observer is not None:
        record = observer.data["opinion"]
        draw = partial(_plot_course, record, observer.sources, scale)
        course = Plot("opinions", "Opinions as they were recorded.", draw)
        sections.insert(0, Section("The run", plots=[course]))
        if record.size <= _MOST_CELLS:
            panel = pd.concat([record.to_pandas(), observer.sources], axis="columns")
            files["opinions.csv"] = ("The record, for swaynet fit.", scale.from_model(panel))
    files |= graph_file(model.network, table)
    values = {"opinions": last, **{name: table.get(name) for name in ("steady_state", "influence")}}
    return Report("How opinions moved", [], finding, caveats, sections, files, values.copy)


def _outcome(model: Any, first: pd.Series, last: pd.Series, scale: Scale) -> list[str]:
    after, text = f"After {count(model.steps, 'step')}", partial(opinion_text, scale=scale)
    if last.max() - last.min() < 2e-3 * scale.unit or text(last.min()) == text(last.max()):
        return [
            f"{after}, everyone agrees on {text(last.mean())}.",
            f"At first, opinions ran from {text(first.min())} to {text(first.max())}, with a mean "
            f"of {text(first.mean())}.",
        ]
    middle = scale.from_model(0)
    finding = [
        f"{after}, opinions run from {text(last.min())} to {text(last.max())}, with a mean of "
        f"{text(last.mean())}; at first it was {text(first.mean())}.",
        f"Above {middle:g} are {(last > middle).sum():,} of the agents, and below it "
        f"{(last < middle).sum():,}. The standard deviation went from {text(first.std(ddof=0))} "
        f"to {text(last.std(ddof=0))}.",
    ]
    if model.rule is not None:
        finding.append(f"They form {count(count_clusters(model.opinions), 'cluster')}.")
    return finding


def _against_theory(table: pd.DataFrame, scale: Scale) -> str:
    gaps = (table["opinion"] - table["steady_state"]).abs()
    if gaps.max() < 2e-3 * scale.unit:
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


def _source_table(model: Any, scale: Scale) -> pd.DataFrame:
    rows = {s.name: (len(s.audience), _moves(s, model.steps, scale)) for s in model.sources}
    return pd.DataFrame.from_dict(rows, "index", columns=["audience", "said"]).rename_axis("source")


def _moves(source: Any, n_steps: int, scale: Scale) -> str:
    """Say what a source said in a run."""
    text = partial(opinion_text, scale=scale)
    if source.is_function:
        return f"ended on {text(scale.from_model(source.opinion))}"
    said = scale.from_model(np.atleast_1d(source.broadcast(0, max(n_steps, 1))))
    steps = np.flatnonzero(np.diff(said)) + 1
    if len(steps) > _MOST_TOLD:
        return (
            f"moved {len(steps):,} times between {text(said.min())} and {text(said.max())}, "
            f"lastly to {text(said[-1])} at step {steps[-1]:,}"
        )
    later = "".join(f", then {text(said[step])} from step {step:,}" for step in steps)
    return f"held {text(said[0])}{later or ' throughout'}"


def _plot_course(record: xr.DataArray, sources: pd.DataFrame, scale: Scale, ax: Any) -> None:
    rows = slice(None, None, max(1, record.size // _MOST_CELLS))
    opinions, said = (scale.from_model(part) for part in (record[rows], sources.iloc[rows]))
    plot_opinions(opinions, said, scale=scale, ax=ax)
