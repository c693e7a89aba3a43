"""Reading tables, laying times on a grid, and writing files atomically."""

from swaynet.files.atomic import atomic_path, locked
from swaynet.files.fingerprints import fingerprint
from swaynet.files.grid import Grid
from swaynet.files.netcdf import append_dataset, is_netcdf, load_dataset, save_dataset
from swaynet.files.reading import parse_table, read_table, read_text
from swaynet.files.spacing import find_grids, observed_span
from swaynet.files.step import Step
from swaynet.files.table import Table, match_name
from swaynet.files.wording import count, list_names
from swaynet.files.writing import write_table

__all__ = [
    "Grid",
    "Step",
    "Table",
    "append_dataset",
    "atomic_path",
    "count",
    "find_grids",
    "fingerprint",
    "is_netcdf",
    "list_names",
    "load_dataset",
    "locked",
    "match_name",
    "observed_span",
    "parse_table",
    "read_table",
    "read_text",
    "save_dataset",
    "write_table",
]
