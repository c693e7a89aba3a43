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
    """Let a hook or a strategy run inside the model's own loop, compiled by Numba.

    The function stays plain Python, and can be called as before.

    Examples
    --------
    >>> double = compiled(lambda x: 2 * x)
    >>> double(2), is_compiled(double)
    (4, True)
    """
    allocation = {"_nrt": False} if is_internal(function) else {}
    register_jitable(error_model="numpy", forceinline=True, **allocation)(function)
    vars(function)["compiled"] = True
    return function


def is_compiled(function: Callable[..., Any] | None) -> bool:
    """Return whether ``function`` was marked with `compiled`."""
    return getattr(function, "compiled", False)


def is_internal(function: Any) -> bool:
    """Return whether a function or class is swaynet's own. The scenarios count as users' code."""
    module = str(getattr(function, "__module__", ""))
    return module.startswith("swaynet.") and not module.startswith("swaynet.scenarios")


def kernel(function: Callable[..., Any], cache: bool | str = True, **options: Any) -> Any:
    """Compile a loop that lets other threads run, and allocates nothing unless ``options`` say so.

    The machine code of swaynet's own loops is kept beside the source, or in the user's cache folder
    if the install is read-only, until any source that they can reach changes. Where neither can be
    written to, each process compiles anew. A loop that takes in code from elsewhere gives a digest
    of that code as ``cache``.
    """
    options = {"nogil": True, "error_model": "numpy", "_nrt": False} | options
    loop = njit(**options)(function)
    if cache:
        with suppress(RuntimeError, OSError):
            # As `enable_caching` does with Numba's.
            loop._cache = KernelCache(function, options, None if cache is True else cache)
    return loop
