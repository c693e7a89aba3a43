import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal, norm

from swaynet.agents import (
    Correlated,
    Gaussian,
    Learner,
    LinearPooling,
    ReceivingAgent,
    Recorded,
    SendingAgent,
)
from swaynet.models import SocialLearningModel
from swaynet.networks import InfluenceNetwork, weak_graph
from swaynet.observers import BeliefObserver

THREE = Gaussian([-1, 0, 1])


def two_sides(left_share, pooling=None, likelihood=THREE, receiver=ReceivingAgent, truth=None):
    edges = [("left", "r", left_share), ("right", "r", 1 - left_share), ("r", "r", 1)]
    model = SocialLearningModel(InfluenceNetwork.from_edges(edges), pooling, rng=1)
    model.add(SendingAgent, ["left", "right"], likelihood=THREE, truth=truth or norm([-1, 1]))
    model.add(receiver, ["r"], likelihood=likelihood, truth=norm(0))
    return model


@pytest.mark.parametrize("seed", range(5))
def test_simulated_limits_and_rates_agree_with_theorem_1(seed):
    rng = np.random.default_rng(seed)
    network = weak_graph([5, 3, 2], [4, 3], link_probability=[0.5, 0.3, 0.6], rng=rng)
    n, model = len(network), SocialLearningModel(network, rng=rng)
    likelihood = Gaussian(np.array([-1, 0, 1]) + rng.normal(0, 0.2, (n, 3)))
    model.add(Learner, network.labels, likelihood=likelihood, truth=norm(rng.uniform(-2, 2, n)))
    limit = model.limit()
    model.run(200_000)
    np.testing.assert_allclose(model.log_beliefs / model.steps, limit.rates, atol=0.01)
    assert model.beliefs.idxmax(axis=1).tolist() == limit.hypothesis.tolist()


@pytest.mark.parametrize(("share", "winner"), [(0.76, 0), (0.74, 1), (0.26, 1), (0.24, 2)])
def test_a_side_wins_above_three_quarters(share, winner):
    assert two_sides(share).limit().hypothesis["r"] == winner


def test_a_tie_is_reported_as_a_tie():
    limit = two_sides(0.75).limit()
    assert limit.tied.to_dict() == {"left": False, "r": True, "right": False}
    assert limit.hypothesis["r"] is None
    np.testing.assert_allclose(limit.belief.loc["r"], [np.nan, np.nan, 0])
    np.testing.assert_allclose(limit.rates.loc["r"], [0, 0, -1])


def test_divergences_are_perron_weighted():
    model = SocialLearningModel(InfluenceNetwork.from_matrix([[0.9, 0.1], [0.3, 0.7]]))
    model.add(SendingAgent, [0, 1], likelihood=THREE, truth=[norm(-1), norm(1)])
    np.testing.assert_allclose(model.divergences()[0], [0.25 * 2, 0.5, 0.75 * 2])


def test_linear_pooling_ends_in_the_mixture_if_receivers_cannot_tell():
    model = two_sides(0.3, LinearPooling(), likelihood=Gaussian([0, 0, 0]))
    limit = model.limit()
    model.run(200)
    assert limit.exact
    np.testing.assert_allclose(limit.belief.loc["r"], [0.3, 0, 0.7])
    np.testing.assert_allclose(model.beliefs, limit.belief, atol=1e-9)


def test_the_mixture_is_an_approximation_if_they_can():
    assert not two_sides(0.3, LinearPooling()).limit().exact


def test_theory_refuses_recorded_senders_and_hooks_that_matter():
    class Liar(ReceivingAgent):
        def share(self, log_belief):
            return log_belief[::-1]

    model = two_sides(0.5, receiver=Liar)
    assert model.divergences().shape == (3, 2)
    with pytest.raises(ValueError, match="Liar 'r'.*overrides share"):
        model.limit()
    with pytest.raises(ValueError, match="agent 'left' has <Recorded"):
        two_sides(0.5, truth=Recorded(np.zeros((3, 2)))).divergences()
    model = two_sides(0.5)
    model.agent("r").truth = Recorded(np.zeros((3, 1)))
    assert model.limit().hypothesis["r"] == 1


def test_linear_pooling_is_undetermined_where_the_mixture_is_no_guide():
    model = SocialLearningModel(InfluenceNetwork.from_matrix([[9, 1], [1, 9]]), LinearPooling())
    model.add(Learner, [0, 1], likelihood=Gaussian([-2, 0, 2]), truth=norm([-2, 2]))
    assert model.limit().belief.isna().all(axis=None)
    assert not model.limit().tied.any()
    headstrong = two_sides(0.3, LinearPooling(), likelihood=Gaussian([-3, 0, 3])).limit()
    assert headstrong.belief.isna().any(axis=1).to_dict() == {"left": 0, "r": 1, "right": 0}


def mean_beliefs(model):
    observer = model.observe(BeliefObserver())
    model.run(4000)
    return np.exp(observer.data.log_belief[1000:]).mean("step").to_pandas()


def audience(openness, scale, truths=(-1, 1, 0)):
    """Eight receivers who all hear each other, and give ``openness`` to two senders."""
    weights = np.eye(10)
    weights[2:] = 0.7 * openness, 0.3 * openness, *[(1 - openness) / 8] * 8
    model = SocialLearningModel(InfluenceNetwork.from_matrix(weights), LinearPooling(), rng=1)
    model.add(Learner, [0, 1], likelihood=THREE, truth=norm(list(truths[:2])))
    likelihood = Gaussian(scale * np.array([-1, 0, 1]))
    model.add(Learner, range(2, 10), likelihood=likelihood, truth=norm(truths[2]))
    return model


@pytest.mark.parametrize(("openness", "scale"), [(0.7, 1), (0.3, 0.5), (0.02, 0.05)])
def test_a_predicted_mixture_misses_by_about_its_error(openness, scale):
    model = audience(openness, scale)
    limit = model.limit()
    miss = (mean_beliefs(model) - limit.belief).abs().max(axis=1)[2:]
    assert limit.reason.isna().all()
    np.testing.assert_allclose(miss, limit.error[2:], rtol=0.5, atol=0.01)


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ((0.02, 1), "keep alive"),
        ((0.6, 2.5), "keep alive"),
        ((0.25, 0.3, (-1, 1, 1)), "push her"),
    ],
)
def test_a_mixture_that_fails_is_not_predicted(case, words):
    model = audience(*case)
    limit = model.limit()
    mixture = model.network.structure.spread(limit.belief[:2])
    assert (mean_beliefs(model) - mixture)[2:].abs().max(axis=1).min() > 0.1
    assert limit.belief.isna().all(axis=1).tolist() == [False] * 2 + [True] * 8
    assert words in limit.reason[2]
    assert "No prediction for 8 of 10 agents" in repr(limit)


@pytest.mark.parametrize(("truth", "collapses"), [(-1, True), (-1.3, True), (-0.6, False)])
def test_a_linear_group_need_not_settle_on_its_nearest_hypothesis(truth, collapses):
    model = SocialLearningModel(
        InfluenceNetwork.from_matrix(np.ones((20, 20))), LinearPooling(), rng=1
    )
    model.add(Learner, range(20), likelihood=THREE, truth=norm(truth))
    limit = model.limit()
    assert (mean_beliefs(model)[0] > 0.99).all() == collapses
    assert limit.hypothesis.tolist() == [0 if collapses else None] * 20


def test_recorded_signals_leave_linear_pooling_unpredicted():
    model = two_sides(0.3, LinearPooling())
    model.agent("r").truth = Recorded(np.zeros((3, 1)))
    assert "not known" in model.limit().reason["r"]


@pytest.mark.parametrize("correlation", [None, 0.8])
def test_divergences_bring_the_noise_of_the_perron_mean(correlation):
    model = SocialLearningModel(InfluenceNetwork.from_matrix([[0.9, 0.1], [0.3, 0.7]]))
    covariance = np.array([[1, 2 * (correlation or 0)], [2 * (correlation or 0), 4]])
    truth = (
        Correlated(multivariate_normal([0, 1], covariance)) if correlation else norm([0, 1], [1, 2])
    )
    model.add(SendingAgent, [0, 1], likelihood=THREE, truth=truth)
    perron, means = np.array([0.75, 0.25]), [-1, 0, 1]
    noise = pd.DataFrame(model.divergences().attrs["noise"]["0"])
    expected = perron @ covariance @ perron * np.outer(means, means)
    np.testing.assert_allclose(noise, expected, rtol=0.06, atol=1e-9)
