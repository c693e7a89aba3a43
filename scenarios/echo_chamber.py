"""Influence and unfollowing together split a network into echo chambers.

People move toward the messages within their bound on confidence, by the strength of influence. With
the probability of unfollowing, they swap someone whose message lies beyond it for a stranger. Soon
everyone hears only her own opinion. Set either to 0 to see that it takes both.

The rule is that of Sasahara and others.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from swaynet import visualization as viz
from swaynet.agents import EchoChamber, Individual
from swaynet.models import OpinionModel
from swaynet.networks import InfluenceNetwork
from swaynet.observers import OpinionObserver, count_clusters


def build(
    n_individuals: int = 40,
    confidence: float = 0.4,
    influence: float = 0.5,
    rewiring: float = 0.5,
    seed: int = 1,
) -> OpinionModel:
    """Return people with random opinions, who each follow four others at random."""
    rng, everyone = np.random.default_rng(seed), range(n_individuals)
    edges = [(u, v) for v in everyone for u in rng.choice(np.delete(everyone, v), 4, replace=False)]
    network = InfluenceNetwork.from_edges(edges, labels=everyone)
    model = OpinionModel(network, EchoChamber(confidence, influence, rewiring=rewiring), rng=rng)
    model.add(Individual, everyone, opinion=rng.uniform(-1, 1, n_individuals))
    return model


def ties(model: OpinionModel) -> tuple[np.ndarray, np.ndarray]:
    """Return for each tie the listener's opinion, and the speaker's."""
    listeners, speakers = model.network.weights.nonzero()
    return model.opinions.to_numpy()[listeners], model.opinions.to_numpy()[speakers]


def echoes(model: OpinionModel) -> float:
    """Return the share of ties on which someone hears her own opinion, to within 0.05."""
    return float(np.mean(np.abs(np.subtract(*ties(model))) < 0.05))


def plot_ties(model: OpinionModel, ax: Axes) -> None:
    """Draw what people hear against what they think."""
    viz.plot_recovery(*ties(model), label="A tie", diagonal="An echo", ax=ax)
    ax.set(xlabel="Her opinion", ylabel="What she hears", xlim=(-1.1, 1.1), ylim=(-1.1, 1.1))
    ax.title.set_text("Who hears what")


def verdict(model: OpinionModel) -> str:
    """Say, for the dashboard, how far the chambers have formed."""
    return (
        f"On {echoes(model):.0%} of the ties, someone hears her own opinion; at random it is 5%. "
        f"Groups that hear nobody else: {model.network.structure.n_sending}."
    )


plots = [plot_ties]


def main(seed: int = 1, out: Path | None = None) -> None:
    """Run the same people with influence alone, unfollowing alone, and both."""
    figure, axes = plt.subplots(3, 3, figsize=(16, 10), layout="constrained")
    cases: dict[str, dict] = {
        "influence": {"rewiring": 0},
        "unfollowing": {"influence": 0},
        "both": {},
    }
    rows = {}
    for (name, without), (left, middle, right) in zip(cases.items(), axes, strict=True):
        model = build(60, seed=seed, **without)
        polls = model.observe(OpinionObserver())
        model.run(1000)
        rows[name] = echoes(model), count_clusters(model.opinions, 0.05, min_share=0.05)
        places = viz.spring_places(model.network)
        viz.plot_network(model.network, model.opinions, places=places, ax=left)
        left.title.set_text(f"With {name}")
        viz.plot_opinions(polls.data.opinion[:100], ax=middle)
        plot_ties(model, right)

    print("After 1,000 steps")
    print(pd.DataFrame(rows, ["share of echoes", "clusters"]).T.to_string(float_format="%.2g"))
    print(
        "\nRandom opinions echo on 0.05 of the ties. Sasahara and others find that it takes both."
    )
    viz.show_or_save(figure, out, "echo-chamber")


if __name__ == "__main__":
    main()
