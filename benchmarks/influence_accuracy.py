"""Accuracy of the estimators that read beliefs: python -m benchmarks.influence_accuracy."""

from functools import partial

import numpy as np

from benchmarks.belief_systems import System, beta, categorical, draw_system, gaussian, observe
from benchmarks.harness import DATA, print_table
from swaynet.inference import estimate_influence, estimate_network
from swaynet.networks import read_network

N_SYSTEMS, N_RUNS = 30, 100
COLUMNS = ["Pseudo-inverse", "Default", "Median gain", "Least gain", "Coverage", "Mean width"]
CASES = {
    "Gaussian, H = 3 (target: never below 1)": (gaussian, 3, {}, 200, 1),
    "Gaussian, H = 6 (target: 3)": (gaussian, 6, {}, 200, 1),
    "Gaussian, H = 4": (gaussian, 4, {}, 200, 1),
    "Gaussian, H = 6, 2,000 steps, every tenth": (gaussian, 6, {}, 2000, 10),
    "Gaussian, H = 6, slow network": (gaussian, 6, {"links": 0.1, "own_weight": 0.7}, 200, 1),
    "Beta, H = 3": (beta, 3, {}, 200, 1),
    "Categorical, H = 6": (categorical, 6, {}, 200, 1),
}


def error(estimate, truth):
    return np.sqrt(np.mean((estimate.weights.to_numpy() - truth) ** 2))


def covered(estimate, truth):
    return (estimate.lower.to_numpy() <= truth) & (truth <= estimate.upper.to_numpy())


def width(estimate):
    return (estimate.upper - estimate.lower).to_numpy().mean()


def aggregate_weights(family, n_hypotheses, shape, n_steps, every):
    found = []
    for seed in range(N_SYSTEMS):
        rng = np.random.default_rng([seed, n_hypotheses, n_steps])
        system = draw_system(rng, family, n_hypotheses, **shape)
        truth = system.network.structure.aggregate_weights.to_numpy()[-1]
        log_shared = observe(rng, system, n_steps, N_RUNS, nodes=-1, every=every)
        found.append(compare(log_shared, system, truth))
    return summarize(found)


def compare(log_shared, system, truth):
    ours = estimate_influence(log_shared, system.divergences)
    paper = estimate_influence(log_shared, system.divergences, method="paper")
    return error(paper, truth), error(ours, truth), covered(ours, truth).mean(), width(ours)


def summarize(found):
    paper, ours, coverage, widths = np.transpose(found)
    gain = paper / ours
    errors = np.median(paper), np.median(ours), np.median(gain), gain.min()
    return *errors, f"{coverage.mean():.1%}", widths.mean()


def congress(network, n_hypotheses, n_steps):
    """A real graph whose audience takes over a hundred steps to turn."""
    structure, found = network.structure, []
    nodes = network.positions(structure.receiving)[::40]
    truth = structure.aggregate_weights.to_numpy()[::40]
    for seed in range(N_SYSTEMS):
        rng = np.random.default_rng([seed, n_hypotheses, n_steps])
        divergences, evidence = gaussian(rng, structure.component + 1, n_hypotheses)
        system = System(network.normalized(), divergences[1:].T, evidence)
        found.append(compare(observe(rng, system, n_steps, nodes=nodes), system, truth))
    return summarize(found)


def whole_graph(family, n_steps):
    errors, widths, inside, supported, true = [], [], [], [], []
    for seed in range(N_SYSTEMS):
        rng = np.random.default_rng([seed, n_steps])
        system = draw_system(rng, family, 3)
        truth = system.network.weights.toarray()
        estimate = estimate_network(observe(rng, system, n_steps))
        errors.append(error(estimate, truth))
        widths.append(width(estimate))
        inside.append(covered(estimate, truth))
        supported.append(estimate.network.weights.toarray() > 0)
        true.append(truth > 0)
    inside, supported, true = map(np.array, (inside, supported, true))
    shares = inside[true].mean(), supported[true].mean(), 1 - true[supported].mean()
    return np.median(errors), np.mean(widths), *(f"{share:.1%}" for share in shares)


def main():
    print_table(
        f"Aggregate weights, S = 3, 200 steps: RMS error over {N_RUNS} runs of {N_SYSTEMS} systems",
        ["Case", *COLUMNS],
        ([name, *aggregate_weights(*case)] for name, case in CASES.items()),
    )
    if (path := DATA / "congress.edgelist").exists():
        print_table(
            f"The same on the Congress network, S = 6: 12 receivers in {N_SYSTEMS} systems",
            ["H", "Steps", *COLUMNS],
            (
                [*case, *congress(read_network(path), *case)]
                for case in [(6, 500), (8, 500), (8, 2000)]
            ),
        )
    families = {"one Gaussian": partial(gaussian, perturbation=0), "categorical": categorical}
    print_table(
        "The whole graph of 16 agents from shared beliefs, H = 3",
        [
            "Likelihoods",
            "Steps",
            "RMS error",
            "Mean width",
            "Coverage",
            "Edges found",
            "False edges",
        ],
        (
            [name, n_steps, *whole_graph(family, n_steps)]
            for name, family in families.items()
            for n_steps in (300, 3000)
        ),
    )


if __name__ == "__main__":
    main()
