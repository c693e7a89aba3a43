"""A fitted model with the data behind it, from which answers are foretold and simulated."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swaynet.inference.peers.company import foresee, survey, without_hints
from swaynet.inference.peers.design import Covariate, Design
from swaynet.inference.peers.model import Terms, forces
from swaynet.inference.peers.scales import Scale
from swaynet.inference.peers.study import Study, lay_out
from swaynet.inference.peers.tracking import follow

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Fitted:
    """All that is needed to use a fit again."""

    answers: pd.DataFrame
    ties: pd.DataFrame | None
    outcome: str
    unit: float
    covariates: tuple[Covariate, ...]
    ends: tuple[float, float] | None
    values: Mapping[str, float]
    interval: tuple[float, float]  # Of the value "peers".
    shares: tuple[float, ...]  # Of the kinds of people; none for adoption.
    correction: Mapping[str, float] = field(default_factory=dict)  # Of values, for absence.

    @cached_property
    def study(self) -> Study:
        """The data of the fit."""
        return lay_out(self.answers, self.ties, self.outcome, self.unit)

    @cached_property
    def as_given(self) -> "Fitted":
        """The fit of the answers that people give, and not of those that they withhold."""
        values = {name: v - self.correction.get(name, 0) for name, v in self.values.items()}
        return replace(self, values=values, correction={}) if self.correction else self

    @cached_property
    def terms(self) -> Terms:
        """The terms of the fit."""
        return survey(self.study, self.design(self.study), self.values)

    @cached_property
    def plain_values(self) -> dict[str, float]:
        """The values for use without the hints of likeness, which rest on later answers."""
        blank = np.zeros(self.study.shape)
        design = self.design(self.study)
        direct = (design.terms(blank, blank) | design.earlier(blank)).hints
        hints = {name: hint for name, hint in self.terms.hints.items() if name not in direct}
        return without_hints(Terms({}, hints), self.values)

    def design(self, study: Study) -> Design:
        """Return the design of these data or of others."""
        return Design.of(study, self.covariates, self.ends)

    def lay_out(self, answers: pd.DataFrame, ties: pd.DataFrame | None) -> Study:
        """Lay out other answers, on the fit's scale for each run that it knows."""
        scales: dict[Hashable, Scale] = dict(zip(self.study.runs, self.study.scales, strict=True))
        return lay_out(answers, ties, self.outcome, self.unit, scales)

    def foresee(self, study: Study) -> tuple[Terms, Floats | None]:
        """Return terms from earlier answers alone, and the shocks if they are not to be estimated.

        Among irregular times, a step's shock is estimated from later answers too, so it is taken
        up one step late.
        """
        design, values = self.design(study), self.plain_values
        terms = foresee(study, design, values)
        if study.clock.regular:
            return terms, None
        shocks = follow(study.readings, forces(study, terms, values))[1].shocks
        return terms, np.concatenate([0 * shocks[:1], shocks[:-1]])
