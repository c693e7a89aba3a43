"""Telling whether a trial or a parameter is the same as in an earlier process.

Pickles cannot tell: they name a function without its code, and vary with caches and addresses.
"""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

# A trial may change the lists, dicts and objects around it as it runs, so only these are compared.
CONSTANT = str | int | float | tuple | np.ndarray | np.generic


def fingerprint(value: Any) -> str:
    """Return a digest of a value, or of a function's code.

    Examples
    --------
    >>> fingerprint(lambda x: x + 1) == fingerprint(lambda x: x + 1) != fingerprint(lambda x: x + 2)
    True
    """
    digest = hashlib.sha256()
    for piece in _pieces(value, ()):
        digest.update(piece.encode() if isinstance(piece, str) else piece)
    return digest.hexdigest()


def _pieces(value: Any, parents: tuple[int, ...]) -> Iterator[str | bytes]:
    if value is None or isinstance(value, str | bytes | int | float | complex):
        yield f"{value!r},"
    elif isinstance(value, np.ndarray) and value.dtype != object:
        yield from (f"{value.dtype}{value.shape}", value.tobytes())
    elif id(value) not in parents:
        yield f"{type(value).__name__}("
        for part in _parts(value):
            yield from _pieces(part, (*parents, id(value)))
        yield ")"


def _parts(value: Any) -> Iterable[Any]:
    match value:
        case list() | tuple():
            return value
        case np.ndarray() | pd.Index():
            return [value.tolist()]
        case Mapping():
            return value.items()
        case set() | frozenset():
            return sorted(map(fingerprint, value))
        case pd.Series() | pd.DataFrame():
            return *value.axes, value.to_numpy()
        case type() | ModuleType():
            return [value.__name__]
        case CodeType():
            return value.co_code, value.co_consts, value.co_names, value.co_varnames
        case FunctionType():
            return value.__code__, value.__defaults__, value.__kwdefaults__, _surroundings(value)
        case np.random.RandomState():  # SciPy's distributions hold the global one.
            return []
    return [value.__wrapped__] if hasattr(value, "__wrapped__") else _state(value)


def _surroundings(function: FunctionType) -> dict[str, Any]:
    """Return the constants that a function names, and the functions and classes of its own file."""
    codes = [function.__code__]
    for code in codes:
        codes.extend(part for part in code.co_consts if isinstance(part, CodeType))
    named = {name: function.__globals__.get(name) for code in codes for name in code.co_names}
    cells = (cell.cell_contents for cell in function.__closure__ or ())
    named.update(zip(function.__code__.co_freevars, cells, strict=True))
    used: dict[str, Any] = {}
    for name, value in named.items():
        own = callable(value) and getattr(value, "__module__", None) == function.__module__
        if own and isinstance(value, type):
            used[name] = [m.__code__ for m in vars(value).values() if isinstance(m, FunctionType)]
        elif own or isinstance(value, CONSTANT):
            used[name] = value
    return used


def _state(value: Any) -> list[Any]:
    """Return what pickling would keep of an object, but for its cached properties."""
    try:
        recipe = value.__reduce_ex__(4)
    except TypeError:  # Such as an open file.
        return []
    if isinstance(recipe, str):
        return [recipe]
    _, arguments, state, *contents = (*recipe, None)
    if isinstance(state, dict):
        lazy = {k for k in state if isinstance(getattr(type(value), str(k), None), cached_property)}
        state = {name: part for name, part in state.items() if name not in lazy}
    call = vars(type(value)).get("__call__")
    return [
        arguments,
        state,
        call,
        *(list(part) for part in contents if isinstance(part, Iterator)),
    ]
