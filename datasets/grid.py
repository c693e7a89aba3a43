"""The regular grid of steps on which a panel's times lie."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_CALENDAR = {"year": "Y", "quarter": "Q", "month": "M", "week": "W", "day": "D"}
_MICROSECONDS = {"day": 86_400e6, "hour": 3_600e6, "minute": 60e6, "second": 1e6}
_EPOCH = np.array("1970-01-01", dtype="datetime64[D]")
_FEWEST_SINGLE_STEPS = 0.2  # The share of intervals that must be one step, for a grid to be plain.
_JITTER = 0.25  # How far from its step a time may lie.


@dataclass(frozen=True)
class Grid:
    """Steps of ``stride`` units from ``origin``.

    The unit is ``"number"``, ``"microsecond"``, ``"weekday"`` or a period of the calendar. A time
    belongs to the last step that begins no more than ``slack`` steps after it.

    Examples
    --------
    >>> dates = pd.to_datetime(["2024-01-31", "2024-02-29", "2024-05-31"])
    >>> grid = find_grid(dates)
    >>> str(grid), grid.steps(dates)
    ('1 month', array([0, 1, 4]))
    """

    unit: str
    origin: Any = 0
    stride: Any = 1
    slack: float = 0.0

    def __str__(self) -> str:
        if self.unit == "number":
            return f"{self.stride:g}"
        count, unit = self.stride, self.unit
        if unit == "microsecond":
            unit = next((name for name, size in _MICROSECONDS.items() if count >= size), "second")
            count /= _MICROSECONDS[unit]
        return f"{count:.4g} {unit}{'s' * int(count != 1)}"

    def clock(self, times: pd.Index) -> NDArray[Any]:
        """Return times as counts of the unit."""
        if self.unit in _CALENDAR:
            return times.to_period(_CALENDAR[self.unit]).asi8
        if self.unit == "weekday":  # A weekend counts with the Monday after it.
            return np.busday_count(_EPOCH, times.to_numpy().astype("datetime64[D]"))
        return times.to_numpy() if self.unit == "number" else times.as_unit("us").asi8

    def steps(self, times: pd.Index) -> NDArray[np.int64]:
        """Return the step of each time."""
        elapsed = (self.clock(times) - self.origin) / self.stride
        return np.floor(elapsed + self.slack + 1e-9).astype(np.int64)

    def times(self, steps: NDArray[np.int64]) -> pd.Index:
        """Return the time of each step, from increasing steps."""
        clock = self.origin + self.stride * steps
        if self.unit == "number":
            return pd.Index(clock.round(12))
        if self.unit == "weekday":
            days = pd.DatetimeIndex(np.busday_offset(_EPOCH, clock))
            return pd.DatetimeIndex(days, freq="B") if (np.diff(steps) == 1).all() else days
        if self.unit == "microsecond":
            spacing = pd.Timedelta(self.stride, "us") if (np.diff(steps) == 1).all() else None
            return pd.DatetimeIndex(clock.astype("datetime64[us]"), freq=spacing)
        return pd.PeriodIndex.from_ordinals(clock, freq=_CALENDAR[self.unit])


def find_grid(times: pd.Index, step: str | float | None = None) -> Grid:
    """Return the grid with the given step, or else the one that the times plainly keep to."""
    times = times.unique().sort_values()
    if step is not None:
        return _given_grid(times, str(step))
    for grid in _candidates(times):
        clock = grid.clock(times)
        gaps = np.diff(clock)
        if len(gaps) == 0:
            return replace(grid, origin=clock[0])
        if (stride := gaps.min()) == 0:
            continue
        if grid.slack:  # Average out the jitter, or the rounding of fractions.
            shortest = gaps[gaps < 1.5 * stride].mean()
            stride = (clock[-1] - clock[0]) / np.rint(gaps / shortest).sum()
            stride = round(stride) if grid.unit == "microsecond" else float(f"{stride:.12g}")
        elapsed = (clock - clock[0]) / stride
        steps = np.rint(elapsed)
        is_plain = np.mean(np.diff(steps) == 1) >= _FEWEST_SINGLE_STEPS
        if is_plain and np.abs(elapsed - steps).max() <= grid.slack:
            return replace(grid, origin=clock[0], stride=stride)
    closest = int(np.diff(times).argmin())
    one, other = times[closest : closest + 2].astype(str)
    example = "--step week, month or year" if isinstance(times, pd.DatetimeIndex) else "--step 1"
    raise ValueError(
        f"the times keep to no regular interval (the closest two are {one} and {other}); "
        f"say how long one step is, as in {example}"
    )


def _candidates(times: pd.Index) -> Iterator[Grid]:
    """Yield the units to try, the most telling first."""
    if not isinstance(times, pd.DatetimeIndex):
        yield Grid("number")
        if times.dtype.kind == "f" or np.diff(times).min() > 20:
            yield Grid("number", slack=_JITTER)
        return
    if times.day.nunique() == 1 or times.is_month_end.all():
        yield from (
            Grid(unit)
            for unit, months in (("year", 12), ("quarter", 3), ("month", 1))
            if (times.month % months).nunique() == 1
        )
    is_workweek = times.day_of_week.max() < 5 and times.to_period("W").nunique() > 2
    if is_workweek and np.diff(Grid("weekday").clock(times)).min() == 1:
        yield Grid("weekday")
    yield Grid("microsecond")
    yield from map(Grid, ("month", "quarter", "year"))
    yield Grid("microsecond", slack=_JITTER)
    yield from map(Grid, ("week", "day"))


def _given_grid(times: pd.Index, step: str) -> Grid:
    is_dated = isinstance(times, pd.DatetimeIndex)
    units = list(dict.fromkeys([*_CALENDAR, "weekday", *_MICROSECONDS]))
    pattern = rf"(\d*) *({'|'.join(units)})s?" if is_dated else r"(\d*\.?\d+(?:e[+-]?\d+)?)()"
    parts = re.fullmatch(pattern, step.strip().lower())
    if not parts or not (count := float(parts[1] or 1)):
        expected = f"one of {', '.join(units)}, or the like of '2 weeks'" if is_dated else "above 0"
        kind = "dates" if is_dated else "numbers"
        raise ValueError(f"the times are {kind}, so --step must be {expected}; got {step!r}")
    unit, stride = parts[2] or "number", int(count) if count.is_integer() else count
    if unit == "weekday" and stride > 1:
        raise ValueError(f"--step can be one weekday, but not several; got {step!r}")
    if unit in _MICROSECONDS and unit not in _CALENDAR:
        origin = times[:1].floor(pd.Timedelta(1, unit))
        grid = Grid("microsecond", stride=int(stride * _MICROSECONDS[unit]))
        return replace(grid, origin=grid.clock(origin)[0])
    clock = Grid(unit).clock(times)
    elapsed = (clock - clock[0]) / stride
    is_rounded = times.dtype.kind == "f" and np.abs(elapsed - np.rint(elapsed)).max() <= _JITTER
    return Grid(unit, clock[0], stride, _JITTER * is_rounded)
