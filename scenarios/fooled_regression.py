"""A lagged regression finds peer influence where there is none, and the fit does not.

Pupils choose friends who are like them, and answer with some noise. One who happens to answer far
from her friends is closer to them the next time, whether or not she heeds them.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from swaynet import visualization as viz
from swaynet.inference import fit_peer_effects


def survey(peers: float, rng: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return four waves of answers from 40 classes of 25, in which each pupil hears 4 friends."""
    pupils = np.arange(1000)
    classmates = pupils.reshape(40, 25).repeat(25, axis=0)
    anchor = rng.normal(0, 0.3, 1000)
    liking = rng.gumbel(size=(1000, 25)) - 8 * np.abs(anchor[classmates] - anchor[:, None])
    liking[classmates == pupils[:, None]] = -np.inf
    friends = np.take_along_axis(classmates, np.argsort(-liking)[:, :4], axis=1)

    opinion, waves = rng.normal(anchor, 0.2), []
    for time in range(4):
        wave = {"agent": pupils, "group": pupils // 25, "time": time}
        waves.append(pd.DataFrame({**wave, "opinion": rng.normal(opinion, 0.15)}))
        pull = peers * (opinion[friends].mean(axis=1) - opinion) + 0.2 * (anchor - opinion)
        opinion = rng.normal(opinion + pull, 0.1)
    ties = pd.DataFrame({"speaker": friends.ravel(), "listener": pupils.repeat(4)})
    return pd.concat(waves, ignore_index=True), ties


def main(seed: int = 1, out: Path | None = None) -> None:
    """Measure the peer effect both ways, where it is 0 and where it is 0.2."""
    rng = np.random.default_rng(seed)
    figure, axes = plt.subplots(1, 2, figsize=(10, 2.8), sharex=True, layout="constrained")
    for truth, ax in zip((0.0, 0.2), axes, strict=True):
        table = fit_peer_effects(*survey(truth, rng)).comparison.loc[["fit", "regression"]]
        print(f"The true peer effect is {truth}", table.round(2), "", sep="\n")
        viz.plot_effects(table, ax=ax)
        ax.axvline(truth, color="grey", linestyle="--")
        ax.title.set_text(f"The true effect is {truth}")
    viz.show_or_save(figure, out, "fooled-regression")


if __name__ == "__main__":
    main()
