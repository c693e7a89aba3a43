"""The filter against the joint normal law, written out."""

import numpy as np
import pytest
from scipy import stats

from swaynet.inference.peers.tracking import Forces, Readings, follow, look_back

STEPS = 4


def one_lane(lower, upper, steps=(0, 1, 1, 3), tilt=()):
    rng = np.random.default_rng(0)
    keep, hold, push, drift, bias = rng.uniform(0.1, 0.6, (5, STEPS, 1))
    start = np.array([[0.3], [0.1], [1.0], [0.6], [0.7]])
    rest = 0 * bias + 0.5, np.ones(STEPS), np.zeros(STEPS), 0.0, np.reshape(tilt, (-1, 1))
    forces = Forces(start, keep, hold, push, drift, bias, *rest)
    first, lane = np.searchsorted(steps, np.arange(STEPS + 1)), np.zeros(len(steps), np.intp)
    readings = Readings(first, lane, np.array(lower), np.array(upper), lane[:1], 1)
    fits, track = follow(readings, forces, record=True, shocks=np.zeros((STEPS, 2, 1)))

    loadings, means = [np.eye(2 + STEPS)[0]], [0.3]  # On the start, the anchor and the changes.
    for t in range(STEPS - 1):
        loadings.append(keep[t] * loadings[-1] + hold[t] * np.eye(6)[1] + np.eye(6)[2 + t])
        means.append(keep[t, 0] * means[-1] + hold[t, 0] * 0.1 + push[t, 0])
    terms = np.diag([1.0, 0.7, *drift[:, 0]])
    terms[0, 1] = terms[1, 0] = 0.6
    covariance = np.array(loadings) @ terms @ np.array(loadings).T
    seen = list(steps)
    law = stats.multivariate_normal(
        (means + bias[:, 0])[seen], covariance[np.ix_(seen, seen)] + 0.5 * np.eye(len(seen)), seed=0
    )
    return fits, look_back(track, forces), law, np.array(means), covariance


def test_exact_answers_have_the_normal_likelihood_and_smoothed_opinions():
    said = [0.5, -1.0, 0.2, 2.0]
    fits, seen, law, means, covariance = one_lane(said, said)
    assert fits.sum() == pytest.approx(law.logpdf(said))
    expected = means + covariance[:, [0, 1, 1, 3]] @ np.linalg.solve(law.cov, said - law.mean)
    np.testing.assert_allclose(seen.opinion[:, 0], expected)


def test_a_tilt_moves_the_latest_opinion_by_their_covariance():
    said, tilt, steps = [0.5, -1.0, 2.0], [0.4, -0.7, 1.5, 0.0], [0, 1, 3]
    _, seen, law, means, covariance = one_lane(said, said, steps, tilt)
    shift = covariance @ tilt
    surprise = np.linalg.solve(law.cov, said - law.mean - shift[steps])
    expected = means + shift + covariance[:, steps] @ surprise
    assert seen.opinion[-1, 0] == pytest.approx(expected[-1])


def test_categories_have_nearly_the_chance_of_their_box():
    lower, upper = [-np.inf, 0.0, 0.5, 1.0], [0.0, 1.0, 1.5, np.inf]
    fits, _, law, _, _ = one_lane(lower, upper)
    assert fits.sum() == pytest.approx(np.log(law.cdf(upper, lower_limit=lower)), abs=0.02)


@pytest.mark.parametrize("edge", [8.0, 60.0])
def test_an_answer_far_in_a_tail_keeps_its_digits(edge):
    fits, _, law, _, _ = one_lane([edge], [np.inf], steps=[0])
    expected = stats.norm.logsf(edge, law.mean[0], np.sqrt(law.cov[0, 0]))
    assert fits[0] == pytest.approx(expected, rel=1e-5)
