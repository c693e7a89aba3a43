"""Where limit() predicts linear pooling, and how well: python -m benchmarks.linear_pooling."""

import numpy as np
from scipy.stats import norm

from benchmarks.belief_graphs import HELD_OUT, TUNED, camps
from benchmarks.harness import DATA, print_table
from swaynet.agents import Gaussian, Learner, LinearPooling
from swaynet.models import SocialLearningModel
from swaynet.networks import read_network
from swaynet.observers import BeliefObserver

N_STEPS = 10_000
CASES = {  # The scale of the receivers' likelihood, and how far truths stray from the hypotheses
    "Receivers learn nothing": (0, 0),
    "Receivers' means 0.1 apart": (0.1, 0),
    "Receivers' means 0.5 apart": (0.5, 0),
    "Receivers' means 1 apart": (1, 0),
    "Receivers' means 2 apart": (2, 0),
    "Means 0.5 apart, nobody's truth a hypothesis": (0.5, 0.4),
}


def misses(network, scale, stray, rng):
    """Return how far each receiver's mean belief lies from the prediction and from the mixture."""
    structure, means = network.structure, np.array([-1.0, 0, 1])
    sends, turns = structure.component >= 0, np.array([0, 2, 1])[np.arange(structure.n_sending) % 3]
    truths = np.where(sends, means[turns[structure.component]], 0)
    truths += rng.uniform(-stray, stray, len(truths))
    model = SocialLearningModel(network, LinearPooling(), rng=rng)
    likelihood = Gaussian(np.outer(np.where(sends, 1, scale), means))
    model.add(Learner, network.labels, likelihood=likelihood, truth=norm(truths))
    limit = model.limit()
    model.run(N_STEPS // 2)
    observer = model.observe(BeliefObserver(every=5))
    model.run(N_STEPS // 2)
    mean = np.exp(observer.data.log_belief).mean("step").to_numpy()
    guesses = limit.belief.to_numpy(), structure.spread(np.eye(3)[turns])
    return np.abs(mean - guesses).max(axis=2)[:, ~sends]


def row(networks, scale, stray):
    rng = np.random.default_rng(0)
    ours, mixture = np.hstack([misses(network, scale, stray, rng) for network in networks])
    predicted = ~np.isnan(ours)
    shares = predicted.mean(), (mixture < 0.1).mean()
    return *(f"{share:.0%}" for share in shares), ours[predicted].max(initial=0), mixture.max()


def main():
    rng = np.random.default_rng(0)
    networks = [draw(rng) for draw in (TUNED | HELD_OUT).values()]
    networks += [camps(rng, 4, 8, openness) for openness in np.geomspace(0.05, 3, 40)]
    if (path := DATA / "congress.edgelist").exists():
        networks.append(read_network(path))
    print_table(
        f"Linear pooling on {len(networks)} graphs: mean beliefs over {N_STEPS // 2:,} steps",
        ["Case", "Predicted", "Mixture within 0.1", "Worst prediction", "Worst mixture"],
        ([name, *row(networks, *case)] for name, case in CASES.items()),
    )


if __name__ == "__main__":
    main()
