"""Opinions, beliefs and shares, as the sentences of reports and pages put them."""

import math
from collections.abc import Sequence

import pandas as pd

from swaynet.datasets import Scale
from swaynet.files import count

AGREEMENT = 2e-3  # On the scale of -1 to 1, opinions this close are called the same.


def joined(parts: Sequence[str], word: str = "and") -> str:
    """Join words as a sentence does.

    Examples
    --------
    >>> joined(["a", "b", "c"], "or")
    'a, b or c'
    """
    return f" {word} ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def opinion_text(opinion: float, scale: Scale) -> str:
    """Return an opinion, or a distance, with as many digits as matter on its scale.

    Examples
    --------
    >>> opinion_text(4.1549, Scale(1, 7)), opinion_text(1512.3, Scale(1000, 2000))
    ('4.15', '1512')
    """
    return f"{round(opinion, 2 - math.floor(math.log10(scale.unit))):z.12g}"


def largest_shares(shares: pd.Series, most: int, *, rest: bool = True) -> str:
    """Name the largest of some shares, and with ``rest`` sum up the others.

    Examples
    --------
    >>> largest_shares(pd.Series({"ana": 0.2, "bo": 0.7, "cy": 0.1, "dee": 0}), 2)
    'bo (70.0%), ana (20.0%) and 1 other (10.0%)'
    """
    top = shares.nlargest(most)
    top = top[top >= min(5e-4, top.max())]
    parts = [f"{name} ({share:.1%})" for name, share in top.items()]
    if rest and (left := shares.sum() - top.sum()) >= 5e-4:
        parts.append(f"{count(int((shares > 1e-12).sum()) - len(top), 'other')} ({left:.1%})")
    return joined(parts)


def state_shares(states: pd.Series) -> str:
    """Name the most common states, with their shares."""
    return largest_shares(states.value_counts(normalize=True).add_prefix("state "), 3)


def favourites(scores: pd.DataFrame) -> pd.Series:
    """Return the column of each row's best score, or None where several share it."""
    values = scores.to_numpy()
    is_torn = (values == values.max(axis=1, keepdims=True)).sum(axis=1) != 1
    best = scores.columns.to_numpy(object)[values.argmax(axis=1)]
    best[is_torn] = None
    return pd.Series(best, scores.index, object)


def hypothesis_text(label: object) -> str:
    """Return the label of a hypothesis, saying what it is if it is only a number."""
    return f"hypothesis {label}" if isinstance(label, int | float) else str(label)


def tally(favourite: pd.Series) -> str:
    """Count the agents for each hypothesis, the largest side first, and those who are torn.

    Examples
    --------
    >>> tally(pd.Series(["left", None, "right", "right"]))
    '2 for right, 1 for left, 1 torn'
    """
    parts = [f"{n:,} for {hypothesis_text(name)}" for name, n in favourite.value_counts().items()]
    return ", ".join(parts + [f"{favourite.isna().sum():,} torn"] * favourite.hasnans)
