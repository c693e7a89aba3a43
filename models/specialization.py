"""Compiling one kernel for each choice of strategies and sizes."""

import hashlib
from collections.abc import Callable
from functools import cache, lru_cache, wraps
from importlib.resources import files
from typing import Any

from swaynet.equations import kernel

Builder = Callable[..., Callable[..., Any]]


def specialized(build: Builder) -> Builder:
    """Compile the loop that ``build`` returns, once for each set of its arguments.

    The arguments are numbers, flags and compiled functions, which the loop sees as constants.
    Numba notices only edits to the file of the loop itself, so the name under which a loop is
    cached covers the rest of the compiled source. Loops that call a user's function are not cached.
    """

    @lru_cache(maxsize=128)
    @wraps(build)
    def compile_for(*constants: Any) -> Callable[..., Any]:
        loop = build(*constants)
        names = [f"{c.__module__}.{c.__name__}" if callable(c) else c for c in constants]
        digest = hashlib.sha256(repr(names).encode() + _source_digest()).hexdigest()[:16]
        loop.__name__ = loop.__qualname__ = f"{build.__name__}_{digest}"
        ours = all(c.__module__.startswith("swaynet.") for c in constants if callable(c))
        return kernel(loop, cache=ours)

    return compile_for


@cache
def _source_digest() -> bytes:
    folders = (files(f"swaynet.{name}") for name in ("equations", "agents", "models"))
    sources = [f.read_bytes() for d in folders for f in d.iterdir() if f.name.endswith(".py")]
    marks = (b"@compiled\n", b"@intrinsic")
    return hashlib.sha256(
        b"".join(sorted(s for s in sources if any(m in s for m in marks)))
    ).digest()
