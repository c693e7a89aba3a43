"""How close `fit_opinions` comes to the truth.

Name some of the studies on the command line to run only those. Each run draws new systems, unless
--seed is given.
"""

import time

import numpy as np

from benchmarks.harness import print_table, run_studies
from benchmarks.opinion_systems import (
    FIELDS,
    NOISE_BOUND,
    errors,
    hub_system,
    jumping_source,
    kalman_em,
    observe,
    reference_system,
    two_regimes,
)
from swaynet.equations import regime_system
from swaynet.inference import fit_opinions
from swaynet.inference.opinions.estimation.intervals import regularize
from swaynet.inference.opinions.panel import build_panel
from swaynet.inference.state_space.curvature import scale_rows
from swaynet.inference.state_space.joint_filter import expand_jointly
from swaynet.inference.state_space.unknowns import Unknowns

NAMES = ["W", "s", "eps", "eta"]
SCORES = ["coverage", "of real edges", "of s", "of eps, eta", "edges found", "false discoveries"]


def covered(fit, truth, name):
    values = getattr(truth, name)
    return (getattr(fit.lower, name).to_numpy() <= values) & (
        values <= getattr(fit.upper, name).to_numpy()
    )


def scores(fit, truth):
    """Return the figures of SCORES for one fit."""
    hits = [covered(fit, truth, name) for name in FIELDS]
    real = truth.weights[fit.edges["listener"], fit.edges["speaker"]] > 0
    n_real = np.count_nonzero(truth.weights) - len(truth.weights)
    return [
        np.mean(np.concatenate([hit.ravel() for hit in hits])),
        hits[0][truth.weights > 0].mean(),
        hits[1].mean(),
        np.mean(hits[2:]),
        real.sum() / n_real,
        (~real).sum() / max(len(real), 1),
    ]


def trials(rng, count, draw, source, missing=0.0, noise=0.058, **options):
    """Return the median errors and the mean scores over ``count`` systems."""
    found, scored = [], []
    for _ in range(count):
        truth, schedule = draw(rng), source(rng)
        opinions = observe(rng, truth, schedule, missing, noise)
        fit = fit_opinions(opinions, schedule, **{"noise_bound": NOISE_BOUND} | options)
        found.append(errors(fit, truth))
        scored.append(scores(fit, truth))
    return [*np.median(found, axis=0), *np.mean(scored, axis=0)]


def information_limit(truth, opinions, source):
    """Return the Cramer-Rao bound on each field's error, for someone who knows the edges."""
    n, room = len(truth.weights), 1 - NOISE_BOUND - truth.weights.sum(axis=1)
    ones = np.ones(n)
    unknowns = Unknowns(
        *np.nonzero(truth.weights), ones[:, None] > 0, NOISE_BOUND * ones, 0 * ones, 0
    )
    noise = np.outer([NOISE_BOUND**2 / 3, 0.058**2], ones)
    traits = np.vstack([*truth[2:], room * truth.subconscious_bias, noise])
    vector = unknowns.pack(truth.weights[truth.weights > 0], traits)
    expansion = expand_jointly(build_panel(opinions, source), unknowns, vector, True)
    information, _ = regularize(unknowns, vector, expansion, pooling=1e7)
    eps, eta, anchor = map(unknowns.pick, unknowns.trait_slots[:3])
    bias = scale_rows(anchor + scale_rows(unknowns.totals, truth.subconscious_bias), 1 / room)
    rows = (unknowns.pick(unknowns.weight_slots), bias, eps, eta)
    return np.sqrt(
        [information.covariances(row).sum() for row in rows] / np.array([n * n, n, n, n])
    )


def reference(rng):
    accuracy, coverage, limits = [], [], []
    for n_steps, count in ((100, 40), (1000, 40), (10_000, 30), (100_000, 9)):
        ours, papers, bounds, scored, source = [], [], [], [], two_regimes(n_steps)
        for _ in range(count):
            truth = reference_system(rng)
            opinions = observe(rng, truth, source)
            fit = fit_opinions(opinions, source, NOISE_BOUND)
            ours.append(errors(fit, truth))
            papers.append(errors(fit_opinions(opinions, source, NOISE_BOUND, "paper"), truth))
            scored.append(scores(fit, truth))
            bounds.append(information_limit(truth, opinions, source))
        ours, papers = np.median(ours, axis=0), np.median(papers, axis=0)
        accuracy.append([n_steps, count, *ours, *(papers / ours)])
        limits.append([n_steps, *papers, *np.median(bounds, axis=0)])
        coverage.append([n_steps, *np.mean(scored, axis=0)])
    gains = [f"paper / ours, {name}" for name in NAMES]
    print_table(
        "Reference system: median errors", ["steps a regime", "systems", *NAMES, *gains], accuracy
    )
    columns = [f"{kind}, {name}" for kind in ("paper", "limit") for name in NAMES]
    title = "Reference system: the paper's errors, and the least an unbiased estimator can have"
    print_table(title, ["steps a regime", *columns], limits)
    print_table("Reference system: intervals and edges", ["steps a regime", *SCORES], coverage)


def peers(rng):
    from statsmodels.tsa.api import VAR

    def rows():
        for _ in range(2):
            truth, source = reference_system(rng), two_regimes(10_000)
            opinions = observe(rng, truth, source)
            halves = {-1: opinions.iloc[:10_001], 1: opinions.iloc[10_000:]}
            fit_opinions(opinions.iloc[:200], source[:200])  # Compiles.
            start = time.process_time()
            fit = fit_opinions(opinions, source, NOISE_BOUND)
            ours, fields = (
                time.process_time() - start,
                [getattr(fit, name).to_numpy() for name in FIELDS],
            )
            matrices = [
                [regime_system(*fields, side)[0] for side in halves],
                [kalman_em(half, n_iter=10) for half in halves.values()],
            ]
            theirs = time.process_time() - start - ours
            matrices.append([VAR(half.to_numpy()).fit(1).coefs[0] for half in halves.values()])
            gaps = np.array(matrices) - [regime_system(*truth, side)[0] for side in halves]
            yield [*np.sqrt((gaps**2).mean(axis=(1, 2, 3))), ours, theirs, theirs / ours]

    columns = ["ours", "pykalman", "VAR", "our CPU s", "pykalman's CPU s", "ratio"]
    print_table("Error in the regime matrices at 10,000 steps a regime, by system", columns, rows())


def jumping(rng):
    def rows():
        for n_steps, count in ((2000, 20), (20_000, 20), (200_000, 2)):
            yield [
                n_steps,
                count,
                *trials(
                    rng,
                    count,
                    lambda rng: reference_system(rng, 6),
                    lambda rng, k=n_steps: jumping_source(rng, k),
                    0.2,
                ),
            ]

    title = "Six agents, a source jumping within 0.9, a fifth of the cells missing"
    print_table(title, ["steps", "systems", *NAMES, *SCORES], rows())


def local(rng):
    def rows():
        for n_steps, count in ((1000, 6), (10_000, 4), (100_000, 1)):
            for joint in (True, False):
                same = np.random.default_rng([seed, n_steps])
                source = two_regimes(n_steps)
                found = trials(
                    same, count, lambda rng: hub_system(rng, 10), lambda _, h=source: h, joint=joint
                )
                yield [n_steps, count, "exact" if joint else "local", *found]

    seed = rng.integers(2**32)
    title = "Ten agents around a hub: the local likelihood against the exact one"
    print_table(title, ["steps a regime", "systems", "likelihood", *NAMES, *SCORES], rows())


def harder(rng):
    cases = {
        "noise bound not given": (15, 10, {"noise_bound": None}),
        "no observation noise": (15, 10, {"noise": 0.0}),
        "observation noise from 0.01 to 0.1": (15, 10, {"noise": np.linspace(0.01, 0.1, 10)}),
        "half of the cells missing": (10, 10, {"missing": 0.5}),
        "40 agents": (3, 40, {}),
    }
    rows = (
        [
            name,
            count,
            *trials(
                rng,
                count,
                lambda rng, n=n: reference_system(rng, n),
                lambda _: two_regimes(3000),
                **options,
            ),
        ]
        for name, (count, n, options) in cases.items()
    )
    print_table(
        "Other conditions, at 3,000 steps a regime", ["case", "systems", *NAMES, *SCORES], rows
    )


def main():
    run_studies(__doc__, reference, jumping, peers, local, harder)


if __name__ == "__main__":
    main()
