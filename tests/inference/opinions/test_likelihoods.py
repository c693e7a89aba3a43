"""The two filters against plain linear algebra."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.stats import multivariate_normal

from swaynet.equations import regime_system
from swaynet.inference.opinions.panel import build_panel
from swaynet.inference.state_space.curvature import Curvature
from swaynet.inference.state_space.joint_filter import expand_jointly
from swaynet.inference.state_space.local_filter import expand_locally
from swaynet.inference.state_space.unknowns import Unknowns

SOURCE = np.repeat([-1.0, 1.0], [30, 8])


def point(group):
    n = len(group.weights)
    unknowns = Unknowns(
        *np.nonzero(group.weights), np.ones((n, 1), bool), np.full(n, 0.1), np.zeros(n), 0
    )
    anchor = group.subconscious_bias * (0.9 - group.weights.sum(axis=1))
    noise = np.linspace(0.002, 0.005, 2 * n).reshape(2, n)
    traits = np.vstack([group.confirmation, group.novelty, anchor, noise])
    return unknowns, unknowns.pack(group.weights[group.weights > 0], traits)


def distribution(unknowns, vector, seen):
    """Return the mean and covariance of all observations at once."""
    system, n = unknowns.system(vector), unknowns.n_agents
    means, loadings = [np.zeros(n)], [np.eye(n, n * len(seen)) / 3**0.5]
    for t, h in enumerate(SOURCE, 1):
        weights = unknowns.weights(vector).toarray()
        matrix, intercept = regime_system(weights, *system.traits.T[2:], h, 0.1)
        means.append(matrix @ means[-1] + intercept)
        shocks = np.eye(n, n * len(seen), n * t) * system.noise[:, :1] ** 0.5
        loadings.append(matrix @ loadings[-1] + shocks)
    loading, kept = np.vstack(loadings), seen.ravel()
    covariance = loading @ loading.T + np.diag(np.tile(system.noise[:, 1], len(seen)))
    return np.concatenate(means)[kept], covariance[np.ix_(kept, kept)]


@pytest.fixture
def case(draw_group):
    group = draw_group(3, seed=1, heard=1)
    opinions = group.simulate(SOURCE)
    opinions.iloc[[24, 25, 33], 1] = opinions.iloc[35] = np.nan
    return build_panel(opinions, SOURCE), *point(group)


def test_joint_loss_is_the_normal_density_of_all_observations(case):
    panel, unknowns, vector = case
    seen = ~np.isnan(panel.opinions)
    density = multivariate_normal(*distribution(unknowns, vector, seen)).logpdf(
        panel.opinions[seen]
    )
    assert_allclose(expand_jointly(*case, False).loss, -density, rtol=1e-8)


def test_local_and_joint_agree_when_nobody_listens_to_others(draw_group):
    group = draw_group(3, seed=2, heard=0)
    case = build_panel(group.simulate(SOURCE), SOURCE), *point(group)
    local, joint = expand_locally(*case, True), expand_jointly(*case, True)
    assert_allclose(local.loss, joint.loss)
    assert_allclose(local.gradient, joint.gradient, rtol=1e-6)
    assert_allclose(local.information @ case[2], joint.information @ case[2], rtol=1e-6)


@pytest.mark.parametrize("expand", [expand_locally, expand_jointly])
def test_gradients_match_finite_differences(case, expand):
    panel, unknowns, vector = case

    def slope(step):
        up, down = (expand(panel, unknowns, vector + sign * step, False).loss for sign in (1, -1))
        return (up - down) / (2 * step.sum())

    expected = [slope(step) for step in np.diag(1e-5 * vector)]
    assert_allclose(expand(*case, False).gradient, expected, rtol=1e-4)


def test_information_is_the_variance_of_the_gradient(case):
    panel, unknowns, vector = case
    seen, rng = ~np.isnan(panel.opinions), np.random.default_rng(0)
    gradients, information = [], 0
    for draw in rng.multivariate_normal(*distribution(unknowns, vector, seen), 1000):
        panel.opinions[seen] = draw
        found = expand_jointly(panel, unknowns, vector, True)
        gradients.append(found.gradient)
        information += found.information.entries.reshape(unknowns.size, -1) / 1000
    assert_allclose(np.var(gradients, axis=0), np.diag(information), rtol=0.25)


def test_curvature_agrees_with_a_dense_matrix():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(30, 9))
    rows[:10, 2:7] = rows[10:20, [0, 1, 5, 6]] = rows[20:, :5] = 0
    weights, vector = rng.uniform(1, 2, 30), rng.normal(size=7)
    empty = Curvature(np.array([2, 3, 2]), np.zeros(17), np.zeros((7, 0)))
    curvature = empty.plus(sparse.csr_array(rows), weights)
    inverse = np.linalg.inv(rows.T * weights @ rows)
    assert_allclose(curvature.solve(vector), inverse[:7, :7] @ vector)
    assert_allclose(curvature @ curvature.solve(vector), vector)
    assert_allclose(curvature.covariances(sparse.csr_array(rows)), np.diag(rows @ inverse @ rows.T))
    assert_allclose(curvature.bent(vector, 9 * vector) @ vector, 9 * vector)
