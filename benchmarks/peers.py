"""Updates a second, against SciPy's bare product, NDlib, pyseldonlib and SPoNet."""

import logging
import os
import tempfile
import time
from contextlib import chdir, contextmanager
from functools import partial

import networkx as nx
import numpy as np
import pyseldonlib
import sponet
from ndlib.models import opinions as ndlib
from ndlib.models.ModelConfig import Configuration

from benchmarks.harness import best_times, print_table
from swaynet.agents import (
    Deffuant,
    HegselmannKrause,
    Individual,
    MajorityRule,
    QVoter,
    Voter,
    compiled,
)
from swaynet.models import OpinionModel
from swaynet.networks import InfluenceNetwork

N, DEGREE, NOISE = 10_000, 10, 0.05
GRAPH = nx.random_regular_graph(DEGREE, N, seed=1)
NETWORK = InfluenceNetwork.from_networkx(GRAPH)
FIRST = np.random.default_rng(1).uniform(-1, 1, N)


def rate(run, n_rounds, updates_per_round):
    run(1)
    return n_rounds * updates_per_round / best_times(lambda: run(n_rounds))[0]


def by_rule(rule, opinion=FIRST):
    model = OpinionModel(NETWORK, rule, rng=1)
    model.add(Individual, NETWORK.labels, opinion=opinion)
    return model


def scipy_rate():
    weights = NETWORK.normalized().weights

    def run(n_steps):
        x = FIRST
        for _ in range(n_steps):
            x = weights @ x

    return rate(run, 1000, N)


def ndlib_rate(cls, updates_per_iteration, stubbornness=None, **parameters):
    model, config = cls(GRAPH), Configuration()
    for name, value in (parameters | {"fraction_infected": 0.5}).items():
        config.add_model_parameter(name, value)
    for node in GRAPH if stubbornness is not None else ():
        config.add_node_configuration("stubbornness", node, stubbornness)
    model.set_initial_status(config)
    n_rounds = 1 if updates_per_iteration == N else 100
    return rate(
        lambda n: model.iteration_bunch(n, node_status=False), n_rounds, updates_per_iteration
    )


@contextmanager
def quietly():
    """Keep the files and the printing of pyseldonlib's C++ out of the way."""
    saved = os.dup(1)
    with tempfile.TemporaryDirectory() as folder, chdir(folder), tempfile.TemporaryFile() as sink:
        os.dup2(sink.fileno(), 1)
        try:
            yield
        finally:
            os.dup2(saved, 1)


def seldon_rate(cls, n_iterations, updates_per_iteration, **parameters):
    """Time its iterations alone, on a network of its own with the same size and degree."""
    settings = pyseldonlib.Other_Settings(
        number_of_agents=N, connections_per_agent=DEGREE, output_initial=False
    )
    times = []
    for n in (1, 1 + n_iterations) * 3:
        with quietly():
            model = cls(max_iterations=n, rng_seed=1, other_settings=settings, **parameters)
            times += best_times(model.run, repeats=1)
    return n_iterations * updates_per_iteration / (min(times[1::2]) - min(times[::2]))


def row(name, model, *others):
    ours = rate(model.run, 100 if model.rule else 1000, N)
    ratios = [f"{ours / other:,.{int(ours < 100 * other)}f}" for other in others]
    return name, ours / 1e6, *ratios, *[""] * (3 - len(ratios))


def rows():
    linear = seldon_rate(pyseldonlib.DeGroot_Model, 1000, N, convergence_tol=0.0), scipy_rate()
    model = OpinionModel.degroot(NETWORK, FIRST)
    yield row("DeGroot", model, ndlib_rate(ndlib.FJModel, N, 0.0), *linear)
    model = OpinionModel.friedkin_johnsen(NETWORK, FIRST, 0.7)
    yield row("Friedkin-Johnsen", model, ndlib_rate(ndlib.FJModel, N, 0.3), *linear)
    peer = ndlib_rate(ndlib.HKModel, N, epsilon=0.4)
    yield row("Hegselmann-Krause", by_rule(HegselmannKrause(0.4)), peer)
    peer = ndlib_rate(ndlib.AlgorithmicBiasModel, N, epsilon=0.2, gamma=0)
    # One of its iterations is one encounter, and its only network is a square lattice.
    seldon = seldon_rate(pyseldonlib.Deffuant_Model, 20_000, 1, use_network=True)
    yield row("Deffuant", by_rule(Deffuant(0.4)), peer, seldon)
    peer = ndlib_rate(ndlib.AlgorithmicBiasModel, N, epsilon=0.2, gamma=1.2)
    yield row("Deffuant with algorithmic bias", by_rule(Deffuant(0.4, 0.5, 1.2)), peer)
    for name, rule, cls, parameters in [
        ("Voter", Voter(), ndlib.VoterModel, {}),
        ("Voter with zealots", Voter(np.arange(N) < 100), ndlib.VoterZealotModel, {}),
        ("q-voter", QVoter(4), ndlib.QVoterModel, {"q": 4}),
        ("Majority rule", MajorityRule(3), ndlib.MajorityRuleModel, {"q": 3}),
    ]:
        yield row(name, by_rule(rule, np.sign(FIRST)), ndlib_rate(cls, 1, **parameters))


class Threshold(Individual):
    """SPoNet's threshold model: she crosses over if enough of her neighbours have, or by chance."""

    @compiled
    def next_opinion(self):
        if self.rng.random() < NOISE / (1 + NOISE):
            return 1.0 if self.rng.random() < 0.5 else -1.0
        n_opposed = 0
        for other in self.neighbors:
            n_opposed += other.opinion != self.opinion
        return -self.opinion if n_opposed >= 0.6 * len(self.neighbors) else self.opinion


def against_sponet(n):
    """Yield how many times faster each model makes as many updates, n per unit of time."""
    graph, rng, n_steps = (
        nx.random_regular_graph(DEGREE, n, seed=1),
        np.random.default_rng(1),
        2**23 // n,
    )
    network, first = InfluenceNetwork.from_networkx(graph), rng.integers(2, size=n)
    voter = sponet.CNVM(sponet.CNVMParameters(2, network=graph, r=1, r_tilde=0))
    threshold = sponet.CNTM(
        sponet.CNTMParameters(graph, 1 / (1 + NOISE), NOISE / (1 + NOISE), 0.6, 0.6)
    )
    for peer, rule, cls in [(voter, Voter(), Individual), (threshold, None, Threshold)]:
        model = OpinionModel(network.normalized(), rule, order="random", rng=1)
        model.add(cls, graph, opinion=2 * first - 1)
        jobs = partial(model.run, n_steps), partial(peer.simulate, n_steps, first, 2, rng)
        ours, theirs = best_times(*jobs, repeats=4, clock=time.process_time)
        yield theirs / ours


def main():
    logging.getLogger("pyseldonlib._basemodel").setLevel(logging.WARNING)
    columns = ["Rule", "Million updates a second", "NDlib", "pyseldonlib", "SciPy's product"]
    print_table("Times faster than peers, among 10,000 agents", columns, rows())
    ratios = ((f"{n:,}", *against_sponet(n)) for n in (1000, 10_000, 100_000))
    print_table("Times faster than SPoNet", ["Agents", "Voter", "Threshold"], ratios)


if __name__ == "__main__":
    main()
