"""Marking array functions that compiled loops may also call."""

from collections.abc import Callable
from typing import Any, TypeVar

from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Let Numba loops call an elementwise array function, one number at a time.

    The function stays plain Python, so NumPy code calls it as before. A strategy marked this way
    is fused into the model's loop, which reads the function's global variables only once.

    Examples
    --------
    >>> double = compiled(lambda x: 2 * x)
    >>> double(2), is_compiled(double)
    (4, True)
    """
    register_jitable(error_model="numpy", forceinline=True)(function)
    vars(function)["compiled"] = True
    return function


def is_compiled(function: Callable[..., Any]) -> bool:
    """Return whether ``function`` was marked with `compiled`."""
    return getattr(function, "compiled", False)
