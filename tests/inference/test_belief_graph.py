import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.special import log_softmax

from swaynet.inference import estimate_network
from swaynet.networks import InfluenceNetwork, weak_graph


def simulate(weights, means, n_steps, rng, signals=None, prior_spread=1):
    """Return the log shared beliefs of Gaussian learners with random priors."""
    n = len(weights)
    means = np.broadcast_to(means, (n, np.shape(means)[-1]))
    signals = rng.normal(rng.normal(size=n), 1, (n_steps, n)) if signals is None else signals
    belief = rng.normal(0, prior_spread, means.shape)
    shared = [belief]
    for signal in signals:
        shared.append(belief - (signal[:, None] - means) ** 2 / 2)
        belief = weights @ shared[-1]
    return xr.DataArray(
        log_softmax(shared, axis=2), {"step": range(n_steps + 1)}, ("step", "agent", "hypothesis")
    )


def graph(rng):
    return weak_graph([4, 3], [5], [0.4, 0.4], rng=rng)


def test_weights_converge_and_intervals_and_discoveries_are_calibrated():
    errors, covered, false = {300: [], 3000: []}, [], []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        truth = graph(rng).weights.toarray()
        # Unequal priors would fade without noise, and give many weights away exactly.
        log_shared = simulate(truth, [-1, 0, 1], 3000, rng, prior_spread=0)
        for n_steps, found in errors.items():
            estimate = estimate_network(log_shared[: n_steps + 1])
            found.append((estimate.weights.to_numpy() - truth) ** 2)
            covered.extend(
                ((estimate.lower <= truth) & (truth <= estimate.upper)).values[truth > 0]
            )
            false.extend(truth[estimate.network.weights.nonzero()] == 0)
            np.testing.assert_allclose(estimate.weights.sum(axis=1), 1)
    assert np.mean(errors[3000]) < min(np.mean(errors[300]) / 6, 0.015**2)
    assert 0.92 < np.mean(covered) < 0.98
    assert np.mean(false) < 0.05


def test_diverse_likelihoods_give_the_exact_graph_under_its_labels():
    rng = np.random.default_rng(0)
    truth = graph(rng).weights.toarray()
    labels = pd.Index([(k, "a") if k % 2 else f"n{k}" for k in range(12)], tupleize_cols=False)
    log_shared = simulate(truth, rng.normal(size=(12, 3)), 60, rng).assign_coords(agent=labels)
    estimate = estimate_network(log_shared)
    np.testing.assert_allclose(estimate.weights, truth, atol=1e-6)
    assert estimate.network.structure.sending == [list(labels[:4]), list(labels[4:7])]
    assert estimate.network.n_edges == np.count_nonzero(truth)
    assert f"{estimate.network.n_edges} supported edges" in repr(estimate)


def test_known_edges_gaps_and_another_order_of_agents():
    rng = np.random.default_rng(1)
    network = graph(rng)
    truth = network.weights.toarray()
    log_shared = simulate(truth, rng.normal(size=(12, 3)), 150, rng).assign_coords(agent=range(12))
    log_shared[20:30, 3] = np.nan
    patchy = log_shared.drop_sel(step=[50, 51, 90])[:, ::-1]
    estimate = estimate_network(patchy, network=network)
    np.testing.assert_allclose(estimate.weights.to_numpy()[::-1, ::-1], truth, atol=1e-6)
    assert len(estimate.candidates) == network.n_edges
    with pytest.raises(ValueError, match="agent 0 may be heard, but her beliefs were not recorded"):
        estimate_network(log_shared[:, 1:], network=network)


def test_speakers_who_always_agree_cannot_be_told_apart():
    rng = np.random.default_rng(2)
    truth = np.array([[0.5, 0.5, 0], [0.5, 0.5, 0], [0.4, 0, 0.6]])
    log_shared = simulate(truth, [0, 1], 2000, rng, rng.normal(size=(2000, 2))[:, [0, 0, 1]])
    estimate = estimate_network(log_shared[2:])
    assert estimate.undetermined.loc[2].tolist() == [True, True, False]
    assert estimate.weights.loc[2, 2] == pytest.approx(0.6, abs=0.05)


def test_someone_who_hears_nobody_listens_to_herself():
    log_shared = simulate(np.eye(2), [0, 1], 30, np.random.default_rng(0))
    estimate = estimate_network(log_shared, network=InfluenceNetwork.from_matrix(np.zeros((2, 2))))
    np.testing.assert_allclose(estimate.network.weights.toarray(), np.eye(2))


def test_records_that_cannot_serve_are_refused():
    log_shared = simulate(np.eye(3), [0, 1], 100, np.random.default_rng(0))
    with pytest.raises(ValueError, match="16 pairs of consecutive steps .* got 0"):
        estimate_network(log_shared[::2])
    with pytest.raises(ValueError, match="the limit is 500"):
        estimate_network(np.full((2, 501, 2), np.log(0.5)))
