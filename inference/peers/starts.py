"""Choosing what to assume of the first wave, and of why people hear those like them.

With few waves, much of what is known of influence rests on this. The simplest account is kept
unless the data contradict it. Where they leave two accounts open, the interval covers both.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swaynet.inference.peers.design import Design
from swaynet.inference.peers.estimation import Equation, Root
from swaynet.inference.peers.hearing import Tied
from swaynet.inference.peers.likeness import FREE_START, SHOWN
from swaynet.inference.peers.study import Study

Floats = NDArray[np.float64]
# Freeing the start raises the log-likelihood by more than this in few studies with a fresh
# start. Ties enter it from both ends, so it is more than a chi-square law would allow.
_REJECTING = 7.0
_TURNOVER = 0.15  # Ties that change by less than this in all count as fixed.
_SLIGHT = 0.35  # A correlation with friends' answers that influence alone may well bring about.
_MATCHED = 0.25  # The correlation of changes beyond which what is shown follows her own answer.


@dataclass(frozen=True)
class Solution:
    """The root to report, and what the other accounts say."""

    root: Root
    start: str = "fresh"
    free: Root | None = None  # The root with a free start, if this one has not.
    doubt: str = ""  # Why the interval of the peer effect must reach further,
    reach: tuple[float, ...] = ()  # and which values it must hold.


def solve(study: Study, design: Design, start: str) -> Solution:
    """Solve with the start that is asked for, or for "auto", with the one that the data allow."""
    said, two_waves = study.points("opinion"), np.bincount(study.readings.lane).max() < 3
    if design.shown is not None and study.circle is None:
        # What she is shown tells nothing of her if it is drawn by lot, or set by her own answer.
        plain = Equation(study, design, (*FREE_START, *SHOWN))
        alike = _correlation(study, said[:1], design.shown[:1])
        follows = _correlation(study, np.diff(said, axis=0), np.diff(design.shown, axis=0))
        if alike[1] < 3 or (follows[0] > _MATCHED and follows[1] > 3):
            return Solution(plain.solve({}))
        if two_waves:
            other = Equation(study, design, FREE_START).solve({})
            return Solution(plain.solve({}), doubt="matched", reach=other.peers_interval)

    fresh, loose = Equation(study, design, FREE_START).solve({}), Equation(study, design)
    if loose.names == fresh.equation.names:
        return Solution(fresh)
    free = loose.solve(fresh.values)
    solution = Solution(fresh, free=free)
    if start == "fresh":
        return solution
    rejected = free.gain_over(fresh) > _REJECTING
    if rejected and isinstance(study.circle, Tied) and study.circle.turnover > _TURNOVER:
        # Ties that keep following opinions fit neither account, and the free one errs more.
        # Where they follow closely, both err downward, so a negative estimate shows nothing.
        more = np.hypot(np.ptp(fresh.peers_interval), fresh.peers - free.peers) / 2
        return replace(
            solution, doubt="selection", reach=(fresh.peers - more, max(fresh.peers, 0) + more)
        )
    if start == "free" or rejected or two_waves:
        return Solution(free, "free")
    if _looks_settled(study, design, said, fresh.peers):
        return replace(solution, doubt="settled", reach=free.peers_interval[1:])
    return solution


def _correlation(study: Study, one: Floats, other: Floats) -> tuple[float, float]:
    """Return a correlation within groups and steps, and how many standard errors it is above 0."""
    pairs = pd.DataFrame({"one": one.ravel(), "other": other.ravel()})
    cell = (study.crowd * len(one) + np.arange(len(one))[:, None]).ravel()
    pairs, cell = pairs.dropna(), cell[pairs.notna().all(axis=1)]
    x, y = (pairs - pairs.groupby(cell).transform("mean")).to_numpy().T
    if not (size := np.linalg.norm(x * y)) > 1e-9:
        return 0.0, 0.0
    return x @ y / np.sqrt((x @ x) * (y @ y)), x @ y / size


def _looks_settled(study: Study, design: Design, said: Floats, peers: float) -> bool:
    """Return whether friends are alike at the first wave, and answers draw no closer after it.

    Influence must also be able to explain the likeness: it is slight, or some influence shows.
    """
    known = design.heard(1.0 * ~np.isnan(said))
    heard = design.heard(np.nan_to_num(said)) / np.where(known > 0, known, np.nan)
    last = pd.DataFrame(said[1:]).ffill().to_numpy()[-1:]
    closing = _correlation(study, said[:1] - last, said[:1] + last)[1]
    alike, z = _correlation(study, said[:1], (heard if design.shown is None else design.shown)[:1])
    return closing < 1.7 and z > 2 and (peers > 0 or alike < _SLIGHT)
