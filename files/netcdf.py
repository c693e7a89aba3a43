"""Labelled arrays to netCDF and back, with a kind and a format version, and without pickle."""

from __future__ import annotations

import os
from collections.abc import Hashable, Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
import pandas as pd

from swaynet.files.atomic import atomic_path
from swaynet.files.labels import from_json, to_json
from swaynet.files.seals import length, seal, verify

if TYPE_CHECKING:
    import xarray as xr

_KIND, _VERSION = "swaynet_kind", "swaynet_format_version"
_JSON_ATTRS = "swaynet_json_attributes"  # The names of the attributes that are stored as JSON.
_JSON_DTYPE = "swaynet_json_dtype"  # Marks a variable stored as JSON, and gives its true type.
_CHUNK_VALUES = 2**13
_SPARE_BYTES = 2**17  # For HDF5's own tables


def save_dataset(
    dataset: xr.Dataset,
    path: str | os.PathLike[str],
    *,
    kind: str,
    version: int = 1,
    overwrite: bool = False,
    growing: str | None = None,
) -> None:
    """Save a dataset atomically, so that `load_dataset` gives it back whole.

    Labels and attributes that netCDF has no type for (tuples, mixed types, dicts, None, huge
    seeds) are stored as JSON.

    Parameters
    ----------
    dataset : xarray.Dataset
    path : path
    kind : str
        What the file holds, such as ``"record"``.
    version : int
        The version of that kind's format.
    overwrite : bool
        Whether to replace a file that exists.
    growing : str, optional
        A dimension that `append_dataset` can extend. It must come first in its variables.

    Examples
    --------
    >>> import tempfile, xarray as xr
    >>> agents = pd.Index([("ana", 1), 7], tupleize_cols=False)
    >>> poll = xr.Dataset({"opinion": ("agent", [0.5, -1])}, {"agent": agents}, {"seed": None})
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_dataset(poll, Path(folder, "poll.nc"), kind="poll")
    ...     load_dataset(Path(folder, "poll.nc"), kind="poll").identical(poll)
    True
    """
    import xarray as xr

    variables = {name: _encode(dataset, name) for name in dataset.variables}
    stored = xr.Dataset(
        {name: variables[name] for name in dataset.data_vars},
        {name: variables[name] for name in dataset.coords},
        {**_encode_attrs(dataset.attrs), _KIND: kind, _VERSION: version},
    )
    chunks = {
        name: {"chunksizes": _chunk_shape(variable.shape)}
        for name, variable in variables.items()
        if growing in variable.dims
    }
    with atomic_path(path, overwrite) as draft:
        # HDF5 crashes the process after a write that failed, so it writes to memory.
        unlimited = [growing] if growing else None
        draft.write_bytes(
            stored.to_netcdf(engine="h5netcdf", encoding=chunks, unlimited_dims=unlimited)
        )
        seal(draft)


def append_dataset(
    blocks: Iterable[Mapping[str, np.ndarray]], path: str | os.PathLike[str], *, growing: str
) -> None:
    """Extend a saved dataset by blocks of rows, given for each variable that is ``growing``."""
    import h5netcdf

    with Path(path).open("rb+") as raw, ExitStack() as stack:
        _reserve(raw, size := length(raw) + _SPARE_BYTES)
        file = stack.enter_context(h5netcdf.File(path, "a"))
        size += sum(
            9 * _CHUNK_VALUES for part in file.variables.values() if growing in part.dimensions
        )
        for rows in blocks:
            size += sum(1.05 * np.size(rows[name]) * file[name].dtype.itemsize for name in rows)
            _reserve(raw, size)
            start = file.dimensions[growing].size
            file.resize_dimension(growing, start + len(rows[growing]))
            for name, values in rows.items():
                file[name][start:] = values
    seal(Path(path))


def _reserve(file: BinaryIO, size: float) -> None:
    """Claim the room that HDF5 will need, as it cannot recover from a full disk."""
    if (more := int(size) - (end := file.seek(0, os.SEEK_END))) > 0:
        if hasattr(os, "posix_fallocate"):
            os.posix_fallocate(file.fileno(), end, more)
        else:
            file.write(bytes(more))
            file.flush()


def load_dataset(
    path: str | os.PathLike[str], *, kind: str, version: int = 1, lazy: bool = False
) -> xr.Dataset:
    """Load what `save_dataset` saved, if its checksum holds.

    Parameters
    ----------
    path : path
    kind : str
        What the file must hold.
    version : int
        The newest version of that kind's format that the caller understands. The file's own is
        in the result's ``encoding["version"]``.
    lazy : bool
        Whether to leave the numbers on disk until they are used.
    """
    import xarray as xr

    file = Path(path).expanduser()
    file.open("rb").close()  # A missing or forbidden file gets the system's own message.
    with ExitStack() as stack:
        try:
            is_sealed = verify(file)
            options: dict[str, Any] = {"decode_times": False, "decode_timedelta": False}
            stored = xr.open_dataset(file, engine="h5netcdf", phony_dims="sort", **options)
            stack.callback(stored.close)
            found, saved = stored.attrs.pop(_KIND, None), stored.attrs.pop(_VERSION, 0)
            if found == kind and saved <= version:
                dataset = _decode_all(stored)
                if not lazy:
                    dataset.load()
                elif not is_sealed:
                    _read_through(dataset)
        except (OSError, ValueError, LookupError, RuntimeError, TypeError, AttributeError) as error:
            raise ValueError(f"{path} is not a netCDF file, or is damaged: {error}") from None
        if found != kind:
            holds = f"holds a saved {found}" if found else "was not saved by swaynet"
            raise ValueError(f"{path} {holds}; expected a saved {kind}")
        if saved > version:
            raise ValueError(
                f"{path} has format version {saved}, and this release reads up to {version}; "
                "upgrade swaynet to open it"
            )
        if lazy:
            stack.pop_all()
    dataset.encoding["version"] = int(saved)
    dataset.set_close(stored.close)
    return dataset


def is_netcdf(path: Path) -> bool:
    """Return whether a file begins like those that `save_dataset` writes, or is named so."""
    with path.open("rb") as file:
        return file.read(4) == b"\x89HDF" or path.suffix == ".nc"


def _read_through(dataset: xr.Dataset) -> None:
    """Read all numbers, a block at a time, so that a broken file fails now and not in use."""
    for variable in dataset.variables.values():
        if variable.ndim and variable.size:
            size = max(1, 2**21 * len(variable) // variable.size)
            for low in range(0, len(variable), size):
                variable[low : low + size].to_numpy()


def _decode_all(stored: xr.Dataset) -> xr.Dataset:
    import xarray as xr

    variables = {name: _decode(variable) for name, variable in stored.variables.items()}
    return xr.Dataset(
        {name: variables[name] for name in stored.data_vars},
        {name: variables[name] for name in stored.coords},
        _decode_attrs(stored.attrs),
    )


def _chunk_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    row = [max(size, 1) for size in shape[1:]]
    return (max(1, _CHUNK_VALUES // int(np.prod(row))), *row)


def _is_plain_text(value: Any) -> bool:
    return isinstance(value, str) and value != "" and value.isprintable()


def _encode_attrs(attrs: Mapping[Any, Any]) -> dict[str, Any]:
    plain = {
        name: value
        for name, value in attrs.items()
        if _is_plain_text(value)
        or type(value) is float
        or (type(value) is int and abs(value) < 2**63)
    }
    encoded = {name: plain[name] if name in plain else to_json(attrs[name]) for name in attrs}
    if others := [name for name in attrs if name not in plain]:
        encoded[_JSON_ATTRS] = to_json(others)
    return encoded


def _decode_attrs(attrs: Mapping[Any, Any]) -> dict[str, Any]:
    encoded = from_json(attrs.get(_JSON_ATTRS, "[]"))
    return {
        name: from_json(value) if name in encoded else np.asarray(value).tolist()
        for name, value in attrs.items()
        if name not in (_JSON_ATTRS, _JSON_DTYPE)
    }


def _encode(dataset: xr.Dataset, name: Hashable) -> xr.Variable:
    import xarray as xr

    variable = dataset.variables[name]
    attrs = _encode_attrs(variable.attrs)
    if isinstance(variable.dtype, np.dtype) and variable.dtype.kind in "biuf":
        return xr.Variable(variable.dims, variable.data, attrs)
    values = list(dataset.indexes[name] if name in dataset.dims else variable.values.flat)
    if not values or not all(map(_is_plain_text, values)):
        values = [to_json(value) for value in values]
        attrs[_JSON_DTYPE] = str(variable.dtype)
    texts = np.array(values, dtype=object if values else str)
    return xr.Variable(variable.dims, texts.reshape(variable.shape), attrs)


def _decode(variable: xr.Variable) -> xr.Variable:
    import xarray as xr

    attrs = _decode_attrs(variable.attrs)
    if (dtype := variable.attrs.get(_JSON_DTYPE)) is None:
        variable = variable.copy(deep=False)
        variable.attrs, variable.encoding = attrs, {}
        return variable
    values = [from_json(text) for text in variable.values.flat]
    is_time = dtype.startswith(("datetime64", "timedelta64", "period"))
    labels = pd.Index(values, dtype=dtype if is_time else object, tupleize_cols=False)
    data = labels if variable.ndim == 1 else labels.to_numpy().reshape(variable.shape)
    return xr.Variable(variable.dims, data, attrs)
