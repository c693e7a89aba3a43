"""From the times of the answers to the steps of the model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swaynet.files import Step
from swaynet.files.step import DAY, MONTHS

_DAYS = {"microsecond": 1 / DAY, "day": 1, "week": 7}
_DAYS |= {unit: months * 365.25 / 12 for unit, months in MONTHS.items()}
_SPARSEST = 12  # At most this many steps for each answer of an average person.
_PER_GAP = 3  # Irregular times are followed in this many steps for each usual gap.


@dataclass(frozen=True)
class Clock:
    """The steps at which each block of lanes is followed.

    Attributes
    ----------
    step : ndarray of shape (n_rows,)
        The step of each row of the answers.
    times : ndarray of shape (n_steps, n_blocks)
        When each step begins; NaN after a block's last. A wave that took some time begins a little
        before its first answer, so that ties with its official date belong to it.
    unit : float
        The time to which weights refer.
    regular : bool
        Whether people answered in common waves.
    """

    step: NDArray[np.intp]
    times: NDArray[np.float64]
    unit: float
    regular: bool

    @property
    def lengths(self) -> NDArray[np.float64]:
        """The length of the move from each step, in units. Months all count as equally long."""
        lengths = np.diff(self.times, axis=0, append=np.nan) / self.unit
        return np.where(np.isnan(lengths) | (np.abs(lengths - 1) < 0.11), 1.0, lengths)


def _plain(times: pd.Series) -> pd.Series:
    """Return ordered categories as their ranks, and others as their values."""
    if not isinstance(times.dtype, pd.CategoricalDtype):
        return times
    return times.cat.codes if times.cat.ordered else times.astype(times.cat.categories.dtype)


def as_numbers(times: pd.Series, what: str) -> NDArray[np.float64]:
    """Return times as numbers: dates in days, and ordered categories by their rank."""
    if times.isna().any():
        raise ValueError(f"{what}: row {times.index[times.isna()][0]} has no time")
    times = _plain(times)
    if isinstance(times.dtype, pd.PeriodDtype):
        times = times.dt.start_time
    kind = pd.api.types.infer_dtype(times)
    if kind == "string" and times.str.match(r"\d{4}-\d\d").all():
        times, kind = pd.to_datetime(times, format="ISO8601", utc=True), "datetime"
    if kind in ("date", "datetime", "datetime64"):
        times = pd.to_datetime(times, utc=True) - pd.Timestamp(0, tz="UTC")
    if times.dtype.kind == "m":
        return (times / pd.Timedelta(days=1)).to_numpy(float)
    if kind not in ("integer", "floating", "mixed-integer-float", "boolean"):
        raise TypeError(
            f"{what}: times must be numbers, dates or ordered categories; got {times.iloc[0]!r}"
        )
    if not np.isfinite(numbers := times.to_numpy(float)).all():
        raise ValueError(f"{what}: row {times.index[np.isinf(numbers)][0]} has an infinite time")
    return numbers


def read_unit(step: Any, times: pd.Series) -> float:
    """Return a step as `as_numbers` measures these times.

    Examples
    --------
    >>> read_unit("2 weeks", pd.Series(pd.to_datetime(["2020-01-01"])))
    14.0
    """
    parsed = Step.parse(step)
    dated = not pd.api.types.is_numeric_dtype(_plain(times).infer_objects())
    if parsed and parsed.unit == "number":
        return float(parsed.count)
    if parsed and dated and parsed.unit in _DAYS:
        return float(parsed.count * _DAYS[parsed.unit])
    rule = " of days, or a duration such as '2 weeks'" if dated else ", as the times are not dates"
    raise ValueError(f"step must be a positive number{rule}; got {step!r}")


def crowding(time: NDArray, lane: NDArray, block: NDArray) -> float:
    """Return how many cells there would be for each row, were each distinct time a step."""
    return pd.Series(time).groupby(block).nunique().max() * (lane.max() + 1) / len(time)


def _waves(rows: pd.DataFrame, lane: NDArray) -> pd.Series | None:
    """Return the wave of each row, if a wave's answers came in over some time, and else None."""
    ordered = rows.assign(lane=lane).sort_values(["block", "time"])
    shortest = ordered.groupby("lane")["time"].diff().min()
    gaps = ordered.groupby("block")["time"].diff()
    within = gaps < shortest / 4
    waves = (~within).cumsum()
    if not (gaps[within] > 0).any() or ordered.assign(w=waves).duplicated(["lane", "w"]).any():
        return None
    return waves.sort_index()


def set_clock(time: NDArray, lane: NDArray, block: NDArray, unit: float | None = None) -> Clock:
    """Give each block a step for each of its waves, or else a grid that is finer than the gaps.

    Examples
    --------
    >>> clock = set_clock(np.array([2010.0, 2012, 2014, 2018]), *np.zeros((2, 4), int))
    >>> clock.unit, clock.lengths.ravel()
    (2.0, array([1., 1., 2., 1.]))
    """
    rows = pd.DataFrame({"time": time, "slot": time, "block": block})
    by_lane = rows["time"].groupby(lane)
    spans = by_lane.max() - by_lane.min()
    usual = (spans / (by_lane.size() - 1))[spans > 0].median()
    waves, lead = _waves(rows, lane), 0.0
    if waves is not None and crowding(waves.to_numpy(), lane, block) < 3:
        rows["slot"], lead = waves, usual / 10
    shared = rows.groupby(["block", "slot"]).size().mean() > 2
    regular = crowding(rows["slot"].to_numpy(), lane, block) <= (_SPARSEST if shared else 2)
    if not regular:
        elapsed = time - rows.groupby("block")["time"].transform("min")
        width = (usual if usual > 0 else elapsed.max()) / _PER_GAP
        while crowding((elapsed // width).to_numpy(), lane, block) > _SPARSEST:
            width *= 1.5
        rows["slot"] = elapsed // width
    rows["step"] = rows.groupby("block")["slot"].rank(method="dense").astype(np.intp) - 1
    times = rows.groupby(["step", "block"])["time"].min().unstack() - lead
    if unit is None and regular and len(times) > 1:
        # Where people take turns, the waves lie closer together than anyone's own answers.
        own = pd.Series(times.to_numpy()[rows["step"], block]).sort_values()
        own = own.groupby(lane[own.index]).diff().quantile(0.1, interpolation="lower")
        gap = np.nanquantile(times.diff(), 0.5, method="lower")
        unit = usual if own > 2 * gap else gap
    unit = usual if unit is None else unit
    return Clock(rows["step"].to_numpy(), times.to_numpy(float), float(unit), bool(regular))
