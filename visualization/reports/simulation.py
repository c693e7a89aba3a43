"""The report on a run of either model."""

from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd
import xarray as xr

from swaynet.datasets import Scale
from swaynet.datasets.beliefs import noise_path, noise_table
from swaynet.files import count
from swaynet.visualization.plots.beliefs import plot_beliefs
from swaynet.visualization.plots.network import plot_network
from swaynet.visualization.plots.opinions import plot_opinion_distribution, plot_opinions
from swaynet.visualization.reports.report import Folder, Plot, Report, Section, deliver, graph_file

if TYPE_CHECKING:
    from swaynet.experiments import Setup

_MOST_CELLS = 5 * 10**6  # Of a record that is drawn, or written as CSV.


def report_simulation(
    setup: "Setup",
    observer: Any = None,
    out: Folder = None,
    *,
    origin: str = "",
    overwrite: bool = False,
) -> Report:
    """Return the report on a model that has run, and write it to ``out`` if a folder is given.

    Parameters
    ----------
    setup : result of `set_up_opinions` or `set_up_learning`
    observer : OpinionObserver or BeliefObserver, optional
        Adds the course of the run.
    out : path, optional
    origin : str
        Where the network comes from.
    overwrite : bool
        Whether to replace files in ``out``.

    Examples
    --------
    >>> from swaynet.experiments import set_up_opinions
    >>> from swaynet.networks import InfluenceNetwork
    >>> setup = set_up_opinions(InfluenceNetwork.from_edges([(0, 1)]), {"opinion": [1, 0]})
    >>> setup.model.run(5)
    >>> report_simulation(setup).finding[0]
    'After 5 steps, everyone agrees on 1.'
    """
    model = setup.model
    part = _learning(setup, observer) if hasattr(model, "beliefs") else _opinions(setup, observer)
    size = f"{count(len(model.network), 'agent')}, {count(model.steps, 'step')}, seed {model.seed}."
    files = {
        "parameters.csv": ("All parameters, defaults included.", setup.parameters),
        **part.files,
    }
    if observer is not None:
        # A streamed record is on disk already.
        name, save = (observer.path.name, None) if observer.path else ("record.nc", observer.save)
        files[name] = ("The course of the run, for load_record.", save)
    run = {"agents": model.network.index, "steps": model.steps, "seed": model.seed}
    report = Report(
        part.title,
        list(filter(None, [origin, size, *setup.notes])),
        part.finding,
        [*part.caveats, "This is one run of a model under these parameters, not a measurement."],
        part.sections,
        files,
        lambda: {**run, **part.values()},
    )
    return deliver(report, out, overwrite)


def _opinions(setup: "Setup", observer: Any) -> Report:
    model, scale = setup.model, setup.scale
    first, last = setup.parameters["opinion"], scale.from_model(model.opinions)
    table = pd.DataFrame({"first_opinion": first, "opinion": last}).rename_axis("agent")
    after, middle = f"After {count(model.steps, 'step')}", scale.from_model(0)
    finding, caveats = [f"{after}, everyone agrees on {last.mean():.3g}."], []
    if last.max() - last.min() > 1e-3 * scale.unit:
        finding = [
            f"{after}, opinions run from {last.min():.3g} to {last.max():.3g}, with a mean of "
            f"{last.mean():.3g}; at first it was {first.mean():.3g}.",
            f"Above {middle:g} are {(last > middle).sum():,} of the agents, and below it "
            f"{(last < middle).sum():,}. The standard deviation went from {first.std(ddof=0):.3g} "
            f"to {last.std(ddof=0):.3g}.",
        ]
    try:
        table["steady_state"] = scale.from_model(model.steady_state())
    except ValueError:
        caveats.append("Theory gives a steady state only for a linear model that settles.")
    else:
        gap = (table["opinion"] - table["steady_state"]).abs().max()
        finding.append(
            f"Every opinion lies within {max(gap, 1e-9):.2g} of the steady state in theory."
        )
    plots = [
        Plot(
            "network",
            "Colours are the last opinions.",
            partial(plot_network, model.network, last),
            (8, 5),
        ),
        Plot(
            "distribution", "The last opinions.", partial(plot_opinion_distribution, last), (8, 3)
        ),
    ]
    sections = [Section("Where opinions end", plots=plots, table=table.reset_index())]
    files = {"agents.csv": ("Each agent's first and last opinion.", table)}
    if observer is not None:
        record = observer.data["opinion"]
        caption = "Opinions as they were recorded."
        draw = partial(_plot_course, record, observer.sources, scale)
        sections.insert(0, Section("The run", plots=[Plot("opinions", caption, draw)]))
        if record.size <= _MOST_CELLS:
            panel = pd.concat([record.to_pandas(), observer.sources], axis="columns")
            files["opinions.csv"] = ("The record, for swaynet fit.", scale.from_model(panel))
    files |= graph_file(model.network, table)
    values = {"opinions": last, "steady_state": table.get("steady_state")}
    return Report("How opinions moved", [], finding, caveats, sections, files, values.copy)


def _plot_course(record: xr.DataArray, sources: pd.DataFrame, scale: Scale, ax: Any) -> None:
    rows = slice(None, None, max(1, record.size // _MOST_CELLS))
    said = scale.from_model(sources.iloc[rows]) if len(sources) else None
    plot_opinions(scale.from_model(record[rows].to_pandas()), said, ax=ax)


def _learning(setup: "Setup", observer: Any) -> Report:
    model = setup.model
    beliefs, limit = model.beliefs, model.limit()
    component = pd.Series(model.network.structure.component, beliefs.index, dtype="Int64")
    favourite = beliefs.idxmax(axis="columns")
    table = pd.concat(
        [
            beliefs.add_prefix("belief in "),
            favourite.rename("favourite"),
            limit.hypothesis.rename("in theory"),
            component.rename("sending component").mask(component < 0),
        ],
        axis="columns",
    ).rename_axis("agent")
    shares = ", ".join(f"{n:,} for {name}" for name, n in favourite.value_counts().items())
    finding = [
        f"After {count(model.steps, 'step')}, the agents' favourite hypotheses are: {shares}."
    ]
    settles, caveats = limit.hypothesis.notna(), []
    if settles.any():
        finding.append(
            f"Theory says where {count(settles.sum(), 'agent')} will settle, and "
            f"{(favourite == limit.hypothesis).sum():,} of them favour that hypothesis now."
        )
    if (settles & (favourite != limit.hypothesis)).any():
        caveats.append("The run is too short to show where all beliefs end; take more steps.")
    if (mixed := ~settles & limit.reason.isna()).any():
        finding.append(
            f"In theory, {count(mixed.sum(), 'agent')} will keep a mixture of the senders' beliefs"
            + f", to within about {limit.error.max():.2g} on average" * bool(limit.error.max())
            + "."
        )
    caveats += limit.explain()
    caption = "Colours are the favourite hypotheses, paler for the unsure."
    plot = Plot("network", caption, partial(plot_network, model.network, beliefs), (8, 5))
    formats = dict.fromkeys(("favourite", "in theory"), "{}")
    sections = [Section("Where beliefs end", "", [plot], table.reset_index(), formats)]
    if observer is not None:
        caption = "One line for each agent and hypothesis."
        plot = Plot("beliefs", caption, partial(plot_beliefs, observer.data["log_belief"]))
        sections.insert(0, Section("The run", plots=[plot]))
    files = {
        "agents.csv": ("Each agent's last beliefs, and her hypothesis in theory.", table),
        **_divergence_files(model.divergences()),
        **graph_file(model.network, table),
    }
    values = {"hypotheses": beliefs.columns, "beliefs": beliefs, "limit": limit.hypothesis}
    return Report("How beliefs moved", [], finding, caveats, sections, files, values.copy)


def _divergence_files(divergences: pd.DataFrame) -> dict[str, tuple[str, pd.DataFrame]]:
    name = "divergences.csv"
    files = {name: ("The senders' KL divergences, for swaynet influence.", divergences)}
    if "noise" in divergences.attrs:
        words = f"The covariance of each component's evidence, which is read along with {name}."
        files[noise_path(name).name] = (words, noise_table(divergences))
    return files
