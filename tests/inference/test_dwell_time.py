import math

import numpy as np
import pytest

from swaynet.inference.evaluation.dwell_time import DwellTimeBound


def holds(b, n, k, p):
    """Conditions (44) and (45), as they are printed."""
    delta = 1 - b.confidence
    size = (p - k) * (p - k - 1) * n / 2
    size_bar = sum((p - k - i) * (p - 1 - i) * n for i in range(1, p - k))
    f = 2 * size / n * b.observation_std**2 + b.s_lower * size_bar / n * b.process_std**2
    j, shrink = b.s_upper / f, 1 - 2 * b.epsilon
    left = min(shrink**2 * n * b.rho**2 / (size * j**2 * b.covariance_norm), shrink * b.rho / j)
    first = left >= b.gamma**2 / 2 * math.log(4 * (2 / b.epsilon + 1) ** n / delta)
    factor = 32 * b.universal * b.kappa**2 * b.rho_2 / (b.accuracy**2 * (b.rho_1 - b.rho))
    cover = 2 * (2 + b.epsilon_bar) ** n / (delta * b.epsilon_bar**n)
    return first and f >= factor * math.log(cover * (2 * b.rho_1 / (b.rho_1 - b.rho)) ** (n / 2))


def test_the_senate_constants_allow_eleven_states_at_most():
    bound = DwellTimeBound(1.39, 0.9)
    assert bound.excitation(28) == pytest.approx(1322.1)
    assert math.floor(bound.size_limits(28)[1]) == 11


@pytest.mark.parametrize("seed", range(10))
def test_answers_are_the_edge_of_the_printed_conditions(seed):
    rng = np.random.default_rng(seed)
    bound = DwellTimeBound(
        rng.uniform(0.2, 2),
        rng.uniform(0.5, 0.99),
        observation_std=rng.uniform(0.1, 1),
        process_std=rng.uniform(0.1, 1),
        epsilon_bar=rng.uniform(0.1, 1),
        covariance_norm=10 ** rng.uniform(-2, 2),
    )
    n, start = rng.integers(1, 30, 2).tolist()
    dwell = bound.dwell_time(n, start)
    assert holds(bound, n, start, start + dwell - 1)
    assert not holds(bound, n, start, start + dwell - 2)
    largest = bound.largest_network(dwell, start)
    assert holds(bound, largest, start, start + dwell - 1)
    assert not holds(bound, largest + 1, start, start + dwell - 1)


def test_default_covariance_norm_is_that_of_the_stacked_noise():
    k, p = 1, 12
    draws = [t for g in range(k, p - 1) for j in range(g + 1, p) for t in range(1, j)]
    norm = np.linalg.norm(np.equal.outer(draws, draws).astype(float), 2)
    given = DwellTimeBound(1, covariance_norm=norm)
    assert DwellTimeBound(1).size_limits(12) == pytest.approx(given.size_limits(12))


@pytest.mark.parametrize(
    "bad", [{"confidence": 90}, {"rho": 0.2}, {"epsilon": 0.5}, {"kappa": 0}, {"epsilon_bar": 2}]
)
def test_constants_out_of_range_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        DwellTimeBound(1, **bad)


def test_counts_are_checked():
    with pytest.raises(ValueError, match="dwell_time must be a whole number, at least 3"):
        DwellTimeBound(1).largest_network(2)
    with pytest.raises(ValueError, match="n_agents"):
        DwellTimeBound(1).dwell_time(2.5)
