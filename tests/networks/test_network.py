import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from swaynet.networks import InfluenceNetwork, averaging_weights, metropolis_weights, weak_graph

WEIGHTS = np.array([[0, 2.0, 0], [0.5, 0.25, 0], [0, 0, 0]])


@pytest.mark.parametrize(
    "form", [np.array, np.ndarray.tolist, sparse.csr_matrix, sparse.csc_array, sparse.lil_array]
)
def test_weights_are_kept_as_given(form):
    network = InfluenceNetwork.from_matrix(form(WEIGHTS))
    assert np.array_equal(network.weights.toarray(), WEIGHTS)
    assert (network.labels, network.n_edges) == ([0, 1, 2], 3)
    assert network.weights.indices.dtype == np.int32


def test_network_and_callers_matrix_cannot_change_each_other():
    given = sparse.csr_array(([1.0, 0.0, 2.0, 3.0], [1, 0, 0, 0], [0, 2, 4]))
    network = InfluenceNetwork.from_matrix(given)
    assert given.data.tolist() == [1, 0, 2, 3]
    given.data[:] = 9
    assert network.weights.data.tolist() == [1, 5]
    for copy in (network, pickle.loads(pickle.dumps(network))):
        with pytest.raises(ValueError, match="read-only"):
            copy.weights.data[0] = 7


@pytest.mark.parametrize(
    "labels",
    [[(0, 1), (1, 0), (2, 2)], [1, 2.5, "1"], ["a", True, frozenset("a")], [2**70, -1, 0]],
)
def test_labels_survive(labels):
    network = InfluenceNetwork.from_matrix(WEIGHTS, labels)
    again = InfluenceNetwork.from_networkx(network.to_networkx())
    assert repr(again.labels) == repr(labels)
    assert np.array_equal(again.weights.toarray(), WEIGHTS)
    assert network.positions(labels[::-1]).tolist() == [2, 1, 0]
    assert network.structure.sending == [labels[:2], labels[2:]]


def test_dataframe_columns_are_matched_by_label():
    table = pd.DataFrame(WEIGHTS, list("abc"), list("abc"))[list("cab")]
    assert np.array_equal(InfluenceNetwork.from_matrix(table).weights.toarray(), WEIGHTS)


def test_undirected_and_parallel_edges():
    graph = nx.MultiGraph([(0, 1), (0, 1, {"weight": 2}), (1, 1)])
    graph.add_node(2)
    weights = InfluenceNetwork.from_networkx(graph).weights.toarray()
    assert weights.tolist() == [[0, 3, 0], [3, 1, 0], [0, 0, 0]]


@pytest.mark.parametrize("total", [[0.5, 0.3, 1], {"c": 1, "b": 0.3, "a": 0.5}])
def test_normalized(total):
    weights = InfluenceNetwork.from_matrix(WEIGHTS, list("abc")).normalized(total).weights
    assert np.allclose(weights.toarray(), [[0, 0.5, 0], [0.2, 0.1, 0], [0, 0, 1]])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: InfluenceNetwork.from_matrix([[0, -1], [0, 0]], ["a", "b"]), "'b' -> 'a'"),
        (lambda: InfluenceNetwork.from_matrix([[0, 0], [np.nan, 0]]), "0 -> 1 weighs nan"),
        (lambda: InfluenceNetwork.from_edges([(0, 1, 2), (0, 1, -1)]), "0 -> 1 weighs -1"),
        (lambda: InfluenceNetwork.from_edges([(0, 1, "heavy")]), "0 -> 1 is not a number"),
        (lambda: InfluenceNetwork.from_matrix([[1, 2]]), "square"),
        (lambda: InfluenceNetwork.from_matrix(WEIGHTS, list("aba")), "'a' is repeated"),
        (lambda: InfluenceNetwork.from_matrix(WEIGHTS).positions([5]), "no node 5"),
        (lambda: InfluenceNetwork.from_matrix(WEIGHTS).normalized([1, -1, 1]), "node 1"),
        (lambda: weak_graph([3], [2], [0]), "hears nobody"),
        (lambda: weak_graph([300], [2], [0.5], density=0.001), "hardly ever connected"),
        (lambda: weak_graph([3, 3], [2], [0.5, 0.5, 0.5]), "one per sending group"),
        (lambda: weak_graph([10**6], [2], 0.5), "limit"),
    ],
)
def test_bad_input_names_its_cause(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_perron_vectors_of_the_two_weighting_rules():
    graph = nx.karate_club_graph()
    network = InfluenceNetwork.from_networkx(graph)
    sizes = np.array([degree + 1 for _, degree in graph.degree])
    assert np.allclose(averaging_weights(network).structure.perron, sizes / sizes.sum())
    assert np.allclose(metropolis_weights(network).structure.perron, 1 / 34)


@pytest.mark.parametrize("seed", range(10))
def test_weak_graph_has_the_groups_asked_for(seed):
    network = weak_graph([5, 1, 3], [4, 2], [0.3, 1e-9, 0], density=0.4, rng=seed)
    structure = network.structure
    assert structure.sending == [[0, 1, 2, 3, 4], [5], [6, 7, 8]]
    assert structure.receiving_components == [[9, 10, 11, 12], [13, 14]]
    assert ((structure.aggregate_weights > 0) == [True, True, False]).all(axis=None)
    assert np.allclose(network.weights.sum(axis=1), 1)
    again = weak_graph([5, 1, 3], [4, 2], [0.3, 1e-9, 0], density=0.4, rng=seed)
    assert (network.weights != again.weights).nnz == 0


def test_weak_graph_draws_links_at_the_given_rates():
    weights = weak_graph([150, 150], [200], [0.2, 0.6], rng=0).weights.toarray()
    blocks = weights[300:, :150], weights[300:, 150:300], weights[300:, 300:]
    assert [np.mean(block > 0) for block in blocks] == pytest.approx([0.2, 0.6, 0.7], abs=0.015)
    assert np.allclose(blocks[2].sum(axis=1), 0.5)
