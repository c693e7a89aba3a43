import math

import networkx as nx
import numpy as np
import pytest
from scipy import sparse

from swaynet.agents import (
    Deffuant,
    HegselmannKrause,
    Individual,
    InformationSource,
    MajorityRule,
    OpinionRule,
    QVoter,
    Voter,
)
from swaynet.models import OpinionModel
from swaynet.networks import InfluenceNetwork
from swaynet.observers import OpinionObserver, count_clusters


def complete(n):
    return InfluenceNetwork.from_matrix(1 - np.eye(n))


def end(network, rule, opinion, n_steps, rng=1, **given):
    model = OpinionModel(network, rule, rng=rng)
    model.add(Individual, network.labels, opinion=opinion, **given)
    model.run(n_steps)
    return model.opinions.to_numpy()


def copies(weights, rule, opinion, n_steps, n_copies=4000):
    """Run many separate copies of a small group as one model."""
    network = InfluenceNetwork.from_matrix(sparse.kron(sparse.eye(n_copies), weights))
    return end(network, rule, np.tile(opinion, n_copies), n_steps).reshape(n_copies, -1)


def test_a_voter_fixates_with_her_perron_weight():
    weights = np.array([[0, 3, 1], [1, 0, 0], [1, 5, 2]])
    perron = InfluenceNetwork.from_matrix(weights).structure.perron
    for first in range(3):
        ends = copies(weights, Voter(), np.where(np.arange(3) == first, 1, -1), 60)
        assert (ends.std(axis=1) == 0).all()
        assert (ends[:, 0] == 1).mean() == pytest.approx(perron[first], abs=0.025)


def test_zealots_set_the_mean_opinion_in_proportion():
    model = OpinionModel(complete(40), Voter(zealot=np.arange(40) < 8), rng=1)
    model.add(Individual, range(40), opinion=[1] * 6 + [-1] * 34)
    polls = model.observe(OpinionObserver())
    model.run(5000)
    assert (polls.data.opinion[:, :8].std("step") == 0).all()
    assert float(polls.data.opinion[100:, 8:].mean()) == pytest.approx((6 - 2) / 8, abs=0.03)


def exit_probabilities(up, down):
    """Return the chance that a birth-death chain ends at its top, from each inner state."""
    terms = np.cumprod([1, *(down / up)])
    return np.cumsum(terms)[:-1] / terms.sum()


def test_the_q_voter_has_the_exit_probability_of_its_birth_death_chain():
    k = np.arange(1, 7)
    expected = exit_probabilities((7 - k) * k**3, k * (7 - k) ** 3)[2]
    ends = copies(1 - np.eye(7), QVoter(3), [1] * 3 + [-1] * 4, 100)
    assert (ends == 1).all(axis=1).mean() == pytest.approx(expected, abs=0.025)


def test_a_q_voter_flips_when_her_panel_disagrees():
    weights = [[0, 1, 1], [0, 0, 0], [0, 0, 0]]
    once = copies(weights, QVoter(30, flip=1), [1, 1, -1], 1)[:, 0]
    assert once.mean() == pytest.approx(np.exp(-2), abs=0.05)  # She acts a Poisson number of times.
    assert (copies(weights, QVoter(30), [1, 1, -1], 1)[:, 0] == 1).all()


def test_majority_rule_has_the_exit_probability_of_krapivsky_and_redner():
    n, k = 9, 4
    expected = sum(math.comb(n - 3, j) for j in range(k - 1)) / 2 ** (n - 3)
    ends = copies(1 - np.eye(n), MajorityRule(3), [1] * k + [-1] * (n - k), 30)
    assert (ends == 1).all(axis=1).mean() == pytest.approx(expected, abs=0.025)


def test_majority_rule_breaks_ties_as_told_and_copes_with_lopsided_weights():
    weights = np.where(np.eye(4), 0, [1, 1e-30, 1e-30, 1e-30])
    network, split = InfluenceNetwork.from_matrix(weights), [1, 1, -1, -1]
    assert end(network, MajorityRule(4), split, 5).tolist() == split
    assert end(network, MajorityRule(4, tie=-1), split, 5).tolist() == [-1] * 4


@pytest.mark.parametrize(("d", "n_clusters"), [(0.5, 1), (0.22, 2), (0.11, 4)])
def test_deffuant_leaves_about_one_cluster_per_2d(d, n_clusters):
    first = np.linspace(-1, 1, 600)
    ends = np.array([end(complete(600), Deffuant(2 * d), first, 300, rng) for rng in range(7)])
    assert count_clusters(ends, min_share=0.05).median() == n_clusters == int(1 / (2 * d))
    np.testing.assert_allclose(ends.mean(axis=1), 0, atol=1e-12)


def test_algorithmic_bias_splits_a_group_that_would_agree():
    first = np.linspace(-1, 1, 150)
    counts = [
        count_clusters(end(complete(150), Deffuant(0.64, 0.5, bias), first, 300), min_share=0.1)
        for bias in (0, 1.2)
    ]
    assert counts[0] == 1 < counts[1]


def test_in_deffuant_only_those_who_listen_move_each_within_her_own_confidence():
    one_way = InfluenceNetwork.from_edges([(0, 1)])
    assert end(one_way, Deffuant(2), [0.5, -0.5], 200).tolist() == pytest.approx([0.5, 0.5])
    last = end(complete(2), Deffuant(2), [0.5, -0.5], 200, confidence={0: 2, 1: 0})
    assert last.tolist() == pytest.approx([-0.5, -0.5])


@pytest.mark.parametrize("epsilon", [0.1, 0.17, 0.24, 0.3])
def test_hegselmann_krause_agrees_above_its_threshold_near_a_fifth(epsilon):
    last = end(complete(100), HegselmannKrause(2 * epsilon), np.linspace(-1, 1, 100), 100)
    assert (count_clusters(last) == 1) == (epsilon > 0.2)


def test_hegselmann_krause_takes_the_weighted_mean_of_those_near():
    network = InfluenceNetwork.from_matrix([[2, 1, 5], [4, 0, 2], [0, 0, 0]])
    last = end(network, HegselmannKrause(0.5), [0, 0.3, 1], 1)
    np.testing.assert_allclose(last, [0.3 / 3, 3 * 0.3 / 7, 1])


def test_a_users_rule_runs_as_plain_python():
    def mellow(opinions, before, edges, rng, rate):
        opinions *= 1 - rate

    last = end(complete(2), OpinionRule(mellow, rate=[0.5, 0]), [1, 1], 2)
    assert last.tolist() == [0.25, 1]


def test_what_a_rule_cannot_use_is_refused():
    with pytest.raises(ValueError, match="agent 1 must be -1 or \\+1"):
        end(complete(2), QVoter(2), [1, 0], 1)
    with pytest.raises(ValueError, match="q of agent 0 must be whole"):
        end(complete(2), QVoter(2.5), [1, 1], 1)
    with pytest.raises(TypeError, match="unknown parameter 'noise_bound'"):
        end(complete(2), Voter(), [1, 1], 1, noise_bound=0.1)
    with pytest.raises(ValueError, match="no part in Voter"):
        InformationSource(OpinionModel(complete(2), Voter()), 1)


def test_friedkin_johnsen_agrees_with_ndlib():
    opinions = pytest.importorskip("ndlib.models.opinions", reason="NDlib is in the extra `peers`")
    from ndlib.models.ModelConfig import Configuration

    graph, config = nx.karate_club_graph(), Configuration()
    for node in graph:
        config.add_node_configuration("stubbornness", node, 0.3)
    peer = opinions.FJModel(graph)
    peer.set_initial_status(config)
    first = dict(peer.status)
    peer.iteration_bunch(6)
    model = OpinionModel.friedkin_johnsen(InfluenceNetwork.from_networkx(graph, None), first, 0.7)
    model.run(5)
    np.testing.assert_allclose(model.opinions, list(peer.status.values()), atol=1e-12)


def test_algorithmic_bias_picks_by_weight_over_a_power_of_the_gap():
    # She takes on the opinion of the first she meets, and from then on meets only him.
    weights = [[0, 3, 1], [0, 0, 0], [0, 0, 0]]
    ends = copies(weights, Deffuant(2, 1, algorithmic_bias=2.8), [0, 0.8, -0.4], 20)[:, 0]
    assert (ends > 0).mean() == pytest.approx(3 / (3 + 2**2.8), abs=0.025)


def test_a_rules_parameters_are_attributes_in_the_networks_order():
    model = OpinionModel(complete(3), Voter(zealot=[True, False, False]), rng=1)
    model.add(Individual, [2, 1], opinion=1)
    model.add(Individual, [0], opinion=-1)
    assert [model.agent(node).zealot for node in range(3)] == [1, 0, 0]
    model.agent(0).zealot, model.agent(2).zealot = False, True
    model.run(100)
    assert model.opinions.tolist() == [1, 1, 1]
    elsewhere = Individual(OpinionModel(complete(2)), 0)
    assert not hasattr(elsewhere, "zealot")
    elsewhere.zealot = "at heart"
    assert elsewhere.zealot == "at heart"


def test_in_deffuant_each_moves_at_her_own_convergence():
    last = end(complete(2), Deffuant(2, convergence=[0.5, 0]), [0.5, -0.5], 200)
    assert last.tolist() == pytest.approx([-0.5, -0.5])


def test_a_majority_does_not_sway_members_who_do_not_hear_the_gatherer():
    network = InfluenceNetwork.from_matrix([[0, 1, 1], [0, 0, 0], [0, 0, 0]])
    assert end(network, MajorityRule(3), [1, 1, -1], 20).tolist() == [1, 1, -1]
