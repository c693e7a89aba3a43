"""Time and memory of `fit_opinions`, and its speed against pykalman's EM."""

from functools import partial

import numpy as np

from benchmarks.harness import best_times, print_table, time_and_peak
from benchmarks.opinion_systems import (
    NOISE_BOUND,
    jumping_source,
    kalman_em,
    observe,
    reference_system,
    two_regimes,
)
from swaynet.inference import fit_opinions


def against_pykalman(rng):
    source = two_regimes(10_000)
    opinions = observe(rng, reference_system(rng), source)
    ours, one = best_times(
        lambda: fit_opinions(opinions, source, NOISE_BOUND),
        lambda: [kalman_em(half, n_iter=1) for half in (opinions[:10_001], opinions[10_000:])],
        repeats=1,
    )
    columns = ["whole fit, s", "one EM iteration, s", "ten iterations / whole fit"]
    print_table("Ten agents, 10,000 steps a regime", columns, [[ours, one, 10 * one / ours]])


def sizes(rng):
    cases = [
        ("paper's method", 10, two_regimes(10_000), 0, {"method": "paper"}),
        ("paper's method", 10, two_regimes(100_000), 0, {"method": "paper"}),
        ("all edges", 10, two_regimes(1000), 0, {}),
        ("all edges", 10, two_regimes(10_000), 0, {}),
        ("all edges", 100, two_regimes(5000), 0, {}),
        ("moving source, gaps", 6, jumping_source(rng, 2000), 0.2, {}),
        ("moving source, gaps", 6, jumping_source(rng, 20_000), 0.2, {}),
        ("known network", 100, two_regimes(1000), 0, {}),
        ("known network", 1000, two_regimes(1000), 0, {}),
    ]
    for name, n, source, missing, options in cases:
        truth = reference_system(rng, n)
        opinions = observe(rng, truth, source, missing)
        network = truth.weights if name == "known network" else None
        job = partial(fit_opinions, opinions, source, NOISE_BOUND, network=network, **options)
        fits = []
        cost = time_and_peak(lambda job=job, fits=fits: fits.append(job()))
        fit = fits[0]
        forecast = fit.forecast_bands if fit.diagnostics else fit.forecast
        (ahead,) = best_times(partial(forecast, opinions, source[:10]), repeats=1)
        yield [
            name,
            n,
            len(source),
            fit.diagnostics.likelihood if fit.diagnostics else "",
            *cost,
            ahead,
        ]


def main():
    rng = np.random.default_rng()
    source = two_regimes(300)
    for joint in (True, False):  # Compiles.
        fit_opinions(observe(rng, reference_system(rng), source), source, joint=joint)
    against_pykalman(rng)
    columns = ["case", "agents", "steps", "likelihood", "fit, s", "peak MB", "10-step forecast, s"]
    print_table("Fitting opinions", columns, sizes(rng))


if __name__ == "__main__":
    main()
