"""Tables with a row of parameters for each agent."""

import os
import warnings
from collections.abc import Hashable, Sequence
from difflib import get_close_matches

import pandas as pd

from swaynet.datasets.recognition import AGENT_NAMES
from swaynet.files import list_names, match_name, read_table


def read_parameters(
    path: str | os.PathLike[str],
    agents: Sequence[Hashable] | pd.Index,
    names: Sequence[str],
    *,
    encoding: str | None = None,
) -> pd.DataFrame:
    r"""Read a table with a column of agents, and a column for each parameter that it sets.

    Parameters
    ----------
    path : path
    agents : list of labels
        Those whom the table may name.
    names : list of str
        The parameters that it may set. Other columns are left out, with a warning if they hold
        numbers.
    encoding : str, optional
        As in `swaynet.files.read_table`.

    Returns
    -------
    DataFrame of agent by parameter
        NaN where a cell is empty.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "people.csv")
    ...     _ = path.write_text("agent,Noise bound\n7,0.1\n")
    ...     read_parameters(path, [7, 8], ["opinion", "noise_bound"]).to_dict()
    {'noise_bound': {7: 0.1}}
    """
    table = read_table(path, encoding=encoding).warned()
    columns = {name: column for name in names if (column := table.find(name)) is not None}
    others = [column for column in table.columns if column not in columns.values()]
    if not columns:
        raise table.error(f"no column is one of the parameters {list_names(names, most=25)}")
    if not others:
        raise table.error("there is no column of agents; add one, and call it 'agent'")
    known = pd.Index(agents, tupleize_cols=False)
    by_text = pd.Series(range(len(known)), known.map(str).astype(object))
    # A table of nodes may have ids and names, of which the edges use either.
    keys = [key for name in (*AGENT_NAMES, "label") for key in match_name(name, others)]
    keys = list(map(table.column, keys or others[:1]))
    key = max(keys, key=lambda key: table.labels(key).isin(by_text.index).sum())
    unused = [
        name for name in others if name not in keys and not table.holds_words(table.column(name))
    ]
    for column in unused:
        absent = [name for name in names if name not in columns]
        if close := get_close_matches(str(column).lower(), absent, cutoff=0.8):
            raise table.error(f"there is no such parameter; is it {close[0]!r}?", column=column)
    if unused:
        warnings.warn(
            f"{path}: these columns are no parameters: {list_names(unused)}", stacklevel=2
        )

    labels = table.labels(key)
    positions = by_text[~by_text.index.duplicated(keep=False)].reindex(labels.astype(object))
    table.refuse([key], positions.isna().to_numpy()[:, None], "is not a node of the network")
    table.refuse([key], labels.duplicated().to_numpy()[:, None], "has an earlier row too")
    values = table.recoded({"true": 1, "false": 0, "yes": 1, "no": 0}).numbers(
        list(columns.values())
    )
    return pd.DataFrame(values, known[positions.to_numpy(int)].rename("agent"), list(columns))
