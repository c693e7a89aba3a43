import numpy as np
import pandas as pd
import pytest
from scipy import stats

from swaynet.agents import (
    Correlated,
    Learner,
    Likelihood,
    Recorded,
    Signal,
    Switching,
)
from swaynet.engine import streams
from swaynet.models import SocialLearningModel
from swaynet.networks import InfluenceNetwork
from swaynet.observers import BeliefObserver


def signals(truth, n_steps, nodes=(0, 1)):
    """Read the signals off lone learners whose log ratio grows by each one."""
    model = SocialLearningModel(InfluenceNetwork.from_matrix(np.eye(len(nodes)), nodes), rng=1)
    likelihood = Likelihood(lambda signal, slope: signal * slope, slope=[0, 1])
    model.add(Learner, nodes, likelihood=likelihood, truth=truth)
    beliefs = model.observe(BeliefObserver())
    model.run(n_steps)
    return beliefs.data.log_belief.diff("hypothesis").diff("step").values[..., 0]


@pytest.mark.parametrize(
    "truth",
    [stats.norm(1, 2), stats.beta(2, 5), stats.beta(0.6, 0.8, 1, 2), stats.t(3), stats.Normal()],
)
def test_continuous_signals_have_their_distribution_and_are_independent(truth):
    drawn = signals(truth, 50_000)
    assert stats.kstest(drawn.ravel(), truth.cdf).pvalue > 0.001
    lagged = stats.spearmanr(np.hstack([drawn[1:], drawn[:-1]])).statistic
    assert np.abs(lagged - np.eye(4)).max() < 0.02


def test_normal_signals_are_right_in_the_tails_and_between_the_layers():
    drawn = np.abs(signals(stats.norm(), 1_500_000)).ravel()
    edges = [0, 0.05, 0.15, 0.5, 1, 2, 3, 3.5, 4.04, 4.4, np.inf]
    expected = -2 * np.diff(stats.norm.sf(edges)) * len(drawn)
    assert stats.chisquare(np.histogram(drawn, edges)[0], expected).pvalue > 0.001


def test_the_layers_of_the_ziggurat_have_equal_areas():
    areas = streams._EDGES[1:-1] * np.diff(streams._HEIGHTS[1:])
    np.testing.assert_allclose(areas, areas[0], rtol=1e-8)


@pytest.mark.parametrize(
    "truth",
    [
        stats.binom(4, 0.3, loc=1),
        stats.rv_discrete(values=([0, 2, 5], [0.2, 0.5, 0.3])),
        stats.poisson(1),
    ],
)
def test_discrete_signals_have_their_masses(truth):
    outcomes, counts = np.unique(signals(truth, 50_000).round(), return_counts=True)
    np.testing.assert_allclose(counts / counts.sum(), truth.pmf(outcomes), atol=0.005)


def test_correlated_signals_have_their_covariance():
    covariance = [[1, -0.8], [-0.8, 2]]
    drawn = signals(Correlated(stats.multivariate_normal([0, 1], covariance)), 50_000)
    np.testing.assert_allclose(np.cov(drawn.T), covariance, atol=0.04)


def test_truths_are_matched_to_agents_by_label():
    centres = pd.Series({"b": 5.0, "a": -5.0})
    table = pd.DataFrame([centres])
    for truth in (
        stats.norm(centres, 1e-9),
        dict(centres.apply(stats.norm, args=(1e-9,))),
        Recorded(table),
    ):
        np.testing.assert_allclose(signals(truth, 1, ["a", "b"]), [[-5, 5]], atol=1e-6)


def test_a_users_signal_gets_the_steps():
    truth = Signal(lambda rng, steps, n: np.outer(steps % 7, np.ones(n)))
    np.testing.assert_allclose(signals(truth, 1200)[:, 1], np.arange(1200) % 7, atol=1e-9)


def test_a_joint_distribution_needs_to_be_declared():
    with pytest.raises(ValueError, match="see Correlated"):
        signals(stats.multivariate_normal([0, 0]), 1)


def test_labels_that_match_only_in_part_are_refused():
    with pytest.raises(ValueError, match="but not 'cy'"):
        signals(Recorded(pd.DataFrame({"bo": [1], "Cy": [2]})), 1, ["cy", "bo"])


def test_recorded_signals_can_follow_drawn_ones():
    truth = Switching({0: stats.norm(-9, 1e-9), 2: Recorded(np.arange(8).reshape(4, 2))})
    np.testing.assert_allclose(signals(truth, 4)[:, 0], [-9, -9, 4, 6], atol=1e-6)
    with pytest.raises(ValueError, match="run out"):
        signals(truth, 5)
