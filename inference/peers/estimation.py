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
from swaynet.inference.peers.design import ABSENCE, CHECKS, Design
from swaynet.inference.peers.hearing import Tied
from swaynet.inference.peers.model import Parameters, Terms, add_up, forces, priors, variance
from swaynet.inference.peers.study import Study
from swaynet.inference.peers.tracking import follow

Floats = NDArray[np.float64]
Z = float(stats.norm.ppf(0.975))
COLUMNS = ["estimate", "lower", "upper"]
FEW_GROUPS = 10  # With fewer, their scatter is too poor a guide for effects within groups.
_ROUNDS = 15
# People shun unlike friends more sharply than a normal law has it, which passes for an effect of
# distance: in simulations, of up to this size if friends' anchors tell all of her own.
_MIMICRY = 0.15
# Friends who were chosen for likeness lie closer to her than their own answers say, so in
# simulations the effect comes out up to this part too small. Only the largest studies notice.
_INEXACT = 0.08
_FLAT = 1.4  # A stretch counts in full from here; a slight one comes of holding the terms still.
_FLATTEST = 3.0  # The most by which a side of an interval is stretched.
_SETTLED = 0.1  # The last round moves each weight by less than this many standard errors.


class Equation:
    """The estimating equation for the parameters that are neither ``left_out`` nor ``held``.

    What a covariate adds to a parameter, such as "age: earlier influence", is left out with it.
    """

    def __init__(
        self,
        study: Study,
        design: Design,
        left_out: Collection[str] = (),
        *,
        held: Parameters | None = None,
        checks: bool = False,
    ) -> None:
        # The answers that were given are a poor guide to those that were not, so this is held.
        self.held = ({ABSENCE: design.absence.share} if design.absence else {}) | dict(held or {})
        self.study, self.design, self.left_out, self.checks = study, design, left_out, checks
        blank = {name: mean for name, (mean, _) in priors(study, Terms()).items()}
        terms = survey(study, design, blank, checks)
        chosen = {
            name: prior
            for name, prior in priors(study, terms).items()
            if name not in self.held and name.rpartition(": ")[2] not in left_out
        }
        self.names = list(chosen)
        self.centre, spread = np.array(list(chosen.values())).T
        self.precision = spread**-2.0
        self.is_weight = np.isin(self.names, list(terms.pulls))
        self.counted = 1.0 * np.isnan(study.standing)[study.readings.lane]

    def named(self, vector: Floats) -> dict[str, float]:
        """Return a vector of values by name."""
        return dict(zip(self.names, vector.tolist(), strict=True)) | self.held

    def vector(self, values: Parameters) -> Floats:
        """Return values as a vector, with the prior mean for any that is lacking."""
        return np.array([values.get(*pair) for pair in zip(self.names, self.centre, strict=True)])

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

    def descend(
        self, vector: Floats, terms: Terms, tolerance: float = _SETTLED / 3, held: str = ""
    ) -> tuple[Floats, float, Floats]:
        """Return the move to the least cost under these terms, that cost, and standard errors."""
        free = np.array(self.names) != held
        scores = self.scores(vector, terms)[:, free]
        covariance = np.linalg.inv(scores.T @ scores + np.diag(self.precision[free]))
        unit = np.zeros((len(vector), free.sum()))  # In standard errors, one tolerance fits all.
        unit[free] = np.linalg.cholesky(covariance)
        found = optimize.minimize(
            lambda z: self.cost(vector + unit @ z, terms),
            np.zeros(free.sum()),
            method="L-BFGS-B",
            options={"gtol": tolerance, "ftol": 0, "eps": 1e-4, "maxiter": 25},
        )
        return unit @ found.x, found.fun, np.linalg.norm(unit, axis=1)

    def solve(self, start: Parameters) -> "Root":
        """Return the root."""
        vector, pace, last = self.vector(start), 1.0, np.zeros(len(self.names))
        for k in range(_ROUNDS):
            move, _, errors = self.descend(vector, self.terms(vector), _SETTLED / 3 if k else 1.0)
            moved = move / errors
            if k > 2 and moved @ last < 0:  # It swings to and fro.
                pace = max(0.7 * pace, 0.3)
            vector, last, off = vector + pace * move, moved, np.abs(moved * self.is_weight).max()
            if k and off < _SETTLED and np.abs(moved).max() < 5 * _SETTLED:
                break
        return Root(self, self.named(vector), bool(off < 3 * _SETTLED))


@dataclass(frozen=True, eq=False)
class Root:
    """The equation at a root. Parameters that have no value are tested there."""

    equation: Equation
    values: dict[str, float]
    converged: bool = True

    @property
    def peers(self) -> float:
        """The weight on peers."""
        return self.values["peers"]

    @cached_property
    def terms(self) -> Terms:
        """The terms that the values imply."""
        return self.equation.terms(self.equation.vector(self.values))

    @cached_property
    def margin(self) -> float:
        """Half the width of the plain 95% interval of the weight on peers."""
        return self.intervals().at["peers", "upper"] - self.peers

    def gain_from(self, name: str) -> float:
        """Return how much one more parameter would lower the cost, or 0 if it would be negative."""
        own = self.equation
        wider = Equation(own.study, own.design, set(own.left_out) - {name})
        if name not in wider.names:
            return 0.0
        move, cost, _ = wider.descend(wider.vector(self.values), self.terms, 0.1)
        return (self._least - cost) * (wider.named(move)[name] > 0)

    @cached_property
    def _least(self) -> float:
        return self.equation.descend(self.equation.vector(self.values), self.terms, 0.1)[1]

    @cached_property
    def peers_interval(self) -> tuple[float, float]:
        """Its 95% interval, stretched where the profile likelihood is flat."""
        equation, margin = self.equation, self.margin
        column = np.linalg.pinv(self._parts[2])[:, 0]  # The peers come first.
        vector = equation.vector(self.values)
        terms, ends = self.terms, []
        inexact = _INEXACT * self.peers * isinstance(equation.design.circle, Tied)
        for side in (-margin, margin):
            tries = [vector + side * way / way[0] for way in (column, np.eye(len(vector))[0])]
            moved = min(tries, key=lambda v: equation.cost(v, terms))
            rise = equation.descend(moved, terms, 0.1, held="peers")[1] - self._least
            flatness = margin / np.sqrt(2 * max(rise, 1e-9) * abs(column[0]))
            stretch = min(flatness, 2 * flatness - _FLAT)
            reach = np.hypot(margin * np.clip(stretch, 1, _FLATTEST), inexact)
            ends.append(self.peers + np.sign(side) * reach)
        return ends[0], ends[1]

    @cached_property
    def _parts(self) -> tuple[Floats, Floats, Floats, Floats]:
        equation, vector = self.equation, self.equation.vector(self.values)
        scores = equation.scores(vector, self.terms)
        slope = equation.precision * (vector - equation.centre) - scores.sum(0)
        jacobian = np.atleast_2d(optimize.approx_fprime(vector, equation.slope, 2e-3))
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
        """Return each estimate and its 95% interval. Effects ``between`` groups vary only so."""
        study = self.equation.study
        estimates, sway, from_prior = self._sway(left_out)
        alone = (sway**2).sum(0) + np.diag(from_prior)
        joint = alone
        if isinstance(study.circle, Tied):  # Those who are tied err together.
            n_lanes = len(study.agent)
            owner = sparse.csr_array((np.ones(n_lanes), (np.arange(n_lanes), study.agent)))
            ties = owner.T @ study.circle.ever.weights[0] @ owner
            joint = alone + np.maximum((sway * (((ties + ties.T) > 0) @ sway)).sum(0), 0)
        margin = Z * np.sqrt(joint)
        group = np.zeros(len(sway), np.intp)
        group[study.agent] = study.group
        by_group = pd.DataFrame(sway).groupby(group).sum().to_numpy()
        n, across = len(by_group), estimates.index.isin(list(between))
        freedom = n - 1 - across * len(between)
        with np.errstate(divide="ignore", invalid="ignore"):
            scatter = (by_group**2).sum(0) * n / freedom + np.diag(from_prior)
            wide = np.where(freedom > 0, stats.t.ppf(0.975, freedom) * np.sqrt(scatter), np.inf)
        margin = np.where(across | (n >= FEW_GROUPS), np.maximum(wide, Z * np.sqrt(alone)), margin)
        return pd.concat([estimates, estimates - margin, estimates + margin], axis=1, keys=COLUMNS)

    def checks(self) -> dict[str, pd.DataFrame]:
        """Return the intervals of the model with each of the `CHECKS` that the data allow."""
        own = self.equation
        equation = Equation(own.study, own.design, own.left_out, held=own.held, checks=True)
        wider = Root(equation, self.values)
        every = {name for names in CHECKS.values() for name in names}
        tables = {
            name: wider.intervals(every - set(names))
            for name, names in CHECKS.items()
            if name in wider.equation.names
        }
        if "distance" in tables:
            alike = np.var(add_up(self.terms, self.values).get("likeness", 0.0))
            share = alike / (alike + variance(self.values, "anchor spread"))
            tables["distance"].loc["distance"] += _MIMICRY * share * np.array([0, -1, 1])
        return tables
