"""Numbers that sum up a state of opinion, or a record of them.

Each takes a Series by agent, or a DataFrame or DataArray of step by agent, such as
``observer.data.opinion``. It gives one number or a Series by step. Absent agents are left out.
A DataArray with further axes, such as replicate or topic, gives a DataArray that keeps them.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse


def _over_further_axes(measure: Callable[..., Any]) -> Callable[..., Any]:
    """Let a measure of each state take a DataArray with any axes."""

    @wraps(measure)
    def measured(opinions: Any, *arguments: Any, **options: Any) -> Any:
        if not _has_further_axes(opinions):
            return measure(opinions, *arguments, **options)
        states = opinions.transpose(..., "agent")
        rows = states.to_numpy().reshape(-1, states.sizes["agent"])
        found = measure(
            pd.DataFrame(rows, columns=states.get_index("agent")), *arguments, **options
        )
        form = states.isel(agent=0, drop=True)
        return form.copy(data=found.to_numpy().reshape(form.shape)).rename(found.name)

    return measured


@_over_further_axes
def polarization(opinions: Any) -> Any:
    """Return the variance of opinions: 0 in consensus, and 1 for equal camps at -1 and +1.

    Examples
    --------
    >>> polarization([-1, -1, 1, 1])
    1.0
    """
    return _like(opinions, _table(opinions).var(axis=1, ddof=0), "polarization")


@_over_further_axes
def disagreement(opinions: Any, network: Any) -> Any:
    """Return the mean squared gap across the network's edges, by weight, self-loops aside.

    Examples
    --------
    >>> from swaynet.networks import InfluenceNetwork
    >>> round(disagreement([0, 1, 1], InfluenceNetwork.from_edges([(0, 1, 3), (1, 2, 1)])), 9)
    0.75
    """
    table = _table(opinions)
    if not isinstance(opinions, pd.Series | pd.DataFrame | xr.DataArray):
        table.columns = network.index
    known = network.index.get_indexer(table.columns) >= 0
    table = table.loc[:, known] if known.any() else table  # Those who left have no edges.
    positions = network.positions(table.columns)
    network.refuse_signs("disagreement")
    weights = network.weights[positions][:, positions]
    weights = weights - sparse.diags_array(weights.diagonal())
    present = table.notna().to_numpy(float).T
    centred = table.sub(table.mean(axis=1), axis=0).fillna(0).to_numpy().T
    squares = centred**2 * ((weights + weights.T) @ present) - 2 * centred * (weights @ centred)
    total = pd.Series((present * (weights @ present)).sum(axis=0), table.index)
    return _like(opinions, squares.sum(axis=0).clip(min=0) / total, "disagreement")


@_over_further_axes
def count_clusters(opinions: Any, gap: float = 0.02, min_share: float = 0.0) -> Any:
    """Return the number of opinion clusters: runs of opinions with no gap wider than ``gap``.

    Clusters with less than ``min_share`` of the agents are not counted.

    Examples
    --------
    >>> count_clusters([-0.5, -0.49, 0.3, 0.31, 0.9], min_share=0.25)
    2
    """
    table, counts = _table(opinions), []
    for row in np.sort(table.to_numpy(), axis=1):
        row = row[~np.isnan(row)]
        sizes = np.diff(np.flatnonzero(np.diff(row, prepend=-np.inf, append=np.inf) > gap))
        counts.append(np.count_nonzero(sizes >= min_share * len(row)))
    return _like(opinions, pd.Series(counts, table.index), "clusters")


def consensus_time(opinions: Any, tolerance: float = 0.001) -> Any:
    """Return the recorded step from which all opinions stay within ``tolerance``, or None.

    Examples
    --------
    >>> consensus_time([[0, 1], [0.4, 0.6], [0.5, 0.5], [0.5, 0.5]])
    2
    """
    if _has_further_axes(opinions):  # It gives NaN in place of None.
        agrees = opinions.max("agent") - opinions.min("agent") <= tolerance
        stays = (~agrees).isel(step=slice(None, None, -1)).cumsum("step") == 0
        return stays["step"].where(stays).min("step").rename("consensus_time")
    table = _table(opinions)
    agreed = (table.max(axis=1) - table.min(axis=1) <= tolerance)[::-1].cummin()
    return agreed.index[agreed].tolist()[-1] if agreed.any() else None


def _has_further_axes(opinions: Any) -> bool:
    return isinstance(opinions, xr.DataArray) and bool({"replicate", "topic"} & set(opinions.dims))


def _table(opinions: Any) -> pd.DataFrame:
    if isinstance(opinions, pd.DataFrame) and opinions.columns.name == "topic":
        opinions = opinions.T  # A model's opinions, which then give a Series by topic.
    if isinstance(opinions, xr.DataArray):
        opinions = opinions.transpose(..., "agent", missing_dims="ignore").to_pandas()
    if isinstance(opinions, pd.Series):
        return opinions.to_frame().T.astype(float)
    return pd.DataFrame(opinions if np.ndim(opinions) == 2 else [opinions]).astype(float)


def _like(opinions: Any, by_step: pd.Series, name: str) -> Any:
    return by_step.rename(name) if np.ndim(opinions) == 2 else by_step.item()
