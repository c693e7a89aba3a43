"""Beliefs reveal the weights of three groups that judge evidence a little differently.

Three groups of senders see the same kind of evidence, but each expects slightly different things
under each hypothesis: that is the perturbation. It lets a receiver's beliefs alone give an estimate
(diamonds) of each group's true weight on her (bars). That takes thousands of steps, so raise the
steps per frame. At a perturbation of 0, nothing can be recovered.

By Theorem 3 of Matta, Bordignon, Santos and Sayed, that diversity gives the matrix C full rank.
"""

from pathlib import Path

import numpy as np
from scipy.stats import norm

from swaynet.agents import Gaussian, ReceivingAgent, SendingAgent
from swaynet.models import SocialLearningModel
from swaynet.networks import weak_graph
from swaynet.scenarios import topology_gaussian

verdict = topology_gaussian.verdict


def build(
    n_senders: int = 4,
    n_receivers: int = 4,
    links: float = 0.5,
    perturbation: float = 0.14,
    seed: int = 1,
) -> SocialLearningModel:
    """Return three components whose means are off by errors of deviation ``perturbation``."""
    rng = np.random.default_rng(seed)
    network = weak_graph([n_senders] * 3, [n_receivers], links, rng=rng)
    errors = (rng.normal() + rng.normal(size=(4, 3))) / np.sqrt(2)  # Any two correlate by 0.5.
    *sent, received = (Gaussian(means) for means in np.arange(1, 4) + perturbation * errors)
    model = SocialLearningModel(network, rng=rng)
    for members, likelihood in zip(network.structure.sending, sent, strict=True):
        model.add(SendingAgent, members, likelihood=likelihood, truth=norm(1))
    model.add(ReceivingAgent, network.structure.receiving, likelihood=received, truth=norm(1))
    return model


def main(seed: int = 1, out: Path | None = None) -> None:
    """Learn the weights of three components that see the same kind of signals."""
    topology_gaussian.study(build(seed=seed), 50_000, "topology-perturbed", out)


if __name__ == "__main__":
    main()
