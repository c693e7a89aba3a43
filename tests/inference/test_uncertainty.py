from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

from swaynet.inference import fit_opinions
from swaynet.inference.evaluation import planning
from swaynet.inference.evaluation.dwell_time import DwellTimeBound
from swaynet.inference.opinions import forecasting
from swaynet.inference.opinions.estimation import intervals
from swaynet.inference.state_space.curvature import Curvature
from swaynet.inference.state_space.scoring import Expansion
from swaynet.inference.state_space.unknowns import ANCHOR, Unknowns


@pytest.fixture(scope="module")
def pair():
    """Two agents, of whom the second hears the first."""
    rng, x = np.random.default_rng(0), np.zeros((400, 2))
    for k in range(len(x) - 1):
        x[k + 1] = [[0.7, 0], [0.25, 0.5]] @ x[k] + rng.uniform(-0.1, 0.1, 2)
    opinions = pd.DataFrame(x + rng.normal(0, 0.02, x.shape))
    return opinions, fit_opinions(opinions, noise_bound=0.1)


def test_bands_add_the_errors_of_the_start_the_process_the_fit_and_the_observer(pair, monkeypatch):
    monkeypatch.setattr(forecasting, "N_PATHS", 40_000)
    opinions, fit = pair
    w, process, observation, unknowns_per_cell = np.array([0.85, 0.5]), 0.02, 0.04, 0.05
    fit = replace(
        fit,
        weights=pd.DataFrame(np.diag(w)),
        process_noise=pd.Series([process] * 2),
        observation_noise=pd.Series([observation] * 2),
        diagnostics=replace(fit.diagnostics, n_effective=unknowns_per_cell, n_observations=1),
    )
    q, r, filtered = process**2, observation**2, 1.0
    for _ in range(100):
        filtered = 1 / (1 / (w**2 * filtered + q) + 1 / r)
    kept = w ** np.arange(1, 9)[:, None]
    variance = kept**2 * filtered + q * (1 - kept**2) / (1 - w**2) + r
    variance += unknowns_per_cell * (q + r) * ((1 - kept) / (1 - w)) ** 2
    bands = fit.forecast_bands(opinions, 8, level=0.8)
    for margin in (bands.upper - bands.mean, bands.mean - bands.lower):
        assert_allclose(margin, norm.ppf(0.9) * np.sqrt(variance), rtol=0.015)


def test_an_edges_p_value_agrees_with_its_interval(pair):
    fit = pair[1]
    lower, upper = fit.lower.weights.loc[1, 0], fit.upper.weights.loc[1, 0]
    assert 0 < lower < 0.25 < upper
    deviations = norm.ppf(0.975) * (upper + lower) / (upper - lower)
    assert norm.isf(fit.edges["p_value"].item()) == pytest.approx(deviations, rel=0.1)


@pytest.mark.parametrize("correlation", [-0.8, 0.8])
@pytest.mark.parametrize(("anchor", "error"), [(0.1, 0.03), (-0.25, 0.05), (0.5, 0.2)])
def test_the_subconscious_bias_has_fiellers_interval(anchor, error, correlation):
    first = np.zeros(1, int)
    unknowns = Unknowns(first, first, np.zeros((1, 0), bool), np.array([0.1]), np.zeros(1), 0.0)
    slots = [*unknowns.trait_slots[ANCHOR], *unknowns.weight_slots]
    centre, covariance = np.zeros(unknowns.size), np.eye(unknowns.size)
    centre[slots] = anchor, 0.6
    covariance[np.ix_(slots, slots)] = error**2 * np.array([[1, correlation], [correlation, 1]])
    curvature = Curvature(
        np.array([unknowns.size]), np.linalg.inv(covariance).ravel(), np.zeros((unknowns.size, 0))
    )
    rows = unknowns.pick(unknowns.trait_slots[ANCHOR])
    found = intervals._subconscious_bias(unknowns, centre, curvature, rows)

    # Keep each s for which anchor = s * (1 - chi - weight) is not rejected.
    s = np.linspace(-1, 1, 2001)
    deviation = error * np.sqrt(1 + 2 * correlation * s + s**2)
    kept = s[abs(anchor - s * (1 - 0.1 - 0.6)) <= norm.ppf(0.975) * deviation]
    assert_allclose([*found.lower, *found.upper], [kept[0], kept[-1]], atol=0.002)


def test_observation_noise_alone_sets_the_dwell_times_covariance_norm():
    # Each pair of moves holds the difference of two observation errors.
    noises = {"observation_std": 0.3, "process_std": 0}
    given = DwellTimeBound(1, covariance_norm=2 * 0.3**2, **noises)
    assert DwellTimeBound(1, **noises).size_limits(500) == pytest.approx(given.size_limits(500))


def test_intervals_widen_as_absent_edges_stray_below_zero():
    n, error = 5, 0.001
    edges = np.divmod(np.arange(n * n), n)
    unknowns = Unknowns(*edges, np.zeros((n, 0), bool), np.zeros(n), np.zeros(n), 0.0)
    vector = unknowns.pack(0.5 * ~unknowns.social, 0.01)
    sizes = np.diff(unknowns.blocks)
    entries = np.concatenate([np.eye(size).ravel() for size in sizes]) / error**2
    information = Curvature(sizes, entries, np.zeros((unknowns.size, 0)))
    for deviations, widening in [(0.5, 1), (3, 3 / norm.ppf(5 / 6))]:
        gradient = unknowns.pack(deviations / error * unknowns.social, 0)
        found = intervals.quantify(unknowns, vector, Expansion(0, gradient, information), 1)
        margins = found.margins[~unknowns.social]
        assert_allclose(margins, widening * norm.ppf(0.975) * error, rtol=0.001)


def test_a_plans_quantile_errs_on_the_safe_side_by_half_a_standard_error():
    errors = pd.DataFrame(np.random.default_rng(0).normal(5, 1, (100, 2000)) ** 2)
    safe = planning._upper_quantile(errors, 0.9) > norm(5).ppf(0.9) ** 2
    assert safe.mean() == pytest.approx(norm.cdf(0.5), abs=0.04)
