"""Errors, as someone who wrote a model needs to read them."""

import traceback
from pathlib import Path

from swaynet.files.own_code import is_own


def describe_fault(error: BaseException) -> str:
    """Return an error with its kind, and the last line of the user's own code that led to it."""
    if isinstance(error, SyntaxError) and error.filename:
        place = _place(error.filename, error.lineno, error.text)
        return f"{type(error).__name__}: {error.msg}{place}"
    return f"{type(error).__name__}: {error}{own_line(error)}"


def own_line(error: BaseException) -> str:
    """Return words for that line, to follow the error, or nothing if there is none."""
    frames = zip(
        traceback.walk_tb(error.__traceback__),
        traceback.extract_tb(error.__traceback__),
        strict=True,
    )
    own = [at for (frame, _), at in frames if at.line and is_own(frame.f_globals.get("__name__"))]
    return _place(own[-1].filename, own[-1].lineno, own[-1].line) if own else ""


def _place(file: str, number: int | None, line: str | None) -> str:
    return f"\n{Path(file).name}, line {number}: {(line or '').strip()}"
