"""Accounts of why people are like those they hear.

With few waves, much of what is known of influence rests on this. The estimate is that of the
simplest account that the data do not contradict, and its interval allows for any other of which
they show signs.
"""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit

from swaynet.inference.peers.design import EARLIER, Design
from swaynet.inference.peers.estimation import Equation, Root, Z
from swaynet.inference.peers.hearing import Tied
from swaynet.inference.peers.likeness import CHOSEN, NEW_TIES, SHOWN, coming
from swaynet.inference.peers.naive import gaps
from swaynet.inference.peers.selection import bracket
from swaynet.inference.peers.study import Study

Floats = NDArray[np.float64]
# The parameters that each account of the first wave leaves out.
STARTS = {
    "fresh": (NEW_TIES, EARLIER, *CHOSEN),
    "earlier": (NEW_TIES, *(name for name in CHOSEN if name != "start like starts")),
    "chosen": (NEW_TIES, EARLIER),
}
# The gains in log-likelihood from which the interval allows for friends chosen by opinion, at first
# and later on, and the gain from which the estimate follows either account.
_CHOSEN_SIGN, _FOLLOWING_SIGN, _EVIDENT = 1.2, 2.0, 3.0
# In standard errors: friends who draw closer by less look settled. The estimate follows earlier
# influence if that is clear and outweighs their drawing closer, or else if it is striking.
_CLOSING, _CLEAR, _STRIKING = 0.7, 2.5, 5.0
_OVERLOOKED = 0.3  # With 25,000 simulated people, earlier influence is this much more than found.
_SLACK = 1.5  # A fresh start, if wrongly assumed, may understate the rate of settling so much.
_MATCHED = 0.25  # The correlation of changes beyond which what is shown follows her own answer.
_SLIGHT = 0.04  # A weight too small to be worth a closer bound.
_ANY_URGE = 3.0  # On the scale of adoption, this makes a rare step all but certain.


@dataclass(frozen=True)
class Solution:
    """The root to report, the interval of its peer effect, and what other accounts say."""

    root: Root
    interval: tuple[float, float]
    start: str = "fresh"
    doubts: tuple[str, ...] = ()  # Why the interval is not the root's own.
    # The peer effect and its interval under each account that was weighed.
    others: dict[str, tuple[float, float, float]] = field(default_factory=dict)

    @staticmethod
    def of(root: Root, start: str = "fresh") -> "Solution":
        """Return a root with its own interval."""
        return Solution(root, root.peers_interval, start)

    def reaching(self, ends: tuple[float, ...], doubt: str) -> "Solution":
        """Return the solution with an interval that holds these values too."""
        held = (*self.interval, *ends)
        wider = np.ptp(held) > np.ptp(self.interval) + _SLIGHT
        doubts = (*self.doubts, doubt) if wider else self.doubts
        return replace(self, interval=(min(held), max(held)), doubts=doubts)


def solve(study: Study, design: Design, start: str) -> Solution:
    """Solve under the account that is asked for, or for "auto", under those that the data allow."""
    if study.outcome == "adoption":
        return _adoption(study, design)
    two_waves = np.bincount(study.readings.lane).max() < 3
    if study.circle is None and start in ("auto", "fresh"):
        by_lot = _shown_by_lot(study, design)
        if by_lot or two_waves:
            plain = Solution.of(Equation(study, design, (*STARTS["fresh"], *SHOWN)).solve({}))
            if by_lot:
                return plain
            alike = Equation(study, design, STARTS["fresh"]).solve({})
            return plain.reaching(alike.peers_interval, "matched")

    fresh = Equation(study, design, STARTS["fresh"]).solve({})
    circle, following = study.circle, _following(fresh)
    if following <= _FOLLOWING_SIGN or not isinstance(circle, Tied):
        return _first_wave(fresh, start, two_waves)
    design = replace(design, alike=circle.first)
    if not circle.before.changes:  # Only the last ties are new, and those moved nobody.
        return solve(study, design, start)
    least, ends = bracket(study, circle, design.hears)
    if following <= _EVIDENT:
        return _first_wave(fresh, start, two_waves).reaching(ends, "perhaps selection")
    held = Equation(study, design, STARTS["chosen"], held={"peers": least})
    return Solution(held.solve({}), ends, "chosen", ("selection",))


def _first_wave(fresh: Root, start: str, two_waves: bool) -> Solution:
    """Weigh the accounts of the first wave, given the root of a fresh start."""
    study, design = fresh.equation.study, fresh.equation.design

    def under(account: str) -> Root:
        return Equation(study, design, STARTS[account]).solve(fresh.values)

    if start != "auto":
        return Solution.of(fresh if start == "fresh" else under(start), start)
    root, start, hidden = fresh, "fresh", _most_hidden(fresh)
    lower, most = fresh.peers_interval[0], fresh.peers_interval[1] + hidden
    others = {"fresh": (fresh.peers, *fresh.peers_interval)}
    closing = _closing(study, design)
    if hidden > _SLIGHT and (two_waves or design.whole_group):  # These show too little of the past.
        others["earlier"] = np.nan, lower, most
    elif hidden > _SLIGHT:
        earlier = under("earlier")
        spent, margin = earlier.intervals().loc[EARLIER]
        most = min(earlier.upper_bound(most) + _OVERLOOKED * max(spent, 0), most)
        if Z * spent > np.clip(closing, _CLEAR, _STRIKING) * margin:
            root, start, most = earlier, "earlier", max(most, earlier.peers_interval[1])
        found = min(earlier.peers, most)
        others["earlier"] = found, found - earlier.margin, most
    choosing = np.inf if two_waves and not design.whole_group else fresh.gain_from(CHOSEN[0])
    if choosing > _CHOSEN_SIGN:
        chosen = under("chosen")
        others["chosen"] = chosen.peers, *chosen.peers_interval
        root, start = (chosen, "chosen") if choosing > _EVIDENT else (root, start)

    solution = replace(Solution.of(root, start), others=others)
    if "chosen" in others:
        solution = solution.reaching(others["chosen"][1:2], "chosen")
    if "earlier" in others and (closing < _CLOSING or start != "fresh"):
        solution = solution.reaching((most,), "earlier")
    return solution


def _adoption(study: Study, design: Design) -> Solution:
    if design.whole_group:  # Its rate of adoption may rise for any reason.
        root = Equation(study, design, held={"peers": 0.0}).solve({})
        return Solution(root, (-_ANY_URGE, _ANY_URGE), doubts=("whole group",))
    return Solution.of(Equation(study, design).solve({}))


def _shown_by_lot(study: Study, design: Design) -> bool:
    """Return whether what she is shown tells nothing of her: it is random, or set by her answer."""
    said, shown = study.points("opinion"), design.shown
    assert shown is not None
    alike = _correlation(study, said[:1], shown[:1])
    follows = _correlation(study, np.diff(said, axis=0), np.diff(shown, axis=0))
    return alike[1] < 3 or (follows[0] > _MATCHED and follows[1] > 3)


def _correlation(study: Study, one: Floats, other: Floats) -> tuple[float, float]:
    """Return a correlation within groups and steps, and how many standard errors it is above 0."""
    pairs = pd.DataFrame({"one": one.ravel(), "other": other.ravel()})
    cell = (study.crowd * len(one) + np.arange(len(one))[:, None]).ravel()
    pairs, cell = pairs.dropna(), cell[pairs.notna().all(axis=1)]
    x, y = (pairs - pairs.groupby(cell).transform("mean")).to_numpy().T
    if not (size := np.linalg.norm(x * y)) > 1e-9:
        return 0.0, 0.0
    return x @ y / np.sqrt((x @ x) * (y @ y)), x @ y / size


def _closing(study: Study, design: Design) -> float:
    """Return by how many standard errors answers end up closer to those heard than they began."""
    said = study.points("opinion")
    gap = gaps(study, replace(design, circle=design.circle and design.circle.first), said)[1]
    given = pd.DataFrame(np.where(np.isnan(said), np.nan, gap))
    first, last = given.bfill().to_numpy()[:1], given.ffill().to_numpy()[-1:]
    return _correlation(study, first - last, first + last)[1]


def _following(root: Root) -> float:
    """Return the evidence, as a gain, that people move toward new friends before they hear them."""
    study, said = root.equation.study, root.equation.study.points("opinion")
    if NEW_TIES not in root.terms.hints or not isinstance(study.circle, Tied):
        return 0.0
    moved = coming(study, study.circle, pd.DataFrame(said).ffill().fillna(0).to_numpy())
    # Where ties follow closely, the fit is too far off for its own test, but a plain one is clear.
    plain = _correlation(study, np.diff(said, axis=0), moved[:-1])[1]
    return np.inf if plain > 4 else root.gain_from(NEW_TIES)


def _most_hidden(root: Root) -> float:
    """Return how far influence before the first wave could lift the interval of a fresh start.

    It would have brought her a part of the way to those she hears, and that part cannot exceed how
    like them she then is. The weight that it hides is that part of the rate at which she settles.
    """
    rate, margin = expit(root.values["anchor"]) + abs(root.peers), root.margin
    alike, error = _first_likeness(root)
    if root.equation.design.whole_group:  # She draws her group as it draws her, so less suffices.
        alike = 1 - np.sqrt(1 - alike)
    return max(min(_SLACK * rate, 1) * alike + np.hypot(margin, rate * error) - margin, 0)


def _first_likeness(root: Root) -> tuple[float, float]:
    """Return the slope of first answers on the usual opinion heard, at most 1, and its error."""
    study, whole = root.equation.study, root.equation.design.whole_group
    term, first = root.terms.hints[EARLIER], pd.DataFrame(study.points("opinion")).bfill().iloc[0]
    rows = pd.DataFrame({"first": first, "usual": -term["push"][0]})
    if study.grouped and not whole:
        rows["group"] = study.groups.mean(first.fillna(0).to_numpy()[None])[0]
    rows = rows[term["hold"][0] > 0].dropna()
    if len(rows) < 10 or (whole and not study.grouped):
        return 1.0, 0.0
    said, *heard = (rows - rows.groupby(study.run[rows.index]).transform("mean")).to_numpy().T
    sway = np.linalg.pinv(np.transpose(heard))[0]
    # Each pair is seen from both ends.
    return min(sway @ said, 1.0), min(np.sqrt(2 * sway @ sway) * said.std(), 1.0)
