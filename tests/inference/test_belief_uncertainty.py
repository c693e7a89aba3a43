import numpy as np
from scipy.stats import norm, t

from swaynet.inference.beliefs.regression import WANDERING, Regression
from swaynet.inference.beliefs.trend import TrendModel


def test_slopes_of_short_random_walks_are_covered_95_times_in_100():
    walks = np.random.default_rng(0).normal(0.3, 1, (2000, 7, 1)).cumsum(axis=1)
    mean, covariance = TrendModel(np.arange(7.0)).slopes(walks, np.full(len(walks), np.inf), 0.0)
    covered = abs(mean[:, 0] - 0.3) < norm.ppf(0.975) * np.sqrt(covariance[:, 0, 0])
    assert 0.92 < covered.mean() < 0.98


def test_network_weights_are_covered_when_few_moves_measure_the_noise():
    rng, weights, covered = np.random.default_rng(0), np.array([0.5, 0.3, 0.2]), []
    for before in rng.normal(size=(60, 34, 3, 4)):  # The fewest moves that allow 4 directions.
        noise = rng.normal(0, 0.1, (34, 25, 4))
        regression = Regression(before, before)
        for own in ((weights @ before)[:, None] + noise).swapaxes(0, 1):
            row = regression.fit(own, 0)
            margins = t.ppf(0.975, row.freedom) * row.errors[:3] / WANDERING
            covered.append(abs(row.coefficients[:3] - weights) < margins)
    assert 0.925 < np.mean(covered) < 0.98
