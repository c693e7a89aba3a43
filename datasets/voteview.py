"""The ideology of the US Senate, from Voteview.

The data are by Lewis, Poole, Rosenthal, Boche, Rudkin and Sonnet, "Voteview: Congressional
Roll-Call Votes Database".
"""

import os
import warnings
from pathlib import Path

import pandas as pd

from swaynet.datasets.panel import Panel
from swaynet.files import atomic_path, read_table

VOTEVIEW_URL = "https://voteview.com/static/data/out/members/Sall_members.csv"

# The file's own rows for presidents have gaps and doubles. From the 37th Congress on, the two
# parties take turns; these are the first Congresses of each turn, starting with Lincoln's.
_TURNS = (37, 49, 51, 53, 55, 63, 67, 73, 83, 87, 91, 95, 97, 103, 107, 111, 115, 117, 119)
_LAST_CONGRESS = 120


def read_voteview(path: str | os.PathLike[str]) -> Panel:
    """Read Voteview's file of senators as a panel of states, with the president as its source.

    A state's opinion in a Congress is the mean ``nokken_poole_dim1`` of its senators. The panel
    starts at the 37th Congress (1861), since when every president has been elected as one of the
    two parties' candidates.

    Returns
    -------
    Panel
        ``opinions`` is Congress by state, with NaN where a state has no score. ``source`` is +1
        for a Congress under a Republican president, and -1 under a Democrat.

    Examples
    --------
    >>> senate = read_voteview(fetch_voteview())  # doctest: +SKIP
    >>> senate.source.loc[110:111].tolist()  # doctest: +SKIP
    [1.0, -1.0]
    """
    table = read_table(path)
    congress, chamber, state, score = map(
        table.column, ("congress", "chamber", "state_abbrev", "nokken_poole_dim1")
    )
    chambers = table.labels(chamber).str.lower()
    is_known = chambers.isin(["senate", "president", "house"]).to_numpy()
    table.refuse([chamber], ~is_known[:, None], "is not Senate, President or House")
    table = table.where(chambers == "senate")
    states = table.labels(state).str.upper()
    is_state = states.str.fullmatch("[A-Z]{2}").to_numpy(bool)
    table.refuse([state], ~is_state[:, None], "is not a state's two letters")
    scores = pd.DataFrame(
        {
            "congress": table.numbers([congress], required=True)[:, 0].astype(int),
            "state": states.to_numpy(),
            "score": table.numbers([score])[:, 0],
        }
    ).dropna()
    if (scores.congress > _LAST_CONGRESS).any():
        message = f"{path}: Congresses after the {_LAST_CONGRESS}th are left out"
        warnings.warn(f"{message}, as this release does not know their presidents", stacklevel=2)
    scores = scores[scores.congress.between(_TURNS[0], _LAST_CONGRESS)]
    if scores.empty:
        raise table.error(f"no senator has a score in the {_TURNS[0]}th Congress or later")
    opinions = scores.pivot_table("score", index="congress", columns="state", aggfunc="mean")
    turn = pd.Index(_TURNS).searchsorted(opinions.index, side="right")
    return Panel(opinions, pd.Series(2.0 * (turn % 2) - 1, opinions.index, name="president"))


def fetch_voteview(url: str = VOTEVIEW_URL, cache: str | os.PathLike[str] | None = None) -> Path:
    """Return the path of Voteview's file of senators, which is downloaded the first time.

    Parameters
    ----------
    url : str
        Where the file is published.
    cache : path, optional
        The folder that keeps it: by default ``$SWAYNET_CACHE``, or else the system's place for
        caches. Delete the file to get a newer release.

    Raises
    ------
    OSError
        If the download fails. The message says where to get the file.
    """
    import pooch

    folder = cache or os.environ.get("SWAYNET_CACHE") or pooch.os_cache("swaynet")
    path = Path(folder).expanduser() / "Sall_members.csv"
    if not path.exists():
        try:
            with atomic_path(path, overwrite=True) as draft:
                pooch.HTTPDownloader(timeout=20)(url, str(draft), None)
                read_voteview(draft)  # A login page or an error page must not be kept.
        except (OSError, ValueError) as error:
            cause = "what came is not that table" if isinstance(error, ValueError) else repr(error)
            raise OSError(
                f"could not download Voteview's file ({cause.partition('(')[0]}). Get it from "
                f"{url}, then save it as {path} or pass its path with --data"
            ) from error
    return path
