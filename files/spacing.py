"""Finding the step that the times of one or several runs keep to."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swaynet.files.grid import Grid, on_schedule, plain_gaps, weigh, weigh_unscheduled
from swaynet.files.step import DAY, MICROSECONDS, MONTHS, Step, largest_unit, read_step
from swaynet.files.surprise import PROOF, grain_of
from swaynet.files.wording import count

Gaps = NDArray[np.float64]

_FEW = 8  # Fewer intervals than this fit some step by chance.
_SAMPLE = 200  # How many times are searched for a rhythm.
_RHYTHMS = 8  # How many of the strongest are weighed.
_BETWEEN = 0.05  # The share of times that may just take the likelier of two steps.
_PUNCTUAL = 0.06  # The mean error of the intervals, in steps, of times that plainly keep to a grid.
_RIVALRY = 4.6  # Any other reading must be a hundred times less likely,
_WARINESS = 15.0  # and less so still by this much for each step of the intervals' median error.
_LOOSE = ((0.4, 0.1), (0.5, 0.05))  # So large a share of gaps, and such errors, fit any times.
_DIGIT = 1.2  # The surprise of each digit of a step's length.


class _Reading(NamedTuple):
    surprise: float
    grids: list[Grid]
    counts: NDArray[np.int64]  # The steps in each interval

    @property
    def errors(self) -> Gaps:
        """How far each interval is from its count of steps."""
        return np.concatenate([grid.errors for grid in self.grids])


def find_grids(runs: Sequence[pd.Index], step: Any = None, option: str = "step=") -> list[Grid]:
    """Return each run's grid, all with the given step or else with the one that they keep to.

    That is an interval that divides all the others, if most are just that long. Otherwise each way
    to give the times their steps is weighed, and one must be far likelier than every other.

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
    gaps, readings, exact, tried = plain_gaps(runs), list[_Reading](), None, set()
    unscheduled = weigh_unscheduled(gaps)
    for candidate in _candidates(runs):
        grids = [Grid(candidate, times) for times in runs]
        if not all(grid.is_exact for grid in grids):
            readings += _readings(grids, gaps) if candidate not in tried else []
        elif not exact and _is_filled(counts := _counts([grid.numbers for grid in grids])):
            if np.mean(counts == 1) >= 0.5:
                return grids
            surprise = min(unscheduled, weigh(grids, [grid.numbers for grid in grids], gaps))
            exact = _Reading(surprise - PROOF, grids, counts)
        tried.add(candidate)
    best = min(readings, key=lambda reading: reading.surprise, default=None)
    if exact and not (best and best.surprise < exact.surprise and _differ(exact, best)):
        return exact.grids
    if best is None or best.surprise > unscheduled - PROOF or not _is_kept(best):
        raise ValueError(_irregularity(runs, option))
    is_calendar = any(
        r.grids[0].step.is_calendar and np.array_equal(r.counts, best.counts) for r in readings
    )
    margin = _RIVALRY + _WARINESS * np.median(best.errors) * (not is_calendar)
    rivals = [r for r in readings if r.surprise < best.surprise + margin]
    for rival in [exact, *rivals]:
        if rival and _differ(best, rival):
            raise ValueError(_doubt(best, rival, option))
    alike = (r.grids for r in rivals if r.grids[0].step.is_calendar and _is_kept(r))
    return next(alike, best.grids)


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
            yield from (Step.of(n, unit) for n in counts if n)
        if usual > 0.5 and _are_workdays(runs):
            yield Step(1, "weekday")
        for period, length in ((Step(1, "week"), 7), (Step(1, "day"), 1)):
            is_near = length / 2 < usual < 5 * length
            if is_near and max(Grid(period, times).delays.std() for times in runs) > 0.15:
                yield period  # The times are on any day of the week, or at any hour of the day.
    yield from _fitted_steps(runs, Step(DAY if usual > 0.8 else 1, "microsecond"))


def _are_workdays(runs: list[pd.Index]) -> bool:
    """Return whether the times leave out weekends, and span enough of them to tell."""
    weeks = [np.floor(Step(1, "week").clock(times)) for times in runs]
    is_long = sum(np.count_nonzero(np.diff(week)) for week in weeks) >= 2
    is_declared = all(times.freqstr == "B" for times in runs)
    return bool(is_declared or (is_long and all(times.day_of_week.max() < 5 for times in runs)))


def _fitted_steps(runs: list[pd.Index], measure: Step) -> Iterator[Step]:
    """Yield the length of each common interval, and then those of the strongest rhythms."""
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
    for length in _rhythms(max(clocks, key=len)[:_SAMPLE], 0.6 * common[1], 1.6 * common[2]):
        steps = [np.rint(on_schedule(clock / length)) for clock in clocks]
        yield _roundest(clocks, [k - k[0] for k in steps], measure.unit)


def _rhythms(clock: NDArray[Any], shortest: float, longest: float) -> Gaps:
    """Return the periods at which the times are most in phase, where jitter blurs the intervals."""
    frequencies = np.linspace(1 / longest, 1 / shortest, 20 * len(clock) + 100)
    power = np.abs(np.exp(2j * np.pi * np.outer(frequencies, clock)).sum(axis=1))
    peaks = 1 + np.flatnonzero((power[:-2] < power[1:-1]) & (power[1:-1] >= power[2:]))
    return 1 / frequencies[peaks[np.argsort(-power[peaks])[:_RHYTHMS]]]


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
    return Step.of(next(r for r in lengths if abs(r - length) <= min(doubt, length / 10)), unit)


def _readings(grids: list[Grid], gaps: Gaps) -> Iterator[_Reading]:
    """Yield the ways to read all runs with one step. Only the longest run's are varied."""
    step, longest = grids[0].step, max(grids, key=lambda grid: len(grid.known))
    others = [grid for grid in grids if grid is not longest]
    if any((np.diff(grid.numbers) == 0).any() for grid in others):
        return
    digits = len(str(step).split()[0].replace(".", "").strip("0")) - step.is_calendar
    grains = step.length / grain_of(gaps)  # With few in a step, a delay cannot be told from a gap.
    is_split = not step.is_calendar and abs(grains - round(grains)) > 1e-6
    is_coarse = grains < 4 and (is_split or longest.errors.mean() > _PUNCTUAL)
    for steps in [] if is_coarse else longest.readings:
        numbers = [steps if grid is longest else grid.numbers for grid in grids]
        yield _Reading(weigh(grids, numbers, gaps) + _DIGIT * digits, grids, _counts(numbers))


def _is_kept(reading: _Reading) -> bool:
    """Return whether the grids read so, with single steps the commonest, or nearly if punctual.

    Otherwise half the true step might serve, with a place for the early and one for the late.
    """
    _, grids, counts = reading
    values, repeats = np.unique(counts, return_counts=True)
    is_commonest = values[0] == 1 and repeats[0] > repeats[1:].max(initial=0)
    error = reading.errors.mean()
    is_punctual = error < _PUNCTUAL and len(counts) >= _FEW and repeats[0] > 0.7 * repeats.max()
    is_read = np.array_equal(counts, _counts([grid.numbers for grid in grids]))
    is_loose = any(np.mean(counts > 1) > gaps and error > most for gaps, most in _LOOSE)
    return bool(is_read and _is_filled(counts) and (is_commonest or is_punctual) and not is_loose)


def _differ(one: _Reading, other: _Reading) -> bool:
    """Return whether readings differ by more than the steps of a few times that lie between two."""
    is_alike = one.grids[0].step.length == other.grids[0].step.length
    is_tidy = np.median(one.errors) < _PUNCTUAL or one.grids[0].is_binned
    spared = max(1, _BETWEEN * len(one.counts)) if is_alike and is_tidy else 0
    return bool(np.count_nonzero(np.cumsum(one.counts - other.counts)) > spared)


def _counts(numbers: list[NDArray[np.int64]]) -> NDArray[np.int64]:
    return np.concatenate([np.diff(steps) for steps in numbers])


def _is_filled(counts: NDArray[np.int64]) -> bool:
    """Return whether single steps are a fifth of the intervals, or about as common as any."""
    singles, commonest = np.sum(counts == 1), np.unique(counts, return_counts=True)[1].max()
    is_share, is_rival = singles >= 0.2 * len(counts), 2 * singles >= commonest
    return bool((is_share and (singles > 1 or is_rival)) or (is_rival and singles > 2))


def _gaps(runs: list[pd.Index], measure: Step) -> Gaps:
    return np.concatenate([np.diff(measure.clock(times)) for times in runs]).astype(float)


def _common(gaps: Gaps) -> Gaps:
    """Return the intervals that may be one step: the shortest, a short one and the median."""
    return np.quantile(gaps, [0, 0.15, 0.5], method="lower")


def _interval(runs: list[pd.Index], position: int) -> tuple[str, str]:
    """Return the two times of an interval, which is counted through all runs."""
    times, row = [(times, row) for times in runs for row in range(len(times) - 1)][position]
    one, other = times[row : row + 2].astype(str)
    return one, other


def _doubt(best: _Reading, rival: _Reading, option: str) -> str:
    """Name an interval that two readings count differently."""
    at = int(np.argmax(best.counts != rival.counts))
    one, other = _interval([grid.known for grid in best.grids], at)
    first, second = (f"{count(r.counts[at], 'step')} of {r.grids[0].step}" for r in (best, rival))
    return (
        f"the times do not prove their step: from {one} to {other} may be {first}, or {second}; "
        f"say how long one step is with {option}"
    )


def _irregularity(runs: list[pd.Index], option: str) -> str:
    """Name the usual interval, and the two times that are farthest from keeping to it."""
    is_number = runs[0].dtype.kind in "iuf"
    measure = Step(1, "number" if is_number else "microsecond")
    gaps = _gaps(runs, measure)
    usual = _common(gaps)[-1]
    worst = np.abs(gaps / usual - np.rint(gaps / usual).clip(1)).argmax()
    one, other = _interval(runs, int(worst))
    example = "1" if is_number else "day, week or month"
    return (
        f"the times keep to no regular interval (the median is {Step.of(usual, measure.unit)}, but "
        f"{one} is followed by {other}); say how long one step is with {option}, such as {example}"
    )
