"""Choosing what to assume of the first wave.

With few waves, much of what is known of influence rests on why people were alike at the start. The
simplest account is kept unless the data contradict it.
"""

from dataclasses import dataclass

import numpy as np

from swaynet.inference.peers.design import Design
from swaynet.inference.peers.estimation import Equation, Sandwich
from swaynet.inference.peers.likeness import FREE_START, SHOWN
from swaynet.inference.peers.study import Study

_LEVEL = 0.02


@dataclass(frozen=True)
class Solution:
    """A root of the estimating equation without the parameters ``left_out``."""

    values: dict[str, float]
    converged: bool
    left_out: tuple[str, ...]
    start: str = "fresh"
    free: Sandwich | None = None  # The root with a free start, if this one has not.


def solve(study: Study, design: Design, start: str) -> Solution:
    """Solve with the start that is asked for, or for "auto", with the one that the data allow."""
    simple = (*FREE_START, SHOWN[1])
    fresh, free = Equation(study, design, simple), Equation(study, design)
    values, converged = fresh.solve({})
    if free.names == fresh.names:
        return Solution(values, converged, simple)
    loose, loose_converged = free.solve(values)
    sandwich = Sandwich(free, loose)
    if SHOWN[1] in loose:
        # What she is shown may be set by her own answer, as in experiments on advice. It then tells
        # nothing of her that her answer does not.
        matched = loose[SHOWN[1]] > max(0, -loose[SHOWN[0]]) and abs(values[SHOWN[0]]) > 0.1
        if matched and sandwich.p_value(SHOWN[1:]) < _LEVEL:
            return Solution(*Equation(study, design, SHOWN).solve(values), SHOWN)
        return Solution(values, converged, simple)
    untestable = np.bincount(study.readings.lane).max() < 3
    if start == "free" or (
        start == "auto" and (untestable or sandwich.p_value(FREE_START) < _LEVEL)
    ):
        return Solution(loose, loose_converged, (), "free")
    return Solution(values, converged, simple, free=sandwich)
