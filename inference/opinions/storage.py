"""Fits to netCDF files and back."""

import os
from dataclasses import asdict
from dataclasses import fields as fields_of
from typing import Any

import pandas as pd

from swaynet.files import load_dataset, save_dataset
from swaynet.inference.opinions.common_causes import CommonCauses
from swaynet.inference.opinions.estimation.checks import UNFINISHED
from swaynet.inference.opinions.linear import LinearSystem
from swaynet.inference.opinions.results import TRAITS, Diagnostics, OpinionFit, OpinionParameters
from swaynet.networks import label_index

KIND, VERSION = "opinion fit", 2
FIELDS = ("weights", *TRAITS)
COMPANIONS = ("undetermined", "lower", "upper")
BY_AGENT = ("noise_bound", "observation_mean", "process_noise", "observation_noise", "drift")
ENDS, MEASURES = ("speaker", "listener"), ("weight", "lower", "upper", "p_value")
EDGE_TABLES = {"edge": "edges", "negative_edge": "negative_edges"}
BY_CAUSE = {"course": "time", "late_loadings": "lag_and_agent", "autocorrelations": "lag"}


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
    labels = {"agent": agents.rename(None), "source": fit.audiences.index.rename(None)}
    variables["audiences"] = (("source", "agent"), fit.audiences.to_numpy(bool))
    for kind, name in EDGE_TABLES.items():
        if (edges := getattr(fit, name)) is not None:
            for end in ENDS:
                variables[f"{kind}_{end}"] = (kind, agents.get_indexer(label_index(edges[end])))
            variables |= {f"{kind}_{name}": (kind, edges[name].to_numpy()) for name in MEASURES}
    if fit.causes is not None:
        for name, table in vars(fit.causes).items():
            variables[f"cause_{name}"] = ((BY_CAUSE.get(name, "agent"), "cause"), table.to_numpy())
        times = fit.causes.course.index
        for level in range(times.nlevels):
            labels[f"time_{level}"] = times.get_level_values(level).rename(None)
    attributes = {
        "method": fit.method,
        "step": fit.step,
        "regimes": list(fit.regimes),
        "diagnostics": fit.diagnostics and asdict(fit.diagnostics),
        "agent_name": agents.name,
        "time_names": None if fit.causes is None else list(fit.causes.course.index.names),
    }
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
    for kind, name in EDGE_TABLES.items():
        if f"{kind}_weight" in dataset:
            ends = {end: agents[dataset[f"{kind}_{end}"].to_numpy()] for end in ENDS}
            measures = {name: dataset[f"{kind}_{name}"].to_numpy() for name in MEASURES}
            fields[name] = pd.DataFrame(ends | measures)
    if "cause_course" in dataset:
        fields["causes"] = _load_causes(dataset, agents)
    if found := attributes["diagnostics"]:
        misfits = found.get("misfits", [] if found["converged"] else [UNFINISHED])
        fields["diagnostics"] = Diagnostics(**found | {"misfits": tuple(misfits)})
    sources = label_index(dataset.indexes["source"].tolist())
    return OpinionFit(
        **fields,
        audiences=pd.DataFrame(dataset["audiences"].to_numpy(), sources, agents),
        method=attributes["method"],
        step=attributes["step"],
        regimes={
            side: LinearSystem(
                pd.DataFrame(dataset[f"matrix_{k}"].to_numpy(), agents, agents),
                pd.Series(dataset[f"intercept_{k}"].to_numpy(), agents),
                attributes["step"],
            )
            for k, side in enumerate(attributes["regimes"])
        },
    )


def _load_causes(dataset: Any, agents: pd.Index) -> CommonCauses:
    names = dataset.attrs["time_names"]
    levels = [dataset.indexes[f"time_{level}"] for level in range(len(names))]
    times = pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else levels[0]
    tables = (dataset[f"cause_{field.name}"].to_numpy() for field in fields_of(CommonCauses))
    return CommonCauses.from_arrays(times.set_names(names), agents, *tables)
