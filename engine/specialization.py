"""Compiling one kernel for each choice of strategies and sizes."""

import hashlib
from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any

from swaynet.equations import kernel

Builder = Callable[..., Callable[..., Any]]


def specialized(build: Builder) -> Builder:
    """Compile the loop that ``build`` returns, once for each set of its arguments.

    The arguments are numbers, flags and compiled functions, which the loop sees as constants.
    Each loop gets a name of its own, as Numba links machine code by name. Loops that call a user's
    function are not cached.
    """

    @lru_cache(maxsize=128)
    @wraps(build)
    def compile_for(*constants: Any) -> Callable[..., Any]:
        loop = build(*constants)
        names = [f"{c.__module__}.{c.__name__}" if callable(c) else c for c in constants]
        digest = hashlib.sha256(repr(names).encode()).hexdigest()[:16]
        loop.__name__ = loop.__qualname__ = f"{build.__name__}_{digest}"
        ours = all(c.__module__.startswith("swaynet.") for c in constants if callable(c))
        return kernel(loop, cache=ours)

    return compile_for
