"""How analyze_network scales on graphs that mix slowly: python -m benchmarks.analysis."""

import time

import numpy as np
from scipy import sparse

from benchmarks.harness import best_times, print_table
from swaynet.networks import InfluenceNetwork, analyze_network

SIZES = 10**4, 10**5
FAMILIES = {
    "Communities of 50, 1% of links between": lambda rng, m: np.ones(m),
    "Pareto counts as weights": lambda rng, m: np.floor(rng.pareto(1, m) + 1),
    "Lognormal weights, sigma 3": lambda rng, m: rng.lognormal(0, 3, m),
}
FORMS = "undirected", "undirected, normalized", "undirected, five senders", "directed"


def weights(family, form, n):
    """Everyone hears ten others, on average."""
    rng = np.random.default_rng(1)
    u = np.repeat(np.arange(n), 10 if form == "directed" else 5)
    v = rng.integers(n, size=len(u))
    if family.startswith("Communities"):
        v = np.where(rng.random(len(u)) < 0.01, v, u // 50 * 50 + v % 50)
    matrix = sparse.csr_array((FAMILIES[family](rng, len(u)), (u, v)), (n, n))
    matrix = matrix if form == "directed" else matrix + matrix.T
    if form.endswith("senders"):
        matrix = sparse.diags_array(1.0 * (np.arange(n) >= 5)) @ matrix
    return InfluenceNetwork(matrix).normalized().weights if "normalized" in form else matrix


def row(family, form):
    matrices = [weights(family, form, n) for n in SIZES]
    jobs = [lambda matrix=matrix: analyze_network(InfluenceNetwork(matrix)) for matrix in matrices]
    jobs[0]()  # Loads the compiled loops.
    small, large = best_times(*jobs, repeats=1, clock=time.process_time)
    counts = [InfluenceNetwork(matrix).structure.n_sending for matrix in matrices]
    return family, form, "{}, {}".format(*counts), small, large, large / small


def main():
    print_table(
        "analyze_network on graphs that mix slowly, in CPU seconds",
        ["Graph", "Form", "Sending components", "10,000 agents", "100,000", "Ratio"],
        (row(family, form) for family in FAMILIES for form in FORMS),
    )


if __name__ == "__main__":
    main()
