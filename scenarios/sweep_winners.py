"""Who wins the audience, as one camp's size and its reach vary.

The right camp has four members, each heard with probability 0.5. By Theorem 1, a receiver joins a
camp whose aggregate weight on her is above 0.75, and otherwise settles in the middle.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from swaynet import visualization as viz
from swaynet.experiments import sweep
from swaynet.scenarios.majority import build

GRID = {"n_left": [1, 2, 4, 8, 16, 32], "left_links": [0.05, 0.1, 0.2, 0.4, 0.6, 0.9]}
REPLICATES = 8
LEAD = {"left": -1, "middle": 0, "right": 1}


def trial(n_left: int, left_links: float, rng: np.random.Generator, steps: int = 2000) -> dict:
    """Return the right camp's lead among the receivers, in a simulation and in theory."""
    model = build(n_left=n_left, left_links=left_links, seed=int(rng.integers(2**32)))
    model.run(steps)
    audience = model.network.structure.receiving
    theory = model.limit().hypothesis[audience].dropna().map(LEAD)  # Ties never settle.
    simulation = model.log_beliefs.idxmax(axis=1)[theory.index].map(LEAD)
    agreement = (simulation == theory).mean()
    return {"simulation": simulation.mean(), "theory": theory.mean(), "agreement": agreement}


def report(results: pd.DataFrame, out: Path | None) -> None:
    """Print and draw the mean lead, beside Theorem 1's."""
    figure, axes = plt.subplots(1, 2, figsize=(12, 4.5), layout="constrained")
    titles = {"simulation": "Simulation", "theory": "Theorem 1"}
    for (column, title), ax in zip(titles.items(), axes, strict=True):
        table = results.pivot_table(column, "n_left", "left_links")
        table = table.rename_axis(index="size of the left camp", columns="its link probability")
        print(f"{title}: right's share of the audience less left's\n{table.round(2)}\n")
        viz.plot_heatmap(table, label="Right's lead", center=0, limits=(-1, 1), ax=ax)
        ax.title.set_text(title)
    print(f"Theorem 1 names the outcome for {results['agreement'].mean():.1%} of the receivers.")
    viz.show_or_save(figure, out, "sweep_winners")


def main(seed: int = 1, out: Path | None = None) -> None:
    """Sweep the grid in this process."""
    report(sweep(trial, GRID, REPLICATES, rng=seed), out)


if __name__ == "__main__":
    main()
