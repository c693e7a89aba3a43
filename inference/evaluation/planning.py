"""How long to observe a group, found by rehearsing the study."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from swaynet.inference.evaluation.rehearsal import Rehearsal
from swaynet.inference.opinions.likelihood import ConvergenceWarning

FIRST_GUESS = 1000
FEWEST_STEPS = 30
PILOT_RUNS = 4
CLOSE = 1.4  # The search ends when it has the answer to within this factor.
MARGINS = 0.5, 2.0  # Standard errors added to a rehearsed error, and to one that is extrapolated.
SLOWEST_FALL = 1.1  # Errors that fall by less in four times the length tell nothing of longer ones.


@dataclass(frozen=True, repr=False, eq=False)
class ObservationPlan:
    """The length of a study that reaches the accuracy asked for.

    Attributes
    ----------
    n_steps : int or None
        None if the longest rehearsal fell short, and either left some of ``limiting`` undetermined
        or did no better than a quarter of it.
    extrapolated : bool
        Whether ``n_steps`` lies beyond the longest rehearsal, supposing that errors come to fall
        as the square root of the length. Such a plan has a wider margin.
    limiting : str
        The field that is the hardest to get right.
    accuracy : Series by field
    confidence : float
    errors : DataFrame of the lengths rehearsed by field
        The error that a field's worst entry stays within, with that confidence.
    """

    n_steps: int | None
    extrapolated: bool
    limiting: str
    accuracy: pd.Series
    confidence: float
    errors: pd.DataFrame

    def __repr__(self) -> str:
        if self.n_steps is None:
            verdict = (
                f"Out of reach: {self.errors.index[-1]:,} steps leave {self.limiting} undetermined,"
                " or no better known than fewer do."
                " Try another source, a larger max_steps, or an accuracy without it."
            )
        else:
            verdict = (
                f"Observe {self.n_steps:,} steps{' (extrapolated)' * self.extrapolated} for "
                f"{100 * self.confidence:g}% confidence. The hardest field is {self.limiting}."
            )
        table = pd.concat([self.errors, self.accuracy.to_frame("asked for").T])
        return f"{verdict}\n\nLargest error, by steps observed\n{table.round(4)}"


def plan_observations(
    system: Any,
    source: Any = None,
    *,
    accuracy: float | Mapping[str, float],
    confidence: float = 0.9,
    n_runs: int = 20,
    max_steps: int = 20_000,
    rng: int | np.random.Generator | None = 0,
    **study: Any,
) -> ObservationPlan:
    """Find how many steps `fit_opinions` needs to get every parameter within ``accuracy``.

    The study is simulated and fitted ``n_runs`` times at each length tried, so the answer holds
    for the estimator as it is, shrinkage and constraints included. Expect some hundred fits.

    Parameters
    ----------
    system : OpinionFit, or dict
        A fit, or a guess with the keys ``weights`` (listeners in rows), ``subconscious_bias``,
        ``confirmation``, ``novelty``, ``noise_bound`` and ``observation_noise`` (a standard
        deviation). ``process_noise`` is by default that of noise uniform within the bound.
    source : number, sequence or table of step by source, optional
        One cycle of what the sources will say. The study is a whole number of cycles.
    accuracy : float, or dict by field
        The largest absolute error to allow. Fields that a dict leaves out do not matter.
    confidence : float
        The chance that all the errors stay that small at once.
    n_runs : int
        More runs give a sharper answer, with a smaller margin of safety.
    max_steps : int
        The longest study to simulate. Longer answers are extrapolated.
    rng : int or Generator
    **study
        ``missing``, the share of cells that will be unobserved; any of the keys of ``system``, to
        replace its value; and options of `fit_opinions`, such as ``network`` and ``audiences``.

    Examples
    --------
    >>> guess = {"weights": [[0.6]], "subconscious_bias": 0.5, "noise_bound": 0.2}
    >>> plan = plan_observations(guess, accuracy={"weights": 0.1}, observation_noise=0.02, n_runs=5)
    >>> 100 < plan.n_steps < 5000
    True
    """
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must lie in (0, 1); got {confidence}")
    if not isinstance(n_runs, Integral) or n_runs <= PILOT_RUNS:
        raise ValueError(f"n_runs must be a whole number above {PILOT_RUNS}; got {n_runs!r}")
    rehearsal = Rehearsal(system, source, rng, **study)
    wanted, cycle = _wanted(accuracy, rehearsal.fields), len(rehearsal.schedule)
    shortest, longest = math.ceil(FEWEST_STEPS / cycle) * cycle, int(max_steps) // cycle * cycle
    if longest < shortest:
        raise ValueError(f"max_steps must be at least {shortest} for this source; got {max_steps}")

    def feasible(n_steps: float) -> int:
        return min(max(math.ceil(n_steps / cycle) * cycle, shortest), longest)

    def excess(n_steps: int, runs: int) -> pd.Series:
        """Return the factor by which each run's errors exceed the accuracy."""
        return (rehearsal.errors(n_steps, runs)[wanted.index] / wanted).max(axis=1)

    def shortfall(n_steps: int, runs: int, margin: float = MARGINS[0]) -> float:
        return float(_upper_quantile(excess(n_steps, runs), confidence, margin))

    with warnings.catch_warnings():  # A rehearsal that is too short may well fail to converge.
        warnings.simplefilter("ignore", ConvergenceWarning)
        length = feasible(FIRST_GUESS)
        length = feasible(length * shortfall(length, PILOT_RUNS) ** 2)
        tried: dict[int, float] = {}
        while length not in tried:
            tried[length] = shortfall(length, n_runs)
            length = feasible(_next_length(tried))
        if min(tried.values()) > 1:
            shorter = feasible(longest / 4)
            tried[shorter] = max(shortfall(shorter, n_runs), tried[longest])

    errors = pd.DataFrame(
        {n: _upper_quantile(rehearsal.errors(n, n_runs), confidence) for n in sorted(tried)}
    ).T.rename_axis("steps")[wanted.index]
    enough = [n for n, factor in tried.items() if factor <= 1]
    length = min(enough, default=longest)
    ratios = errors.loc[length] / wanted
    if enough:
        return ObservationPlan(length, False, ratios.idxmax(), wanted, confidence, errors)
    if hidden := [field for field in rehearsal.undetermined(length, n_runs) if field in wanted]:
        return ObservationPlan(None, False, ratios[hidden].idxmax(), wanted, confidence, errors)
    head_start = _head_start(excess(shorter, n_runs), excess(longest, n_runs), shorter, longest)
    if head_start is None:
        return ObservationPlan(None, False, ratios.idxmax(), wanted, confidence, errors)
    needed = (longest + head_start) * shortfall(longest, n_runs, MARGINS[1]) ** 2
    length = math.ceil(needed / cycle) * cycle
    return ObservationPlan(length, True, ratios.idxmax(), wanted, confidence, errors)


def _wanted(accuracy: float | Mapping[str, float], fields: list[str]) -> pd.Series:
    by_field = isinstance(accuracy, Mapping | pd.Series)
    wanted = pd.Series(accuracy, None if by_field else fields, dtype=float, name="accuracy")
    if wanted.empty or not wanted.index.isin(fields).all():
        raise ValueError(f"this study can determine {fields}; accuracy names {list(wanted.index)}")
    if not (wanted > 0).all():
        raise ValueError(f"accuracy must be positive; got {accuracy}")
    return wanted


def _upper_quantile(errors: Any, confidence: float, margin: float = MARGINS[0]) -> Any:
    """Return a quantile of positive errors, from a normal fit to their square roots.

    That is steadier than the order statistics of a few runs. ``margin`` standard errors are added,
    since the runs may have been lucky, and the search favours a length where they were.
    """
    roots, z = np.sqrt(errors), ndtri(confidence)
    margin *= np.sqrt((1 + z**2 / 2) / len(roots))
    return np.maximum(roots.mean() + (z + margin) * roots.std(), 0) ** 2


def _head_start(early: pd.Series, late: pd.Series, shorter: int, longer: int) -> float | None:
    """Return the h for which errors fall as 1 / sqrt(length + h), or None if they hardly fall.

    Shrinkage and constraints cap the errors of a short study, as if it had h more steps. A study
    that is extrapolated from it without them comes out too short.
    """
    gain = (early.mean() / late.mean()) ** 2
    if gain < SLOWEST_FALL**2:
        return None
    return float(max((longer - gain * shorter) / (gain - 1), 0))


def _next_length(tried: dict[int, float]) -> float:
    """Return the length to rehearse next, or one already tried if the search is over."""
    enough = min((n for n, factor in tried.items() if factor <= 1), default=None)
    short = max((n for n in tried if enough is None or n < enough), default=None)
    if enough is None:  # Errors may stall while shrinkage sets them, so stride ever further.
        return max(tried) * max(1.1 * tried[max(tried)] ** 2, CLOSE ** len(tried))
    if tried[enough] ** -2 <= CLOSE or (short and enough <= CLOSE * short):
        return enough
    return math.sqrt(short * enough) if short else 1.1 * enough * tried[enough] ** 2
