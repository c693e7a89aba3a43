"""Corollary 1 of the noisy-opinions paper: how long a source must hold an extreme opinion."""

import math
from bisect import bisect_left
from dataclasses import KW_ONLY, dataclass
from numbers import Integral

SHORTEST = 3  # Steps that give one pair of moves to compare.
LONGEST = 10**15


@dataclass(frozen=True)
class DwellTimeBound:
    """Conditions (44) and (45), which tie dwell time to network size.

    They are meant to ensure that the least-squares matrix of one regime lies within ``accuracy``
    of the truth, in the spectral norm. Under observation noise that estimate does not converge,
    so the promise fails: use `plan_observations` to design a study. The defaults are the
    constants of the paper's Senate study, but for the two that it leaves out.

    Parameters
    ----------
    accuracy, confidence : float
        The paper's phi, and one less its delta.
    observation_std, process_std : float
        The standard deviations of the two noises.
    gamma, kappa, rho_1, rho_2 : float
        The constants of Assumption 1.
    universal : float
        The universal constant of Proposition 1.
    s_lower, s_upper : float
        The bounds (40) and (41) on matrix norms.
    epsilon, rho : float
        Free choices in Theorem 1, within (0, 1/2) and (0, ``rho_1``).
    epsilon_bar : float
        A free choice within (0, 1], which the paper does not give. 1 is the most favourable.
    covariance_norm : float, optional
        The norm of the noise covariance (35), which the paper does not give either. By default
        it is worked out from the definitions (35) and (59).

    Examples
    --------
    >>> bound = DwellTimeBound(accuracy=1.39, confidence=0.9, covariance_norm=2)
    >>> bound.largest_network(dwell_time=28), bound.dwell_time(n_agents=19)
    (9, 34)
    """

    accuracy: float
    confidence: float = 0.9
    _: KW_ONLY
    observation_std: float = 1.0
    process_std: float = 1.0
    gamma: float = 1.305
    kappa: float = 2 * math.sqrt(2)
    rho_1: float = 0.12
    rho_2: float = 0.0001
    universal: float = 5.5
    s_lower: float = 0.1
    s_upper: float = 0.9
    epsilon: float = 0.06
    rho: float = 0.12 / 1.02
    epsilon_bar: float = 1.0
    covariance_norm: float | None = None

    def __post_init__(self) -> None:
        open_ends = {"confidence": 1, "epsilon": 0.5, "rho": self.rho_1}
        for name, value in vars(self).items():
            end = open_ends.get(name, math.inf)
            noiseless = name.endswith("_std") and value == 0
            if not (value is None or noiseless or 0 < value < end):
                raise ValueError(f"{name} must lie between 0 and {end}; got {value}")
        if self.epsilon_bar > 1:
            raise ValueError(f"epsilon_bar must be at most 1; got {self.epsilon_bar}")
        if not (self.observation_std or self.process_std):
            raise ValueError("observation_std and process_std cannot both be 0")

    def excitation(self, dwell_time: int, start: int = 1) -> float:
        """Return f of equation (42), for a regime that begins at step ``start`` (from 1)."""
        pairs = _pairs(dwell_time)
        _check_count("start", start, 1)
        lags = pairs * ((2 * dwell_time - 3) / 3 + start - 1)  # The sum (43), per agent.
        return 2 * pairs * self.observation_std**2 + self.s_lower * lags * self.process_std**2

    def size_limits(self, dwell_time: int, start: int = 1) -> tuple[float, float]:
        """Return the numbers of agents at which (44) and (45) hold with equality."""
        f, pairs, delta = (
            self.excitation(dwell_time, start),
            _pairs(dwell_time),
            1 - self.confidence,
        )
        # The first process noise enters the stacked vector (59) once for each pair.
        norm = self.covariance_norm or max(2 * self.observation_std**2, pairs * self.process_std**2)
        margin = (1 - 2 * self.epsilon) * self.rho * f / self.s_upper
        budget = 2 * min(margin**2 / (pairs * norm), margin) / self.gamma**2
        first = (budget - math.log(4 / delta)) / math.log(2 / self.epsilon + 1)

        slack = self.rho_1 - self.rho
        budget = f * self.accuracy**2 * slack / (32 * self.universal * self.kappa**2 * self.rho_2)
        per_agent = math.log(2 / self.epsilon_bar + 1) + math.log(2 * self.rho_1 / slack) / 2
        return first, (budget - math.log(2 / delta)) / per_agent

    def largest_network(self, dwell_time: int, start: int = 1) -> int:
        """Return the most agents that both conditions allow, which may be none."""
        return max(0, math.floor(min(self.size_limits(dwell_time, start))))

    def dwell_time(self, n_agents: int, start: int = 1) -> int:
        """Return the fewest steps that satisfy both conditions, equation (46)."""
        _check_count("n_agents", n_agents, 1)
        steps = bisect_left(
            range(LONGEST), n_agents, lo=SHORTEST, key=lambda n: self.largest_network(n, start)
        )
        if steps == LONGEST:
            raise ValueError(f"no dwell time below {LONGEST:.0e} suffices for {n_agents} agents")
        return steps


def _pairs(dwell_time: int) -> float:
    """Return the number of pairwise differences in one regime: equation (29), per agent."""
    _check_count("dwell_time", dwell_time, SHORTEST)
    return (dwell_time - 1.0) * (dwell_time - 2) / 2


def _check_count(name: str, value: int, least: int) -> None:
    if not isinstance(value, Integral) or value < least:
        raise ValueError(f"{name} must be a whole number, at least {least}; got {value!r}")
