"""People who share their beliefs err far less often than one alone.

Everyone sees noisy evidence for the true one of two hypotheses, and pools her belief with those of
her neighbours on a ring. The last plot repeats that many times, and counts how often a person
favours the wrong one. More neighbours bring her nearer to one who sees all the evidence.

A log-belief ratio is a weighted sum of normal signals, so theory gives that probability exactly.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from scipy.stats import norm

from swaynet import visualization as viz
from swaynet.agents import Gaussian, Learner
from swaynet.experiments import ensemble
from swaynet.models import SocialLearningModel
from swaynet.networks import InfluenceNetwork
from swaynet.observers import DecisionObserver

N_STEPS = 40
SAMPLE = 80_000  # Learners, over all replicates.


class Circle(SocialLearningModel):
    """Learners on a ring, with their probability of error by step: `errors`, and in `theory`."""

    def __init__(
        self,
        n_individuals: int = 20,
        n_neighbours: int = 1,
        distance: float = 0.2,
        seed: int = 1,
    ) -> None:
        ring = nx.circulant_graph(n_individuals, range(n_neighbours + 1))
        network = InfluenceNetwork.from_networkx(ring).normalized()
        super().__init__(network, hypotheses=["true", "false"], rng=seed)
        self.add(Learner, network.labels, likelihood=Gaussian([0, distance]), truth=norm(0))
        kept: dict = {"measure": erring, "reduce": ["mean", "sem"]}
        runs = ensemble(self, SAMPLE // n_individuals, N_STEPS, DecisionObserver(), seed, **kept)
        self.errors = runs["probability_of_error"].sel(step=slice(1, None))
        self.theory = exact_errors(network.weights.toarray(), distance)


def erring(runs: xr.Dataset) -> xr.DataArray:
    """Return the share of agents who favour the wrong hypothesis."""
    is_wrong = runs.decision.sel(hypothesis="false", drop=True)
    return is_wrong.mean("agent").rename("probability_of_error")


def exact_errors(weights: np.ndarray, distance: float) -> pd.DataFrame:
    """Return the probability of error by step: on this network, alone, and given all signals."""
    steps = np.arange(1, N_STEPS + 1)
    squares = [(np.linalg.matrix_power(weights, k)[0] ** 2).sum() for k in steps]
    variances = {
        "Theory": np.cumsum(squares),
        "Alone": steps,
        "All evidence": steps / len(weights),
    }
    return pd.DataFrame(
        {name: norm.cdf(-steps * distance / 2 / np.sqrt(v)) for name, v in variances.items()}, steps
    )


def plot_errors(model: Circle, ax: Axes) -> None:
    """Draw the simulated probability of error beside theory's."""
    viz.plot_bands(model.errors, theory=model.theory, ax=ax)
    ax.set(yscale="log", ylim=(max(model.theory["Theory"].min() / 10, 1e-5), 0.7))


def verdict(model: Circle) -> str:
    """Say, for the dashboard, how often people err, over all replicates."""
    step = int(np.clip(model.steps or N_STEPS, 1, N_STEPS))
    simulated, theory = model.errors.sel(statistic="mean", step=step), model.theory.loc[step]
    return (
        f"At step {step}, {simulated:.2%} err over all replicates. Theory: {theory['Theory']:.2%}, "
        f"against {theory['Alone']:.2%} for one alone."
    )


build, plots = Circle, [plot_errors]


def main(seed: int = 1, out: Path | None = None) -> None:
    """Compare a sparse ring with a dense one."""
    figure, axes = plt.subplots(1, 2, figsize=(13, 4), layout="constrained")
    for n_neighbours, ax in zip([1, 5], axes, strict=True):
        model = Circle(n_neighbours=n_neighbours, seed=seed)
        simulated = model.errors.to_pandas().T.set_axis(["Simulation", "Its error"], axis=1)
        print(f"Probability of error, with {n_neighbours} on each side")
        print(simulated.join(model.theory).loc[[1, 10, 20, 40]].round(4).to_string(), end="\n\n")
        plot_errors(model, ax)
        ax.title.set_text(f"Neighbours on each side: {n_neighbours}")
    viz.show_or_save(figure, out, "error-probability")


if __name__ == "__main__":
    main()
