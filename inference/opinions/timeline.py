"""Turning a time index into counts of steps."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray


def count_steps(index: pd.Index, step: Any = None) -> NDArray[np.int64]:
    """Return how many steps each time of ``index`` lies after the earliest.

    Without ``step``, a step is one unit of an index named ``"step"`` (a simulation's record), the
    frequency of a date index that has one, or else the longest interval that divides every
    difference. Dates at least four weeks apart count in calendar months.

    Examples
    --------
    >>> count_steps(pd.Index([2008, 2000, 2004, 2016]))
    array([2, 0, 1, 4])
    >>> count_steps(pd.to_datetime(["2020-01-31", "2020-02-29", "2020-04-30"]))
    array([0, 1, 3])
    """
    if index.hasnans:
        raise ValueError(f"row {np.argmax(index.isna())} of the opinions has no time")
    if index.has_duplicates:
        raise ValueError(f"time {index[index.duplicated()][0]} has more than one row of opinions")
    if len(index) < 2:
        return np.zeros(len(index), np.int64)
    if step is None and index.name == "step" and index.dtype.kind in "iu":
        step = 1
    clock, unit = _clock(index, step)
    elapsed = clock - clock.min()
    if unit is None:
        whole = elapsed.dtype.kind in "iu" or (elapsed % 1 == 0).all()
        unit = np.gcd.reduce(elapsed.astype(np.int64)) if whole else _typical_step(elapsed)
    if not unit > 0:
        raise ValueError(f"step must be positive; got {step}")
    steps = np.rint(elapsed / unit).astype(np.int64)
    if (off := np.abs(elapsed / unit - steps) > 0.2).any() or len(set(steps)) < len(steps):
        raise ValueError(
            f"time {index[np.argmax(off)]} is not a whole number of steps after {index.min()}; "
            "round the times to a regular grid, or give its spacing as step="
        )
    return steps


def continue_index(index: pd.Index, count: int, step: Any = None) -> pd.Index:
    """Return the ``count`` times that follow a sorted index, or 1, 2, ... if it does not tell.

    Examples
    --------
    >>> continue_index(pd.Index([2000, 2004, 2012]), 2).tolist()
    [2016, 2020]
    """
    ahead = np.arange(1, count + 1)
    if isinstance(index, pd.PeriodIndex):
        return pd.PeriodIndex([index[-1] + int(k) for k in ahead * _spacing(index.asi8, step)])
    if index.dtype.kind in "iuf":
        spacing = _spacing(index.to_numpy(), 1 if index.name == "step" and not step else step)
        return pd.Index(index[-1] + spacing * ahead, name=index.name)
    if isinstance(index, pd.DatetimeIndex) and (step or index.freq or len(index) > 1):
        offset = pd.Timedelta(step) if step else index.freq or _date_offset(index)
        return pd.DatetimeIndex([index[-1] + offset * int(k) for k in ahead], name=index.name)
    return pd.Index(ahead, name="steps ahead")


def _clock(index: pd.Index, step: Any) -> tuple[NDArray[Any], Any]:
    """Return the times as numbers, and the step in the same unit if it is known."""
    if index.dtype == object:
        index = index.infer_objects()
        index = pd.DatetimeIndex(index) if index.inferred_type == "date" else index
    if isinstance(index, pd.PeriodIndex):
        return index.asi8, step
    if isinstance(index, pd.CategoricalIndex) and index.ordered:
        return index.codes.astype(np.int64), step or 1
    if isinstance(index, pd.DatetimeIndex) and step is None:
        if index.freq is not None:
            return np.argsort(index.argsort()), 1
        if _is_monthly(index):
            return np.asarray(12 * index.year + index.month), None
    if isinstance(index, pd.DatetimeIndex) and (index == index.normalize()).all():
        index = index.tz_localize(None)  # A day with a change of clocks is still one day.
    if index.dtype.kind in "mM":
        return index.as_unit("us").asi8, step and pd.Timedelta(step) / pd.Timedelta(1, "us")
    if index.dtype.kind in "iuf":
        return index.to_numpy(np.float64 if index.dtype.kind == "f" else np.int64), step
    raise TypeError(
        f"the rows of the opinions must be indexed by numbers, dates or periods; got {index[0]!r}. "
        "Convert the index, or drop it with reset_index(drop=True) if the rows are consecutive"
    )


def _typical_step(elapsed: NDArray[np.float64]) -> float:
    """Return the spacing of a grid of fractional times, averaging out their rounding."""
    differences = np.diff(np.sort(elapsed))
    shortest = differences[differences < 1.5 * differences.min()].mean()
    return elapsed.max() / np.rint(differences / shortest).sum()


def _is_monthly(index: pd.DatetimeIndex) -> bool:
    dates = index.sort_values()
    gaps = (dates[1:] - dates[:-1]).days
    weekly = (gaps % 28 == 0).all() and len(set(dates.day)) > 1
    return gaps.min() >= 28 and not weekly and (12 * dates.year + dates.month).is_unique


def _spacing(times: NDArray[Any], step: Any) -> Any:
    if step is not None or len(times) < 2:
        return step or 1
    spacing = (times[-1] - times[0]) / count_steps(pd.Index(times))[-1]
    return round(spacing) if times.dtype.kind in "iu" else spacing


def _date_offset(index: pd.DatetimeIndex) -> Any:
    n_steps = int(count_steps(index)[-1])
    if not _is_monthly(index):
        return (index[-1].tz_localize(None) - index[0].tz_localize(None)) / n_steps
    months = (12 * (index[-1].year - index[0].year) + index[-1].month - index[0].month) // n_steps
    return pd.offsets.MonthEnd(months) if index.is_month_end.all() else pd.DateOffset(months=months)
