"""Linear pooling leaves the audience torn, where log-linear pooling makes it certain.

Pooling is how people combine the beliefs that they hear. Linear pooling takes their mean, so a
receiver keeps a mix of "left" and "right", in the camps' weights on her. Log-linear pooling takes
their geometric mean, and one belief wins. Switch the pooling to compare. At a larger distance
between hypotheses her own evidence takes over, and theory predicts no mix.

The mix is exact only if her own signals cannot tell the camps' hypotheses apart. Here they can, so
her beliefs keep moving around it.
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
