"""Fits of panels in which each agent's anchor drifts by itself."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from swaynet.inference import fit_opinions, load_fit

DRIFTS = lfilter([0.006], [1, -0.98], np.random.default_rng(2).normal(size=(1500, 6)), axis=0)


@pytest.fixture(scope="module")
def drifting(linear_panel, ring):
    opinions = linear_panel(ring(6), DRIFTS * [1, 1, 1, 1, 1, 0])
    return opinions, fit_opinions(opinions)


def test_drifts_are_neither_causes_nor_edges(drifting, ring):
    _, fit = drifting
    assert (len(fit.causes), fit.diagnostics.misfits) == (0, ())
    assert ring(6)[fit.edges["listener"], fit.edges["speaker"]].tolist() == [0.25] * 6
    assert_allclose(fit.weights, ring(6), atol=0.08)
    # A drift of 0.03 is partly unforeseeable, and that part counts as process noise.
    assert_allclose(fit.drift, [0.026] * 5 + [0], atol=0.009)
    assert "drifts by herself" in fit.summary()


@pytest.mark.parametrize("joint", [True, False])
def test_a_mood_is_told_from_drifts(linear_panel, ring, joint):
    mood = lfilter([0.02], [1, -0.8], np.random.default_rng(3).normal(size=1500))
    fit = fit_opinions(linear_panel(ring(6), DRIFTS + mood[:, None]), joint=joint)
    assert (len(fit.causes), fit.diagnostics.drift_memory > 0) == (1, True)
    assert np.corrcoef(fit.causes.course[1], mood)[0, 1] > 0.7
    assert np.count_nonzero(ring(6)[fit.edges["listener"], fit.edges["speaker"]]) == 6
    assert len(fit.edges) <= 7


def test_large_drifts_do_not_pass_for_own_weights(linear_panel):
    opinions = linear_panel(0.3 * np.eye(6), 2 * DRIFTS[:600]).assign(fixed=0.2)
    fit = fit_opinions(opinions)
    assert_allclose(np.diag(fit.weights)[:6], 0.3, atol=0.17)
    assert_allclose(fit.forecast(opinions, 3)["fixed"], 0.2, atol=0.01)


def test_a_leader_who_drifts_is_no_common_cause(linear_panel):
    weights = 0.3 * np.eye(6)
    weights[1:, 0] = 0.5
    opinions = linear_panel(weights, 1.7 * DRIFTS[:600] * (np.arange(6) == 0))
    fit = fit_opinions(opinions + np.random.default_rng(5).normal(0, 0.04, opinions.shape))
    assert (len(fit.causes), fit.drift.idxmax(), sum(fit.edges["speaker"] == 0)) == (0, 0, 5)


@pytest.mark.parametrize("seed", [2, 5, 6])
def test_a_noisy_leader_who_drifts_stays_a_hub(linear_panel, seed):
    weights = 0.3 * np.eye(8)
    weights[1:, 0] = 0.5
    drift = lfilter([0.01], [1, -0.98], np.random.default_rng(seed).normal(size=600))
    fit = fit_opinions(linear_panel(weights, np.outer(drift, np.arange(8) == 0), seed + 50, 0.05))
    assert sum(fit.edges["speaker"] == 0) == 7


@pytest.mark.parametrize("seed", [4, 6])
def test_a_faint_break_in_two_agents_gives_no_edge(linear_panel, seed):
    t = np.arange(1000)[:, None]
    pushes = (t > 400) * [0.042, 0.035, 0, 0, 0] + np.sin(t / 5) * [0, 0, 0.02, 0.02, 0.02]
    assert fit_opinions(linear_panel(0.3 * np.eye(5), pushes, seed)).edges.empty


def test_without_drifts_none_are_found(linear_panel, ring):
    for seed in range(4):
        fit = fit_opinions(linear_panel(ring(6), np.zeros((600, 1)), seed))
        assert (fit.diagnostics.drift_memory, fit.drift.max()) == (0, 0)


def test_forecasts_follow_a_drift_and_their_bands_hold_it(drifting):
    opinions, fit = drifting
    misses, held = [], []
    for origin in range(300, 1480, 40):
        bands = fit.forecast_bands(opinions[:origin], 10)
        mean, lower, upper = (part.iloc[-1] for part in (bands.mean, bands.lower, bands.upper))
        misses.append(mean - opinions.iloc[origin + 9])
        held.append(opinions.iloc[origin + 9].between(lower, upper))
    assert np.std(misses) < 0.93 * opinions.std().mean()
    assert 0.9 < np.mean(held) < 0.99


def test_a_saved_fit_keeps_its_drifts(drifting, tmp_path):
    opinions, fit = drifting
    fit.save(tmp_path / "fit.nc")
    loaded = load_fit(tmp_path / "fit.nc")
    pd.testing.assert_series_equal(loaded.drift, fit.drift)
    pd.testing.assert_frame_equal(loaded.forecast(opinions, 5), fit.forecast(opinions, 5))
