"""Noisy opinions reveal who listens to whom, and with which biases.

People listen to each other, and to news that swings between -1 and +1. All are polled at every
step, with some error. Play a few thousand steps, then fit the record: it sets the weights and
biases that the polls alone reveal against the true ones. A larger error of the polls takes more
steps.

The paper's least squares is misled by that error however long it watches; maximum likelihood is
not.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.stats import norm

from swaynet import visualization as viz
from swaynet.agents import ConfirmationBias, Individual, InformationSource, NoveltyBias
from swaynet.inference import fit_opinions
from swaynet.models import OpinionModel
from swaynet.networks import InfluenceNetwork
from swaynet.observers import OpinionObserver


def swings(dwell_time: int, n_steps: int) -> np.ndarray:
    """Return a schedule that holds -1 and +1 in turn."""
    return np.resize(np.repeat([-1.0, 1.0], dwell_time), n_steps)


def build(
    n_individuals: int = 10,
    dwell_time: int = 50,
    noise_bound: float = 0.1,
    poll_noise: float = 0.058,
    seed: int = 1,
) -> OpinionModel:
    """Return people who each hear themselves and three others, a swinging source and a poll."""
    rng, n = np.random.default_rng(seed), n_individuals
    weights = np.diag(rng.uniform(0.5, 2, n))
    for i in range(n):
        weights[i, rng.choice(np.delete(range(n), i), 3, replace=False)] = rng.uniform(0.5, 1, 3)
    network = InfluenceNetwork.from_matrix(weights).normalized(total=rng.uniform(0.5, 0.65, n))
    model = OpinionModel(network, rng=rng)
    model.add(
        Individual,
        network.labels,
        opinion=0.0,
        subconscious_bias=rng.choice([-1, 1], n) * rng.uniform(0.2, 0.9, n),
        noise_bound=noise_bound,
        biases=[
            ConfirmationBias(rng.uniform(0.01, 0.07, n)),
            NoveltyBias(rng.uniform(0.01, 0.05, n)),
        ],
    )
    InformationSource(model, opinion=swings(dwell_time, 100_000), name="news")
    model.observe(OpinionObserver(noise=norm(0, poll_noise) if poll_noise else None))
    return model


def verdict(model: OpinionModel) -> str:
    """Say, for the dashboard, how much there is to fit."""
    n_swings = np.count_nonzero(np.diff(model.observers[0].sources, axis=0))
    advice = "Fit the record so far." if model.steps >= 1000 else "Play on to 1,000 or more."
    return f"Polls so far: {model.steps + 1:,}. Swings of the news: {n_swings:,}. {advice}"


def main(seed: int = 1, out: Path | None = None) -> None:
    """Hold the source at each extreme for 10,000 steps, and fit the polls by both methods."""
    model = build(dwell_time=10_000, seed=seed)
    (polls,) = model.observers
    model.run(20_000)

    opinions, source = polls.data.opinion.to_pandas(), swings(10_000, 20_000)
    paper = fit_opinions(opinions, source, noise_bound=0.1, method="paper")
    fit = fit_opinions(opinions, source, noise_bound=0.1)
    truths = {"weights": model.network.weights.toarray()}
    truths |= dict(model.parameters[["subconscious_bias", "confirmation", "novelty"]].items())

    figure, axes = plt.subplots(3, 2, figsize=(11, 10), layout="constrained")
    viz.plot_network(model.network, model.opinions, sources=model.sources, ax=axes[0, 0])
    viz.plot_opinions(opinions.iloc[9950:10_050], polls.sources[9950:10_050], ax=axes[0, 1])
    rows = {}
    for (name, truth), ax in zip(truths.items(), axes[1:].flat, strict=True):
        old, new, lower, upper = (getattr(f, name) for f in (paper, fit, fit.lower, fit.upper))
        unknown = getattr(fit.undetermined, name)
        errors = [np.sqrt(np.mean(np.ravel(estimate - truth) ** 2)) for estimate in (old, new)]
        rows[name] = [*errors, np.mean(np.ravel((lower <= truth) & (truth <= upper)))]
        viz.plot_recovery(truth, old, label="Paper", color=viz.palette(2)[1], ax=ax)
        viz.plot_recovery(truth, new, lower, upper, undetermined=unknown, label="Default", ax=ax)
        ax.title.set_text(name.replace("_", " ").capitalize())

    table = pd.DataFrame(rows, ["paper's error", "default's error", "truth in interval"]).T
    print(f"Root-mean-square errors after {model.steps:,} noisy polls")
    print(table.round(3).to_string())
    closer = table["default's error"] < table["paper's error"]
    print("\nTheory: only the default method converges, and 95% of its intervals hold the truth.")
    print(f"Here it is the closer on {closer.sum()} of {len(closer)} kinds of parameter.")
    viz.show_or_save(figure, out, "recovery")


if __name__ == "__main__":
    main()
