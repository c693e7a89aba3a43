from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from swaynet.equations import regime_system
from swaynet.inference import (
    LinearSystem,
    fit_degroot,
    fit_friedkin_johnsen,
    fit_linear_system,
    fit_opinions,
    unmix_regimes,
)

SWITCHING = np.random.default_rng(0).choice([-1.0, 1.0], 60)


def system(matrix, intercept):
    return LinearSystem(pd.DataFrame(matrix), pd.Series(intercept))


def exact_regimes(group):
    fields = (group.weights, group.subconscious_bias, group.confirmation, group.novelty)
    return [system(*regime_system(*fields, side, group.chi)) for side in (1, -1)]


def test_least_squares_equals_the_sums_over_all_pairs():
    y = np.random.default_rng(1).uniform(-1, 1, (15, 3))
    pairs = list(combinations(range(14), 2))
    spread = sum(np.outer(y[g] - y[j], y[g] - y[j]) for g, j in pairs)
    lagged = sum(np.outer(y[g + 1] - y[j + 1], y[g] - y[j]) for g, j in pairs)
    matrix = lagged @ np.linalg.inv(spread)
    found = fit_linear_system(pd.DataFrame(y, index=np.arange(15) ** 2))
    assert_allclose(found.matrix, matrix, atol=1e-12)
    assert_allclose(found.intercept, (y[1:] - y[:-1] @ matrix.T).mean(axis=0), atol=1e-12)


@pytest.mark.parametrize("chi", [0.0, 0.1])
def test_algorithm_1_is_exact_on_exact_matrices(draw_group, chi):
    group = draw_group(6, seed=2, chi=chi)
    group.weights[3] = 0
    assert group.errors(unmix_regimes(*exact_regimes(group), chi)).max() < 1e-12


def test_the_move_at_a_switch_belongs_to_the_earlier_entry_and_gaps_are_skipped(draw_group):
    group = draw_group(3, seed=3)
    opinions = group.simulate(SWITCHING, noise=0, shaken=False)
    kept = np.setdiff1d(np.arange(61), [7, 8, 30])
    for source in (SWITCHING, SWITCHING[kept[:-1]], pd.Series(SWITCHING)):
        fit = fit_opinions(opinions.loc[kept], source, 0.1, method="paper")
        assert group.errors(fit).max() < 1e-6
    ahead = fit.forecast(opinions.loc[:40], SWITCHING[40:])
    pd.testing.assert_frame_equal(ahead, opinions.loc[41:], atol=1e-8)


def test_biases_are_undetermined_at_zero_subconscious_bias(draw_group):
    group = draw_group(3, seed=3)
    group.subconscious_bias[1] = 0
    opinions = group.simulate(SWITCHING, noise=0, shaken=False)
    fit = fit_opinions(opinions, SWITCHING, 0.1, method="paper")
    assert fit.undetermined.confirmation.tolist() == [False, True, False]
    assert fit.undetermined.novelty.tolist() == [False, True, False]
    assert_allclose(fit.confirmation + fit.novelty, group.confirmation + group.novelty, atol=1e-8)


def test_without_a_source_the_fit_is_friedkin_johnsen(draw_group):
    group = draw_group(3, seed=4)
    group.confirmation[:] = group.novelty[:] = 0
    runs = [group.simulate(np.zeros(3), seed, noise=0, shaken=False) for seed in range(4)]
    fit = fit_opinions(runs, noise_bound=0.1, method="paper")
    assert group.errors(fit).max() < 1e-9
    assert fit.undetermined.confirmation.all()
    assert_allclose(fit.forecast(runs[0].iloc[:2], [0, 0]), runs[0].iloc[2:], atol=1e-9)
    assert_allclose(fit_friedkin_johnsen(runs).matrix, group.weights, atol=1e-9)


def test_degroot_has_no_intercept():
    y = np.random.default_rng(5).uniform(-1, 1, (20, 2))
    found = fit_degroot(pd.DataFrame(y))
    assert_allclose(found.matrix, np.linalg.lstsq(y[:-1], y[1:])[0].T)
    assert (found.intercept == 0).all()


def test_sanity_checks_accept_valid_models_and_reject_others(draw_group):
    group = draw_group(4, seed=6)
    group.subconscious_bias[:] = -0.9
    assert all(regime.sanity_checks().all() for regime in exact_regimes(group))
    assert not system([[1.2]], [0.0]).sanity_checks().any()
    assert system([[0.9, -0.9], [0, 0]], [0.0, 0]).sanity_checks().tolist() == [True, True, False]


@pytest.mark.parametrize(
    ("change", "source", "message"),
    [
        (lambda y: y.iloc[:6], SWITCHING[:5], "too few rows"),
        (lambda y: y, np.ones(60), "too few rows.*source at -1"),
        (lambda y: y, SWITCHING / 2, r"source at \+1 or -1"),
        (lambda y: y.assign(flat=0.3), SWITCHING, "'flat' are constant"),
        (lambda y: y.assign(twin=y[0]), SWITCHING, "duplicate"),
    ],
)
def test_what_least_squares_cannot_fit_is_refused(draw_group, change, source, message):
    opinions = draw_group(3, seed=7).simulate(SWITCHING)
    with pytest.raises(ValueError, match=message):
        fit_opinions(change(opinions), source, method="paper")
