"""Ties that a study of peers records: nominations, and ties by wave."""

import os

import pandas as pd

from swaynet.files import read_table
from swaynet.files.times import read_times

TIMES = ("time", "wave", "round", "step", "period", "date", "timestamp", "month", "year", "day")
_ASKED = ("respondent", "ego", "nominator", "pupil", "student", "agent", "person")
_NAMED = ("friend", "alter", "nominee", "nominated", "peer")
_ARROWS = (("source", "target"), ("from", "to"))


def read_ties(
    path: str | os.PathLike[str],
    *,
    reverse: bool = False,
    date_format: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame | None:
    """Read nominations, or ties with a column of times. For any other graph, return None.

    A ``respondent`` or ``ego`` listens to the ``friend`` or ``alter`` whom she names. A ``target``
    listens to a ``source``, and ``to`` to ``from``, unless ``reverse``.
    """
    try:
        table = read_table(path, encoding=encoding)
    except ValueError:
        return None  # It may be a graph of another format.
    time, speaker, listener = table.find(*TIMES), table.find(*_NAMED), table.find(*_ASKED)
    if speaker is None or listener is None:
        if time is None:
            return None
        arrows = [arrow[::-1] if reverse else arrow for arrow in _ARROWS]
        ends = [pair for pair in (("speaker", "listener"), *arrows) if all(map(table.find, pair))]
        if not ends:
            raise table.error("ties with a time need the columns 'speaker' and 'listener'")
        speaker, listener = map(table.column, ends[0])
    table = table.warned().where((table.labels(speaker) != "") & (table.labels(listener) != ""))
    names = (table.labels(column).to_numpy(object) for column in (speaker, listener))
    ties = pd.DataFrame(dict(zip(("speaker", "listener"), names, strict=True)))
    if time is not None:
        ties["time"] = read_times(table, time, date_format)
    if (weight := table.find("weight")) is not None:
        ties["weight"] = table.numbers([weight], required=True)[:, 0]
    return ties
