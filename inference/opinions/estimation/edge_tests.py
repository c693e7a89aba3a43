"""Which edges the data support: the model's scores, held to the data's own null."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr
from scipy.stats import false_discovery_control

from swaynet.inference.opinions.estimation.intervals import Range, Uncertainty, Z
from swaynet.inference.opinions.estimation.own_null import News
from swaynet.inference.state_space.inputs import Array, Mask, Observations
from swaynet.inference.state_space.unknowns import Unknowns

# An opinion that forgets its past fewer times than this is too like a random walk for the model's
# tests, whose scores then scatter as in a spurious regression.
FEWEST_RENEWALS = 50
NEGATIVE_RATE = 0.01  # The false discovery rate of negative weights, where none were asked for.


class EdgeTests(NamedTuple):
    """Each candidate edge's signed score, and its 95% interval before any cut."""

    candidates: Unknowns
    scores: Array
    lower: Array
    upper: Array

    def p_values(self, signed: bool) -> Array:
        """Return the chance of such a score without an edge, on both sides if ``signed``."""
        return 2 * ndtr(-np.abs(self.scores)) if signed else ndtr(-self.scores)

    def supported(self, rate: float, signed: bool) -> Mask:
        """Return which edges between agents pass Benjamini and Hochberg's test."""
        return self._passed(self.p_values(signed), rate)

    def negative(self) -> Mask:
        """Return which edges between agents are clearly negative."""
        return self._passed(ndtr(self.scores), NEGATIVE_RATE)

    def ranges(self, may_be_negative: Mask) -> Range:
        """Cut the intervals to the feasible range. Those as wide as it that hold 0 say nothing."""
        most = 1 - self.candidates.noise_bound[self.candidates.listeners]
        least = np.where(may_be_negative, -most, 0)
        undetermined = (self.upper - self.lower >= most - least) & (self.lower <= 0)
        # Where only a bound keeps the estimate up, the likelihood ratio still leaves room above it.
        centre, margin = (self.upper + self.lower) / 2, (self.upper - self.lower) / 2
        held = (centre < 0) & ~may_be_negative
        upper = np.where(held, centre + np.hypot(centre, margin), self.upper)
        lower, upper = np.clip([self.lower, upper], least, most)
        return Range(
            np.where(undetermined, least, lower), np.where(undetermined, most, upper), undetermined
        )

    def withdrawn(self, edges: Mask) -> "EdgeTests":
        """Return the tests with nothing known about these edges."""
        lower, upper = np.where(edges, [[-2], [2]], [self.lower, self.upper])
        return EdgeTests(self.candidates, self.scores * ~edges, lower, upper)

    def alongside(self, other: "EdgeTests") -> "EdgeTests":
        """Return what holds whichever of two models is right."""
        lower, upper = np.minimum(self.lower, other.lower), np.maximum(self.upper, other.upper)
        return EdgeTests(self.candidates, _weaker(self.scores, other.scores), lower, upper)

    def allowing_for(self, stale: Array) -> "EdgeTests":
        """Widen the intervals, in case this share of each agent's answers was only carried on.

        That would add as much to her own weight, and an edge would show only between fresh answers.
        """
        edges, lower, upper = self.candidates, self.lower, self.upper
        fresh = (1 - stale[edges.listeners]) * (1 - stale[edges.speakers])
        lower = np.where(
            edges.social, np.minimum(lower, lower / fresh), lower - stale[edges.speakers]
        )
        return self._replace(lower=lower, upper=np.maximum(upper, upper / fresh * edges.social))

    def _passed(self, p_values: Array, rate: float) -> Mask:
        passed, social = np.zeros(len(p_values), bool), self.candidates.social
        if social.any():
            passed[social] = false_discovery_control(p_values[social]) <= rate
        return passed


def wanderers(panel: Observations, own_weights: Array) -> Mask:
    """Return whose opinion, over a panel of this length, is much like a random walk."""
    counts = np.count_nonzero(~np.isnan(panel.opinions), axis=0)
    return counts * (1 - own_weights) + panel.runs[-1] < FEWEST_RENEWALS


def calibrate(
    panel: Observations,
    candidates: Unknowns,
    weights: Array,
    model: Uncertainty,
    news: News,
    doubted: bool,
) -> EdgeTests:
    """Widen what the ``model`` says of the fitted ``weights`` as far as the ``news`` demand.

    Where the model is ``doubted``, or either agent wanders, an edge must also show in the news
    alone, and its interval takes in theirs.
    """
    listeners, speakers = candidates.listeners, candidates.speakers
    widening = np.sqrt(news.inflation(listeners, speakers))
    scores, margins = model.scores / widening, model.margins * widening
    lower, upper = model.weights - margins, model.weights + margins

    wanders = wanderers(panel, news.own)
    strict = np.flatnonzero(doubted | wanders[listeners] | wanders[speakers])
    plain = news.response(listeners[strict], speakers[strict], weights[strict])
    plain_scores = plain.score if doubted else plain.weight / plain.error
    scores[strict] = _weaker(scores[strict], plain_scores)
    # A model that does not fit may also misjudge how much of a surprise is real news.
    ends = plain.weight + np.outer([-Z, Z], np.minimum(plain.error, 10))
    ends = np.vstack([ends, ends * news.taken[speakers[strict]] ** doubted])
    lower[strict] = np.minimum(lower[strict], ends.min(axis=0))
    upper[strict] = np.maximum(upper[strict], ends.max(axis=0))
    # A column that copies another leaves nothing to measure.
    return EdgeTests(candidates, np.nan_to_num(scores), lower, upper).withdrawn(
        np.isnan(scores + lower + upper)
    )


def _weaker(scores: Array, others: Array) -> Array:
    """Return the scores nearer to zero, or zero where their signs differ."""
    return np.median([scores, others, 0 * others], axis=0)
