"""Aggregate weights on fast and slow graphs: python -m benchmarks.influence_coverage."""

import warnings

import numpy as np

from benchmarks.belief_graphs import HELD_OUT, TUNED
from benchmarks.harness import DATA, print_table
from swaynet.experiments import set_up_learning
from swaynet.inference import estimate_influence
from swaynet.networks import read_network
from swaynet.observers import BeliefObserver

N_RUNS, MOST_RECEIVERS = 24, 64


def one_run(draw, n_steps, seed):
    """Return coverage and width with the senders on record, without, and without their noise.

    The receivers' signals lie midway between the senders' in half of the runs, as by default, and
    anywhere between them in the others.
    """
    rng = np.random.default_rng([seed, n_steps, 1])
    structure = (network := draw(rng)).structure
    truth = dict.fromkeys(structure.receiving, seed % 2 * rng.uniform(-1, 1))
    model = set_up_learning(network, {"truth": truth}, rng=seed).model
    true = structure.aggregate_weights[:MOST_RECEIVERS]
    senders = [members[0] for members in structure.sending]
    beliefs = model.observe(BeliefObserver([*true.index, *senders]))
    model.run(n_steps)
    everyone, table = beliefs.data.log_shared, model.divergences()
    receivers, found = everyone.sel(agent=true.index), []
    for given in [(everyone, table), (receivers, table), (receivers, table.to_numpy())]:
        estimate = estimate_influence(*given).select(true.index)
        lower, upper, x = estimate.lower.to_numpy(), estimate.upper.to_numpy(), true.to_numpy()
        found.append([np.mean((lower - 1e-9 <= x) & (x <= upper + 1e-9)), np.median(upper - lower)])
    return found


def cell(draw, n_steps):
    coverage, width = np.transpose([one_run(draw, n_steps, seed) for seed in range(N_RUNS)])
    pairs = zip(coverage.mean(axis=1), np.median(width, axis=1), strict=True)
    return ", ".join(f"{share:.0%} ({wide:.2f})" for share, wide in pairs)


def main():
    warnings.filterwarnings("ignore", "the beliefs of .* contradict")
    held_out = dict(HELD_OUT)
    if (path := DATA / "congress.edgelist").exists():
        congress = read_network(path)
        held_out["Congress"] = lambda rng: congress
    for title, graphs in [
        ("Graphs on which the priors were chosen", TUNED),
        ("Other graphs", held_out),
    ]:
        print_table(
            f"{title}: coverage (median width) over {N_RUNS} runs",
            ["Audience", "200 steps", "1,000 steps", "5,000 steps"],
            ([name, *(cell(draw, n) for n in (200, 1000, 5000))] for name, draw in graphs.items()),
        )


if __name__ == "__main__":
    main()
