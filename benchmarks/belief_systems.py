"""Weak graphs with known weights, and their beliefs from a plain loop."""

from typing import NamedTuple

import numpy as np
import xarray as xr
from scipy.special import betaln, digamma, log_softmax, rel_entr

from swaynet.networks import InfluenceNetwork, weak_graph


class System(NamedTuple):
    network: InfluenceNetwork
    divergences: np.ndarray  # (hypothesis, component)
    evidence: object  # (rng, n_runs) -> log likelihoods over (agent, run, hypothesis)


def gaussian(rng, groups, n_hypotheses, perturbation=0.02**0.5):
    """The paper's model: means 1 to H, with errors of variance 0.02 and correlation 0.5."""
    errors = rng.normal() + rng.normal(size=(groups.max() + 1, n_hypotheses))
    means = np.arange(1, n_hypotheses + 1) + perturbation * errors / np.sqrt(2)

    def evidence(rng, n_runs):
        return -((rng.normal(1, 1, (len(groups), n_runs, 1)) - means[groups, None]) ** 2) / 2

    return (means - 1) ** 2 / 2, evidence


def beta(rng, groups, n_hypotheses):
    true = np.arange(groups.max() + 1)[:, None] % 3 + 2.0
    b = np.arange(n_hypotheses) + 2 + rng.uniform(-0.1, 0.1, (len(true), n_hypotheses))

    def evidence(rng, n_runs):
        signals = rng.beta(2, true[groups, None], (len(groups), n_runs, 1))
        return (b[groups, None] - 1) * np.log1p(-signals) - betaln(2, b)[groups, None]

    mean_log = digamma(true) - digamma(2 + true)
    return betaln(2, b) - betaln(2, true) + (true - b) * mean_log, evidence


def categorical(rng, groups, n_hypotheses):
    tables = rng.dirichlet(np.full(8, 3), (groups.max() + 1, n_hypotheses + 1))
    true, tables = tables[:, :1], tables[:, 1:]

    def evidence(rng, n_runs):
        signals = rng.multinomial(1, true[groups], (len(groups), n_runs))
        return signals @ np.log(tables[groups]).mT

    return rel_entr(true, tables).sum(axis=2), evidence


def draw_system(rng, family, n_hypotheses, size=4, n_receivers=4, links=0.5, own_weight=0.0):
    """Three sending groups and one receiving group; ``own_weight`` slows everyone down."""
    weights = weak_graph([size] * 3, [n_receivers], links, rng=rng).weights.toarray()
    weights = own_weight * np.eye(len(weights)) + (1 - own_weight) * weights
    groups = np.repeat(range(4), [size, size, size, n_receivers])
    divergences, evidence = family(rng, groups, n_hypotheses)
    return System(InfluenceNetwork.from_matrix(weights), divergences[:3].T, evidence)


def observe(rng, system, n_steps, n_runs=1, nodes=slice(None), every=1):
    """Return the shared beliefs of ``nodes``, each run of a node standing as one agent."""
    weights = system.network.weights
    belief = 0 * system.evidence(rng, n_runs)
    record = [belief[nodes]]
    for step in range(1, n_steps + 1):
        shared = belief + system.evidence(rng, n_runs)
        belief = (weights @ shared.reshape(len(shared), -1)).reshape(shared.shape)
        if step % every == 0:
            record.append(shared[nodes].copy())
    values = log_softmax(record, axis=-1).reshape(len(record), -1, belief.shape[-1])
    steps = np.arange(0, n_steps + 1, every)
    return xr.DataArray(values, {"step": steps}, ("step", "agent", "hypothesis"))
