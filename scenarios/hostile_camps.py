"""Two hostile camps end on opposite opinions, unless a tie is out of line.

People move toward their friends, and toward the opposite of what their foes think (purple). If all
ties within a camp are friendly and all between them hostile, the camps end on opposite opinions.
Add a friendship between the camps: nobody can then suit all her ties, and all opinions fade to 0.

This is Altafini's theorem on structural balance.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pandas as pd

from swaynet import visualization as viz
from swaynet.models import OpinionModel
from swaynet.networks import InfluenceNetwork
from swaynet.observers import OpinionObserver


def build(
    camp_size: int = 8, cross_links: float = 0.15, n_friendships: int = 0, seed: int = 1
) -> OpinionModel:
    """Return two camps that lean a little apart, with hostile ties between them."""
    rng, side = np.random.default_rng(seed), np.repeat([-1, 1], camp_size)
    graph = nx.planted_partition_graph(2, camp_size, 0.7, cross_links, seed=seed)
    weights = (nx.to_numpy_array(graph) + np.eye(len(side))) * np.outer(side, side)
    for left, right in rng.permutation(np.argwhere(np.triu(weights) < 0))[:n_friendships]:
        weights[left, right] = weights[right, left] = 1
    network = InfluenceNetwork.from_matrix(weights, signed=True)
    return OpinionModel.degroot(network, 0.4 * side + rng.uniform(-0.6, 0.6, len(side)))


def camps(opinions: pd.Series) -> list[float]:
    """Return the mean opinion of each camp."""
    return [float(half.mean()) for half in np.split(opinions.to_numpy(), 2)]


def verdict(model: OpinionModel) -> str:
    """Say, for the dashboard, where the camps stand and where theory has them end."""
    now, end = (
        " and ".join(f"{mean:+z.2f}" for mean in camps(opinions))
        for opinions in (model.opinions, model.steady_state())
    )
    why = "no two camps fit all ties"
    if model.network.balance.is_balanced:
        why = "all ties fit two camps" if model.network.weights.min() < 0 else "no tie is hostile"
    return f"The camps stand at {now}. Theory: {why}, so they end at {end}."


def main(seed: int = 1, out: Path | None = None) -> None:
    """Run two camps without a friendship between them, and with one."""
    figure, axes = plt.subplots(2, 2, figsize=(12, 7), layout="constrained")
    rows = {}
    for n_friendships, (left, right) in enumerate(axes):
        model = build(n_friendships=n_friendships, seed=seed)
        polls, theory = (
            model.observe(OpinionObserver()),
            model.network.balance.limit(model.opinions),
        )
        model.run(1000)
        rows[n_friendships] = [*camps(pd.Series(theory)), *camps(model.opinions)]
        viz.plot_network(model.network, model.opinions, ax=left)
        viz.plot_opinions(polls.data.opinion[:100], ax=right)
        right.title.set_text(f"Friendships between the camps: {n_friendships}")

    columns = pd.MultiIndex.from_product([["theory", "simulation"], ["one camp", "the other"]])
    table = pd.DataFrame(rows, columns).T.rename_axis("friendships")
    print("Mean opinion in the long run")
    print(table.to_string(float_format="{:z.4f}".format))
    viz.show_or_save(figure, out, "hostile-camps")


if __name__ == "__main__":
    main()
