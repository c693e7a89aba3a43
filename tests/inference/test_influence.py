import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.optimize import linprog, minimize
from scipy.special import log_softmax

from swaynet.inference import estimate_influence
from swaynet.inference.beliefs.simplex import Z_95, weights_with_intervals
from swaynet.networks import InfluenceNetwork, weak_graph


def simulate(seed, means, n_steps=200, n_runs=30, openness=1):
    """Return one receiver's beliefs in many runs, as if of many agents, with D and her weights."""
    rng = np.random.default_rng(seed)
    n_groups = len(means) - 1
    network = weak_graph([4] * n_groups, [4], [0.5] * n_groups, rng=rng)
    weights, own = network.weights.toarray(), np.repeat(means, 4, axis=0)
    weights[-4:, :-4] *= openness
    network = InfluenceNetwork.from_matrix(weights).normalized()
    weights = network.weights.toarray()
    belief, shared = np.zeros((n_runs, *own.shape)), [np.zeros((n_runs, own.shape[1]))]
    for _ in range(n_steps):
        belief = belief - (rng.normal(1, 1, (n_runs, len(own), 1)) - own) ** 2 / 2
        shared.append(belief[:, -1])
        belief = weights @ belief
    log_shared = xr.DataArray(
        log_softmax(shared, axis=2), {"step": range(n_steps + 1)}, ("step", "agent", "hypothesis")
    )
    return log_shared, (means[:-1].T - 1) ** 2 / 2, network.structure.aggregate_weights.values[-1]


def perturbed(seed, n_hypotheses, n_groups=3):
    noise = np.random.default_rng(seed).normal(0, 0.1, (n_groups + 1, n_hypotheses))
    return np.arange(1, n_hypotheses + 1) + noise


def error(estimate, truth):
    return np.sqrt(((estimate.weights.to_numpy() - truth) ** 2).mean())


def covers(estimate, truth):
    return ((estimate.lower <= truth) & (truth <= estimate.upper)).to_numpy()


@pytest.mark.parametrize(("n_hypotheses", "least_gain"), [(3, 1), (6, 3)])
def test_beats_the_pseudo_inverse_and_covers_the_truth(n_hypotheses, least_gain):
    gains, covered, slack = [], [], []
    for seed in range(8):
        log_shared, divergences, truth = simulate(seed, perturbed(seed, n_hypotheses), n_runs=50)
        estimate = estimate_influence(log_shared, divergences)
        paper = estimate_influence(log_shared, divergences, method="paper")
        gains.append(error(paper, truth) / error(estimate, truth))
        covered.append(covers(estimate, truth))
        slack.append((estimate.upper - estimate.lower).mean(axis=None) / error(estimate, truth))
        assert (estimate.weights >= 0).all(axis=None)
        np.testing.assert_allclose(estimate.weights.sum(axis=1), 1)
    assert np.median(gains) > least_gain
    assert np.mean(covered) > 0.92
    assert np.median(slack) < 1.25 * 2 * Z_95


def test_an_audience_that_is_still_turning_is_not_taken_at_its_word():
    gains, covered = [], []
    for seed in range(5):
        log_shared, divergences, truth = simulate(seed, perturbed(seed, 6), 400, 10, openness=0.01)
        estimate = estimate_influence(log_shared, divergences)
        paper = estimate_influence(log_shared, divergences, method="paper")
        gains.append(error(paper, truth) / error(estimate, truth))
        covered.append(covers(estimate, truth))
    assert np.median(gains) > 3
    assert np.mean(covered) > 0.9


def test_takes_sparse_late_and_patchy_records():
    log_shared, divergences, truth = simulate(1, perturbed(1, 6), n_steps=600, n_runs=6)
    patchy = log_shared[::10].copy()
    patchy[:30, 0] = patchy[40:, 1] = patchy[::3, 2, 0] = patchy[:-1, 3] = patchy[:, 4] = np.nan
    estimate = estimate_influence(patchy[::-1], divergences)
    np.testing.assert_allclose(estimate.weights.loc[[0, 1, 2, 5]], [truth] * 4, atol=0.02)
    assert estimate.identifiable.tolist() == [True, True, True, True, False, True]
    assert (estimate.upper - estimate.lower).loc[[3, 4]].eq(1).all(axis=None)


def test_priors_and_the_order_of_hypotheses_and_components_do_not_matter():
    log_shared, divergences, _ = simulate(2, perturbed(2, 5), n_runs=3)
    plain = estimate_influence(log_shared, divergences)
    biased = log_shared.copy(data=log_softmax(log_shared.values + 3 * np.arange(5), axis=2))
    other = estimate_influence(biased[..., ::-1], divergences[::-1, ::-1])
    np.testing.assert_allclose(other.weights.values[:, ::-1], plain.weights, atol=1e-5)


def test_without_full_rank_each_weight_gets_its_range():
    divergences = (np.arange(4.0)[:, None] - np.arange(4)) ** 2 / 2
    truth = np.array([0.5, 0.3, 0.1, 0.1])
    log_shared = log_softmax(np.arange(30)[:, None, None] * -(divergences @ truth), axis=2)
    estimate = estimate_influence(log_shared, divergences)
    system = np.vstack([divergences[1:] - divergences[0], np.ones(4)])
    ends = [
        [sign * linprog(sign * unit, A_eq=system, b_eq=system @ truth).fun for unit in np.eye(4)]
        for sign in (1, -1)
    ]
    np.testing.assert_allclose([estimate.lower.loc[0], estimate.upper.loc[0]], ends, atol=1e-4)
    assert estimate.weights.isna().all(axis=None)
    assert "not identifiable: C has rank 2 for 4 components" in repr(estimate)


def test_a_component_unlike_two_twins_keeps_its_weight():
    means = perturbed(3, 4)
    means[1] = means[0]
    log_shared, divergences, truth = simulate(3, means, n_runs=2)
    estimate = estimate_influence(log_shared, divergences)
    assert estimate.weights.isna().all().tolist() == [True, True, False]
    np.testing.assert_allclose(estimate.weights[2], truth[2], atol=0.05)
    assert not estimate.identifiable.any()


@pytest.mark.parametrize("n_components", [1, 3])
def test_components_that_are_all_alike(n_components):
    log_shared = log_softmax(np.arange(20)[:, None, None] * np.array([0, -0.5]), axis=2)
    estimate = estimate_influence(log_shared, np.tile([[0], [0.5]], n_components))
    assert estimate.identifiable.item() == (n_components == 1)
    np.testing.assert_allclose(estimate.lower, float(n_components == 1))
    np.testing.assert_allclose(estimate.upper, 1)


def test_rounded_divergences_are_noticed_and_do_no_harm():
    means = np.array([[0.31, 1.17, 2.23, 2.71]] * 3)
    means[1] -= 1.4142
    log_shared, divergences, truth = simulate(4, means, n_steps=1000, n_runs=5)
    with pytest.warns(RuntimeWarning, match="5 of 5 agents contradict the divergences"):
        estimate = estimate_influence(log_shared, divergences.round(2))
    assert error(estimate, truth) < 0.02


@pytest.mark.parametrize("shape", [(2, 3), (3, 4), (1, 4), (2, 6)])
def test_profile_intervals_agree_with_a_general_solver(shape):
    rng = np.random.default_rng(shape)
    n = shape[1]
    for misfits in rng.normal(0, 6, (4, *shape)):
        best, lower, upper = weights_with_intervals(misfits[None])[:, 0]

        def solve(cost, *more, start=best):
            total = {"type": "eq", "fun": lambda x: x.sum() - 1}
            bounds = [(0, 1)] * n
            return minimize(cost, start, bounds=bounds, constraints=[total, *more], tol=1e-9).fun

        def square(x, misfits=misfits):
            return ((misfits @ x) ** 2).sum()

        least = solve(square, start=np.full(n, 1 / n))
        assert square(best) == pytest.approx(least, abs=1e-5)
        near = {"type": "ineq", "fun": lambda x, least=least: least + Z_95**2 - square(x)}
        assert lower[0] == pytest.approx(solve(lambda x: x[0], near), abs=2e-3)
        assert upper[0] == pytest.approx(-solve(lambda x: -x[0], near), abs=2e-3)


def test_labels_stay_text_in_a_notebook():
    log_shared, divergences, _ = simulate(0, perturbed(0, 2, 2), n_steps=20, n_runs=1)
    estimate = estimate_influence(log_shared, pd.DataFrame(divergences, columns=["<b>", "tv"]))
    assert "&lt;b&gt;" in estimate._repr_html_()


def test_a_record_of_priors_alone_is_refused():
    with pytest.raises(ValueError, match="no belief after step 0"):
        estimate_influence(np.full((1, 2, 2), np.log(0.5)), np.eye(2))
