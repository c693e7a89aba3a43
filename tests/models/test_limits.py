import numpy as np
import pytest
from scipy.stats import norm

from swaynet.agents import (
    Gaussian,
    Learner,
    LinearPooling,
    ReceivingAgent,
    Recorded,
    SendingAgent,
)
from swaynet.models import SocialLearningModel
from swaynet.networks import InfluenceNetwork, weak_graph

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


@pytest.mark.parametrize(("lead", "headstrong"), [(0.6, False), (0.8, True)])
def test_a_receiver_is_headstrong_once_her_lead_outweighs_her_listening(lead, headstrong):
    # She keeps half of her belief at each step, so the threshold is log 2.
    likelihood = Gaussian(np.sqrt(2 * lead) * np.array([-1, 0, 1]))
    belief = two_sides(0.3, LinearPooling(), likelihood).limit().belief.loc["r"]
    np.testing.assert_allclose(belief, np.nan if headstrong else [0.3, 0, 0.7])
