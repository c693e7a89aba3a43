"""From the text of times to numbers or dates."""

import re
from collections.abc import Callable, Hashable

import numpy as np
import pandas as pd

from swaynet.files import Table

Fault = Callable[[int, str], ValueError]  # Makes the error for the text at a position.

_CLOCK = r"(?:[T ]+\d{1,2}:\d\d.*)?$"
_OFFSET = r"(?<=:\d\d)(\.\d+)? ?(?:Z|UTC|[+-]\d\d:?(?:\d\d)?)$"
_COMPACT = r"((?:1[89]|20)\d\d)(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])?"
# Spellings of a quarter, a week or a month, and the date on which each begins.
_PERIODS: dict[str, str | Callable[[re.Match[str]], str]] = {
    r"^[Qq]([1-4])[ /-]?(\d{4})$": r"\2Q\1",
    r"^(\d{4})[ /-]?[Qq]([1-4])$": lambda m: f"{m[1]}-{3 * int(m[2]) - 2}",
    r"^(\d{4})[ -]?W(\d\d)$": lambda m: str(
        pd.to_datetime(f"{m[1]} {m[2]} 1", format="%G %V %u", errors="coerce")
    ),
    r"^(\d{4})M(\d\d?)$": r"\1-\2",
    r"^(\d\d?)[/.-](\d{4})$": r"\2-\1",
    r"^(\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d$": r"\1",
}
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"


def read_times(table: Table, column: Hashable, date_format: str | None = None) -> pd.Index:
    """Return a column as numbers or as dates, or name the cell that is neither."""
    if date_format is None and table.holds_numbers(column):
        numbers = table.numbers([column], required=True)[:, 0]
        is_whole = (numbers % 1 == 0).all() and np.abs(numbers).max() < 2**62
        times = pd.Index(numbers.astype(np.int64) if is_whole else numbers)
        is_compact = re.fullmatch(_COMPACT, str(times[0]))
        if not (is_compact and times.unique().astype(str).str.fullmatch(_COMPACT).all()):
            return times
    labels = table.labels(column).cat

    def fault(position: int, cause: str) -> ValueError:
        return table.error(cause, (labels.codes == position).idxmax(), column)

    return parse_times(labels.categories, fault, date_format).take(labels.codes)


def parse_times(texts: pd.Index, fault: Fault, date_format: str | None = None) -> pd.Index:
    """Return texts as dates, or as numbers if they count waves: ``wave 1``, ``wave 2``.

    Examples
    --------
    >>> parse_times(pd.Index(["31/01/2024", "01/02/2024"]), ValueError).month.tolist()
    [1, 2]
    """
    texts = pd.Index(texts, dtype=object)
    if date_format is None and re.fullmatch(r"\D*\d+", texts[0]):
        counted = texts.str.extract(r"^(\D*?)(-?\d{1,15})$")
        is_counter = counted[0].nunique(dropna=False) == 1 and counted[1].notna().all()
        if is_counter and not texts.str.fullmatch(_COMPACT).all():
            is_hyphen = texts.str.contains(r"[^\s(=:]-\d").all()  # wave-1, but not day -1.
            return pd.Index(counted[1].to_numpy().astype(np.int64) * (-1 if is_hyphen else 1))
    readings = [_dates(texts, date_format)] if date_format else _readings(texts)
    whole = [dates for dates in readings if not dates.hasnans]
    if not whole:
        position = int(min(readings, key=lambda dates: dates.isna().sum()).isna().argmax())
        if not texts[position]:
            raise fault(position, "the time is missing")
        expected = (
            f"a date of the form {date_format}"
            if date_format
            else "a number, nor a date like the others; name a rare form with --date-format"
        )
        raise fault(position, f"{texts[position][:60]!r} is not {expected}")
    if (differ := whole[0] != whole[-1]).any():
        position = int(differ.argmax())
        raise fault(
            position,
            f"{texts[position]!r} may be {whole[0][position]:%d %B %Y} or "
            f"{whole[-1][position]:%d %B %Y}; say which with --date-format, such as %d/%m/%Y",
        )
    if whole[0].year.max() - whole[0].year.min() > 90 and not re.search(r"\d{4}", texts[0]):
        raise fault(int(whole[0].argmax()), "two digits do not tell the century; write four")
    return whole[0]


def _readings(texts: pd.Index) -> list[pd.DatetimeIndex]:
    """Return the dates under each spelling that the texts might have; NaT where it fails."""
    first = texts[0]
    if re.fullmatch(_COMPACT, first):
        return [_dates(texts, "%Y%m%d" if len(first) == 8 else "%Y%m")]
    for pattern, start in _PERIODS.items():
        if re.match(pattern, texts[0]):
            texts = texts.str.replace(pattern, start, regex=True)
    if parts := re.match(rf"\d\d?([/.-])\d\d?\1(\d{{4}}|\d\d){_CLOCK}", first):
        three = r"^(\d\d?)[/.-](\d\d?)[/.-](\d{4}|\d\d)\b"
        texts = texts.where(texts.str.match(three), "")
        orders = [r"\2/\1/\3"] if parts[1] == "." else [r"\2/\1/\3", r"\1/\2/\3"]
        month_first = [texts.str.replace(three, order, regex=True) for order in orders]
        # pandas would swap a month above 12 with the day, each date for itself.
        return [_dates(t.where(t.str.match(r"(0?\d|1[012])/"), ""), "mixed") for t in month_first]
    if re.fullmatch(rf"(?i){_MONTH}-\d\d", first):
        return [_dates(texts, "%b-%y")]
    if texts[:20].str.contains(_MONTH, case=False).any():
        named = texts.str.match(rf"(?i)(?=.*{_MONTH})(?=.*\d{{4}}|\d\d?-\w+-\d\d$)")
        return [_dates(texts.where(named, ""), "mixed")]
    return [_dates(texts.where(texts.str.match(r"\d{4}"), ""), "ISO8601")]


def _dates(texts: pd.Index, form: str) -> pd.DatetimeIndex:
    """Return dates without a zone: in UTC, unless that would move daily times to other days."""

    def convert(values: pd.Index) -> pd.DatetimeIndex:
        dates = pd.to_datetime(values, format=form, errors="coerce", utc=True)
        return dates.tz_localize(None).as_unit("us")

    dates = convert(texts)
    if form in ("mixed", "ISO8601") and re.search(_OFFSET, texts[0]):
        local = convert(texts.str.replace(_OFFSET, r"\1", regex=True))
        is_daily = (np.diff(local.unique().sort_values()) > pd.Timedelta(hours=20)).all()
        if local.is_normalized or (is_daily and (local.day != dates.day).any()):
            return local
    return dates


def within(times: pd.Index, start: object, end: object) -> np.ndarray:
    """Return which times lie from ``start`` to ``end``; an end such as 2020 takes in all 2020."""
    keep = np.ones(len(times), dtype=bool)
    is_dated = isinstance(times, pd.DatetimeIndex)
    try:
        if start is not None:
            keep &= times >= (pd.Period(str(start)).start_time if is_dated else float(str(start)))
        if end is not None:
            keep &= times <= (pd.Period(str(end)).end_time if is_dated else float(str(end)))
        if is_dated and not all(re.match(r"\d{4}|None", str(limit)) for limit in (start, end)):
            raise ValueError
    except ValueError:
        kind = "dates such as 2024, 2024-03 or 2024-03-31" if is_dated else "numbers"
        given = " and ".join(repr(limit) for limit in (start, end) if limit is not None)
        raise ValueError(f"--start and --end must be {kind}, like the times; got {given}") from None
    return keep
