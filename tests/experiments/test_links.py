from itertools import combinations

import numpy as np
import pytest
from scipy import sparse
from scipy.stats import norm

from swaynet.agents import Gaussian, Learner
from swaynet.experiments import links_to_free, links_to_win
from swaynet.experiments.interventions import link_search
from swaynet.models import SocialLearningModel
from swaynet.networks import InfluenceNetwork, read_network, weak_graph


def small_weights(seed):
    """Senders 0 and 1 form one component and 2 another; 3 to 6 receive."""
    rng = np.random.default_rng(seed)
    weights = rng.choice([0, 0, 1, 1, 2.5], (7, 7))
    weights[:3] = 0
    weights[[0, 1, 3, 4, 5, 6], [1, 0, seed % 3, 3, 4, 5]] = 1
    return weights


def shares(weights):
    """The long-run weight of agents 0 and 1 in everyone, by plain repeated averaging."""
    lazy = weights + np.eye(len(weights))
    return np.linalg.matrix_power(lazy / lazy.sum(axis=1)[:, None], 2**14)[:, :2].sum(axis=1)


def fewest(weights, edits, is_done):
    for size in range(len(edits) + 1):
        for chosen in combinations(edits, size):
            edited = weights.copy()
            for listener, speaker, weight in chosen:
                edited[listener, speaker] = weight
            if is_done(shares(edited)):
                return size
    return None


@pytest.mark.parametrize("seed", range(12))
def test_winning_agrees_with_brute_force(seed):
    weights = small_weights(seed)
    edits = [(j, i, 1.5) for j in range(3, 7) for i in (0, 1) if not weights[j, i]]
    least = fewest(weights, edits, lambda x: x[5:].min() > 0.8 + 1e-9)
    if least is None:
        with pytest.raises(ValueError, match="cannot be won"):
            links_to_win(InfluenceNetwork(weights), 0, [5, 6], share=0.8, weight=1.5)
        return
    plan = links_to_win(InfluenceNetwork(weights), 0, [5, 6], share=0.8, weight=1.5)
    assert (len(plan.links), plan.exact) == (least, True)
    assert set(plan.links[["listener", "speaker", "weight"]].itertuples(index=False)) <= set(edits)
    assert np.allclose(plan.after, shares(plan.network.weights.toarray())[5:])
    assert (plan.simulate(500) > 0.8).all()


@pytest.mark.parametrize("seed", range(12))
def test_freeing_agrees_with_brute_force(seed):
    weights = small_weights(seed)
    edits = [(j, i, 0) for j, i in np.argwhere(weights) if j >= 3 and i != j]
    plan = links_to_free(InfluenceNetwork(weights), 0, [5, 6])
    least = fewest(weights, edits, lambda x: x[5:].max() <= 0.5 + 1e-9)
    assert (len(plan.links), plan.exact) == (least, True)
    assert plan.network.n_edges == np.count_nonzero(weights) - least
    assert np.allclose(plan.simulate(2000), plan.after)
    assert plan.after.max() <= 0.5 + 1e-9


def test_the_only_sender_is_cut_off_at_the_bottleneck():
    edges = [("tv", "a"), ("tv", "b"), ("a", "hub"), ("b", "hub"), ("hub", "gate")]
    edges += [("gate", (k, "fan")) for k in range(3)]
    plan = links_to_free(InfluenceNetwork.from_edges(edges), 0, [(k, "fan") for k in range(3)])
    assert plan.links.values.tolist() == [["hub", "gate", 1]]
    assert plan.after.tolist() == [0, 0, 0]


def test_plans_change_what_learners_come_to_believe():
    network = weak_graph([8, 16], [3], [0.4, 0.2], rng=3)
    receivers = network.structure.receiving

    def outcome(network):
        model = SocialLearningModel(network, rng=0)
        truth = norm([-1] * 8 + [1] * 16 + [0] * 3)
        model.add(Learner, network.labels, likelihood=Gaussian([-1, 0, 1]), truth=truth)
        model.run(200_000)
        return model, set(model.beliefs.idxmax(axis=1)[receivers])

    model, settled = outcome(network)
    assert 2 not in settled
    win = links_to_win(model, 1, receivers)
    model, settled = outcome(win.network)
    assert settled == {2}
    assert (win.after > 0.75).all()
    assert 2 not in outcome(links_to_free(model, 1, receivers).network)[1]


def test_shortlists_do_as_well_as_weighing_every_link(monkeypatch):
    weights = sparse.random_array((300, 300), density=0.02, rng=0).toarray()
    weights[:3] = 0
    network = InfluenceNetwork(weights)
    crowd = network.structure.receiving[:40]
    strongest, *_, weakest = network.structure.reach[:3].sort_values(ascending=False).index
    sizes = []
    for threshold in (500, 50):
        monkeypatch.setattr(link_search, "ALL_LISTENERS", threshold)
        win = links_to_win(network, weakest, crowd, share=0.7)
        free = links_to_free(network, strongest, crowd, share=0.2)
        assert win.after.min() > 0.7
        assert free.after.max() <= 0.2
        sizes.append(np.array([len(win.links), len(free.links)]))
    assert (sizes[1] <= 1.2 * sizes[0] + 1).all()


def test_congress_is_won_with_fewer_links_than_by_degree_or_chance(shared):
    network = read_network(shared("data/congress.edgelist"))
    structure, weights = network.structure, network.weights.toarray()
    targets, (speaker,) = structure.receiving[:50], network.positions(structure.sending[1])
    plan = links_to_win(network, 1, targets)
    assert not plan.exact
    assert (plan.simulate() > 0.5).all()
    open_ = np.flatnonzero((structure.component < 0) & (weights[:, speaker] == 0))
    by_degree = open_[np.argsort(-(weights[:, open_] > 0).sum(axis=0))]
    for order in (by_degree, np.random.default_rng(0).permutation(open_)):
        rival, rows = weights.copy(), order[: len(plan.links)]
        rival[rows, speaker] = weights[rows].sum(axis=1) / (weights[rows] > 0).sum(axis=1)
        shares = InfluenceNetwork(rival, network.labels).structure.aggregate_weights
        assert shares.loc[targets, 1].min() < 0.5


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((2, [5]), {}, "from 0 to 1"),
        ((0, [2]), {}, "agent 2 is a sender"),
        ((0, ["x"]), {}, "no node 'x'"),
        ((0, [5]), {"share": 1}, "share"),
        ((0, [5]), {"weight": -1}, "weight"),
        ((1, [5, 6]), {"weight": 9, "share": 0.85, "max_links": 1}, "no set of up to 1 "),
    ],
)
def test_bad_requests(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        links_to_win(InfluenceNetwork(small_weights(0)), *arguments, **options)
