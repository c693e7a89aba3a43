import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.special import betaln, digamma, log_softmax

from swaynet.inference import estimate_influence


def gaussian_divergences(means, truths):
    return (np.asarray(means, float).T - truths) ** 2 / 2


def beta_divergences(shapes, truths):
    mean_log = digamma(truths) - digamma(2 + truths)
    return betaln(2, shapes.T) - betaln(2, truths) + (truths - shapes.T) * mean_log


def limiting_beliefs(weights, divergences, step=10_000):
    values = log_softmax(-step * np.asarray(weights) @ divergences.T, axis=1)
    return xr.DataArray(values[None], {"step": [step]}, ("step", "agent", "hypothesis"))


@pytest.mark.parametrize(
    ("run", "divergence"),
    [("perturbed_gaussian", gaussian_divergences), ("beta", beta_divergences)],
)
def test_agrees_with_the_authors_estimate(shared, run, divergence):
    data = np.load(shared(f"reference/{run}.npz"))
    divergences = divergence(data["parameter"][:-1], data["truth_parameter"][:-1])
    log_shared = xr.DataArray(
        data["log_psi"][:, -data["sizes"][-1] :],
        {"step": data["steps"]},
        ("step", "agent", "hypothesis"),
    )
    estimate = estimate_influence(log_shared, divergences, method="paper")
    assert estimate.identifiable.all()
    np.testing.assert_allclose(estimate.weights, data["x_hat"], atol=0.01)


def test_limiting_beliefs_give_the_true_weights_under_their_labels():
    rng = np.random.default_rng(0)
    divergences, weights = rng.uniform(size=(4, 3)), rng.dirichlet(np.ones(3), 2)
    agents = pd.Index([("a", 1), "b"], tupleize_cols=False)
    log_shared = limiting_beliefs(weights, divergences)
    log_shared = log_shared.assign_coords(agent=agents, hypothesis=list("wxyz"))
    table = pd.DataFrame(divergences, list("wxyz"), ["tv", "radio", "web"])
    estimate = estimate_influence(log_shared.T, table[::-1], method="paper")
    np.testing.assert_allclose(estimate.weights, weights)
    assert list(estimate.weights.index) == [("a", 1), "b"]
    assert list(estimate.weights) == ["tv", "radio", "web"]


@pytest.mark.parametrize("n_components", [2, 3, 5])
def test_structured_gaussians_have_rank_two(n_components):
    means = np.arange(5.0)
    divergences = gaussian_divergences([means] * n_components, means[:n_components])
    weights = np.full((1, n_components), 1 / n_components)
    estimate = estimate_influence(
        limiting_beliefs(weights, divergences), divergences, method="paper"
    )
    assert estimate.rank == 2
    assert estimate.identifiable.item() == (n_components == 2)
    assert estimate.weights.isna().all(axis=None) == (n_components > 2)


@pytest.mark.parametrize(
    ("log_shared", "divergences", "message"),
    [
        (np.zeros((3, 2)), np.eye(2), "must have the axes"),
        (np.full((3, 1, 2), 0.5), np.eye(2), "logarithm of a probability; agent 0 has 0.5"),
        ([[[0, -np.inf]]], np.eye(2), "agent 0 has -inf for hypothesis 1 at step 0"),
        (np.zeros((0, 1, 2)), np.eye(2), "holds no step"),
        (np.zeros((3, 1, 2)), np.ones((3, 2)), "each of the 2 hypotheses"),
        (np.zeros((3, 1, 2)), [[0, np.inf], [1, 0]], "component 1 has inf for hypothesis 0"),
    ],
)
def test_bad_input_is_named(log_shared, divergences, message):
    with pytest.raises(ValueError, match=message):
        estimate_influence(log_shared, divergences)
