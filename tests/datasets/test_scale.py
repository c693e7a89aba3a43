import numpy as np
import pytest

from swaynet.datasets.scale import Scale


@pytest.mark.parametrize(("low", "high"), [(1, 7), (-10, 30)])
def test_a_scale_maps_both_ways(low, high):
    scale, ratings, opinions = Scale(low, high), np.linspace(low, high, 5), np.linspace(-1, 1, 5)
    np.testing.assert_allclose(scale.to_model(ratings), opinions)
    np.testing.assert_allclose(scale.from_model(opinions), ratings)
