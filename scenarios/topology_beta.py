"""Beliefs reveal the weights of three groups whose evidence is not normal, too.

Three groups of senders each see their own kind of evidence, between 0 and 1. They know the three
kinds only up to small errors: that is the perturbation. A receiver's beliefs alone give an estimate
(diamonds) of each group's true weight on her (bars). That takes thousands of steps, so raise the
steps per frame.

Theorem 3 of Matta, Bordignon, Santos and Sayed needs no Gaussians.
"""

from pathlib import Path

import numpy as np
from scipy.stats import beta

from swaynet.agents import Beta, ReceivingAgent, SendingAgent
from swaynet.models import SocialLearningModel
from swaynet.networks import weak_graph
from swaynet.scenarios import topology_gaussian

verdict = topology_gaussian.verdict


def build(
    n_senders: int = 4,
    n_receivers: int = 4,
    links: float = 0.5,
    perturbation: float = 0.1,
    seed: int = 1,
) -> SocialLearningModel:
    """Return components that see Beta(2, 2), Beta(2, 3) and Beta(2, 4)."""
    rng = np.random.default_rng(seed)
    network = weak_graph([n_senders] * 3, [n_receivers], links, rng=rng)
    shapes = np.arange(2, 5)
    *sent, received = (Beta(2, b) for b in shapes + perturbation * rng.uniform(-1, 1, (4, 3)))
    model = SocialLearningModel(network, rng=rng)
    for members, likelihood, b in zip(network.structure.sending, sent, shapes, strict=True):
        model.add(SendingAgent, members, likelihood=likelihood, truth=beta(2, b))
    model.add(ReceivingAgent, network.structure.receiving, likelihood=received, truth=beta(2, 2))
    return model


def main(seed: int = 1, out: Path | None = None) -> None:
    """Learn the weights of three components from signals between 0 and 1."""
    topology_gaussian.study(build(seed=seed), 50_000, "topology-beta", out)


if __name__ == "__main__":
    main()
