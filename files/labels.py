"""Labels and settings as JSON that keeps their types."""

import datetime
import json
from collections.abc import Callable, Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd


def _each(values: Any) -> list[Any]:
    return [_tag(value) for value in values]


def _read_timestamp(parts: list[Any]) -> pd.Timestamp:
    moment = pd.Timestamp(parts[0])
    return moment.tz_convert(parts[1]) if parts[1] else moment


# Tag: (type, writer, reader). Saved files hold the tags, and a subclass precedes its base.
_TYPES: dict[str, tuple[Any, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "tuple": (tuple, _each, tuple),
    "frozenset": (frozenset, _each, frozenset),
    "dict": (Mapping, lambda mapping: [_each(item) for item in mapping.items()], dict),
    "array": (np.ndarray, lambda array: _tag(array.tolist()), np.array),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "complex": (complex, str, complex),
    "decimal": (Decimal, str, Decimal),
    "fraction": (Fraction, str, Fraction),
    "uuid": (UUID, str, UUID),
    "period": (pd.Period, lambda p: [str(p), p.freqstr], lambda parts: pd.Period(*parts)),
    "timestamp": (
        datetime.datetime,
        lambda moment: [moment.isoformat(), getattr(moment.tzinfo, "key", None)],
        _read_timestamp,
    ),
    "date": (datetime.date, str, datetime.date.fromisoformat),
    "duration": (datetime.timedelta, lambda span: str(pd.Timedelta(span)), pd.Timedelta),
}


def _tag(value: Any) -> Any:
    if isinstance(value, np.datetime64):
        value = pd.Timestamp(value)
    elif isinstance(value, np.timedelta64):
        value = pd.Timedelta(value)
    elif isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list):
        return _each(value)
    for tag, (kind, write, _) in _TYPES.items():
        if isinstance(value, kind):
            return {tag: write(value)}
    raise TypeError(
        f"{value!r} cannot be saved, as it is a {type(value).__name__}; "
        "use text, numbers, dates, or tuples of these"
    )


def _untag(tagged: dict[str, Any]) -> Any:
    ((tag, content),) = tagged.items()
    return _TYPES[tag][2](content)


def to_json(value: Any) -> str:
    """Return JSON from which `from_json` rebuilds an equal value.

    Examples
    --------
    >>> to_json(("ana", 7))
    '{"tuple": ["ana", 7]}'
    """
    return json.dumps(_tag(value))


from_json = json.JSONDecoder(object_hook=_untag).decode
