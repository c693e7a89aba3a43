"""Fits to netCDF files and back."""

import os
from dataclasses import asdict
from typing import Any

import pandas as pd

from swaynet.files import load_dataset, save_dataset
from swaynet.inference.opinions.linear import LinearSystem
from swaynet.inference.opinions.results import TRAITS, Diagnostics, OpinionFit, OpinionParameters
from swaynet.networks import label_index

KIND, VERSION = "opinion fit", 1
FIELDS = ("weights", *TRAITS)
COMPANIONS = ("undetermined", "lower", "upper")
BY_AGENT = ("noise_bound", "observation_mean", "process_noise", "observation_noise")
ENDS, MEASURES = ("speaker", "listener"), ("weight", "lower", "upper", "p_value")


def save_fit(fit: OpinionFit, path: str | os.PathLike[str], overwrite: bool) -> None:
    """Write ``fit``. Edges name their agents by position, as do the columns of the weights."""
    import xarray as xr

    agents = fit.weights.index
    tables = {name: getattr(fit, name) for name in FIELDS + BY_AGENT}
    for part in COMPANIONS:
        tables |= {f"{part}_{name}": getattr(getattr(fit, part), name, None) for name in FIELDS}
    for k, regime in enumerate(fit.regimes.values()):
        tables |= {f"matrix_{k}": regime.matrix, f"intercept_{k}": regime.intercept}
    variables: dict[str, Any] = {
        name: (("agent", "speaker")[: table.ndim], table.to_numpy())
        for name, table in tables.items()
        if table is not None
    }
    variables["audiences"] = (("source", "agent"), fit.audiences.to_numpy(bool))
    if fit.edges is not None:
        for end in ENDS:
            variables[f"edge_{end}"] = ("edge", agents.get_indexer(label_index(fit.edges[end])))
        variables |= {f"edge_{name}": ("edge", fit.edges[name].to_numpy()) for name in MEASURES}
    attributes = {
        "method": fit.method,
        "step": fit.step,
        "regimes": list(fit.regimes),
        "diagnostics": fit.diagnostics and asdict(fit.diagnostics),
        "agent_name": agents.name,
    }
    labels = {"agent": agents.rename(None), "source": fit.audiences.index.rename(None)}
    dataset = xr.Dataset(variables, labels, attributes)
    save_dataset(dataset, path, kind=KIND, version=VERSION, overwrite=overwrite)


def load_fit(path: str | os.PathLike[str]) -> OpinionFit:
    """Read the file that `OpinionFit.save` wrote.

    Examples
    --------
    >>> import tempfile
    >>> from swaynet.inference import fit_opinions
    >>> fit = fit_opinions(pd.DataFrame({"ana": [0.0, 0.4, 0.6, 0.7]}), method="paper")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fit.save(f"{folder}/fit.nc")
    ...     load_fit(f"{folder}/fit.nc").weights.equals(fit.weights)
    True
    """
    dataset = load_dataset(path, kind=KIND, version=VERSION)
    attributes = dataset.attrs
    agents = label_index(dataset.indexes["agent"].tolist()).rename(attributes["agent_name"])

    def parameters(prefix: str) -> OpinionParameters:
        arrays = (dataset[prefix + name].to_numpy() for name in FIELDS)
        return OpinionParameters.from_arrays(agents, *arrays)

    fields = vars(parameters("")).copy()
    fields |= {part: parameters(f"{part}_") for part in COMPANIONS if f"{part}_weights" in dataset}
    for name in set(BY_AGENT) & set(dataset):
        fields[name] = pd.Series(dataset[name].to_numpy(), agents, name=name)
    if "edge_weight" in dataset:
        ends = {end: agents[dataset[f"edge_{end}"].to_numpy()] for end in ENDS}
        measures = {name: dataset[f"edge_{name}"].to_numpy() for name in MEASURES}
        fields["edges"] = pd.DataFrame(ends | measures)
    sources = label_index(dataset.indexes["source"].tolist())
    return OpinionFit(
        **fields,
        audiences=pd.DataFrame(dataset["audiences"].to_numpy(), sources, agents),
        method=attributes["method"],
        step=attributes["step"],
        diagnostics=attributes["diagnostics"] and Diagnostics(**attributes["diagnostics"]),
        regimes={
            side: LinearSystem(
                pd.DataFrame(dataset[f"matrix_{k}"].to_numpy(), agents, agents),
                pd.Series(dataset[f"intercept_{k}"].to_numpy(), agents),
                attributes["step"],
            )
            for k, side in enumerate(attributes["regimes"])
        },
    )
