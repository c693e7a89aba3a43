"""Counts and lists of names, as messages and reports put them."""

from collections.abc import Collection
from typing import Any


def count(n: int, noun: str) -> str:
    """Return a number with its noun, in the singular or the plural.

    Examples
    --------
    >>> count(1, "edge"), count(1200, "edge")
    ('1 edge', '1,200 edges')
    """
    return f"{n:,} {noun}{'s' * int(n != 1)}"


def list_names(names: Collection[Any], most: int = 8) -> str:
    """Quote the first few of many names, for a message.

    Examples
    --------
    >>> list_names(["ana", "bo", "cy"], most=2)
    "'ana', 'bo' and 1 more"
    """
    shown = ", ".join(repr(str(name)[:60]) for name, _ in zip(names, range(most), strict=False))
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")
