import numpy as np
import pytest
from scipy import stats
from scipy.special import rel_entr

from swaynet.agents import Beta, Categorical, Gaussian, Likelihood, kl_divergence


@pytest.mark.parametrize(
    ("truth", "likelihood", "models"),
    [
        (stats.norm(1, 2), Gaussian([0, 3], [1, 4]), [stats.norm(0, 1), stats.norm(3, 4)]),
        (stats.laplace(1), Gaussian([0, 3]), [stats.norm(0), stats.norm(3)]),
        (stats.beta(2, 3), Beta(2, [1.5, 4]), [stats.beta(2, 1.5), stats.beta(2, 4)]),
        (stats.uniform(), Beta(2, [1.5, 4]), [stats.beta(2, 1.5), stats.beta(2, 4)]),
        (stats.norm(500), None, [stats.laplace(500.3), stats.t(3, 499)]),
        (stats.gamma(2), None, [stats.expon(), stats.lognorm(1)]),
    ],
)
def test_continuous_divergences_match_quadrature(truth, likelihood, models):
    ends = {"lb": truth.ppf(1e-13), "ub": truth.isf(1e-13), "limit": 200}
    expected = [truth.expect(lambda x, m=m: truth.logpdf(x) - m.logpdf(x), **ends) for m in models]
    found = kl_divergence(truth, likelihood or Likelihood.from_scipy(models))
    np.testing.assert_allclose(found, expected, atol=1e-7)


def test_discrete_divergences_match_closed_forms():
    counts = Likelihood.from_scipy([stats.poisson(2), stats.poisson(3)])
    np.testing.assert_allclose(kl_divergence(stats.poisson(3), counts), [3 * np.log(1.5) - 1, 0])
    table = np.array([[0.2, 0.8, 0], [0.5, 0.25, 0.25], [1, 0, 0]])
    expected = rel_entr([0.7, 0.3, 0], table).sum(axis=1)
    np.testing.assert_allclose(kl_divergence(stats.bernoulli(0.3), Categorical(table)), expected)


def test_multivariate_divergences_add_over_independent_coordinates():
    normals = [stats.multivariate_normal([1, 2], [1, 4]), stats.multivariate_normal([0, 0])]
    first = kl_divergence(stats.norm(), Gaussian([1, 2], [1, 2])).sum()
    found = kl_divergence(normals[1], Likelihood.from_scipy(normals))
    np.testing.assert_allclose(found, [first, 0])


def test_other_vectors_are_averaged_over_draws():
    simplex = [stats.dirichlet([2, 3]), stats.dirichlet([4, 2])]
    found = kl_divergence(simplex[0], Likelihood.from_scipy(simplex))
    np.testing.assert_allclose(
        found, kl_divergence(stats.beta(2, 3), Beta([2, 4], [3, 2])), atol=0.02
    )


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Gaussian([1]), "two hypotheses"),
        (lambda: Gaussian([0, 1], std=0), "std must be positive"),
        (lambda: Gaussian([0, np.nan]), "finite"),
        (lambda: Beta([1, 2], [1, 2, 3]), "differ in shape"),
        (lambda: Categorical([[0.5, 0.5], [0.5, 0.6]]), "row 1 of table"),
        (lambda: Likelihood.from_scipy([stats.norm(), stats.poisson(1)]), "all discrete or none"),
    ],
)
def test_bad_likelihoods_are_refused(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_listed_outcomes_move_with_their_location():
    truth = stats.rv_discrete(values=([0, 2], [0.4, 0.6]))(loc=1)
    table = np.array([[0.1, 0.2, 0.3, 0.4], [0.25, 0.25, 0.25, 0.25]])
    expected = rel_entr([0, 0.4, 0, 0.6], table).sum(axis=1)
    np.testing.assert_allclose(kl_divergence(truth, Categorical(table)), expected)
