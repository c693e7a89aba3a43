"""Accounts of why people are like those they hear.

With few waves, much of what is known of influence rests on this. The estimate is that of the
simplest account that the data bear out, and each interval also holds those of its rivals.
"""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
import pandas as pd

from swaynet.inference.peers import signs
from swaynet.inference.peers.absence import has_gaps, read_absence
from swaynet.inference.peers.design import ABSENCE, EARLIER, Design
from swaynet.inference.peers.estimation import Equation, Root, Z
from swaynet.inference.peers.hearing import Tied
from swaynet.inference.peers.likeness import CHOSEN, NEW_TIES, SHOWN
from swaynet.inference.peers.selection import bracket
from swaynet.inference.peers.study import Study

STARTS = ("auto", "fresh", "earlier", "chosen")
# The parameters that are left out if friends were chosen by first opinion, and if not even that.
_CHOSEN = (NEW_TIES, EARLIER)
_FRESH = (*_CHOSEN, *CHOSEN)
# The gains in log-likelihood from which friends chosen by opinion are a rival, and are taken.
_SIGN, _EVIDENT = 1.5, 3.0
# In standard errors, the reach above the estimate with earlier influence. Such influence keeps the
# truth above the lower end, so the upper end may take all the misses, which are at most 1 in 10.
_REACH = 1.3
# The standard errors from which the estimate takes it in: if answers draw no closer, and at most.
_DOUBT = 0.5, 3.0
# Among friends who are alike, up to this part of the effect passes for earlier influence where
# there was none, in simulations of 40,000 people.
_PASSING = 0.25
# Below these of `signs.lasting` and `signs.heeding`, in simulations, the priors set the estimate,
# and they still tilt it by a standard error.
_NOISE, _FAINT = (0.1, 2.5), (0.2, 1.65)
UNDETERMINING = {"whole group", "noise"}  # Doubts that leave no estimate at all.
_SLIGHT = 0.04  # An interval that grows by less needs no explaining.
_ANY_URGE = 3.0  # On the scale of adoption, this makes a rare step all but certain.


@dataclass(frozen=True)
class Solution:
    """The root to report, the interval of its peer effect, and what other accounts say."""

    root: Root
    interval: tuple[float, float]
    start: str = "fresh"
    doubts: tuple[str, ...] = ()  # Why the interval is not the root's own.
    rivals: tuple[Root, ...] = ()  # The other roots that the data allow.
    slack: float = 0.0  # The width of the bounds on the effect, where ties follow opinions.
    weighed: dict[str, Root] = field(default_factory=dict)  # By account, for comparison.
    correction: dict[str, float] = field(default_factory=dict)  # Of the root's values, for absence.
    unsaid: tuple[float, float] = 0.0, 0.0  # What absence adds to the ends of each account.

    @staticmethod
    def of(root: Root, start: str = "fresh") -> "Solution":
        """Return a root with its own interval."""
        return Solution(root, root.peers_interval, start)

    @property
    def undetermined(self) -> bool:
        """Whether the data say nothing of the effect. The root then has none."""
        return bool(UNDETERMINING & set(self.doubts))

    def allowing(self, doubt: str, ends: Collection[float], *rivals: Root) -> "Solution":
        """Return the solution with more rivals, and an interval that holds these ends too."""
        held = (*self.interval, *ends)
        wider = np.ptp(held) > np.ptp(self.interval) + _SLIGHT
        doubts, rivals = self.doubts + (doubt,) * bool(wider), self.rivals + rivals
        return replace(self, interval=(min(held), max(held)), doubts=doubts, rivals=rivals)

    def intervals(self, between: Collection[str]) -> pd.DataFrame:
        """Return the root's estimates, each with the least interval that holds the rivals' too."""
        table = pd.concat(root.intervals(between=between) for root in (self.root, *self.rivals))
        table = table.groupby(level=0).agg({"estimate": "first", "lower": "min", "upper": "max"})
        # Each kind of people may lie anywhere between the bounds, and a covariate is standard.
        table[table.index.isin(self.root.terms.pulls)] += self.slack / 2 * np.array([0, -1, 1])
        table.loc["peers"] = self.root.peers, *self.interval
        return table


def solve(study: Study, design: Design, start: str) -> Solution:
    """Solve, and claim no more than the answers can bear.

    If little of an answer lasts until her next, either answers are noisy or something wipes each
    opinion out. The likelihood is flat between the two, and the priors on the anchor and the
    spreads are best met by crediting the peers. So such answers must show influence plainly too.
    """
    if study.outcome == "adoption":
        return _adoption(study, design)
    if not (lasting := signs.lasting(study)) < _FAINT[0]:
        return _with_absence(study, design, start)
    heeding = signs.heeding(study, design)
    # What she is shown is known, but the opinions that she hears are as hidden as her own.
    if lasting < _NOISE[0] and heeding < _NOISE[1] and design.shown is None:
        root = Equation(study, design, _FRESH, held={"peers": 0.0}).solve({})
        return Solution(root, (-1.0, 1.0), doubts=("noise",))
    solution = _with_absence(study, design, start)
    if heeding < _FAINT[1]:
        margin = np.ptp(solution.interval) / 2
        return replace(solution, weighed={}).allowing("faint", (-margin, margin))
    return solution


def _with_absence(study: Study, design: Design, start: str) -> Solution:
    """Solve, allowing for what the missing answers would have been."""
    if not has_gaps(study):
        return _weigh(study, design, start)
    blind = Equation(study, design, _FRESH).solve({})
    design = replace(design, absence=read_absence(study, blind.terms, blind.values))
    solution = _weigh(study, design, start)
    if not design.absence:
        return solution
    root, limits = solution.root, design.absence.limits
    fresh = solution.weighed.get("fresh", root)

    @cache
    def at(share: float, account: Root) -> Root:
        own = account.equation
        if share == own.held[ABSENCE]:
            return account
        held = own.held | {ABSENCE: share}
        return Equation(study, own.design, own.left_out, held=held).solve(account.values)

    def reach(account: Root) -> tuple[float, float]:
        moves = [at(share, account).peers - account.peers for share in limits]
        return min(0, *moves), max(0, *moves)

    correction = {name: value - at(0.0, root).values[name] for name, value in root.values.items()}
    solution = replace(solution, correction=correction, unsaid=reach(fresh))
    ends = np.add(solution.interval, reach(root))
    return solution.allowing("absence", ends, *(at(share, root) for share in limits))


def _weigh(study: Study, design: Design, start: str) -> Solution:
    """Solve under the account that is asked for, or for "auto", under those that the data allow."""
    if study.circle is None and start in ("auto", "fresh"):
        by_lot = signs.shown_by_lot(study, design)
        if by_lot or study.two_waves:
            plain = Solution.of(Equation(study, design, (*_FRESH, *SHOWN)).solve({}))
            if by_lot:
                return plain
            alike = Equation(study, design, _FRESH).solve({})
            return plain.allowing("matched", alike.peers_interval, alike)

    fresh = Equation(study, design, _FRESH).solve({})
    circle, following = study.circle, signs.following(fresh)
    if following <= _SIGN or not isinstance(circle, Tied):
        return _first_wave(fresh, start)
    design = replace(design, alike=circle.first)
    if not circle.before.changes:  # Only the last ties are new, and those moved nobody.
        return _weigh(study, design, start)
    least, ends = bracket(study, circle, design.hears)
    if following <= _EVIDENT:
        solution = _first_wave(fresh, start).allowing("perhaps selection", ends)
    else:
        root = Equation(study, design, _CHOSEN, held={"peers": least}).solve({})
        solution = Solution(root, ends, "chosen", ("selection",))
    return replace(solution, slack=min(ends[1] - ends[0], 2))


def _first_wave(fresh: Root, start: str) -> Solution:
    """Weigh the accounts of the first wave, given the root of a fresh start."""
    study, design = fresh.equation.study, fresh.equation.design
    if start == "fresh":
        return Solution.of(fresh)
    if start == "earlier":
        return _with_earlier(Solution.of(fresh), doubt=0.0)
    chosen = Equation(study, design, _CHOSEN)
    if start == "chosen":
        return Solution.of(chosen.solve(fresh.values), start)

    gain = np.inf if study.two_waves and not design.whole_group else fresh.gain_from(CHOSEN[0])
    weighed = {"fresh": fresh} | ({"chosen": chosen.solve(fresh.values)} if gain > _SIGN else {})
    start = "chosen" if gain > _EVIDENT else "fresh"
    solution = replace(Solution.of(weighed[start], start), weighed=weighed)
    # Answers that draw closer look like a fresh start, so it takes more to give that up.
    closing = signs.closing(study, design) if start == "fresh" else np.inf
    doubt = np.clip(closing + _DOUBT[0], 0, _DOUBT[1])
    if design.absence and design.absence.clear:  # Its slightest misfit passes for such influence.
        doubt = np.inf
    solution = _with_earlier(solution, doubt)
    if _SIGN < gain <= _EVIDENT:  # Such a choice passes for influence, and hides none.
        return solution.allowing("chosen", weighed["chosen"].peers_interval[:1], weighed["chosen"])
    return solution


def _with_earlier(solution: Solution, doubt: float) -> Solution:
    """Allow for each amount of influence before the first wave that the data do not rule out.

    The estimate takes it in if it is more than ``doubt`` standard errors above none.
    """
    root, own, most = solution.root, solution.root.equation, signs.most_spent(solution.root)
    if not most:
        return solution
    study, design, left_out = own.study, own.design, set(own.left_out) - {EARLIER}

    @cache
    def at(spent: float) -> Root:
        equation = Equation(study, design, left_out, held={EARLIER: spent})
        return equation.solve(root.values) if spent else root

    spent, error = 0.0, np.inf
    if not (study.two_waves or design.whole_group):  # These show nothing of the past.
        free = Equation(study, design, left_out).solve(root.values)
        spent, _, upper = free.intervals().loc[EARLIER]
        error = (upper - spent) / Z
    # The root that is held there adds its own margin.
    reach = max(_REACH * np.hypot(error, root.margin / Z) - root.margin, 0)
    beyond = spent - _PASSING * abs(root.peers)
    spent = max(spent, 0)  # Less than none is luck, which must not narrow the interval.
    tried = beyond - Z * error, spent, spent + reach, spent + _REACH * error
    low, likely, high, settled = np.clip(tried, 0, most).tolist()
    weighed = solution.weighed | ({"earlier": at(high)} if high else {})
    if likely and beyond > doubt * error:
        solution = Solution.of(at(likely), "earlier")
    # Influence that has run its course has spent its whole weight, so the effect is that too.
    ends = at(low).peers_interval[0], max(at(high).peers_interval[1], settled)
    return replace(solution, weighed=weighed).allowing("earlier", ends, at(low), at(high))


def _adoption(study: Study, design: Design) -> Solution:
    if design.whole_group:  # Its rate of adoption may rise for any reason.
        root = Equation(study, design, held={"peers": 0.0}).solve({})
        return Solution(root, (-_ANY_URGE, _ANY_URGE), doubts=("whole group",))
    return Solution.of(Equation(study, design).solve({}))
