"""The part of a simulation's report that says where beliefs went, and what drove them."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from swaynet.datasets.beliefs import noise_path, noise_table
from swaynet.files import count
from swaynet.visualization.plots.beliefs import plot_beliefs, plot_favourites
from swaynet.visualization.plots.network import plot_network
from swaynet.visualization.reports.report import Plot, Report, Section, graph_file
from swaynet.visualization.words import favourites, largest_shares, tally

if TYPE_CHECKING:
    from swaynet.experiments import Setup


def beliefs_part(setup: "Setup", observer: Any) -> Report:
    """Return the sentences, plots and files on a run of a social learning model."""
    model, structure = setup.model, setup.model.network.structure
    beliefs, limit, divergences = model.beliefs, model.limit(), model.divergences()
    favourite, senders = favourites(model.log_beliefs), _sender_table(setup, divergences)
    sends = structure.component >= 0
    component = pd.Series(structure.component, beliefs.index, "Int64", "sending component")
    table = pd.concat(
        [
            favourite.rename("favourite"),
            limit.hypothesis.rename("in theory"),
            beliefs.add_prefix("belief in "),
            component.where(sends),
        ],
        axis="columns",
    ).rename_axis("agent")
    outcome = f"After {count(model.steps, 'step')}, the agents stand so: {tally(favourite)}."
    finding = [outcome, *_drivers(senders), *_against_theory(limit, favourite)]

    doubted = (limit.hypothesis.notna() & (favourite != limit.hypothesis)).to_numpy()
    crowd = favourite.groupby(favourite, dropna=False, sort=False).transform("size")
    ranked = table.iloc[np.lexsort([beliefs.max(axis=1), crowd, ~doubted, sends])]
    named = ranked["sending component"].map(dict(enumerate(structure.names)))
    caption = "Colours are the favourite hypotheses, paler for the unsure."
    sections = [
        Section(
            "Senders",
            "A sending component listens to nobody outside itself. Its truth is the mean of its "
            "signals, and its share is of everyone's long-run belief.",
            table=senders.sort_values("share", ascending=False, kind="stable").reset_index(),
            formats={"share": "{:.1%}", "truth": "{:zg}", "points to": "{}"},
        ),
        Section(
            "Where beliefs end",
            "Receivers are first: those who depart from theory, then the minority and the unsure.",
            [Plot("network", caption, partial(plot_network, model.network, beliefs), (8, 5))],
            ranked.assign(**{"sending component": named}).reset_index(),
            dict.fromkeys(("favourite", "in theory"), "{}"),
        ),
    ]
    if observer is not None:
        record = observer.data["log_belief"]
        plots = [
            Plot("favourites", "All recorded agents.", partial(plot_favourites, record), (8, 3)),
            Plot("beliefs", "A line for each agent and hypothesis.", partial(plot_beliefs, record)),
        ]
        sections.insert(0, Section("The run", plots=plots))
    files = {
        "agents.csv": ("Each agent's last beliefs, and her hypothesis in theory.", table),
        "senders.csv": ("The sending components, in the order of their numbers.", senders),
        **_divergence_files(divergences),
        **graph_file(model.network, table),
    }
    values = {"hypotheses": beliefs.columns, "beliefs": beliefs, "limit": limit.hypothesis}
    return Report("How beliefs moved", [], finding, limit.explain(), sections, files, values.copy)


def _sender_table(setup: "Setup", divergences: pd.DataFrame) -> pd.DataFrame:
    network = setup.model.network
    structure = network.structure
    sends = structure.component >= 0
    own, truths = structure.component[sends], setup.parameters["truth"].to_numpy()[sends]
    columns = {
        "size": np.bincount(own),
        "truth": np.bincount(own, truths * structure.perron.to_numpy()).round(9),
        "points to": favourites(-divergences.T.round(9)).to_numpy(),
        "share": structure.reach.to_numpy() / len(network),
    }
    return pd.DataFrame(columns, pd.Index(structure.names, name="senders"))


def _drivers(senders: pd.DataFrame) -> list[str]:
    """Say which senders pull toward each hypothesis, the strongest side first."""
    sides = senders.groupby("points to", sort=False)["share"]
    sentences = {
        hypothesis: f"Senders whose signals point to {hypothesis} hold {shares.sum():.1%} of the "
        f"long-run weight: {largest_shares(shares, 3) if len(shares) > 1 else shares.index[0]}."
        for hypothesis, shares in sides
    }
    return [sentences[hypothesis] for hypothesis in sides.sum().nlargest(4).index]


def _against_theory(limit: Any, favourite: pd.Series) -> list[str]:
    settles, finding = limit.hypothesis.notna(), []
    if settles.any():
        finding.append(
            f"In theory, they settle so: {tally(limit.hypothesis[settles])}. Of these, "
            f"{(settles & (favourite == limit.hypothesis)).sum():,} favour that hypothesis now."
        )
    if (settles & (favourite != limit.hypothesis)).any():
        finding.append("So the run is too short to show where all beliefs end; take more steps.")
    if (mixed := ~settles & limit.reason.isna()).any():
        finding.append(
            f"In theory, {count(mixed.sum(), 'agent')} will keep a mixture of the senders' beliefs"
            + f", to within about {limit.error.max():.2g} on average" * bool(limit.error.max())
            + "."
        )
    return finding


def _divergence_files(divergences: pd.DataFrame) -> dict[str, tuple[str, pd.DataFrame]]:
    name = "divergences.csv"
    files = {name: ("The senders' KL divergences, for swaynet influence.", divergences)}
    if "noise" in divergences.attrs:
        words = f"The covariance of each component's evidence, which is read along with {name}."
        files[noise_path(name).name] = (words, noise_table(divergences))
    return files
