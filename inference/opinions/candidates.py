"""Which edges the default fit may use, and whether the panel and its size allow a fit."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from swaynet.inference.state_space.inputs import Indices, Observations
from swaynet.networks import InfluenceNetwork, fixed_network, label_at

MAX_DENSE_AGENTS = 200
MAX_AGENTS = 5000  # Results are dense tables of agent by agent.
LEAST_MOVES = 5


def candidate_edges(agents: pd.Index, network: Any, forbidden: Any) -> tuple[Indices, Indices]:
    """Return the listener and speaker of each edge that may carry weight, self-loops included."""
    n = len(agents)
    if n > MAX_AGENTS:
        raise ValueError(f"a fit takes at most {MAX_AGENTS} agents; got {n}. Fit groups of them")
    allowed = np.ones((n, n), bool) if network is None else _edges(network, agents, "network")
    if forbidden is not None:
        allowed &= ~_edges(forbidden, agents, "forbidden")
    np.fill_diagonal(allowed, True)
    heard = allowed.sum(axis=1)
    if heard @ heard > MAX_DENSE_AGENTS**3 or heard.max() > 10 * MAX_DENSE_AGENTS:
        raise ValueError(
            f"{n} agents with {heard.sum()} possible edges are too many: the limit is "
            f"{MAX_DENSE_AGENTS} agents who may all hear each other. Give the possible edges as "
            "network=, so that the cost grows with the edges, or fit fewer agents"
        )
    listeners, speakers = np.nonzero(allowed)
    return listeners, speakers


def check_fittable(panel: Observations) -> None:
    """Refuse panels that are too short, and columns that are empty or copies of another."""
    seen = ~np.isnan(panel.opinions)
    if (never := ~seen.any(axis=0)).any():
        raise ValueError(
            f"agent {label_at(panel.agents, np.argmax(never))!r} has no opinions; drop her column"
        )
    moves = max(np.count_nonzero(np.diff(panel.runs[rows]) == 0) for rows in seen.T)
    if moves < LEAST_MOVES:
        raise ValueError(
            f"too few rows: a fit needs {LEAST_MOVES} moves of some agent from one observation to "
            f"a later one, under known sources; got {moves}"
        )
    if not varies(panel).any():
        raise ValueError("every column is constant: no opinion changes, so nothing can be learned")
    first: dict[bytes, int] = {}
    for i in np.flatnonzero(varies(panel) & (seen.sum(axis=0) > 4 * LEAST_MOVES)).tolist():
        if (twin := first.setdefault(panel.opinions[:, i].tobytes(), i)) != i:
            raise ValueError(
                f"agents {label_at(panel.agents, twin)!r} and {label_at(panel.agents, i)!r} have "
                "duplicate columns, which independent noise rules out; drop one of them"
            )


def varies(panel: Observations) -> Any:
    """Return whether each agent's opinion ever changes."""
    return np.nanmax(panel.opinions, axis=0) - np.nanmin(panel.opinions, axis=0) > 1e-12


def _edges(given: Any, agents: pd.Index, name: str) -> Any:
    """Return the edges of a network, a NetworkX graph or a matrix as a mask over ``agents``."""
    if hasattr(given, "adjacency"):
        given = InfluenceNetwork.from_networkx(given, weight=None)
    elif isinstance(given, pd.DataFrame):
        given = InfluenceNetwork.from_matrix(given, signed=True)
    elif isinstance(given, np.ndarray | list) or sparse.issparse(given):
        given = InfluenceNetwork.from_matrix(given, labels=agents, signed=True)
    given = fixed_network(given, f"{name}=", signed=True)
    positions = agents.get_indexer(given.index)
    if (positions < 0).any():
        unknown = label_at(given.index, np.argmax(positions < 0))
        raise ValueError(f"{name} has the node {unknown!r}, but the opinions have no such column")
    mask = np.zeros((len(agents), len(agents)), bool)
    mask[*positions[np.array(given.weights.nonzero())]] = True
    return mask
