import networkx as nx
import numpy as np
import pytest
from scipy import sparse

from swaynet.networks import (
    ConvergenceError,
    InfluenceNetwork,
    LeakySystem,
    analyze_network,
    control,
    solve_fixed_point,
)
from swaynet.networks.structure.elimination import dense_inverse
from swaynet.networks.structure.multigrid import Multigrid


def from_arrays(listeners, speakers, weights, n):
    return InfluenceNetwork(sparse.coo_array((weights, (listeners, speakers)), shape=(n, n)))


def random_network(n, degree, seed):
    return InfluenceNetwork(sparse.random_array((n, n), density=degree / n, rng=seed))


@pytest.mark.parametrize("name", ["majority", "beta", "perturbed_gaussian"])
def test_aggregate_weights_of_the_authors_runs(shared, name):
    run = np.load(shared(f"reference/{name}.npz"))
    structure = InfluenceNetwork.from_matrix(run["A"].T).structure
    assert list(map(len, structure.sending)) == run["sizes"][:-1].tolist()
    assert np.allclose(structure.aggregate_weights, run["x_true"], rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    ("n", "degree"), [(n, d) for n in (5, 12, 40) for d in (1, 2)] + [(700, 3)]
)
def test_structure_agrees_with_matrix_powers(n, degree):
    network = random_network(n, degree, seed=n)
    structure, weights = network.structure, network.normalized().weights.toarray()
    closed = list(nx.attracting_components(network.to_networkx().reverse()))
    assert structure.sending == sorted(map(sorted, closed))
    limit = np.linalg.matrix_power((weights + np.eye(n)) / 2, 2**18)
    senders, receivers = structure.perron.index, structure.receiving
    membership = structure.component[:, None] == np.arange(structure.n_sending)
    assert np.allclose(structure.perron, limit[senders, senders])
    assert np.allclose(structure.limiting_weights, limit[np.ix_(receivers, senders)])
    assert np.allclose(structure.aggregate_weights, (limit @ membership)[receivers])
    assert np.allclose(structure.reach, (limit @ membership).sum(axis=0))
    assert np.allclose(structure.spread(np.eye(structure.n_sending)), limit @ membership)
    inner = np.eye(len(receivers)) - weights[np.ix_(receivers, receivers)]
    assert np.allclose(inner @ structure.mixing_weights.values, weights[np.ix_(receivers, senders)])


def test_periodic_and_isolated_components():
    edges = [(0, 1), (1, 2), (2, 0), (3, 4), (4, 3), (4, 4), (0, 6)]
    structure = InfluenceNetwork.from_edges(edges, range(7)).structure
    assert structure.period.tolist() == [3, 1, 1]
    assert np.allclose(structure.perron, [1 / 3, 1 / 3, 1 / 3, 1 / 3, 2 / 3, 1])
    assert structure.aggregate_weights.loc[6].tolist() == [1, 0, 0]


def test_long_chain_is_the_gamblers_ruin():
    n = 50_000
    inner = np.arange(1, n - 1)
    chain = from_arrays(np.tile(inner, 2), np.r_[inner - 1, inner + 1], np.ones(2 * n - 4), n)
    assert np.allclose(chain.structure.aggregate_weights[1], inner / (n - 1), rtol=1e-10, atol=0)


def test_drifting_chain_has_a_geometric_perron_vector():
    up = np.arange(2999)
    chain = from_arrays(np.r_[up, up + 1], np.r_[up + 1, up], np.repeat([2.0, 1.0], 2999), 3000)
    perron = chain.structure.perron.to_numpy()
    assert np.allclose(perron[-30:-1] / perron[-31:-2], 2)


def ring(n, rng):
    return np.arange(n), np.roll(np.arange(n), 1)


def lattice(n, rng):
    grid = np.arange(n).reshape(100, -1)
    return np.r_[grid[1:].flat, grid[:, 1:].flat], np.r_[grid[:-1].flat, grid[:, :-1].flat]


def expander(n, rng):
    return np.tile(np.arange(n), 5), np.r_[np.roll(np.arange(n), 1), rng.integers(n, size=4 * n)]


@pytest.mark.parametrize("shape", [ring, lattice, expander])
@pytest.mark.parametrize("bridge", [1, 1e-7, 1e-40])
@pytest.mark.parametrize("n", [200, 6000])
def test_perron_vector_of_symmetric_weights_is_their_row_sums(shape, bridge, n):
    rng = np.random.default_rng(0)
    u, v = shape(n, rng)
    u, v = np.r_[u, u + n, 0], np.r_[v, v + n, n]
    weights = np.append(rng.uniform(0.5, 2, len(u) - 1), bridge)
    network = from_arrays(np.r_[u, v], np.r_[v, u], np.tile(weights, 2), 2 * n)
    totals = network.weights.sum(axis=1)
    for same in (network, network.normalized(rng.uniform(0.5, 1, 2 * n))):
        assert np.allclose(same.structure.perron, totals / totals.sum(), rtol=1e-8, atol=0)


@pytest.mark.parametrize("shape", [ring, expander])
@pytest.mark.parametrize("faint", [1e-6, 1e-12, 1e-200])
@pytest.mark.parametrize("n", [50, 10_000])
def test_faint_senders_still_control_a_closed_crowd(shape, faint, n):
    u, v = shape(n, np.random.default_rng(0))
    weights = np.r_[np.ones(len(u)), faint, 3 * faint]
    structure = from_arrays(np.r_[u, 7, 7], np.r_[v, n, n + 1], weights, n + 2).structure
    assert np.allclose(structure.aggregate_weights, [0.25, 0.75], rtol=1e-9, atol=0)
    assert np.allclose(structure.reach, [1 + n / 4, 1 + 3 * n / 4], rtol=1e-9, atol=0)


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize(("size", "spread", "mutual"), [(50, 0, 0), (50, 2, 1), (1500, 3, 1)])
def test_multigrid_agrees_with_a_dense_solve(size, spread, mutual, transpose):
    rng, n = np.random.default_rng(size), 1500
    u, v = np.tile(np.arange(n), 6), rng.integers(n, size=6 * n)
    v = np.where(rng.random(6 * n) < 0.01, v, u // size * size + v % size)
    links = from_arrays(u, v, rng.lognormal(0, spread, 6 * n), n).weights
    system = LeakySystem(links + mutual * links.T, 0.1 * (np.arange(n) % 50 == 0))
    constant = rng.random((n, 3)) * [1, 1e-20, 0]
    inverse = dense_inverse(system.links.toarray(), system.leak)
    expected = (inverse.T if transpose else inverse) @ constant
    found = Multigrid(system.links, system.leak, transpose, patience=10)(constant)
    assert (np.abs(found - expected) <= 1e-9 * expected.max(axis=0)).all()


def test_tables_past_the_limit_are_refused():
    n = 20_000
    structure = from_arrays(np.arange(n), np.arange(n) + n, np.ones(n), 2 * n).structure
    with pytest.raises(ValueError, match="structure.spread"):
        _ = structure.aggregate_weights
    assert np.allclose(structure.spread(np.arange(n)), np.tile(np.arange(n), 2))


@pytest.mark.parametrize("n", [10, 900])
@pytest.mark.parametrize("signed", [False, True])
def test_fixed_point_agrees_with_a_dense_solve(n, signed):
    rng = np.random.default_rng(n)
    matrix = random_network(n, 5, seed=1).normalized(0.99).weights.T.toarray()
    matrix *= rng.choice([1, -1 if signed else 1], matrix.shape)
    constant = rng.normal(size=(n, 5)) * [1, 1e-30, 1e30, 0, 1]
    expected = np.linalg.solve(np.eye(n) - matrix, constant)
    error = np.abs(solve_fixed_point(sparse.csr_array(matrix), constant) - expected)
    assert (error <= 1e-10 * np.abs(expected).max(axis=0)).all()


def test_fixed_point_that_settles_by_cancellation():
    assert np.allclose(solve_fixed_point([[1, 1], [-0.5, -0.5]], [1, 0]), [3, -1])


@pytest.mark.parametrize("n", [4, 600])
def test_amplifying_system_is_refused(n):
    with pytest.raises(ConvergenceError, match="amplifies"):
        solve_fixed_point(random_network(n, 3, seed=0).normalized(1.1).weights, np.ones(n))


@pytest.mark.parametrize("work", [0, control.EXACT_WORK])
def test_analysis_agrees_with_the_full_table(monkeypatch, work):
    monkeypatch.setattr(control, "EXACT_WORK", work)
    network = random_network(1500, 2, seed=0)
    analysis, table = analyze_network(network), network.structure.aggregate_weights
    agents, largest = analysis.agents.loc[table.index], table.max(axis=1)
    assert analysis.exact == bool(work)
    assert (agents["share"] - 1e-9 <= largest).all()
    assert (largest <= agents["share_at_most"] + 1e-9).all()
    controlled = agents["role"] == "controlled"
    assert (agents["component"] == table.idxmax(axis=1))[controlled].all()
    assert (largest[controlled] > 0.5).all()
    assert (largest[agents["role"] == "contested"] <= 0.5 + 1e-9).all()
    assert (agents["role"] == "undetermined").mean() <= (0 if work else 0.1)
    assert analysis.agents["influence"].sum() == pytest.approx(1)
    assert len(str(analysis).splitlines()) < 85


def test_labels_stay_text_in_a_notebook():
    analysis = analyze_network(InfluenceNetwork.from_edges([("<script>", ("b", 1))]))
    assert "<script>" not in analysis._repr_html_()
    assert analysis.to_dict()["by_agent"]["agent"] == ["<script>", ("b", 1)]
