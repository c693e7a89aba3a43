"""The US Senate: "nothing changes" forecasts better than the paper's three models.

A state's opinion is the mean ideology of its senators, and the president is a source at +1 if a
Republican and -1 if a Democrat. The data are Voteview's, by Lewis, Poole, Rosenthal, Boche, Rudkin
and Sonnet. The study is section V of "Social System Inference from Noisy Observations".
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection

from swaynet import visualization as viz
from swaynet.datasets import fetch_voteview, read_voteview
from swaynet.inference import DwellTimeBound, LinearSystem, backtest, fit_linear_system

FIRST, ORIGIN, LAST = 41, 107, 116
STATES = ["VA", "OH", "PA", "NH", "ME", "CT"]
N_SETS = 15
NAMES = {
    "default": "swaynet's fit",
    "switching": "switching",
    "friedkin_johnsen": "Friedkin-Johnsen",
    "degroot": "DeGroot",
    "persistence": "nothing changes",
    "mean": "own mean",
    "moving_average": "moving average",
}
# Matrix (57) of the paper, with its intercept as the last column.
PUBLISHED = [
    [0.5252, 0.0873, -0.1641, 0.0730, -0.3392, -0.0049, 0.0156],
    [-0.2307, 0.4495, -0.0037, 0.1190, 0.0151, 0.1655, -0.0461],
    [-0.2311, 0.0762, 0.2090, 0.1117, 0.0155, 0.1779, 0.0985],
    [0.0914, 0.0030, 0.1943, 0.4089, 0.0589, 0.0940, 0.1476],
    [-0.1274, -0.0977, 0.1578, 0.0076, 0.6119, 0.1121, 0.0012],
    [-0.2357, 0.0309, 0.1071, 0.1157, -0.0139, 0.7037, -0.0679],
]


def compare_forecasts(
    opinions: pd.DataFrame, president: pd.Series, rng: np.random.Generator, out: Path | None
) -> None:
    """Forecast the last nine Congresses. The paper's 19 states are unknown, so draw some."""
    panels = [opinions.sample(19, axis=1, random_state=rng) for _ in range(N_SETS)]
    tests = [backtest(panel, president, horizon=LAST - ORIGIN, origins=ORIGIN) for panel in panels]
    errors = pd.DataFrame([test.mean_error for test in tests]).median().rename(NAMES)
    print(
        f"Forecasts of Congresses {ORIGIN + 1}-{LAST}: median error over {N_SETS} sets of 19 states"
    )
    print(errors.round(3).to_string(header=False))
    print(f"The paper finds the switching model best; the best here is {errors.idxmin()!r}.\n")

    figure, axes = plt.subplots(3, 2, figsize=(15, 10), layout="constrained")
    viz.plot_backtest(errors, ax=axes[0, 0])
    viz.plot_backtest(tests[0].by_agent.sort_index().rename(columns=NAMES), ax=axes[0, 1])
    for (state, path), ax in zip(panels[0].items(), axes[1:].flat, strict=False):
        past, actual = path.loc[ORIGIN - 15 : ORIGIN], path.loc[ORIGIN + 1 :]
        forecasts = tests[0].forecasts[state].unstack("model").set_axis(actual.index)
        by_name = {name: forecasts[model] for model, name in NAMES.items()}
        viz.plot_forecast(past, by_name, actual=actual, ax=ax)
    viz.show_or_save(figure, out, "senate_forecasts")


def republican_system(opinions: pd.DataFrame, president: pd.Series) -> LinearSystem:
    """Return matrix (57). Like the paper, it joins the Republican Congresses across their gaps."""
    return fit_linear_system(opinions.loc[president == 1, STATES])


def check_systems(
    opinions: pd.DataFrame, president: pd.Series, rng: np.random.Generator, out: Path | None
) -> None:
    """Run a fit of six states from 1,000 starts, and one of 30 states from five."""
    small = republican_system(opinions, president)
    found = small.matrix.assign(intercept=small.intercept)
    print(f"Six states under Republican presidents\n{found.round(4).to_string()}")
    gap = np.abs(found.to_numpy() - PUBLISHED).max()
    print(f"It differs from the paper's matrix (57) by at most {gap:.4f}.")
    starts = small.trajectories(rng.uniform(-1, 1, (1000, len(STATES))), 20)
    n_inside = (np.abs(starts) <= 1).all(axis=(0, 2)).sum()
    print(f"Of 1,000 random starts, {n_inside:,} stay within [-1, 1]; in the paper all do.")
    print("Sanity checks passed:", small.sanity_checks()[["row_sums", "entries"]].to_dict())
    allowed = int(DwellTimeBound(accuracy=1.39).size_limits(28)[1])
    print(f"For 28 Congresses, condition (45) allows {allowed} states, not the paper's 19.\n")

    rows = opinions[president == -1].sample(30, axis=1, random_state=rng).reset_index(drop=True)
    large = fit_linear_system(rows)
    fitted = large.trajectories(rows[:-1], 1)[1]
    runs = large.trajectories(rng.uniform(-1, 1, (5, 30)), 10)
    print(f"Thirty states on {len(rows)} Democratic Congresses")
    print(f"The fit misses by at most {np.abs(fitted - rows.to_numpy()[1:]).max():.0e},", end=" ")
    print(f"yet ten steps from random starts reach {np.abs(runs).max():.3g}.")
    print("Sanity checks passed:", large.sanity_checks(rng=rng).to_dict())

    figure, axes = plt.subplots(2, 4, figsize=(15, 6.5), layout="constrained")
    colour, other = viz.palette(2)
    for k, (state, ax) in enumerate(zip(STATES, axes[:, :3].flat, strict=True)):
        paths = np.dstack(np.broadcast_arrays(np.arange(len(starts)), starts[..., k].T))
        ax.add_collection(LineCollection(list(paths), color=colour, alpha=0.03))
        ax.autoscale()
        ax.set(title=f"{state} from 1,000 starts", xlabel="Step", ylabel="Opinion")
    top, bottom = axes[:, 3]
    top.plot(rows.iloc[:, 0], color=colour, label="Observed")
    top.plot(rows.index[1:], fitted[:, 0], "o", color=other, markersize=4, label="Fitted")
    top.set(title=f"{rows.columns[0]} among 30 states", xlabel="Step", ylabel="Opinion")
    top.legend()
    bottom.semilogy(np.abs(runs).max(axis=2), color=other)
    bottom.set(title="The same fit from five starts", xlabel="Step", ylabel="Most extreme opinion")
    viz.show_or_save(figure, out, "senate_systems")


def main(seed: int = 1, out: Path | None = None, data: Path | None = None) -> None:
    """Run the study on Voteview's Sall_members.csv, which is downloaded if ``data`` is None."""
    senate = read_voteview(data or fetch_voteview())
    congresses = pd.RangeIndex(FIRST, LAST + 1, name="congress")
    opinions = senate.opinions.reindex(congresses).dropna(axis=1)
    if opinions.shape[1] < 30 or not set(STATES) <= set(opinions):
        raise ValueError(
            f"the study needs 30 states, {', '.join(STATES)} among them, in every Congress from "
            f"{FIRST} to {LAST}; the file has {opinions.shape[1]} such states"
        )
    president, rng = pd.Series(senate.source)[congresses], np.random.default_rng(seed)
    compare_forecasts(opinions, president, rng, out)
    check_systems(opinions, president, rng, out)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="Voteview's Sall_members.csv")
    main(data=parser.parse_args().data)
