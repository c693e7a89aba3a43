"""Linear pooling leaves the audience torn, where log-linear pooling makes it certain.

Under linear pooling, theory has a receiver mix the camps' beliefs by their aggregate weights. That
is exact only if her own signals cannot tell the camps' hypotheses apart. Here they can, so her
beliefs keep moving around the mixture. At a larger distance her own signals take over, and theory
makes no prediction.
"""

from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from swaynet import visualization as viz
from swaynet.observers import BeliefObserver
from swaynet.scenarios import majority

build = partial(majority.build, n_left=6, n_right=4, pooling="linear", seed=1)


def main(seed: int = 1, out: Path | None = None) -> None:
    """Run one network, with one stream of signals, under both ways of pooling."""
    figure, axes = plt.subplots(1, 2, figsize=(12, 4), layout="constrained")
    for pooling, ax in zip(majority.POOLINGS, axes, strict=True):
        model = build(pooling=pooling, seed=seed)
        audience = model.network.structure.receiving
        beliefs = model.observe(BeliefObserver(nodes=audience))
        model.run(5000)

        limit = model.limit()
        late = beliefs.data.log_belief.sel(step=slice(2500, None)).pipe(np.exp).mean("step")
        table = pd.concat(
            {"theory": limit.belief.loc[audience], "simulation": late.to_pandas()}, axis=1
        )
        gap = (table["theory"] - table["simulation"]).abs().max(axis=None)
        print(f"Mean beliefs over steps 2,500 to 5,000 under {pooling} pooling")
        print(table.round(3).to_string(na_rep="-"))
        verdict = f"Theory is {'exact' if limit.exact else 'approximate'}; largest gap: {gap:.3f}"
        print(*limit.explain() or [verdict], "", sep="\n")

        early = beliefs.data.log_belief.sel(agent=audience[0], step=slice(200))
        viz.plot_beliefs(early, limit=limit.belief, ax=ax)
        ax.title.set_text(f"Receiver {audience[0]} under {pooling} pooling")
    viz.show_or_save(figure, out, "pooling")


if __name__ == "__main__":
    main()
