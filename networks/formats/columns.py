"""Which columns of an edge list hold the ends and the weights: as stated, as proven, or asked."""

import re
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import pandas as pd

from swaynet.files import Table, list_names, match_name
from swaynet.networks.formats.headers import named_ends
from swaynet.networks.formats.listing import WEIGHT_NAMES, Stated

_SAMPLE = 2000
_NOT_WEIGHTS = (
    r"(?i).*(time|date|year|created|updated).*|.*_at|(.*[ _]|edge)?(id|type)|key|index|label|kind"
    r"|day|week|month|wave|round|period|step|when|start|end|t|ts|layer|group"
)
_OTHER_MEASURES = r"(?i).*(dist|cost|length|rank|order|lag|delay|sign\b|p.?value).*"
_NAME_ENDS = "name the columns of the two ends with --speaker and --listener"


def stated_column(table: Table, name: Hashable) -> Hashable:
    """Return the column that the user means by a name, or by a number from 1."""
    by_number = {str(k): column for k, column in enumerate(table.columns, start=1)}
    return table.find(str(name)) or by_number.get(str(name)) or table.column(name)


def find_ends(
    table: Table, titles: list[str], stated: Stated, is_declared: bool
) -> tuple[list[Hashable], list[Hashable], bool | None]:
    """Return the columns of the first ends and of the second, and whether the first listen."""
    columns = table.columns
    if stated.speaker:
        speakers, listeners = (
            [stated_column(table, name) for name in names]
            for names in (stated.speaker, stated.listener)
        )
        return speakers, listeners, False
    if stated.time is not None:
        at = columns.index(stated_column(table, stated.time))
        columns, titles = columns[:at] + columns[at + 1 :], titles[:at] + titles[at + 1 :]
    is_counted = titles and list(map(table.holds_numbers, columns[:2])) == [False, True]
    if (named := named_ends(titles)) and not (is_counted and titles[1].lower() == "followers"):
        return [columns[named[0]]], [columns[named[1]]], named[2]
    columns = columns[int(len(titles) > 2 and not titles[0]) :]  # Row numbers have no title.
    if len(columns) < 2 or match_name(WEIGHT_NAMES[0], columns[:2]):
        raise table.error(
            "an edge list needs two columns for the ends of each edge, then its weight"
        )
    first, second, *third = (set(table.cells[name][:_SAMPLE]) - {""} for name in columns[:3])
    n_rows = min(len(table.cells), _SAMPLE)
    apart = max(_overlap(first, other) for other in (second, *third))
    if (
        third
        and not is_declared
        and len(second) > 1
        and _overlap(second, *third) > max(0.3, 2 * apart)
    ):
        raise table.error(
            f"the columns {list_names(columns[1:3])} share their labels; {_NAME_ENDS}"
        )
    if titles and len(first) == n_rows > 2 and first.isdisjoint(second):
        raise table.error(
            f"this looks like a table of nodes, with a row for each {columns[0]!r}; if it is an "
            f"edge list, {_NAME_ENDS}"
        )
    return columns[:1], columns[1:2], None


def find_weights(
    table: Table, ends: tuple[Any, Any], others: list[Any], stated: Stated, is_declared: bool
) -> Hashable:
    """Return which of the ``others`` holds the weights, if any, or ask what it holds."""
    if stated.weight is False and stated.signed:
        stated = replace(stated, weight=True)  # Their signs count.
    if stated.weight is not True:
        return stated_column(table, stated.weight) if stated.weight else None
    weights, head = stated.weight_field(others), replace(table, cells=table.cells[:_SAMPLE])
    for column in others:
        is_ragged = table.separator == " " and (table.cells[column] == "").any()
        if is_ragged and isinstance(column, int) and column > 2 + isinstance(ends[0], int):
            raise table.error(
                "this row has more words than others; write one edge a line, with quotes round "
                "labels that have spaces",
                (table.cells[column] != "").idxmax(),
            )
        if (
            column != weights
            and not (is_declared or stated.speaker)
            and _holds_nodes(head, ends, column)
        ):
            cause = f"it seems to hold nodes too; {_NAME_ENDS}, or say --weight {column}"
            raise table.error(cause, column=column)
    last = max(map(table.columns.index, ends)) if isinstance(ends[0], int) else -1
    others = [name for name in others if table.columns.index(name) > last]
    if weights or not others or is_declared:
        return weights or next(iter(others), None)
    if isinstance(ends[0], str):
        others = [name for name in others if not re.fullmatch(_NOT_WEIGHTS, str(name))]
        if not (others := [name for name in others if _holds_amounts(head, name)]):
            return None
    advice = "choose the weights with --weight, or pass --unweighted"
    if len(others) > 1 and isinstance(ends[0], str):
        raise table.error(f"the weights may be in any of {list_names(others)}; {advice}")
    if re.fullmatch(_OTHER_MEASURES, str(others[0])):
        raise table.error(f"more of this need not mean more weight; {advice}", column=others[0])
    values = pd.to_numeric(head.cells[others[0]].astype(object), errors="coerce").dropna()
    is_rising = len(values) > 4 and values.is_monotonic_increasing and values.max() > len(values)
    is_dated = len(values) and (values.min() > 10**7 or values.between(1800, 2100).all())
    if is_dated or (is_rising and 2 * values.nunique() > len(values)):
        raise table.error(f"these numbers look like times; {advice}", column=others[0])
    return others[0]


def _holds_amounts(head: Table, column: Hashable) -> bool:
    """Return whether a column holds numbers, even with units."""
    has_units = head.cells[column].str.fullmatch(r"\W?\d[\d., ]*(\W|\s[a-z]+)?").mean() > 0.5
    return has_units or head.holds_numbers(column)


def _overlap(one: set[str], other: set[str]) -> float:
    return len(one & other) / max(len(one | other), 1)


def _holds_nodes(head: Table, ends: tuple[Any, Any], column: Hashable) -> bool:
    """Return whether a column names further partners of the first end, as in 'friend1,friend2'."""
    stems = [re.sub(r"[\W\d_]", "", str(name)).lower() for name in (*ends, column)]
    if stems[2] and stems[:2].count(stems[2]) == 1:
        return True
    if head.holds_numbers(column) and named_ends(list(map(str, ends))):
        return False
    first, second, third = (head.cells[name].astype(object) for name in (*ends, column))
    filled = third != ""
    is_listed = first.is_unique and len(first) > 3 - (not filled.all())  # A row for each node
    are_others = (third.isin({*first, *second}) & (third != first) & (third != second))[filled]
    is_varied = min(second.nunique(), third.nunique()) > max(1, len(first) / 4) or not filled.all()
    return bool(is_listed and is_varied and filled.any() and are_others.mean() > 0.9)
