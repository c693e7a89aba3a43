import itertools
import pickle

import numpy as np
import pytest

from swaynet.networks import (
    InfluenceNetwork,
    analyze_network,
    averaging_weights,
    metropolis_weights,
    read_network,
    write_graphml,
)

FEUD = [("a", "b", 2), ("b", "c", -1), ("c", "a", -3)]


def has_camps(signs):
    sides = map(np.array, itertools.product([1, -1], repeat=len(signs)))
    return any((signs * np.outer(side, side) >= 0).all() for side in sides)


@pytest.mark.parametrize("seed", range(60))
def test_camps_and_limits_match_search_and_matrix_powers(seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(2, 8)
    weights = rng.uniform(0.5, 1, (n, n)) * (rng.random((n, n)) < 0.3)
    weights *= rng.choice([1, -1], (n, n))
    network = InfluenceNetwork.from_matrix(weights, signed=True)
    balance, step = network.balance, network.normalized().weights.toarray()
    np.testing.assert_allclose(abs(step).sum(axis=1), 1)
    assert balance.is_balanced == has_camps(weights)
    late = np.linalg.matrix_power(step, 2**14)
    for k, members in enumerate(balance.structure.sending):
        own = np.ix_(members, members)
        assert balance.balanced[k] == has_camps(weights[own])
        assert balance.settles[k] == np.allclose(late[own], (late @ step)[own])
        if balance.balanced[k]:
            side = np.isin(members, balance.camps[k][0]) * 2 - 1
            assert side[0] == 1 and (weights[own] * np.outer(side, side) >= 0).all()
            assert sorted(balance.camps[k][0] + balance.camps[k][1]) == members
    opinions = rng.normal(size=(n, 2))
    path = itertools.accumulate(range(839), lambda x, _: step @ x, initial=late @ opinions)
    np.testing.assert_allclose(balance.limit(opinions), np.mean(list(path), axis=0), atol=1e-9)


def test_signs_must_be_asked_for_and_are_kept(tmp_path):
    with pytest.raises(ValueError, match="signed=True"):
        InfluenceNetwork.from_edges(FEUD)
    network = InfluenceNetwork.from_edges(FEUD, signed=True)
    write_graphml(network, tmp_path / "feud.graphml")
    for other in (
        pickle.loads(pickle.dumps(network)),
        InfluenceNetwork.from_networkx(network.to_networkx(), signed=True),
        read_network(tmp_path / "feud.graphml", signed=True),
        network.reversed(),
        averaging_weights(network),
        metropolis_weights(network),
    ):
        assert other.balance.camps == [(["a", "b"], ["c"])]
    np.testing.assert_allclose(abs(metropolis_weights(network).weights).sum(axis=1), 1)


def test_shares_refuse_signed_weights():
    network = InfluenceNetwork.from_edges(FEUD, signed=True)
    with pytest.raises(ValueError, match=r"analyze_network has no meaning.*'c' -> 'a' weighs -3"):
        analyze_network(network)
    with pytest.raises(ValueError, match=r"network\.structure"):
        _ = network.structure
    assert network.unsigned().structure.sending == [["a", "b", "c"]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a b 2\nb c -1\n", [2, -1]),
        ("source,target,sign\na,b,1\nb,c,-1\n", [1, -1]),
        ("source,target,Sign,weight\na,b,+,2\nb,c,-,3\n", [2, -3]),
        ("source,target,rating,time\na,b,4,1289241911\nb,c,-10,1289241941\n", [4, -10]),
        ("a,b,positive\nb,c,negative\n", [1, -1]),
    ],
)
def test_signed_files(tmp_path, text, expected):
    (path := tmp_path / "ties.csv").write_text(text)
    assert read_network(path, signed=True).weights.data.tolist() == expected
    assert read_network(path, signed=True, weight=False).weights.data.tolist() == [1, -1]
