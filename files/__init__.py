"""Reading tables, and writing files atomically."""

from swaynet.files.atomic import atomic_path
from swaynet.files.netcdf import append_dataset, load_dataset, save_dataset
from swaynet.files.reading import parse_table, read_table, read_text
from swaynet.files.table import Table, match_name
from swaynet.files.wording import count, list_names
from swaynet.files.writing import write_table

__all__ = [
    "Table",
    "append_dataset",
    "atomic_path",
    "count",
    "list_names",
    "load_dataset",
    "match_name",
    "parse_table",
    "read_table",
    "read_text",
    "save_dataset",
    "write_table",
]
