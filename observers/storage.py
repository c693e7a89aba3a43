"""Records in netCDF files."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from swaynet.files import append_dataset, atomic_path, load_dataset, save_dataset

FORMAT_VERSION = 1
_LARGEST_LOADED_BYTES = 10**9


@dataclass(frozen=True, repr=False, eq=False)
class Record:
    """A saved record, with the attributes of the observer that made it.

    Attributes
    ----------
    data : xarray.Dataset
    seed : int or None
    parameters : DataFrame by agent
    sources : DataFrame of step by source
    settings : dict
        The model's class and its rule or pooling, and the observer's ``every`` and ``noise``.
    """

    data: xr.Dataset
    seed: int | None
    parameters: pd.DataFrame
    sources: pd.DataFrame
    settings: dict[str, Any]

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value}" for name, value in self.settings.items())
        return f"Record with seed={self.seed}, {settings}\n{self.data!r}"


def pack_table(table: pd.DataFrame, name: str) -> xr.DataArray:
    """Return a table as an array with axes of its own, to be stored beside other arrays."""
    axes = {f"{name}_row": table.index, f"{name}_column": table.columns}
    return xr.DataArray(
        table.to_numpy(float),
        {axis: labels.rename(axis) for axis, labels in axes.items()},
        tuple(axes),
        attrs={"axes": (table.index.name, table.columns.name)},
    )


def unpack_table(array: xr.DataArray) -> pd.DataFrame:
    """Undo `pack_table`."""
    rows, columns = (
        array.get_index(axis).rename(name)
        for axis, name in zip(array.dims, array.attrs["axes"], strict=True)
    )
    return pd.DataFrame(array.to_numpy(), rows, columns)


def save_record(
    empty: Record,
    rows: Iterable[Mapping[str, np.ndarray]],
    path: str | os.PathLike[str],
    overwrite: bool,
) -> None:
    """Save a record that has no steps yet, and then its rows, a block at a time."""
    tables = {name: pack_table(getattr(empty, name), name) for name in ("parameters", "sources")}
    dataset = empty.data.assign(tables).assign_attrs(seed=empty.seed, **empty.settings)
    with atomic_path(path, overwrite) as draft:
        save_dataset(dataset, draft, kind="record", version=FORMAT_VERSION, growing="step")
        append_dataset(rows, draft, growing="step")


def load_record(path: str | os.PathLike[str], *, lazy: bool | None = None) -> Record:
    """Load a record that an observer saved or streamed.

    Parameters
    ----------
    path : path
    lazy : bool, optional
        Whether the numbers stay on disk until they are used, so that a part selected with
        ``data.sel`` needs only its own memory. By default they do if they exceed 1 GB.

    Examples
    --------
    >>> import tempfile
    >>> from swaynet.models import OpinionModel
    >>> from swaynet.networks import InfluenceNetwork
    >>> from swaynet.observers import OpinionObserver
    >>> model = OpinionModel.degroot(InfluenceNetwork.from_edges([("ana", 7)]), [1, 0], rng=5)
    >>> polls = model.observe(OpinionObserver())
    >>> model.run(3)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     polls.save(f"{folder}/polls.nc")
    ...     record = load_record(f"{folder}/polls.nc")
    >>> record.seed, record.data.identical(polls.data)
    (5, True)
    """
    dataset = load_dataset(path, kind="record", version=FORMAT_VERSION, lazy=True)
    parameters, sources = unpack_table(dataset["parameters"]), unpack_table(dataset["sources"])
    data = dataset.drop_dims([*dataset["parameters"].dims, *dataset["sources"].dims])
    settings, data.attrs = dict(dataset.attrs), {}
    data.set_close(dataset.close)
    if not (data.nbytes > _LARGEST_LOADED_BYTES if lazy is None else lazy):
        data.load().close()
    return Record(data, settings.pop("seed"), parameters, sources, settings)
