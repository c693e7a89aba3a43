"""A receiver's beliefs reveal how much each of two groups sways her.

Each sending component is a group that listens only to itself, and sees evidence for its own
hypothesis. How fast a receiver's belief in the others falls depends on each group's weight on her.
So her beliefs alone give an estimate (diamonds) of the true weights (bars). More steps, or a larger
distance between hypotheses, sharpen it; a third component defeats it.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.stats import norm

from swaynet import visualization as viz
from swaynet.agents import Gaussian, ReceivingAgent, SendingAgent
from swaynet.inference import estimate_influence
from swaynet.models import SocialLearningModel
from swaynet.networks import weak_graph
from swaynet.observers import BeliefObserver


def build(
    n_components: int = 2,
    n_senders: int = 4,
    n_receivers: int = 4,
    links: float = 0.5,
    distance: float = 1.0,
    seed: int = 1,
) -> SocialLearningModel:
    """Return components that share Gaussian likelihoods, each with its own true hypothesis."""
    network = weak_graph([n_senders] * n_components, [n_receivers], links, rng=seed)
    means = distance * np.arange(1, n_components + 1)
    likelihood = Gaussian(means)
    model = SocialLearningModel(network, rng=seed)
    for members, mean in zip(network.structure.sending, means, strict=True):
        model.add(SendingAgent, members, likelihood=likelihood, truth=norm(mean))
    model.add(ReceivingAgent, network.structure.receiving, likelihood=likelihood, truth=norm(1))
    return model


def verdict(model: SocialLearningModel) -> str:
    """Say, for the dashboard, how well the record so far reveals the weights."""
    if model.steps < 10:
        return "Press Play: from step 10 on, the weights are estimated from the beliefs alone."
    truth, shared = model.network.structure.aggregate_weights, model.observers[0].data.log_shared
    estimate = estimate_influence(shared[:, shared.agent.isin(truth.index)], model.divergences())
    truth = truth.loc[estimate.weights.index]
    n_held = ((estimate.lower <= truth) & (truth <= estimate.upper)).sum(axis=None)
    if estimate.rank < truth.shape[1]:
        return (
            f"The weights cannot be recovered: beliefs tell only {estimate.rank} of the "
            f"{truth.shape[1]} components apart. {n_held} of the {truth.size} true weights lie in "
            "the ranges that remain possible."
        )
    return (
        f"The weights recovered from beliefs alone are off by at most "
        f"{(estimate.weights - truth).abs().max(axis=None):.3f}. {n_held} of the {truth.size} "
        "true weights lie in their 95% intervals."
    )


def study(model: SocialLearningModel, n_steps: int, name: str, out: Path | None) -> pd.DataFrame:
    """Run a model; print, draw and return the weights that its receivers' beliefs reveal."""
    truth = model.network.structure.aggregate_weights
    beliefs = model.observe(BeliefObserver(nodes=truth.index))
    model.run(n_steps)

    shared, divergences = beliefs.data.log_shared, model.divergences()
    estimate = estimate_influence(shared, divergences)
    lengths = np.geomspace(10, n_steps, 25).round().astype(int)
    paper = {
        n: estimate_influence(shared.sel(step=[n]), divergences, method="paper") for n in lengths
    }
    columns = {"true": truth, "paper": paper[n_steps].weights, "default": estimate.weights}
    table = pd.concat(columns | {"lower": estimate.lower, "upper": estimate.upper}, axis=1)
    names = dict(enumerate(model.network.structure.names))
    print(table.stack(future_stack=True).rename(names, level=1).round(3).to_string())
    print(f"\nIn theory, {truth.shape[1]} weights are identifiable if C has that rank.", end=" ")
    print(f"It has rank {estimate.rank}.")
    for method in "paper", "default":
        error = (table[method] - truth).abs().max(axis=None)
        print(f"Largest error of the {method} method after {n_steps:,} steps: {error:.4f}")

    figure, axes = plt.subplots(4, 2, figsize=(11, 11), layout="constrained")
    viz.plot_network(model.network, model.beliefs, ax=axes[0, 0])
    viz.plot_aggregate_weights(model.network, estimate=estimate, ax=axes[0, 1])
    viz.plot_beliefs(beliefs.data.log_belief.sel(step=slice(200)), ax=axes[1, 0])
    viz.plot_log_beliefs(beliefs.data.log_belief, rates=model.limit().rates, ax=axes[1, 1])
    for agent, ax in zip(truth.index, axes[2:].flat, strict=False):
        curves = pd.DataFrame({n: early.weights.loc[agent] for n, early in paper.items()}).T
        curves, true = curves.rename(columns=names), truth.loc[agent].rename(names)
        viz.plot_convergence(curves, true, ax=ax).set(xscale="log", ylim=(-0.1, 1.1))
        ax.title.set_text(f"The paper's estimate for receiver {agent}")
    viz.show_or_save(figure, out, name)
    return table


def main(seed: int = 1, out: Path | None = None) -> None:
    """Learn the weights of two components on four receivers."""
    study(build(seed=seed), 2000, "topology-gaussian", out)


if __name__ == "__main__":
    main()
