"""Confirmation bias drives two camps apart when each hears only its own outlet.

Two camps lean a little apart, and each has an outlet, at -1 or +1. Confirmation bias makes people
heed an outlet the more they agree with it, and novelty bias the more it differs from their
neighbours. Raise either to widen the gap, then let everyone hear both outlets to close it.

With outlets at the extremes the model is linear, so theory gives its steady state.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pandas as pd

from swaynet import visualization as viz
from swaynet.agents import ConfirmationBias, Individual, InformationSource, NoveltyBias
from swaynet.models import OpinionModel
from swaynet.networks import InfluenceNetwork
from swaynet.observers import OpinionObserver

BIASES = {"no bias": (0, 0), "confirmation": (0.12, 0), "novelty": (0, 0.12)}


def build(
    camp_size: int = 10,
    cross_links: float = 0.05,
    confirmation: float = 0.1,
    novelty: float = 0.02,
    noise_bound: float = 0.02,
    both_outlets: bool = False,
    seed: int = 1,
) -> OpinionModel:
    """Return two camps that lean a little apart, with an outlet on each side."""
    rng = np.random.default_rng(seed)
    graph = nx.planted_partition_graph(2, camp_size, 0.5, cross_links, seed=seed)
    network = InfluenceNetwork.from_networkx(graph).normalized(total=0.5)
    model = OpinionModel(network, rng=rng)
    for side, camp in zip([-1, 1], np.split(np.arange(2 * camp_size), 2), strict=True):
        model.add(
            Individual,
            camp,
            opinion=rng.uniform(-0.1, 0.1, camp_size),
            subconscious_bias=side * rng.uniform(0.05, 0.45, camp_size),
            noise_bound=noise_bound,
            biases=[ConfirmationBias(confirmation), NoveltyBias(novelty)],
        )
        name = "left outlet" if side < 0 else "right outlet"
        InformationSource(model, opinion=side, audience=None if both_outlets else camp, name=name)
    return model


def verdict(model: OpinionModel) -> str:
    """Say, for the dashboard, how far apart the camps are."""

    def gap(opinions: pd.Series) -> str:
        left, right = np.split(opinions.to_numpy(), 2)
        return f"{right.mean() - left.mean():z.2f}"

    unbiased, given = OpinionModel(model.network), model.parameters
    unbiased.add(Individual, given.index, **given[["subconscious_bias", "noise_bound"]])
    now = f"The camps are {gap(model.opinions)} apart. Without the outlets it would be"
    now += f" {gap(unbiased.steady_state())}."
    try:
        return f"{now} Theory: they settle {gap(model.steady_state())} apart."
    except ValueError:
        return f"{now} Theory needs each outlet to stay at -1 or +1."


def main(seed: int = 1, out: Path | None = None) -> None:
    """Compare the spread of opinions under each bias, with one outlet heard and with both."""
    figure, axes = plt.subplots(2, 3, figsize=(15, 7), sharey=True, layout="constrained")
    spreads = {}
    for heard, row in zip(["own outlet", "both outlets"], axes, strict=True):
        for (bias, (confirmation, novelty)), ax in zip(BIASES.items(), row, strict=True):
            both = heard == "both outlets"
            model = build(confirmation=confirmation, novelty=novelty, both_outlets=both, seed=seed)
            polls = model.observe(OpinionObserver())
            model.run(1000)
            opinions = polls.data.opinion.to_pandas()
            spreads[heard, bias] = model.steady_state().std(), opinions.loc[100:].mean().std()
            viz.plot_opinions(opinions.loc[:40], ax=ax).title.set_text(f"Hearing {heard}: {bias}")

    table = pd.DataFrame(spreads, ["theory", "simulation"]).T
    print("Polarization, as the standard deviation of long-run opinions")
    print(table.round(3).to_string(), end="\n\n")
    for (heard, bias), spread in table["simulation"].drop("no bias", level=1).items():
        change = spread / table["simulation"][heard, "no bias"] - 1
        print(f"Hearing {heard}, {bias} bias changes it by {change:+.0%}.")
    viz.show_or_save(figure, out, "polarization")


if __name__ == "__main__":
    main()
