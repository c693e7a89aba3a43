"""Telling which layout a table has, and which column holds what."""

import re
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from swaynet.datasets.layouts import Layout
from swaynet.datasets.times import parse_times, read_times
from swaynet.files import Table, list_names, match_name

TIME_NAMES = (
    *("time", "t", "step", "tick", "date", "datetime", "timestamp", "period", "wave", "round"),
    *("year", "quarter", "month", "week", "day", "session", "congress"),
)
AGENT_NAMES = ("agent", "node", "individual", "respondent", "person", "name", "id", "country")
VALUE_NAMES = ("opinion", "value", "score")
_DATE = r"\d{4}[/Q-]|\d\d?[/.-]\d\d?[/.-]\d|.*\s\d{4}$"


def recognise_layout(
    table: Table,
    time: str | None = None,
    agent: str | None = None,
    value: str | None = None,
    date_format: str | None = None,
) -> Layout:
    """Return a table's layout, from the columns that are named and else from the usual names."""
    _check_header(table)
    time_column: Any
    if time is None:
        time_column = _usual_time(table, [table.column(name) for name in (agent, value) if name])
    else:
        table, time_column = _named_time(table, time)
    agent_column = table.column(agent) if agent else table.find(*AGENT_NAMES)
    value_column = table.column(value) if value else table.find(*VALUE_NAMES)
    if agent_column is not None and value_column is not None:
        if time_column is None:
            raise table.error(f"name the column of times with --time: {list_names(table.columns)}")
        if len({time_column, agent_column, value_column}) < 3:
            raise table.error("--time, --agent and --value must name three different columns")
        times = read_times(table, time_column, date_format)
        agents = table.labels(agent_column).array
        return Layout(table, pd.Index([value_column]), times, agents, "long", str(time_column))
    if value or (agent and time):
        missing = "agents with --agent" if value else "opinions with --value"
        raise table.error(f"name the column of {missing}: {list_names(table.columns, most=25)}")
    if time is None and (transposed := _transposed(table, agent, agent_column, date_format)):
        return transposed
    return _wide(table, time_column, date_format)


def _check_header(table: Table) -> None:
    names = [str(name) for name in table.columns]
    is_number = [bool(re.fullmatch(r"[+-]?\d*[.,]?\d+([eE][+-]?\d+)?", name)) for name in names]
    fractions = [name for name in names if re.match(r"-\d|\d?[.,]\d+$|\d\.\d+[eE]", name)]
    if all(is_number[1:]) and fractions and re.match(r"[-\d]", names[0]):
        raise table.error(f"the first row holds {list_names(names)}; it must name the columns")


def _named_time(table: Table, time: str) -> tuple[Table, Hashable]:
    """Return the column of times, which a name such as ``year,month`` joins from several."""
    if "," not in time or match_name(time, table.columns):
        return table, table.column(time)
    first, *others = parts = [table.column(name) for name in time.split(",")]
    texts = [_part_of_year(table, part) for part in others]
    cells = table.cells.drop(columns=parts)
    cells[time] = table.labels(first).astype(str).str.cat(texts, sep="-")
    return replace(table, cells=cells), time


def _part_of_year(table: Table, column: Hashable) -> pd.Series:
    """Return a column as text, marking the quarters or weeks that would pass for months."""
    texts = table.labels(column).astype(str)
    if match_name(column, ("quarter", "qtr", "q")):
        return texts.str.replace(r"^(\d)$", r"Q\1", regex=True)
    if match_name(column, ("week", "wk")):
        return texts.str.replace(r"^\d\d?$", lambda week: f"W{week[0]:0>2}", regex=True)
    return texts


def _usual_time(table: Table, taken: list[Hashable]) -> Hashable:
    """Return the column that holds the times, going by its name or its content, or None."""
    named = [
        name for name in table.columns if str(name).lower() in TIME_NAMES and name not in taken
    ]
    named = [name for name in named if not _looks_like_opinions(table, table.column(name))]
    if len(named) > 1:
        raise table.error(f"{list_names(named)} may each be the time; choose with --time")
    if named:
        return named[0]
    free = [name for name in table.cells.columns.drop_duplicates(keep=False) if name not in taken]
    head = replace(table, cells=table.cells.head(50))
    for name in free[:20] + free[-1:]:
        if not head.holds_numbers(name) and head.labels(name).str.match(_DATE).mean() > 0.5:
            return name
    return next((name for name in free[:1] + free[-1:] if _counts(table, name)), None)


def _looks_like_opinions(table: Table, column: Hashable) -> bool:
    """Tell an agent who is called T or Day from the time, by her uneven, unsorted fractions."""
    if not table.holds_numbers(column):
        return False
    values = replace(table, cells=table.cells.head(5000)).numbers([column])[:, 0]
    values = pd.Index(values).dropna().unique()
    if len(values) > 4 and (values.is_monotonic_increasing or values.is_monotonic_decreasing):
        return False
    gaps = np.diff(values.sort_values())
    return bool(len(gaps) and (values % 1 > 0).any() and np.mean(gaps < 1.5 * gaps.min()) < 0.5)


def _counts(table: Table, column: Hashable) -> bool:
    """Whether a column is distinct, whole and mostly evenly spaced, as opinions hardly are."""
    if not table.holds_numbers(column):
        return False
    try:
        times = read_times(table, column)
    except ValueError:  # If this is a column of opinions, the fault is reported later.
        return False
    if column == 1:  # The first column has no name, as when pandas writes its index.
        return times.is_unique
    if len(times) < 8 or times.dtype.kind == "f" or not times.is_unique:
        return False
    gaps = np.diff(times.sort_values())
    return times.dtype.kind == "M" or bool(np.mean(gaps == gaps.min()) > 0.7)


def _transposed(table: Table, agent: str | None, column: Any, date_format: str | None) -> Any:
    """Return the layout with a row per agent and a column per time, if the table has it."""
    if column is None and not table.holds_numbers(table.column(table.columns[0])):
        column = table.columns[0]
    others = [name for name in table.columns if name != column and isinstance(name, str)]
    timed = [name for name in others if re.search(r"\d", name)]
    if not agent:
        are_dates = all(re.search(r"\b(1[89]|20)\d\d", name) for name in timed)
        is_roster = column is not None and (are_dates or match_name(column, AGENT_NAMES))
        if not is_roster or 2 * len(timed) <= len(others) or _usual_time(table, []) == column:
            return None
    if len(timed) < 2:
        raise table.error(f"name the column of opinions with --value: {list_names(others, 25)}")

    def fault(position: int, cause: str) -> ValueError:
        hint = "A table with a row per agent needs a time at the head of each column"
        return table.error(f"{cause}. {hint}, or else --time and --value", column=timed[position])

    times = parse_times(pd.Index(timed), fault, date_format)
    notes = [
        f"Each row is read as an agent, named in column {column!r}, and each column as a time."
    ]
    if ignored := [name for name in others if name not in timed]:
        notes.append(f"Columns left out, as they name no time: {list_names(ignored)}.")
    columns = pd.Index([table.column(name) for name in timed])
    return Layout(table, columns, times, table.labels(column).array, "transposed", notes=notes)


def _wide(table: Table, time: str | int | None, date_format: str | None) -> Layout:
    names, notes = [name for name in table.columns if name != time], []
    if time is None:
        # Without times, a row of empty cells is the only sign of a step that was not observed.
        rows = table.cells.index
        times = pd.Index(np.arange(len(rows)) + np.searchsorted(table.hollow_rows, rows))
        notes.append("No column of times was found, so each row is taken to follow the one above.")
    else:
        times = read_times(table, time, date_format)
    if names[:1] == [1]:  # The row numbers or row names that pandas and R write.
        names = names[1:]
    if not names:
        raise table.error("there is no column of opinions")
    if len(set(names)) < len(names):
        table.column(pd.Index(names)[pd.Index(names).duplicated()][0])
    agents = pd.Categorical(["" if isinstance(name, int) else name for name in names])
    columns = pd.Index(names, dtype=object)
    time_name = "time" if isinstance(time, int) else time
    return Layout(table, columns, times, agents, "wide", time_name, notes)
