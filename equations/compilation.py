"""Compiling loops, and marking the array functions that they may call."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias, TypeVar

from numba import njit
from numba.extending import register_jitable

from swaynet.equations.caching import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])
Values: TypeAlias = Any  # A number or an array: elementwise formulas do not tell them apart.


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
    register_jitable(error_model="numpy", forceinline=True, _nrt=False)(function)
    vars(function)["compiled"] = True
    return function


def is_compiled(function: Callable[..., Any] | None) -> bool:
    """Return whether ``function`` was marked with `compiled`."""
    return getattr(function, "compiled", False)


def kernel(function: Callable[..., Any], cache: bool = True, **options: Any) -> Callable[..., Any]:
    """Compile a loop that lets other threads run, and allocates nothing unless ``options`` say so.

    The machine code of swaynet's own loops is kept beside the source, or in the user's cache folder
    if the install is read-only, until any source that they can reach changes. Where neither can be
    written to, each process compiles anew.
    """
    options = {"nogil": True, "error_model": "numpy", "_nrt": False} | options
    loop = njit(**options)(function)
    if cache:
        with suppress(RuntimeError, OSError):
            loop._cache = KernelCache(function, options)  # As `enable_caching` does with Numba's.
    return loop
