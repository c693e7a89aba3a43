"""How surprising some times are if they keep to a step: minus the log of their chance.

Rival readings of the same times are weighed on this one scale. Everything is measured in steps.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

PROOF = 3.0  # A schedule must be twenty times as likely as none.
_DRIFTING = 1.5  # Times keep to a schedule more often than each to the one before.
_STRAYS = np.array([0.002, 0.05, 0.25])[:, None, None]  # Shares of times that are far off.
_BREAKS = 0.02  # The share of gaps that are pauses of any length.


def of_gaps(counts: NDArray[np.number]) -> float:
    """Return the surprise of intervals of so many steps, if steps are skipped at random."""
    values, repeats = np.unique(np.asarray(counts, float), return_counts=True)
    odds = np.geomspace(0.02, 3 * np.median(counts), 12)[:, None]
    skipped = np.exp(-(values - 1) * np.log1p(1 / odds)) / (1 + odds)
    return _averaged((1 - _BREAKS) * skipped + _BREAKS / values / (values + 1), repeats)


def of_delays(delays: list[Floats], grain: float) -> float:
    """Return the surprise of each run's delays, for times that are stated to ``grain``."""
    middles = [np.argsort(run)[len(run) // 2] for run in delays]
    scheduled = [np.delete(run - run[k], k) for run, k in zip(delays, middles, strict=True)]
    drifting = [np.diff(run) for run in delays]
    return min(_of_errors(scheduled, grain), _of_errors(drifting, grain) + _DRIFTING)


def grain_of(gaps: Floats) -> float:
    """Return the longest interval that divides all others, but for the rounding of fractions."""
    unit = 10 ** np.floor(np.log10(gaps.max()) - 9) if (gaps % 1).any() else 1
    return float(unit * np.gcd.reduce(np.rint(gaps / unit).astype(np.int64)))


def _of_errors(runs: list[Floats], grain: float) -> float:
    """Errors are normal with an unknown spread, but for some strays."""
    logs = np.log(np.abs(np.concatenate(runs)) + grain / 100)
    values, repeats = np.unique(np.rint(20 * logs), return_counts=True)

    def chance(spread: float | Floats) -> Floats:
        spread = np.maximum(spread, 0.4 * grain)
        return grain / spread * np.exp(-np.exp(values / 10) / spread**2 / 2) / np.sqrt(2 * np.pi)

    finest = max(0.4 * grain, np.exp(np.median(logs)) / 30)
    spreads = np.geomspace(min(finest, 0.25), 0.25, 12)[:, None]
    return _averaged((1 - _STRAYS) * chance(spreads) + _STRAYS * chance(0.3) + 1e-300, repeats)


def _averaged(chances: Floats, repeats: NDArray[np.intp]) -> float:
    """Return the surprise of all values, which lie along the last axis, over equal hypotheses."""
    logs = np.log(chances) @ repeats
    return float(-logs.max() - np.log(np.exp(logs - logs.max()).mean()))
