"""Fits of peer effects to netCDF files and back."""

import os
from collections.abc import Mapping
from dataclasses import astuple
from typing import Any

import pandas as pd

from swaynet.files import load_dataset, save_dataset
from swaynet.inference.peers.design import Covariate
from swaynet.inference.peers.fitted import Fitted
from swaynet.networks import label_index

KIND, VERSION = "peer fit", 1
RESULTS = ("effects", "by_agent", "comparison")
WORDS = ("start", "notes", "caveats", "converged")
SETTINGS = ("outcome", "unit", "ends", "values", "interval", "shares", "correction")


def save_fields(fields: Mapping[str, Any], path: str | os.PathLike[str], overwrite: bool) -> None:
    """Write a fit. Column k of a table is the variable ``table_k``: numbers, or codes of labels."""
    import xarray as xr

    fitted: Fitted = fields["_fitted"]
    tables = {name: fields[name].reset_index(names="label") for name in RESULTS}
    tables |= {"answers": fitted.answers} | ({} if fitted.ties is None else {"ties": fitted.ties})
    variables = {}
    for name, table in tables.items():
        for k, (_, cells) in enumerate(table.items()):
            values, attributes = cells.to_numpy(), {}
            if (categorical := cells.dtype == "category") or values.dtype.kind not in "biuf":
                values, labels = (
                    (cells.cat.codes, cells.cat.categories) if categorical else cells.factorize()
                )
                attributes = {
                    "labels": labels.tolist(),
                    "ordered": cells.cat.ordered if categorical else None,
                }
            variables[f"{name}_{k}"] = (f"{name}_row", values, attributes)
    attributes = {name: fields[name] for name in WORDS}
    attributes |= {name: getattr(fitted, name) for name in SETTINGS}
    attributes["covariates"] = [astuple(covariate) for covariate in fitted.covariates]
    attributes["columns"] = {name: table.columns.tolist() for name, table in tables.items()}
    dataset = xr.Dataset(variables, attrs=attributes)
    save_dataset(dataset, path, kind=KIND, version=VERSION, overwrite=overwrite)


def _column(variable: Any) -> Any:
    if "labels" not in variable.attrs:
        return variable.to_numpy()
    labels, ordered = label_index(variable.attrs["labels"]), variable.attrs["ordered"]
    cells = pd.Series(pd.Categorical.from_codes(variable.to_numpy(), labels, bool(ordered)))
    return cells if ordered is not None else cells.astype(object).infer_objects()


def load_fields(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Return the fields of a saved fit."""
    dataset = load_dataset(path, kind=KIND, version=VERSION)
    stored = dataset.attrs
    tables = {
        name: pd.DataFrame({c: _column(dataset[f"{name}_{k}"]) for k, c in enumerate(columns)})
        for name, columns in stored["columns"].items()
    }
    fields = {name: stored[name] for name in WORDS}
    for name in RESULTS:
        index = label_index(tables[name].pop("label").tolist())
        fields[name] = tables[name].set_axis(index.rename("agent" if name == "by_agent" else None))
    fields["_fitted"] = Fitted(
        tables["answers"],
        tables.get("ties"),
        covariates=tuple(Covariate(*parts) for parts in stored["covariates"]),
        **{name: stored[name] for name in SETTINGS if name in stored},
    )
    return fields
