"""The larger of two camps sways the audience.

Senders on the left see evidence for "left", and those on the right for "right". Receivers see
evidence for "middle", but also listen to both camps. A receiver joins a camp that holds over 0.75
of the weight on her (the dashed threshold), and else stays in the middle. Add senders to a camp, or
raise its link probability, to win her over.

This is Theorem 1 of Matta, Bordignon, Santos and Sayed.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
from scipy.stats import norm

from swaynet import visualization as viz
from swaynet.agents import Gaussian, LinearPooling, LogLinearPooling, ReceivingAgent, SendingAgent
from swaynet.models import SocialLearningModel
from swaynet.networks import weak_graph
from swaynet.observers import BeliefObserver

POOLINGS = {"log-linear": LogLinearPooling(), "linear": LinearPooling()}
HYPOTHESES = ["left", "middle", "right"]


def build(
    n_left: int = 12,
    n_right: int = 4,
    n_receivers: int = 4,
    left_links: float = 0.5,
    right_links: float = 0.5,
    distance: float = 1.0,
    pooling: str = "log-linear",
    seed: int = 11,
) -> SocialLearningModel:
    """Return two camps, and an audience that hears each of their members with some probability."""
    network = weak_graph([n_left, n_right], [n_receivers], [left_links, right_links], rng=seed)
    left, right = network.structure.sending
    likelihood = Gaussian(means=[-distance, 0, distance])
    model = SocialLearningModel(network, pooling=POOLINGS[pooling], hypotheses=HYPOTHESES, rng=seed)
    model.add(SendingAgent, left, likelihood=likelihood, truth=norm(-distance))
    model.add(SendingAgent, right, likelihood=likelihood, truth=norm(distance))
    model.add(ReceivingAgent, network.structure.receiving, likelihood=likelihood, truth=norm(0))
    return model


def study(model: SocialLearningModel, name: str, out: Path | None) -> pd.DataFrame:
    """Run a model of two camps; print, draw and return where its audience ends up."""
    audience = model.network.structure.receiving
    beliefs = model.observe(BeliefObserver(nodes=audience))
    model.run(10_000)

    limit = model.limit()
    final = model.log_beliefs.loc[audience]
    table = pd.DataFrame(
        {
            "left's weight": model.network.structure.aggregate_weights[0],
            "theory": limit.hypothesis[audience].fillna("a tie"),
            "simulation": final.idxmax(axis=1),
            "rate in theory": limit.rates.loc[audience, "right"],
            "simulated rate": final["right"] / model.steps,
        }
    )
    print("Where each receiver ends up, and the rate at which her log belief in 'right' falls")
    print(table.round(3).to_string())
    counts = table["simulation"].value_counts()
    print(f"\nAfter {model.steps:,} steps:", ", ".join(f"{n} {h}" for h, n in counts.items()))
    agree = table["theory"] == table["simulation"]
    print(f"Theorem 1 names the outcome for {agree.sum()} of {len(agree)} receivers.")
    for agent, weight in table.loc[~agree, "left's weight"].items():
        print(f"Receiver {agent} has not settled: {weight:.4f} is at or near a threshold.")

    figure, axes = plt.subplots(
        3, 2, figsize=(11, 9), height_ratios=[3, 2, 2], layout="constrained"
    )
    viz.plot_network(model.network, model.beliefs, ax=axes[0, 0])
    viz.plot_aggregate_weights(model.network, thresholds=[0.25, 0.75], ax=axes[0, 1])
    for agent, ax in zip(audience, axes[1:].flat, strict=False):
        viz.plot_beliefs(beliefs.data.log_belief.sel(agent=agent, step=slice(200)), ax=ax)
    viz.show_or_save(figure, out, name)
    return table


def main(seed: int = 11, out: Path | None = None) -> None:
    """Set twelve senders against four."""
    study(build(seed=seed), "majority", out)


if __name__ == "__main__":
    main()
