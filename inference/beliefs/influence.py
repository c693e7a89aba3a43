"""How much each sending component weighs on an agent, judged from her beliefs alone."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from swaynet.inference.beliefs.pseudo_inverse import pseudo_inverse_weights
from swaynet.inference.beliefs.records import as_divergences, as_record


@dataclass(frozen=True)
class InfluenceEstimate:
    """Estimated aggregate weights."""

    weights: pd.DataFrame
    identifiable: pd.Series
    rank: int


def estimate_influence(
    log_shared: xr.DataArray | ArrayLike,
    divergences: pd.DataFrame | ArrayLike,
    *,
    method: str = "paper",
) -> InfluenceEstimate:
    """Estimate the weight of each sending component on each agent, from her shared beliefs."""
    if method != "paper":
        raise ValueError(f"method must be 'paper'; got {method!r}")
    record = as_record(log_shared)
    table = as_divergences(divergences, record)
    values = table.to_numpy()
    gaps = values - values.mean(axis=0)
    gaps -= gaps.mean(axis=1, keepdims=True)
    rank = 1 + int(np.linalg.matrix_rank(gaps, tol=1e-7 * np.abs(values).max()))
    weights = pseudo_inverse_weights(record, values)
    if rank < table.shape[1]:
        weights[:] = np.nan
    frame = pd.DataFrame(weights, record.agents, table.columns)
    return InfluenceEstimate(frame, frame.notna().all(axis=1).rename("identifiable"), rank)
