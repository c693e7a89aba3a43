"""Time and peak memory of the interventions, on graphs in which everyone hears ten others."""

from functools import partial

import numpy as np

from benchmarks.harness import print_table
from benchmarks.networks import measure, weak_matrix
from swaynet.agents import ConfirmationBias, Individual, NoveltyBias
from swaynet.experiments import best_source, links_to_free, links_to_win
from swaynet.models import OpinionModel
from swaynet.networks import InfluenceNetwork


def society(network, seed=0):
    rng, n = np.random.default_rng(seed), len(network)
    model = OpinionModel(network.normalized(0.8))
    biases = [ConfirmationBias(rng.uniform(0.01, 0.07, n)), NoveltyBias(rng.uniform(0, 0.03, n))]
    model.add(Individual, network.labels, opinion=rng.uniform(-1, 1, n), biases=biases)
    return model


def linking(n, plan, share):
    network = InfluenceNetwork(weak_matrix(n, "heavy-tailed"))
    strongest = int(network.structure.reach.idxmax())
    now = network.structure.aggregate_weights[strongest].mean()
    return partial(plan, network, strongest, range(n - 20, n), share=now + share)


def broadcasting(n, goal):
    return partial(
        best_source, society(InfluenceNetwork(weak_matrix(n, "heavy-tailed"))), 100, goal
    )


def main():
    jobs = {
        "links_to_win, 20 receivers": (linking, links_to_win, 0.15),
        "links_to_free, 20 receivers": (linking, links_to_free, -0.15),
        "best_source, k = 100, raise": (broadcasting, "raise"),
        "best_source, k = 100, depolarize": (broadcasting, "depolarize"),
    }
    print_table(
        "Interventions",
        ["work", "agents", "seconds", "peak GB"],
        (
            (name, n, *measure(job, n, *arguments))
            for name, (job, *arguments) in jobs.items()
            for n in (10**4, 10**5)
        ),
    )


if __name__ == "__main__":
    main()
