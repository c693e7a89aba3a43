"""Whether plans hold in fresh simulations: python -m benchmarks.planning_accuracy."""

import time

import numpy as np

from benchmarks.harness import print_table
from benchmarks.opinion_systems import NOISE_BOUND, observe, reference_system, two_regimes
from swaynet.equations import regime_system
from swaynet.inference import DwellTimeBound, fit_linear_system, fit_opinions, plan_observations

N_CHECKS = 40
CYCLE = two_regimes(25)
CASES = [  # Field, accuracy, confidence, longest rehearsal.
    ("weights", 0.15, 0.9, 20_000),
    ("weights", 0.08, 0.9, 20_000),
    ("weights", 0.08, 0.5, 20_000),
    ("weights", 0.05, 0.9, 3000),
    ("subconscious_bias", 0.4, 0.9, 5000),
    ("confirmation", 0.04, 0.8, 5000),
    ("weights", 0.07, 0.9, 1000),
    ("weights", 0.1, 0.9, 400),
    ("subconscious_bias", 0.15, 0.9, 2000),
]


def success(rng, truth, n_steps, field, accuracy):
    source = np.resize(CYCLE, n_steps)
    fits = (fit_opinions(observe(rng, truth, source), source, NOISE_BOUND) for _ in range(N_CHECKS))
    errors = [np.abs(getattr(fit, field).to_numpy() - getattr(truth, field)).max() for fit in fits]
    return f"{np.mean(np.less_equal(errors, accuracy)):.0%}"


def rows():
    for seed, (field, accuracy, confidence, max_steps) in enumerate(CASES):
        rng = np.random.default_rng([7, seed])
        truth = reference_system(rng, n=4)
        guess = truth._asdict() | {"noise_bound": NOISE_BOUND, "observation_noise": 0.058}
        start = time.process_time()
        plan = plan_observations(
            guess, CYCLE, accuracy={field: accuracy}, confidence=confidence, max_steps=max_steps
        )
        seconds = time.process_time() - start
        if plan.n_steps is None:
            yield f"{field} within {accuracy}", f"{confidence:.0%}", "none", "", "", seconds
            continue
        checks = [success(rng, truth, plan.n_steps // k, field, accuracy) for k in (1, 2)]
        length = f"{plan.n_steps:,}{' (extrapolated)' * plan.extrapolated}"
        yield f"{field} within {accuracy}", f"{confidence:.0%}", length, *checks, seconds


def corollary(accuracy):
    rng = np.random.default_rng(7)
    truth = reference_system(rng)
    bound = DwellTimeBound(accuracy, observation_std=0.058, process_std=NOISE_BOUND / np.sqrt(3))
    dwell_time = bound.dwell_time(n_agents=10)
    matrix, _ = regime_system(*truth, source=1, noise_bound=NOISE_BOUND)
    runs = (observe(rng, truth, np.ones(dwell_time)) for _ in range(N_CHECKS))
    errors = [np.linalg.norm(fit_linear_system(run).matrix - matrix, 2) for run in runs]
    return accuracy, dwell_time, np.median(errors), f"{np.mean(np.less(errors, accuracy)):.0%}"


def main():
    print_table(
        f"Plans for four agents, each checked on {N_CHECKS} fresh runs",
        ["Goal", "Confidence", "Steps", "Success", "Success at half", "Seconds to plan"],
        rows(),
    )
    print_table(
        "Corollary 1 at 90% confidence, checked on least squares for ten agents",
        ["Accuracy", "Dwell time", "Median error", "Success"],
        [corollary(0.2)],
    )


if __name__ == "__main__":
    main()
