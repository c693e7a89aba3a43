"""Reading tables, and writing files atomically."""

from swaynet.files.atomic import atomic_path
from swaynet.files.netcdf import append_dataset, load_dataset, save_dataset
from swaynet.files.reading import find_layout, parse_table, read_table, read_text
from swaynet.files.table import Table, list_names, match_name
from swaynet.files.writing import write_table

__all__ = [
    "Table",
    "append_dataset",
    "atomic_path",
    "find_layout",
    "list_names",
    "load_dataset",
    "match_name",
    "parse_table",
    "read_table",
    "read_text",
    "save_dataset",
    "write_table",
]
