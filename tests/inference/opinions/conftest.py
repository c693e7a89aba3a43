from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest


@dataclass
class Group:
    """A known system, simulated by a loop that shares no code with the library."""

    weights: np.ndarray
    subconscious_bias: np.ndarray
    confirmation: np.ndarray
    novelty: np.ndarray
    chi: float = 0.1

    @classmethod
    def draw(cls, n, seed, heard=2, chi=0.1):
        rng = np.random.default_rng(seed)
        weights = np.diag(rng.uniform(0.5, 2, n))
        for i in range(n):
            others = rng.choice(np.delete(np.arange(n), i), heard, replace=False)
            weights[i, others] = rng.uniform(0.5, 1, heard)
        weights *= (rng.uniform(0.5, 0.65, n) / weights.sum(axis=1))[:, None]
        s = rng.uniform(0.2, 0.9, n) * rng.choice([-1, 1], n)
        return cls(weights, s, rng.uniform(0.01, 0.07, n), rng.uniform(0.01, 0.05, n), chi)

    def simulate(self, source, seed=0, noise=0.058, reach=1.0, shaken=True):
        rng = np.random.default_rng(seed)
        n, total = len(self.weights), self.weights.sum(axis=1)
        rows = [rng.uniform(-0.5, 0.5, n)]
        shocks = shaken * self.chi * rng.uniform(-1, 1, (len(source), n))
        for h, shock in zip(np.reshape(source, (len(source), -1, 1)), shocks, strict=True):
            x = rows[-1]
            heard = self.weights @ x
            given = self.confirmation * (2 - abs(x - h)) + self.novelty * abs(heard / total - h)
            given *= reach
            alpha = 1 - total - self.chi - given.sum(axis=0)
            rows.append(alpha * self.subconscious_bias + heard + (given * h).sum(axis=0) + shock)
        return pd.DataFrame(np.array(rows) + noise * rng.normal(size=(len(rows), n)))

    def errors(self, fit):
        """Return the root-mean-square error in W, s, eps and eta."""
        names = ("weights", "subconscious_bias", "confirmation", "novelty")
        gaps = [getattr(fit, name).to_numpy() - getattr(self, name) for name in names]
        return np.array([np.sqrt(np.mean(gap**2)) for gap in gaps])


@pytest.fixture(scope="session")
def draw_group():
    return Group.draw


@pytest.fixture(scope="session")
def linear_panel():
    def simulate(weights, pushes, seed=0, noise=0.025):
        """Return noisy opinions around fixed anchors; ``pushes`` is step by agent, or by 1."""
        rng = np.random.default_rng(seed)
        x = pushes + rng.normal(0, 0.05, (len(pushes), len(weights)))
        for t in range(1, len(x)):
            x[t] += weights @ x[t - 1]
        return pd.DataFrame(
            np.linspace(-0.3, 0.3, len(weights)) + x + rng.normal(0, noise, x.shape)
        )

    return simulate


@pytest.fixture(scope="session")
def ring():
    """Return weights by which each of n agents hears herself and the one before her."""
    return lambda n, weight=0.25: 0.3 * np.eye(n) + weight * np.roll(np.eye(n), 1, axis=0)
