"""Time and memory of inference from beliefs, and of backtests: python -m benchmarks.influence."""

from functools import partial

import numpy as np
from scipy import sparse
from scipy.special import log_softmax

from benchmarks import opinion_systems
from benchmarks.belief_systems import draw_system, gaussian, observe
from benchmarks.harness import print_table, time_and_peak
from swaynet.inference import backtest, estimate_influence, estimate_network, plan_observations
from swaynet.networks import InfluenceNetwork


def influence(rng, n_agents, n_steps, method="default", missing=0.0):
    system = draw_system(rng, gaussian, 6)
    log_shared = observe(rng, system, n_steps, 20, nodes=-1)[:, np.arange(n_agents) % 20]
    log_shared.values[rng.random(log_shared.shape[:2]) < missing] = np.nan
    return partial(estimate_influence, log_shared, system.divergences, method=method)


def graph(rng, n_agents, n_steps, known):
    edges = sparse.random_array((n_agents,) * 2, density=5 / n_agents, rng=rng)
    network = InfluenceNetwork.from_matrix(edges + sparse.eye_array(n_agents)).normalized()
    beliefs = rng.normal(size=(n_steps, n_agents, 3))
    for step in range(1, n_steps):
        beliefs[step] += network.weights @ beliefs[step - 1]
    return partial(estimate_network, log_softmax(beliefs, 2), network=network if known else None)


def backtesting(rng, n_steps):
    source = np.resize(opinion_systems.two_regimes(10), n_steps)
    opinions = opinion_systems.observe(rng, opinion_systems.reference_system(rng), source)
    return partial(backtest, opinions, source, horizon=5, origins=[n_steps - 10, n_steps - 5])


def planning(rng, max_steps):
    guess = opinion_systems.reference_system(rng, 4)._asdict()
    options = {"noise_bound": 0.1, "observation_noise": 0.058, "max_steps": max_steps, "n_runs": 5}
    return partial(plan_observations, guess, [-1] * 5 + [1] * 5, accuracy=0.01, **options)


JOBS = {
    "estimate_influence, 4 agents, 1,000 steps": (influence, 4, 1000),
    "estimate_influence, 200 agents, 1,000 steps": (influence, 200, 1000),
    "estimate_influence, 2,000 agents, 1,000 steps": (influence, 2000, 1000),
    "estimate_influence, 200 agents, 10,000 steps": (influence, 200, 10_000),
    "the same, by the paper's method": (influence, 200, 10_000, "paper"),
    "estimate_influence, 20 agents, 1,000 steps, 20% missing": (
        influence,
        20,
        1000,
        "default",
        0.2,
    ),
    "estimate_network, 20 agents, 2,000 steps": (graph, 20, 2000, False),
    "estimate_network, 200 agents, 2,000 steps": (graph, 200, 2000, False),
    "estimate_network, 200 agents, 500 steps, known edges": (graph, 200, 500, True),
    "estimate_network, 2,000 agents, 500 steps, known edges": (graph, 2000, 500, True),
    "backtest, 10 agents, 200 rows, 2 origins": (backtesting, 200),
    "backtest, 10 agents, 2,000 rows, 2 origins": (backtesting, 2000),
    "plan_observations, 4 agents, 5 runs of 1,000 steps": (planning, 1000),
    "plan_observations, 4 agents, 5 runs of 10,000 steps": (planning, 10_000),
}


def measure(prepare, *arguments):
    return time_and_peak(prepare(np.random.default_rng(0), *arguments))


def main():
    backtesting(np.random.default_rng(0), 100)()  # Loads the compiled loops.
    rows = ([name, *measure(*job)] for name, job in JOBS.items())
    print_table("Inference from beliefs, backtests and plans", ["Job", "Seconds", "Peak MB"], rows)


if __name__ == "__main__":
    main()
