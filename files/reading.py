"""Finding the table in a text file, a workbook or a Parquet file."""

import csv
import gzip
import io
import os
import re
import warnings
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from swaynet.files.table import NUMBER, Table, match_name, tidy_label
from swaynet.files.wording import count, list_names

MAX_TABLE_BYTES = 500 * 10**6
MAX_PARQUET_CELLS = 200 * 10**6
MAX_COLUMNS = 20_000
_HEAD = 60  # The number of rows from which the separator and the header are told.


def read_table(
    path: str | os.PathLike[str],
    *,
    header: bool = True,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Table:
    r"""Read a table from CSV or TSV (gzipped or not), xlsx or Parquet.

    Cells may be separated by commas, semicolons, tabs, bars or spaces. Titles and comments above
    the header, empty rows and empty columns are passed over.

    Parameters
    ----------
    path : path
    header : bool
        If false, the table's first row stays among its cells, and columns are numbered from 1.
    sheet : str, optional
        The sheet of a workbook. It is needed only if several sheets hold tables.
    encoding : str, optional
        The encoding of a text file that is not in UTF-8, UTF-16 or Windows-1252 (Latin-1).

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = Path(folder, "poll.csv").write_text("Spring poll\n\nagent;score\n007;0,5\n")
    ...     table = read_table(Path(folder, "poll.csv"))
    >>> table.cells
      agent score
    4   007   0,5
    """
    file = Path(path).expanduser()
    suffix = file.suffix.lower()
    with _naming(path):
        if suffix in (".parquet", ".pq"):
            return Table(str(path), _read_parquet(file))
        if suffix in (".xls", ".ods", ".numbers", ".zip", ".dta", ".sav", ".rds", ".nc"):
            raise ValueError(f"a {suffix} file cannot be read as a table; save it as CSV or xlsx")
        if suffix in (".xlsx", ".xlsm"):
            grid, separator = _read_workbook(file, sheet), None
        else:
            grid, separator = _split(read_text(file, encoding))
        return _frame(str(path), grid, separator, header)


def parse_table(name: str, text: str, *, header: bool = True) -> Table:
    """Return the table in a text, as `read_table` would from a file of this name."""
    with _naming(name):
        return _frame(name, *_split(text), header)


@contextmanager
def _naming(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, EOFError, csv.Error, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path}: {error}") from None


def _check_size(n_bytes: int) -> None:
    if n_bytes > MAX_TABLE_BYTES:
        raise ValueError(
            f"the table is larger than the limit of {MAX_TABLE_BYTES // 10**6} MB, unpacked; "
            "save only the columns and periods that you need, or save it as Parquet"
        )


def _read_parquet(file: Path) -> pd.DataFrame:
    import pyarrow.parquet as pq

    with file.open("rb") as stream:
        parquet = pq.ParquetFile(stream)
        if parquet.metadata.num_rows * parquet.metadata.num_columns > MAX_PARQUET_CELLS:
            raise ValueError(
                f"the table has more than the limit of {MAX_PARQUET_CELLS:,} cells; "
                "save only the columns and periods that you need"
            )
        cells = parquet.read().to_pandas()
    cells.columns = pd.Index([tidy_label(str(name)) for name in cells.columns], dtype=object)
    if any(cells.index.names):
        cells = cells.reset_index(allow_duplicates=True)
    elif not cells.index.equals(pd.RangeIndex(len(cells))):
        cells.insert(0, 1, cells.index.to_flat_index())
    return cells.set_axis(pd.RangeIndex(1, len(cells) + 1))


def _read_workbook(file: Path, sheet: str | None) -> pd.DataFrame:
    try:
        with zipfile.ZipFile(file) as archive:
            _check_size(sum(member.file_size for member in archive.infolist()))
        with warnings.catch_warnings(action="ignore"), pd.ExcelFile(file, "openpyxl") as book:
            name = _choose_sheet(book, sheet)
            book.book[name].reset_dimensions()  # Some programs declare a wrong size.
            rows = book.book[name].iter_rows(values_only=True)
            cells = {
                number: ["" if cell is None else str(cell) for cell in row]
                for number, row in enumerate(rows, start=1)
                if any(cell is not None for cell in row)
            }
    except (zipfile.BadZipFile, KeyError, SyntaxError) as error:
        raise ValueError(f"this is not a readable xlsx workbook ({error})") from None
    width = max(map(len, cells.values()), default=0)
    padded = [row + [""] * (width - len(row)) for row in cells.values()]
    return pd.DataFrame(padded, index=list(cells), dtype=object)


def _choose_sheet(book: pd.ExcelFile, sheet: str | None) -> str:
    names = book.sheet_names
    if sheet is not None:
        if not (found := match_name(sheet, names)):
            raise ValueError(f"there is no sheet {sheet!r}; the sheets are {list_names(names)}")
        return found[0]
    tables = [name for name in names if book.parse(name, header=None, nrows=_HEAD).shape[1] > 1]
    if len(tables) > 1:
        raise ValueError(f"the sheets {list_names(tables)} all hold tables; choose with --sheet")
    return (tables or names)[0]


def read_text(file: Path, encoding: str | None = None) -> str:
    """Return the text of a file, gzipped or not, in UTF-8, UTF-16 or Windows-1252 by default."""
    from bs4.dammit import UnicodeDammit

    _check_size(file.stat().st_size)
    if file.suffix.lower() == ".gz":
        with gzip.open(file) as stream:
            data = stream.read(MAX_TABLE_BYTES + 1)
    else:
        data = file.read_bytes()
    _check_size(len(data))
    if encoding or not data:
        return data.decode(encoding or "utf-8").removeprefix("\ufeff")
    return UnicodeDammit(data, user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup or ""


def _split(text: str) -> tuple[pd.DataFrame, str]:
    """Return the cells of a text, by row number, and the separator between them."""
    import pyarrow as pa
    from pyarrow import csv as arrow_csv

    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    separator, width, top = _find_layout(text)
    if width > MAX_COLUMNS:
        raise ValueError(
            f"{width:,} columns are more than the limit of {MAX_COLUMNS:,}; "
            "save fewer, or save the table with one row per value"
        )
    if separator == " ":
        text = re.sub(r"(?m)^ +| +$| +(?= )", "", text)
    elif '"' in text:
        text = re.sub(f'{re.escape(separator)} +"(?!")', f'{separator}"', text)
    if "\n\n" in text:  # Blank lines become comments, which tells them from rows of empty cells.
        text = re.sub(r'("[^"]*")|\n(?=\n)', lambda match: match[1] or "\n#", text)
    data = text.encode() + b"\n" * (not text.endswith("\n"))
    del text
    odd: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        odd[row.number] = row.text
        return "skip"

    names, block = [str(k) for k in range(width)], max(2**22, 2000 * width)
    grid = arrow_csv.read_csv(
        pa.py_buffer(data),
        arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=block),
        arrow_csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
    ).to_pandas()
    numbers = pd.RangeIndex(1, len(grid) + len(odd) + 1)
    grid.index = numbers.delete([number - 1 for number in odd]) if odd else numbers
    if len(grid) and grid.iat[-1, -1].endswith("\n") and not data[-100:].rstrip().endswith(b'"'):
        raise ValueError(f"row {grid.index[-1]} opens a quotation mark that is not closed")
    if width == 1:
        grid = grid[grid["0"] != "#"]
    mended = _mend(odd, separator, width, top + 1)
    if mended:
        rows = pd.DataFrame(list(mended.values()), index=list(mended), columns=names)
        grid = pd.concat([grid, rows]).sort_index()
    return grid, separator


def _mend(odd: dict[int, str], separator: str, width: int, top: int) -> dict[int, list[str]]:
    """Of the rows with too many or too few cells, keep those where only empty ones differ."""
    mended = {}
    for number, line in odd.items():
        if number < top or (number > top and re.match(r"\s*(#|```|$)", line)):
            continue
        cells = next(csv.reader([line], delimiter=separator))
        if any(cell.strip() for cell in cells[width:]) or (len(cells) < width and number > top):
            hint = "; a quotation mark is not closed" * (line.count('"') % 2)
            raise ValueError(
                f"row {number} has {count(len(cells), 'cell')} where the others "
                f"have {width}{hint}: {line[:60]!r}"
            )
        mended[number] = (cells + [""] * width)[:width]
    return mended


def _find_layout(text: str) -> tuple[str, int, int]:
    r"""Return a table's separator, its number of columns, and the number of rows above it.

    The separator is the one that splits the first rows most evenly.

    Examples
    --------
    >>> _find_layout("Spring poll\nana;0,5\nbo;1\n")
    (';', 2, 1)
    """
    start = "".join(islice(io.StringIO(text[: 10**7]), _HEAD))
    layouts: list[tuple[int, str, int, list[list[str]]]] = []
    for separator in "\t;|, ":
        lines = io.StringIO(re.sub(r"(?m) +$", "", start))
        try:
            rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        except csv.Error:  # One endless cell: this is not the separator.
            continue
        widths = [len(row) for row in rows if row and not row[0].startswith("#")]
        counts = Counter(width for width in widths if width > 1)
        if counts and (separator != " " or (not layouts and len(set(widths)) == 1)):
            n_rows, width = max((n_rows, width) for width, n_rows in counts.items())
            layouts.append((n_rows, separator, width, rows))
    if not layouts:
        return ",", 1, _header_row(list(csv.reader(io.StringIO(start))))
    _, separator, width, rows = max(layouts, key=lambda layout: layout[0])
    return separator, width, _header_row(rows)


def _header_row(rows: list[list[str]]) -> int:
    """Return the position of the first row that is no title, comment or row of group names."""
    filled = [[cell.strip() for cell in row if cell.strip()] for row in rows]
    widest = max(map(len, filled), default=0)
    for k, cells in enumerate(filled):
        unnamed_index = len(rows[k]) == widest and len(cells) == widest - 1 and not rows[k][0]
        if not cells or (2 * len(cells) <= widest and not unnamed_index):
            continue
        below = next((row for row in filled[k + 1 :] if row), [])
        names_below = not any(re.fullmatch(NUMBER, cell) for cell in below)
        set_off = cells[0].startswith("#") or filled[k + 1 : k + 2] == [[]]
        if unnamed_index or len(below) <= len(cells) or not (names_below or set_off):
            return k
    return 0


def _frame(name: str, grid: pd.DataFrame, separator: str | None, header: bool) -> Table:
    """Name the columns, and leave out what is empty or stands above the header."""
    grid = grid.iloc[_header_row(grid.head(_HEAD).to_numpy().tolist()) :]
    empty = np.ones(len(grid), dtype=bool)
    for _, cells in grid.items():
        empty[empty] = cells[empty].str.strip() == ""
        if not empty.any():
            break
    hollow_rows = tuple(grid.index[empty]) if separator else ()
    grid = grid[~empty] if empty.any() else grid
    if len(grid) <= header:
        raise ValueError("the table has no rows of data")
    titles = [tidy_label(cell) if header else "" for cell in grid.iloc[0]]
    grid = grid.iloc[int(header) :]
    kept = [
        k for k, title in enumerate(titles) if title or (grid.iloc[:, k].str.strip() != "").any()
    ]
    names = pd.Index([titles[k] or place for place, k in enumerate(kept, start=1)], dtype=object)
    return Table(name, grid.iloc[:, kept].set_axis(names, axis="columns"), separator, hollow_rows)
