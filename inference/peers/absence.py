"""Who fails to answer, and what that says of the answers that are given.

Absence that follows recorded answers does the likelihood no harm. Absence that follows the answer
she would have given does: if the extreme or the dissenting fall silent, the rest seem to converge.

Let an answer be expected at m, with a normal error. By Tweedie's formula, the news that she did
answer, or did not, moves each of her hidden terms by its covariance with the answer, times the
slope in m of the log chance of that news. This slope is her tilt. The chance comes from a logistic
regression on m, and rival regressions on her record and her anchor say how far to believe it.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import optimize
from scipy.special import expit, log_expit, logit

from swaynet.inference.peers.design import Absence
from swaynet.inference.peers.model import Parameters, Terms, forces
from swaynet.inference.peers.study import Study
from swaynet.inference.peers.tracking import S, X, follow

Floats = NDArray[np.float64]
Marks = NDArray[np.bool_]
# The log odds of an answer add up soft steps: four in its level, four in its gap to her peers.
_MIDDLES = np.outer([0.6, 0.4], [-3, -1, 1, 3]).ravel()
_WIDTHS = np.repeat([0.4, 0.25], 4)
_RIDGE = 0.1  # The precision of the prior on the height of a step.
# The weight of m in the best blend with a rival, if absence follows the record and if it follows
# the answer itself. These are from simulations, and not 0 and 1 because m is only an estimate.
_BLENDS = 0.15, 0.8
# In simulations, half of the tilt is right if absence follows her opinion and not its noisy report,
# and it may fall short by a fifth.
_INEXACT = 0.5, 1.25
_REACH = 1.65  # In standard errors, the limits of the share. Each is added to a whole interval.
_CLEAR = 4  # Times what chance explains, which it does once in 10,000.
_FEWEST = 10  # Absences, and answers, for a regression.
_SAMPLE = 100_000  # It is fitted to at most this many cells.


def has_gaps(study: Study) -> bool:
    """Return whether enough answers are lacking to look for a pattern."""
    return next(_occasions(study), None) is not None


def read_absence(study: Study, terms: Terms, values: Parameters) -> Absence | None:
    """Return what absence says, if anything, given a fit that takes no notice of it."""
    acting, (hears, heard) = forces(study, terms, values), terms.pulls["peers"]
    before = follow(study.readings, acting, record=True)[1].before
    expected, anchor = (before[:, X] + acting.bias).ravel(), before[:, S].ravel()
    said = pd.DataFrame(study.points("opinion"))
    first = said.where(said.notna().cumsum() == 1).ffill()
    shown = pd.DataFrame(np.where(hears > 0, heard, np.nan))
    known = shown, first, said.ffill(), said.expanding().mean()
    heard, *own = (table.shift().to_numpy().ravel() for table in known)
    causes = heard, *own, anchor
    tilt, contests, clear = np.zeros(study.shape), np.zeros((2, len(causes), 3)), False
    for cells, came, usual in _occasions(study):
        steps = _steps(expected[cells], heard[cells])
        heights, odds = _regress(came, steps, usual)
        # By chance alone, each step explains about 1. A curve that does no better is dropped.
        explained = (came - expit(usual)) @ (odds - usual) * min(_SAMPLE / len(came), 1)
        heights *= 1 - (len(heights) / max(explained, len(heights))) ** 2
        clear |= bool(explained > _CLEAR * len(heights))
        tilt.flat[cells] = (came - expit(odds)) * (steps * (1 - steps) @ (heights / _WIDTHS))
        rivals = [_regress(came, _steps(x[cells], heard[cells]), usual)[1] for x in causes]
        contests += [[_contest(came, x, rival) for rival in rivals] for x in (odds, rivals[-2])]
    # Her mean answer and her anchor are nearly what is expected of her, so these rivals may win
    # unjustly. And where her mean beats the others, absence may follow more than the record.
    least, doubt = _share(contests[0])
    (most, reach), (by_mean, spare) = map(_share, contests[:, :-2])
    top = max(most + _REACH * reach, by_mean + _REACH * spare)
    low, share, high = np.clip([least - _REACH * doubt, (least + most) / 2, top], 0, 1).tolist()
    limits = _INEXACT[0] * low, _INEXACT[1] * high
    return Absence(tilt, share, limits, clear) if tilt.any() else None


def _occasions(study: Study) -> Iterator[tuple[NDArray[np.intp], Marks, Floats]]:
    """Yield flat cells that share a regression, whether each was answered, and its step's log odds.

    They are of one run, and of those who have yet to join, have lapsed, or answered the last time.
    One who never answers, or a group in which nobody does, may not have been asked.
    """
    present = ~np.isnan(study.spread_out(study.values))
    stage = (present.cumsum(0) > present) * (1 + np.roll(present, 1, axis=0))
    kind, step = (3 * study.run + stage).ravel(), np.arange(len(stage)).repeat(len(study.run))
    met = pd.DataFrame(present.T).groupby(study.crowd).transform("any").to_numpy().T
    came, asked = present.ravel(), (met & present.any(0)).ravel()
    rate = pd.Series(came).groupby(asked * (1 + kind * len(stage) + step)).transform("mean")
    (mixed,) = np.nonzero((rate > 0) & (rate < 1))
    for places in pd.Series(mixed).groupby(kind[mixed]).indices.values():
        cells = mixed[places]
        if _FEWEST <= came[cells].sum() <= len(cells) - _FEWEST:
            yield cells, came[cells], logit(rate.to_numpy()[cells])


def _steps(answer: Floats, heard: Floats) -> Floats:
    """Return how far up each step an answer is, or 0 if that is unknown."""
    places = np.column_stack([answer, answer - heard]).repeat(4, axis=1)
    return np.nan_to_num(expit((places - _MIDDLES) / _WIDTHS))


def _regress(came: Marks, steps: Floats, usual: Floats) -> tuple[Floats, Floats]:
    """Return the heights of the steps, and the log odds of each answer."""
    table = np.column_stack([steps - steps.mean(0), np.ones(len(came))])
    some = np.random.default_rng(0).permutation(len(came))[:_SAMPLE]
    sign = 2.0 * came[some] - 1
    signed, offset = table[some] * sign[:, None], usual[some] * sign

    def cost(heights: Floats) -> tuple[float, Floats]:
        odds, pull = offset + signed @ heights, _RIDGE * heights
        return pull @ heights / 2 - log_expit(odds).sum(), pull - expit(-odds) @ signed

    heights = optimize.minimize(cost, np.zeros(table.shape[1]), jac=True).x
    return heights[:-1], usual + table @ heights


def _contest(came: Marks, odds: Floats, rival: Floats) -> Floats:
    """Return the rival's log-likelihood, and a blend's slope and curvature at the share of 1/2."""
    chance, way = expit(rival + np.mean(_BLENDS) * (odds - rival)), np.ptp(_BLENDS) * (odds - rival)
    fit = log_expit(np.where(came, rival, -rival)).sum()
    return np.array([fit, (came - chance) @ way, chance * (1 - chance) @ way**2])


def _share(contests: Floats) -> tuple[float, float]:
    """Return the share and its standard error, against the best of these rivals."""
    _, slope, curvature = max(contests.tolist())
    precision = curvature + 1  # One step of Newton's method, under a standard normal prior.
    return (curvature / 2 + slope) / precision, precision**-0.5
