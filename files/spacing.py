"""Finding the step that the times of one or several runs keep to."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swaynet.files.grid import CLEAR, TIGHT, Grid, on_schedule
from swaynet.files.step import DAY, MICROSECONDS, MONTHS, Step, largest_unit, read_step

Gaps = NDArray[np.float64]

_FEW = 8  # Fewer intervals than this fit some step by chance.
_SAMPLE = 200  # How many times are searched for a rhythm.
_EXACT = 1e-6  # An error, in steps, that is only the rounding of fractions.


def find_grids(runs: Sequence[pd.Index], step: Any = None, option: str = "step=") -> list[Grid]:
    """Return each run's grid, all with the given step or else with the one that they keep to.

    That is an interval that divides all the others, if it is a common one. Failing that, it is the
    one that best explains them as early or late, with a step for each.

    Parameters
    ----------
    runs : list of Index
        Numbers, dates or durations, in any order and with any repeats.
    step : number, Timedelta or str, optional
    option : str
        What errors call ``step``.

    Examples
    --------
    >>> (grid,) = find_grids([pd.to_datetime(["2024-01-31", "2024-02-29", "2024-05-31"])])
    >>> str(grid.step), grid.numbers
    ('1 month', array([0, 1, 4]))
    >>> str(find_grids([pd.Index([0, 7, 14, 22, 28])])[0].step)
    '7'
    """
    runs = [times.unique().sort_values() for times in runs]
    if step is not None:
        return [Grid(read_step(step, times, option), times, is_given=True) for times in runs]
    plain = Step(1, "number") if runs[0].dtype.kind in "iuf" else Step(DAY, "microsecond")
    if other := [times for times in runs if not plain.suits(times)]:
        raise ValueError(f"one run has times like {runs[0][0]}, and another like {other[0][0]}")
    if max(map(len, runs)) < 2:
        return [Grid(plain, times) for times in runs]
    inexact = []
    for candidate in _candidates(runs):
        grids = [Grid(candidate, times) for times in runs]
        if _is_convincing(grids):
            if _errors(grids).max() <= _EXACT:
                return grids
            inexact.append(grids)
    if not inexact:
        raise ValueError(_irregularity(runs, option))
    best = min(inexact, key=_misfit)
    rivals = (grids for grids in inexact if _misfit(grids) <= 1.5 * _misfit(best))
    return next((grids for grids in rivals if grids[0].step.is_calendar), best)


def observed_span(times: pd.Index, is_seen: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Return which times lie from the first that ``is_seen`` to the last: those that set the step.

    If no two are seen, all do.
    """
    first, last = times[is_seen].min(), times[is_seen].max()
    return (first <= times) & (times <= last) if first < last else np.ones(len(times), bool)


def _candidates(runs: list[pd.Index]) -> Iterator[Step]:
    """Yield the steps to try, the most telling first."""
    if runs[0].dtype.kind in "iuf":
        yield from _fitted_steps(runs, Step(1, "number"))
        return
    days = _gaps(runs, Step(1, "day"))
    usual = np.median(days)
    if all(isinstance(times, pd.DatetimeIndex) for times in runs):
        for unit in MONTHS if usual > 20 else ():
            counts = np.unique(np.rint(_common(_gaps(runs, Step(1, unit)))))
            yield from (Step.of(count, unit) for count in counts if count)
        if usual > 0.5 and _are_workdays(runs):
            yield Step(1, "weekday")
        for period, length in ((Step(1, "week"), 7), (Step(1, "day"), 1)):
            if usual > length / 2 and max(Grid(period, t).delays.std() for t in runs) > 0.15:
                yield period  # The times are on any day of the week, or at any hour of the day.
    yield from _fitted_steps(runs, Step(DAY if usual > 0.8 else 1, "microsecond"))


def _are_workdays(runs: list[pd.Index]) -> bool:
    """Return whether the times leave out weekends, and span enough of them to tell."""
    weeks = [np.floor(Step(1, "week").clock(times)) for times in runs]
    is_long = sum(np.count_nonzero(np.diff(week)) for week in weeks) >= 2
    is_declared = all(times.freqstr == "B" for times in runs)
    return bool(is_declared or (is_long and all(times.day_of_week.max() < 5 for times in runs)))


def _fitted_steps(runs: list[pd.Index], measure: Step) -> Iterator[Step]:
    """Yield the length of each common interval, and then that of the strongest rhythm."""
    clocks = [(clock := measure.clock(times)) - clock[0] for times in runs]
    gaps = _gaps(runs, measure)
    common = _common(gaps[gaps > 0])
    for length in np.unique(common):
        for _ in range(2):
            length = np.quantile(gaps[abs(gaps / length - 1) < 0.45], 0.5, method="lower")
        for chosen in (gaps[gaps < 3.5 * length], gaps):  # Short gaps tell how to count long ones.
            length = chosen.sum() / np.rint(chosen / length).sum()
        steps = [np.append(0, np.rint(np.diff(clock) / length).cumsum()) for clock in clocks]
        yield _roundest(clocks, steps, measure.unit)
    if len(gaps) < _FEW:
        return
    length = _rhythm(max(clocks, key=len)[:_SAMPLE], 0.6 * common[1], 1.4 * common[2])
    steps = [np.rint(on_schedule(clock / length)) for clock in clocks]
    yield _roundest(clocks, [k - k[0] for k in steps], measure.unit)


def _rhythm(clock: NDArray[Any], shortest: float, longest: float) -> float:
    """Return the period at which the times are most in phase, where jitter blurs the intervals."""
    frequencies = np.linspace(1 / longest, 1 / shortest, 20 * _SAMPLE)
    power = np.abs(np.exp(2j * np.pi * np.outer(frequencies, clock)).sum(axis=1))
    return 1 / frequencies[power.argmax()]


def _roundest(clocks: list[NDArray[Any]], steps: list[Gaps], unit: str) -> Step:
    """Return the roundest length that takes the runs through their steps, within their jitter."""
    length = sum(float(clock[-1]) for clock in clocks) / max(sum(k[-1] for k in steps), 1)
    jitter = max(np.ptp(clock - length * k) for clock, k in zip(clocks, steps, strict=True))
    doubt = 1.5 * jitter / max(1, *(k[-1] for k in steps)) + 1e-12 * length
    size = 1 if unit == "number" else MICROSECONDS[largest_unit(1.05 * length)]
    lengths = [size * float(f"{length / size:.{digits}g}") for digits in range(1, 15)]
    gaps, counts = np.unique(np.concatenate(list(map(np.diff, clocks))), return_counts=True)
    if 2 * counts.max() >= counts.sum():
        lengths.insert(0, float(f"{gaps[counts.argmax()]:.12g}"))
    return Step.of(next(r for r in lengths if abs(r - length) <= doubt), unit)


def _is_convincing(grids: list[Grid]) -> bool:
    """Return whether the times keep to their grids, and too well for that to be chance."""
    if not all(grid.is_regular for grid in grids):
        return False
    counts = np.concatenate([np.diff(grid.numbers) for grid in grids])
    singles, commonest = np.sum(counts == 1), np.unique(counts, return_counts=True)[1].max()
    is_share, is_rival = singles >= 0.2 * len(counts), 2 * singles >= commonest
    if not ((is_share and (singles > 1 or is_rival)) or (is_rival and singles > 2)):
        return False
    step, errors = grids[0].step, _errors(grids)
    if step.is_calendar or errors.max() <= TIGHT:
        return True
    # Among few times, or coarse ones, a delay cannot be told from a gap.
    gaps = _gaps([grid.known for grid in grids], step)
    grain = 0 if (gaps % 1).any() else np.gcd.reduce(gaps.astype(np.int64))
    is_plain = singles == commonest and (errors.max() <= CLEAR or np.mean(errors <= _EXACT) >= 0.5)
    spread = min(max(np.ptp(grid.delays) for grid in grids), 1)
    is_shown = len(gaps) >= _FEW and (errors.mean() <= TIGHT or spread ** len(gaps) < 0.003)
    is_fine = step.count >= 4 * grain or errors.mean() <= TIGHT
    return bool(is_fine and (is_shown or (is_plain and len(gaps) >= 3)))


def _gaps(runs: list[pd.Index], measure: Step) -> Gaps:
    return np.concatenate([np.diff(measure.clock(times)) for times in runs]).astype(float)


def _common(gaps: Gaps) -> Gaps:
    """Return the intervals that may be one step: the shortest, a short one and the median."""
    return np.quantile(gaps, [0, 0.15, 0.5], method="lower")


def _errors(grids: list[Grid]) -> Gaps:
    return np.concatenate([grid.errors for grid in grids])


def _misfit(grids: list[Grid]) -> float:
    """Return how much of a time a grid leaves unexplained: its delay, and the gap before it."""
    counts = np.concatenate([np.diff(grid.numbers) for grid in grids])
    shares = np.unique(counts, return_counts=True)[1] / len(counts)
    delays = np.concatenate([grid.delays - grid.delays.mean() for grid in grids])
    return delays.std() / np.prod(shares**shares) / counts.mean()


def _irregularity(runs: list[pd.Index], option: str) -> str:
    """Name the usual interval, and the two times that are farthest from keeping to it."""
    is_number = runs[0].dtype.kind in "iuf"
    measure = Step(1, "number" if is_number else "microsecond")
    gaps = _gaps(runs, measure)
    usual = _common(gaps)[-1]
    worst = np.abs(gaps / usual - np.rint(gaps / usual).clip(1)).argmax()
    times, row = [(times, row) for times in runs for row in range(len(times) - 1)][worst]
    one, other = times[row : row + 2].astype(str)
    example = "1" if is_number else "day, week or month"
    return (
        f"the times keep to no regular interval (the median is {Step.of(usual, measure.unit)}, but "
        f"{one} is followed by {other}); say how long one step is with {option}, such as {example}"
    )
