"""A few contrarians hold back a whole group: a new kind of agent in one method.

Everyone here leans towards +1. A contrarian (green) is pushed away from those she hears, as far as
anyone else would be drawn to them, and her listeners follow her down. Change the number of
contrarians to see how few it takes.

Copy this script to start on an agent of your own.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pandas as pd

from swaynet import visualization as viz
from swaynet.agents import Individual, compiled
from swaynet.models import OpinionModel
from swaynet.networks import InfluenceNetwork
from swaynet.observers import OpinionObserver


class Contrarian(Individual):
    """Someone who hears the opposite of what is said."""

    @compiled
    def next_opinion(self) -> float:
        """Take the pull of her neighbours out of the usual opinion, and put it back reversed."""
        pull = 0.0
        for other in self.neighbors:
            pull += self.weight_of(other) * other.opinion
        return self.proposal - 2 * pull


def build(n_individuals: int = 20, n_contrarians: int = 3, seed: int = 1) -> OpinionModel:
    """Return a small world whose first few members are contrarians."""
    if n_contrarians > n_individuals:
        raise ValueError("there cannot be more contrarians than individuals")
    rng = np.random.default_rng(seed)
    graph = nx.connected_watts_strogatz_graph(n_individuals, 4, 0.3, seed=seed)
    network = InfluenceNetwork.from_networkx(graph).normalized(total=0.9)
    leanings = pd.Series(rng.uniform(0.6, 1, n_individuals))
    model = OpinionModel(network, rng=rng)
    model.add(Contrarian, range(n_contrarians), opinion=0.0, subconscious_bias=leanings)
    model.add(
        Individual, range(n_contrarians, n_individuals), opinion=0.0, subconscious_bias=leanings
    )
    return model


def contrarians_of(model: OpinionModel) -> list[int]:
    """Return the nodes of the contrarians."""
    return [agent.node for agent in model.agents if isinstance(agent, Contrarian)]


def long_run(model: OpinionModel, contrarians: list[int]) -> np.ndarray:
    """Solve x = 0.1 s + W x for the steady state, with the contrarians' rows of W negated."""
    weights = model.network.weights.toarray()
    weights[contrarians] *= -1
    leanings = model.parameters["subconscious_bias"]
    return np.linalg.solve(np.eye(len(weights)) - weights, 0.1 * leanings)


def verdict(model: OpinionModel) -> str:
    """Say, for the dashboard, how far the contrarians hold the group back."""
    contrarians = contrarians_of(model)
    return (
        f"The mean opinion is {model.opinions.mean():+z.2f}. In theory it settles on "
        f"{long_run(model, contrarians).mean():+z.2f} with {len(contrarians)} contrarians, and on "
        f"{long_run(model, []).mean():+z.2f} with none."
    )


def main(seed: int = 1, out: Path | None = None) -> None:
    """Run the same group without contrarians and with three."""
    figure, axes = plt.subplots(2, 2, figsize=(11, 7), layout="constrained")
    means = {}
    for n_contrarians, (left, right) in zip([0, 3], axes, strict=True):
        model = build(n_contrarians=n_contrarians, seed=seed)
        polls = model.observe(OpinionObserver())
        model.run(200)

        contrarians = contrarians_of(model)
        theory = long_run(model, contrarians)
        means[f"{n_contrarians} contrarians"] = theory.mean(), model.opinions.mean()

        marked = {"Contrarian": contrarians} if contrarians else {}
        viz.plot_network(model.network, model.opinions, marked=marked, ax=left)
        viz.plot_opinions(polls.data.opinion[:50], marked=marked, ax=right)
        right.title.set_text(f"Opinions with {n_contrarians} contrarians")

    print("Mean opinion in the long run")
    print(pd.DataFrame(means, ["theory", "simulation"]).T.round(4).to_string())
    viz.show_or_save(figure, out, "contrarians")


if __name__ == "__main__":
    main()
