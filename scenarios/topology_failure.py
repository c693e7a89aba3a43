"""Beliefs cannot tell apart three groups that judge evidence alike.

Three groups of senders see evidence for a low, a middle and a high value. To a receiver, hearing
the middle group is just like hearing the other two equally. Her beliefs then give only a range
(dotted) for the true weights (bars), however many steps pass. With two sending components, they
give an estimate.

The matrix C has rank 2 however many hypotheses there are (Theorem 2 of Matta, Bordignon, Santos and
Sayed).
"""

from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

from swaynet import visualization as viz
from swaynet.inference import estimate_influence
from swaynet.observers import BeliefObserver
from swaynet.scenarios import topology_gaussian

build = partial(topology_gaussian.build, n_components=3)
verdict = topology_gaussian.verdict


def main(seed: int = 1, out: Path | None = None) -> None:
    """Try to learn the weights of three components, and get only ranges."""
    model = build(seed=seed)
    truth = model.network.structure.aggregate_weights
    beliefs = model.observe(BeliefObserver(nodes=truth.index))
    model.run(5000)

    estimate = estimate_influence(beliefs.data.log_shared, model.divergences())
    table = pd.concat({"true": truth, "lower": estimate.lower, "upper": estimate.upper}, axis=1)
    table = table.stack(future_stack=True)
    table = table.rename(dict(enumerate(model.network.structure.names)), level=1)
    print(table.round(3).to_string())
    print(f"\nTheory: C has rank 2, and three weights need rank 3. Found: rank {estimate.rank}.")
    print(f"{estimate.identifiable.sum()} of {len(truth)} receivers have identifiable weights.")
    inside = table["true"].between(table["lower"], table["upper"])
    print(f"{inside.sum()} of {len(inside)} true weights lie in the ranges that the beliefs allow.")

    figure, axes = plt.subplots(1, 2, figsize=(12, 4), layout="constrained")
    viz.plot_network(model.network, model.beliefs, ax=axes[0])
    viz.plot_aggregate_weights(model.network, estimate=estimate, ax=axes[1])
    viz.show_or_save(figure, out, "topology-failure")


if __name__ == "__main__":
    main()
