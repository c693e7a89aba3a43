"""Finding the parameters, and how sure they are.

Each lane's answers have a likelihood given the terms, which hold what the others believed. The
terms depend on the parameters in turn, so the two are updated until they agree. The estimate is
thus the root of an estimating equation, and its covariance is a sandwich.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import optimize, sparse, stats

from swaynet.inference.peers.company import survey
from swaynet.inference.peers.design import Design
from swaynet.inference.peers.hearing import Tied
from swaynet.inference.peers.model import Parameters, Terms, forces, priors
from swaynet.inference.peers.study import Study
from swaynet.inference.peers.tracking import follow

Floats = NDArray[np.float64]
Z = float(stats.norm.ppf(0.975))
FEW_GROUPS = 10  # With fewer, their scatter is too poor a guide for effects within groups.
_ROUNDS = 15
_SETTLED = 0.1  # The last round moves each weight by less than this many standard errors.


class Equation:
    """The estimating equation for the parameters that are not ``left_out``."""

    def __init__(
        self, study: Study, design: Design, left_out: Collection[str] = (), checks: bool = False
    ) -> None:
        self.study, self.design, self.checks = study, design, checks
        blank = {name: mean for name, (mean, _) in priors(study, Terms()).items()}
        terms = survey(study, design, blank, checks)
        chosen = {name: p for name, p in priors(study, terms).items() if name not in left_out}
        self.names = list(chosen)
        self.centre, spread = np.array(list(chosen.values())).T
        self.precision = spread**-2.0
        self.is_weight = np.isin(self.names, list(terms.pulls))
        self.counted = 1.0 * np.isnan(study.standing)[study.readings.lane]

    def named(self, vector: Floats) -> dict[str, float]:
        """Return a vector of values by name."""
        return dict(zip(self.names, vector.tolist(), strict=True))

    def vector(self, values: Parameters) -> Floats:
        """Return values as a vector, with the prior mean for any that is lacking."""
        return np.array([values.get(*pair) for pair in self.named(self.centre).items()])

    def terms(self, vector: Floats) -> Terms:
        """Return the terms that these values imply."""
        return survey(self.study, self.design, self.named(vector), self.checks)

    def _fits(self, vector: Floats, terms: Terms) -> Floats:
        return follow(self.study.readings, forces(self.study, terms, self.named(vector)))[0]

    def cost(self, vector: Floats, terms: Terms) -> float:
        """Return the negated log of likelihood times prior."""
        prior = self.precision @ (vector - self.centre) ** 2 / 2
        cost = prior - self.counted @ self._fits(vector, terms)
        return float(cost) if np.isfinite(cost) else 1e30

    def slope(self, vector: Floats) -> Floats:
        """Return the gradient of the cost with the terms held still: it is zero at the root."""
        return optimize.approx_fprime(vector, self.cost, 1e-6, self.terms(vector))

    def scores(self, vector: Floats, terms: Terms) -> Floats:
        """Return the slope of each person's log-likelihood, of shape (n_agents, n_parameters)."""
        person, n = self.study.agent[self.study.readings.lane], len(self.study.agents)

        def by_person(vector: Floats) -> NDArray:
            return np.bincount(person, self.counted * self._fits(vector, terms), n)

        return optimize.approx_fprime(vector, by_person, 1e-6).reshape(n, -1)

    def solve(self, start: Parameters) -> tuple[dict[str, float], bool]:
        """Return the root, and whether the search settled on it."""
        vector, pace, last = self.vector(start), 1.0, np.zeros(len(self.names))
        for k in range(_ROUNDS):
            terms = self.terms(vector)
            scores = self.scores(vector, terms)
            covariance = np.linalg.inv(scores.T @ scores + np.diag(self.precision))
            unit = np.linalg.cholesky(covariance)  # In standard errors, one tolerance fits all.
            found = optimize.minimize(
                lambda z, v=vector, u=unit, t=terms: self.cost(v + u @ z, t),
                np.zeros(len(vector)),
                method="L-BFGS-B",
                options={"gtol": _SETTLED / 3 if k else 1, "ftol": 0, "eps": 1e-4, "maxiter": 25},
            )
            if k > 2 and found.x @ np.linalg.solve(unit, last) < 0:  # It swings to and fro.
                pace = max(0.7 * pace, 0.3)
            last = unit @ found.x
            vector = vector + pace * last
            moved = np.abs(last) / np.sqrt(np.diag(covariance))
            if k and moved[self.is_weight].max() < _SETTLED and moved.max() < 5 * _SETTLED:
                return self.named(vector), True
        return self.named(vector), bool(moved[self.is_weight].max() < 3 * _SETTLED)


@dataclass(frozen=True)
class Sandwich:
    """The equation near a root, from which any subset of its parameters gets its intervals."""

    equation: Equation
    values: Parameters

    @cached_property
    def _parts(self) -> tuple[Floats, Floats, Floats, Floats]:
        equation, vector = self.equation, self.equation.vector(self.values)
        scores = equation.scores(vector, equation.terms(vector))
        slope = equation.precision * (vector - equation.centre) - scores.sum(0)
        jacobian = optimize.approx_fprime(vector, equation.slope, 2e-3)
        return vector, slope, jacobian, scores - scores.mean(0)

    def _sway(self, left_out: Collection[str]) -> tuple[pd.Series, Floats, Floats]:
        """Return the estimates, how each person moves them, and the covariance due to priors."""
        vector, slope, jacobian, scores = self._parts
        names = pd.Index(self.equation.names)
        kept = ~names.isin(list(left_out))
        bread = np.linalg.pinv(jacobian[np.ix_(kept, kept)])
        new = ~names[kept].isin(list(self.values))  # These get one step of Newton's method.
        estimates = pd.Series(vector[kept] - new * (bread @ slope[kept]), names[kept])
        return estimates, scores[:, kept] @ bread.T, bread * self.equation.precision[kept] @ bread.T

    def intervals(
        self, left_out: Collection[str] = (), between: Collection[str] = ()
    ) -> pd.DataFrame:
        """Return each estimate and its 95% ``margin``. Effects ``between`` groups vary only so."""
        study = self.equation.study
        estimates, sway, from_prior = self._sway(left_out)
        alone = (sway**2).sum(0) + np.diag(from_prior)
        variance = alone
        if isinstance(study.circle, Tied):  # Those who are tied err together.
            n_lanes = len(study.agent)
            owner = sparse.csr_array((np.ones(n_lanes), (np.arange(n_lanes), study.agent)))
            ties = owner.T @ study.circle.ever.weights[0] @ owner
            variance = alone + np.maximum((sway * (((ties + ties.T) > 0) @ sway)).sum(0), 0)
        margin = Z * np.sqrt(variance)
        group = np.zeros(len(sway), np.intp)
        group[study.agent] = study.group
        by_group = pd.DataFrame(sway).groupby(group).sum().to_numpy()
        n, across = len(by_group), estimates.index.isin(list(between))
        freedom = n - 1 - across * len(between)
        with np.errstate(divide="ignore", invalid="ignore"):
            scatter = (by_group**2).sum(0) * n / freedom + np.diag(from_prior)
            wide = np.where(freedom > 0, stats.t.ppf(0.975, freedom) * np.sqrt(scatter), np.inf)
        margin = np.where(across | (n >= FEW_GROUPS), np.maximum(wide, Z * np.sqrt(alone)), margin)
        return pd.DataFrame({"estimate": estimates, "margin": margin})

    def p_value(self, names: Collection[str]) -> float:
        """Return Wald's test that those of these parameters that are in the model are all zero."""
        estimates, sway, from_prior = self._sway(())
        tested = estimates.index.isin(list(names))
        covariance = (sway.T @ sway + from_prior)[np.ix_(tested, tested)]
        size = estimates[tested] @ np.linalg.solve(covariance, estimates[tested])
        return float(stats.chi2.sf(size, tested.sum()))
