import numpy as np
import pytest

from swaynet.inference.opinions.simple_rules import choose_smoothing, moving_average


@pytest.mark.parametrize("smoothing", [0.01, 0.4, 1.0])
def test_the_moving_average_weighs_each_opinion_by_its_age(smoothing):
    opinions = np.random.default_rng(0).uniform(-1, 1, (2000, 3))
    opinions[::3, 0] = opinions[10:, 1] = opinions[:, 2] = np.nan
    expected = []
    for column in opinions.T[:2]:
        rows = np.flatnonzero(~np.isnan(column))
        expected.append(np.average(column[rows], weights=(1 - smoothing) ** (rows[-1] - rows)))
    np.testing.assert_allclose(moving_average(opinions, smoothing), [*expected, np.nan])


@pytest.mark.parametrize("ratio", [0.01, 0.25, 4])
def test_a_noisy_random_walk_gets_the_gain_of_its_kalman_filter(ratio):
    rng = np.random.default_rng(0)
    walks = np.sqrt(ratio) * rng.normal(size=(1000, 10)).cumsum(axis=0)
    gain = (np.sqrt(ratio**2 + 4 * ratio) - ratio) / 2
    assert choose_smoothing(walks + rng.normal(size=walks.shape)) == pytest.approx(gain, rel=0.1)
