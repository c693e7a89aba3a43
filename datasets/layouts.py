"""Telling the time and the agent of each cell, in the three layouts that panels come in."""

import re
import unicodedata
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swaynet.datasets.times import parse_times, read_times, within
from swaynet.files import Table, list_names, match_name

TIME_NAMES = (
    *("time", "t", "step", "tick", "date", "datetime", "timestamp", "period", "wave", "round"),
    *("year", "quarter", "month", "week", "day", "session", "congress"),
)
AGENT_NAMES = ("agent", "node", "individual", "respondent", "person", "name", "id", "country")
VALUE_NAMES = ("opinion", "value", "score")


@dataclass(frozen=True)
class Layout:
    """Where a table keeps its opinions: in ``columns``, with ``times`` and ``agents`` beside them.

    In a wide table, ``times`` go with the rows and ``agents`` with the columns. In a long table
    both go with the rows, and in a transposed table the times go with the columns.
    """

    table: Table
    columns: pd.Index
    times: pd.Index
    agents: pd.Categorical
    kind: str
    time_name: str | None = "time"  # None if the table has no times, and its rows are counted.
    notes: list[str] = field(default_factory=list)

    @property
    def is_timed(self) -> bool:
        """Whether the table gives the times itself."""
        return self.time_name is not None

    def by_time(self, values: Any) -> NDArray[Any]:
        """Spread one value for each of ``times`` over the cells."""
        return self._spread(values, along_rows=self.kind != "transposed")

    def by_agent(self, values: Any) -> NDArray[Any]:
        """Spread one value for each of ``agents`` over the cells."""
        return self._spread(values, along_rows=self.kind != "wide")

    def _spread(self, values: Any, along_rows: bool) -> NDArray[Any]:
        shape = (len(self.table.cells), len(self.columns))
        return np.broadcast_to(np.reshape(values, (-1, 1) if along_rows else (1, -1)), shape)

    def place(self, cell: int) -> tuple[int, Hashable]:
        """Return the row and the column of a cell, which is counted along the rows."""
        row, column = divmod(int(cell), len(self.columns))
        return self.table.cells.index[row], self.columns[column]

    def named(self, names: Sequence[Hashable], role: str) -> list[str]:
        """Return the table's own spellings of some agents' names."""
        known, found = self.agents.unique().tolist(), []
        exact = set(known)
        for name in names:
            matches = [str(name)] if str(name) in exact else match_name(name, known)
            if len(matches) != 1:
                among = "columns of opinions" if self.kind == "wide" else "agents"
                raise self.table.error(
                    f"the {role} {name!r} is not one of the {among}: {list_names(known, most=25)}"
                )
            found += matches
        return list(dict.fromkeys(found))

    def of_agents(self, keep: NDArray[np.bool_]) -> "Layout":
        """Return the cells of the entries of ``agents`` for which ``keep`` is true."""
        return self._part(keep, along_rows=self.kind != "wide")

    def of_times(self, keep: NDArray[np.bool_]) -> "Layout":
        """Return the cells of the entries of ``times`` for which ``keep`` is true."""
        return self._part(keep, along_rows=self.kind != "transposed")

    def between(self, start: object, end: object) -> "Layout":
        """Return the cells from the time ``start`` to the time ``end``."""
        if not (keep := within(self.times, start, end)).any():
            first, last = self.times.sort_values()[[0, -1]].astype(str)
            raise self.table.error(
                f"no time lies within --start and --end: all are {first} to {last}"
            )
        return self.of_times(keep)

    def _part(self, keep: NDArray[np.bool_], along_rows: bool) -> "Layout":
        if keep.all():
            return self
        return replace(
            self,
            table=self.table.where(keep) if along_rows else self.table,
            columns=self.columns if along_rows else self.columns[keep],
            times=self.times[keep] if along_rows == (self.kind != "transposed") else self.times,
            agents=self.agents[keep] if along_rows == (self.kind != "wide") else self.agents,
        )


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
    texts = [table.labels(part).astype(str) for part in others]
    cells = table.cells.drop(columns=parts)
    cells[time] = table.labels(first).astype(str).str.cat(texts, sep="-")
    return replace(table, cells=cells), time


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
    head = replace(table, cells=table.cells.head(50))
    free = [name for name in table.cells.columns.drop_duplicates(keep=False) if name not in taken]
    for name in free[:20] + free[-1:]:
        try:
            if not head.holds_numbers(name):
                dated = head.labels(name).str.match(r"\d{4}[/Q-]|\d\d?[/.-]\d\d?[/.-]\d|.*\s\d{4}$")
                if dated.mean() > 0.5:
                    return name
            elif name in (free[0], free[-1]) and _counts(read_times(table, name), name == 1):
                return name
        except ValueError:  # Not a column of times; the fault is reported if it is one of opinions.
            continue
    return None


def _looks_like_opinions(table: Table, column: Hashable) -> bool:
    """Tell an agent who is called T or Day from the time, by her uneven fractions."""
    if not table.holds_numbers(column):
        return False
    values = np.unique(table.numbers([column]))
    gaps = np.diff(values[~np.isnan(values)])
    return bool(len(gaps) and (values % 1 > 0).any() and np.mean(gaps < 1.5 * gaps.min()) < 0.5)


def _counts(times: pd.Index, is_index: bool) -> bool:
    """Whether values are distinct, whole and mostly evenly spaced, as opinions hardly are."""
    if is_index:  # The first column has no name, as when pandas writes its index.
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


def check_spellings(
    table: Table, labels: pd.Categorical, occasions: Any, chosen: Sequence[str] = ()
) -> None:
    """Refuse two spellings of what may be one label: alike, and never on the same occasion."""

    def fold(name: str) -> str:
        return " ".join(unicodedata.normalize("NFKC", name).casefold().rstrip(".").split())

    wanted, first_spelling = set(map(fold, chosen)), dict[str, str]()
    for name in labels.unique():
        other = first_spelling.setdefault(fold(name), name)
        if other != name and (not wanted or fold(name) in wanted):
            rows, other_rows = labels == name, labels == other
            if not np.isin(occasions[rows], occasions[other_rows]).any():
                row, other_row = table.cells.index[[rows.argmax(), other_rows.argmax()]]
                raise table.error(
                    f"{name!r} may be the same as {other!r} in row {other_row}; "
                    "spell them alike, or make them differ by more",
                    row,
                )
