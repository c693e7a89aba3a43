"""Interventions on the Congress Twitter graph, against highest-degree and random choices."""

import sys
from bisect import bisect_left

import numpy as np

from benchmarks.harness import DATA, print_table
from benchmarks.interventions import society
from swaynet.experiments import best_source, links_to_free, links_to_win
from swaynet.networks import InfluenceNetwork, read_network

DRAWS = 9


def links_needed(network, edits, is_done):
    """Return how many of the edits (listeners, speakers, weights), in order, meet a goal."""

    def done_after(count):
        weights = network.weights.toarray()
        weights[edits[0][:count], edits[1][:count]] = edits[2][:count]
        return is_done(InfluenceNetwork(weights, network.index).structure)

    return bisect_left(range(len(edits[0]) + 1), True, key=done_after)


def compare_links(network, component, targets, win):
    """Rivals add links to any receiver, or remove the component's links to any receiver."""
    weights, structure = network.weights.toarray(), network.structure
    (speaker,) = network.positions(structure.sending[component])
    rows = np.flatnonzero((structure.component < 0) & ((weights[:, speaker] == 0) == win))
    new = win * weights.sum(axis=1) / (weights > 0).sum(axis=1).clip(1)

    def is_done(after):
        own = np.arange(after.n_sending) == after.component[speaker]
        return ((after.spread(own)[network.positions(targets)] > 0.5) == win).all()

    def needed(order):
        return links_needed(network, (order, np.full(len(order), speaker), new[order]), is_done)

    plan = (links_to_win if win else links_to_free)(network, component, targets)
    rng = np.random.default_rng(0)
    by_degree = needed(rows[np.argsort(-(weights[:, rows] > 0).sum(axis=0), kind="stable")])
    by_chance = int(np.median([needed(rng.permutation(rows)) for _ in range(DRAWS)]))
    error = float((plan.simulate(50_000) - plan.after).abs().max())
    return len(plan.links), by_degree, by_chance, plan.exact, error


def compare_sources(model, k, goal):
    """Each rival audience hears the opinion that is best for it."""

    def effect(plan):
        if goal == "raise":
            return float(plan.after.mean() - plan.before.mean())
        return float(plan.before.var(ddof=0) - plan.after.var(ddof=0))

    network, rng = model.network, np.random.default_rng(0)
    audiences = [np.argsort(-network.weights.sign().sum(axis=0))[:k]]
    audiences += [rng.choice(len(network), k, replace=False) for _ in range(DRAWS)]
    by_degree, *by_chance = (
        effect(best_source(model, k, goal, among=network.index[rows])) for rows in audiences
    )
    plan = best_source(model, k, goal)
    error = float((plan.simulate() - plan.after).abs().max())
    return effect(plan), by_degree, float(np.median(by_chance)), plan.exact, error


def main():
    if not (path := DATA / "congress.edgelist").exists():
        sys.exit(f"This benchmark needs {path}")
    network = read_network(path)
    receivers = network.structure.receiving
    columns = ["swaynet", "highest degree", "random (median)", "exact", "gap to simulation"]
    print_table(
        "Links needed on the Congress graph (fewer is better)",
        ["goal", "receivers", *columns],
        (
            (goal, count, *compare_links(network, component, receivers[:count], win))
            for goal, component, win in [
                ("second strongest sender wins", 5, True),
                ("weakest sender wins", 1, True),
                ("freed from the strongest", 0, False),
            ]
            for count in (10, len(receivers))
        ),
    )
    model = society(network)
    print_table(
        "Rise of the mean, or fall of the variance, on the Congress graph (more is better)",
        ["goal", "audience", *columns],
        (
            (goal, k, *compare_sources(model, k, goal))
            for goal in ("raise", "depolarize")
            for k in (1, 10, 50)
        ),
    )


if __name__ == "__main__":
    main()
