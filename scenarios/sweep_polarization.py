"""How far two camps drift apart, as confirmation and novelty bias vary.

Each camp hears its own outlet, at -1 or +1. Polarization is the standard deviation of long-run
opinions. The model is then linear, so theory gives its steady state.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from swaynet import visualization as viz
from swaynet.experiments import sweep
from swaynet.observers import OpinionObserver
from swaynet.scenarios.polarization import build

STRENGTHS = [0.0, 0.02, 0.04, 0.06, 0.08, 0.1, 0.12]
GRID = {"confirmation": STRENGTHS, "novelty": STRENGTHS}
REPLICATES = 4


def trial(confirmation: float, novelty: float, rng: np.random.Generator, steps: int = 400) -> dict:
    """Return the polarization over the second half of a run, and in the steady state."""
    model = build(confirmation=confirmation, novelty=novelty, seed=int(rng.integers(2**32)))
    polls = model.observe(OpinionObserver())
    model.run(steps)
    settled = polls.data.opinion.to_pandas().loc[steps // 2 :].mean()
    return {"simulation": settled.std(), "theory": model.steady_state().std()}


def report(results: pd.DataFrame, out: Path | None) -> None:
    """Print and draw the mean polarization, beside the steady state's."""
    figure, axes = plt.subplots(1, 2, figsize=(12, 4.5), layout="constrained")
    tables = results.pivot_table(["simulation", "theory"], "confirmation", "novelty")
    limits = (tables.min(axis=None), tables.max(axis=None))
    for column, ax in zip(["simulation", "theory"], axes, strict=True):
        print(f"Polarization in {column}\n{tables[column].round(3)}\n")
        viz.plot_heatmap(tables[column], label="Polarization", limits=limits, ax=ax)
        ax.title.set_text(column.title())
    gap = (results["simulation"] - results["theory"]).abs().max()
    print(f"No run is further than {gap:.4f} from its steady state.")
    viz.show_or_save(figure, out, "sweep_polarization")


def main(seed: int = 1, out: Path | None = None) -> None:
    """Sweep the grid in this process."""
    report(sweep(trial, GRID, REPLICATES, rng=seed), out)


if __name__ == "__main__":
    main()
