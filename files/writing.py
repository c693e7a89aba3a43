"""Writing tables that are safe to open in a spreadsheet."""

import os
import re

import pandas as pd

from swaynet.files.atomic import atomic_path

FORMULA = r"'*\s*[=+\-@]"  # How a cell begins that a spreadsheet would run.


def write_table(
    table: pd.DataFrame | pd.Series,
    path: str | os.PathLike[str],
    *,
    index: bool = True,
    overwrite: bool = False,
) -> None:
    """Write a table as CSV, atomically, so that a spreadsheet runs none of its text.

    Text that begins like a formula gets an apostrophe in front, which `read_table` takes off
    again. The file begins with a byte-order mark, which Excel needs to show accents.

    Parameters
    ----------
    table : DataFrame or Series
    path : path
    index : bool
        Whether to write the row labels.
    overwrite : bool
        Whether to replace a file that exists.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "scores.csv")
    ...     write_table(pd.DataFrame({"agent": ["=ana"], "score": [-1]}), path, index=False)
    ...     path.read_text("utf-8-sig").split()
    ['agent,score', "'=ana,-1"]
    """
    frame = pd.DataFrame(table)
    safe = frame.set_axis(range(frame.shape[1]), axis="columns")
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind == "O":
            safe[position] = _inert_values(pd.Index(safe[position], tupleize_cols=False)).to_numpy()
    safe.index, safe.columns = _inert_axis(frame.index), _inert_axis(frame.columns)
    with atomic_path(path, overwrite) as draft:
        # With CRLF as the line end, text that holds either character is quoted.
        safe.to_csv(draft, index=index, encoding="utf-8-sig", lineterminator="\r\n")


def _inert(value: object) -> object:
    if isinstance(value, tuple):
        return str(value)
    is_formula = isinstance(value, str) and re.match(FORMULA, value)
    return f"'{value}" if is_formula and not re.fullmatch(r"[+-][\d.]+", str(value)) else value


def _inert_values(values: pd.Index) -> pd.Index:
    if values.dtype.kind != "O":
        return values
    codes, distinct = values.factorize(use_na_sentinel=False)
    return pd.Index([_inert(value) for value in distinct], dtype=object).take(codes)


def _inert_axis(axis: pd.Index) -> pd.Index:
    levels = [
        _inert_values(axis.get_level_values(k)).rename(_inert(name))
        for k, name in enumerate(axis.names)
    ]
    return levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)
