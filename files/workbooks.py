"""The cells of a workbook, as its spreadsheet shows them."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from swaynet.files.table import as_text, match_name
from swaynet.files.wording import list_names

Rows = list[list[str]]
Places = Iterator[tuple[int, int]]  # Rows and columns, from 0

_PERCENT = r'(?<!["\\])%'  # In a number format, unless it is quoted


def unpacked_size(file: Path) -> int:
    """Return the number of bytes in a workbook."""
    try:
        with zipfile.ZipFile(file) as archive:
            return sum(member.file_size for member in archive.infolist())
    except zipfile.BadZipFile:
        return file.stat().st_size


def read_sheet(file: Path, sheet: str | None) -> Any:
    """Return the named sheet, or the only one that holds a table, as an Arrow table of text."""
    import pyarrow as pa
    from python_calamine import CalamineError, CalamineWorkbook

    suffix = file.suffix.lower()
    try:
        content = _ods_with_percent_signs(file) if suffix == ".ods" else file.read_bytes()
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names
        }
        found = [name for name in sheets if sheets[name].width > 1] or list(sheets)[:1]
        if not (found := found if sheet is None else match_name(sheet, sheets)):
            raise ValueError(f"there is no sheet {sheet!r}; the sheets are {list_names(sheets)}")
        if len(found) > 1:
            raise ValueError(f"the sheets {list_names(found)} all hold tables; choose with --sheet")
        cells = sheets[found[0]].to_python(skip_empty_area=False)
        rows = [list(map(as_text, row)) for row in cells]
        if suffix in (".xlsx", ".xlsm", ".xls"):
            percentages = _xlsx_percentages if zipfile.is_zipfile(file) else _xls_percentages
            for row, column in percentages(file, found[0], rows):
                if re.fullmatch(r"-?\d[-\d.e]*", shown := _shown(rows, row, column)):
                    rows[row][column] = _percentage(shown)
    except (CalamineError, zipfile.BadZipFile, KeyError, SyntaxError) as error:
        raise ValueError(f"this is not a readable workbook ({error})") from None
    return pa.table({str(k): cells for k, cells in enumerate(zip(*rows, strict=True))})


def _shown(rows: Rows, row: int, column: int) -> str:
    return "".join(rows[row][column : column + 1]) if row < len(rows) else ""


def _percentage(share: str | bytes) -> str:
    return f"{100 * float(share):.15g}%"


def _xlsx_percentages(file: Path, sheet: str, rows: Rows) -> Places:
    """Yield the cells that show percentages, and refuse formulas that were never calculated."""
    with zipfile.ZipFile(file) as archive:
        parts = (archive.read(name) for name in archive.namelist() if name.endswith(".xml"))
        marks = rb'numFmtId="(9|10)"|formatCode="[^"]*%|</f>(<v ?/>|<v></v>)?</c>'
        if not any(re.search(marks, part) for part in parts):
            return  # The slower library would find neither.
    import openpyxl

    with warnings.catch_warnings(action="ignore"), file.open("rb") as stream:
        cells = openpyxl.load_workbook(stream)[sheet]
    for cell in (cell for row in cells.iter_rows() for cell in row if cell.value is not None):
        place = cell.row - 1, cell.column - 1
        if cell.data_type == "f" and not _shown(rows, *place) and '""' not in str(cell.value):
            raise ValueError(
                f"the formula in cell {cell.coordinate} has no saved value; open the workbook in "
                "a spreadsheet, and save it again"
            )
        if re.search(_PERCENT, cell.number_format):
            yield place


def _xls_percentages(file: Path, sheet: str, rows: Rows) -> Places:
    import xlrd

    try:
        book = xlrd.open_workbook(file, logfile=io.StringIO(), formatting_info=True)
    except (xlrd.XLRDError, xlrd.compdoc.CompDocError) as error:
        raise ValueError(f"the formats of its cells cannot be read ({error})") from None
    cells = book.sheet_by_name(sheet)
    formats = [book.format_map[style.format_key].format_str or "" for style in book.xf_list]
    styles = {k for k, text in enumerate(formats) if re.search(_PERCENT, text)}
    for row in range(cells.nrows if styles else 0):
        yield from ((row, k) for k, cell in enumerate(cells.row(row)) if cell.xf_index in styles)


def _ods_with_percent_signs(file: Path) -> bytes:
    """Return the workbook with each cell of the type percentage turned into text."""

    def as_string(tag: re.Match[bytes]) -> bytes:
        typed = tag[0].replace(b'value-type="percentage"', b'value-type="string"')
        return re.sub(
            rb'office:value="([^"]*)"',
            lambda value: b'office:string-value="%s"' % _percentage(value[1]).encode(),
            typed,
        )

    copy = io.BytesIO()
    with zipfile.ZipFile(file) as old, zipfile.ZipFile(copy, "w") as new:
        for name in old.namelist():
            pattern = rb'<table:table-cell [^>]*value-type="percentage"[^>]*>'
            new.writestr(name, re.sub(pattern, as_string, old.read(name)))
    return copy.getvalue()
