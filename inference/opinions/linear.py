"""Linear systems fitted by least squares, and the paper's checks on them.

Equation numbers are those of Mao, Hovakimyan and Abdelzaher, "Social System Inference from Noisy
Observations".
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import qr, solve_triangular

from swaynet.inference.opinions.panel import as_table, build_panel
from swaynet.inference.opinions.timeline import (
    as_times,
    check_times,
    continue_index,
    step_for_history,
)
from swaynet.inference.state_space.inputs import Array, Mask, Observations


@dataclass(frozen=True, repr=False, eq=False)
class LinearSystem:
    """The dynamics ``next = matrix @ opinions + intercept``, with listeners in rows.

    ``step`` is the time that one move takes, if that is known.
    """

    matrix: pd.DataFrame
    intercept: pd.Series
    step: Any = None

    def forecast(self, history: pd.DataFrame, source: Any) -> pd.DataFrame:
        """Continue from the last row of ``history``, one row per entry of ``source``.

        Only the length of ``source`` counts, and a number of steps will do in its place.
        """
        n_steps = source if isinstance(source, int | np.integer) else len(source)
        return forecast_linear([self] * n_steps, history, self.matrix.index, self.step)

    def sanity_checks(self, *, n_starts: int = 1000, n_steps: int = 100, rng: Any = 0) -> pd.Series:
        """Return whether the system passes each of the three checks of the paper's section V-B.

        ``row_sums``: each intercept plus its row sum lies in [-1, 1]. The paper asks for [0, 1],
        which rejects valid models with a negative subconscious bias.
        ``entries``: no entry of the matrix reaches 1 in magnitude.
        ``trajectories``: runs from ``n_starts`` random opinions stay in [-1, 1].

        Examples
        --------
        >>> fit_linear_system(pd.DataFrame({"ana": [0.8, 0.4, 0.2]})).sanity_checks().to_dict()
        {'row_sums': True, 'entries': True, 'trajectories': True}
        """
        matrix, intercept = self.matrix.to_numpy(), self.intercept.to_numpy()
        starts = np.random.default_rng(rng).uniform(-1, 1, (n_starts, len(intercept)))
        limit = 1 + 1e-9
        checks = {
            "row_sums": np.abs(intercept + matrix.sum(axis=1)).max() <= limit,
            "entries": np.abs(matrix).max() < 1,
            "trajectories": np.abs(self.trajectories(starts, n_steps)).max() <= limit,
        }
        return pd.Series(checks, name="passed")

    def trajectories(self, starts: Any, n_steps: int) -> Array:
        """Return noiseless runs from each row of ``starts``: (n_steps + 1, n_starts, n_agents)."""
        matrix, intercept = self.matrix.to_numpy(), self.intercept.to_numpy()
        states = [np.atleast_2d(np.asarray(starts, dtype=float))]
        for _ in range(n_steps):
            states.append(states[-1] @ matrix.T + intercept)
        return np.array(states)

    def __repr__(self) -> str:
        return (
            f"LinearSystem\n\nmatrix\n{self.matrix.round(4)}\n\n"
            f"{self.intercept.round(4).to_frame('intercept')}"
        )


def fit_linear_system(opinions: pd.DataFrame) -> LinearSystem:
    """Fit one linear system by equations (22) and (23), taking each row to follow the one above.

    The paper's sums over all pairs of rows equal centred least squares, which costs only O(T).
    The index is ignored; to respect its gaps, use `fit_friedkin_johnsen`.

    Examples
    --------
    >>> system = fit_linear_system(pd.DataFrame({"ana": [0.0, 0.4, 0.6, 0.7]}))
    >>> system.matrix.to_numpy().round(6), system.intercept.to_numpy().round(6)
    (array([[0.5]]), array([0.4]))
    """
    return replace(fit_friedkin_johnsen(as_table(opinions).reset_index(drop=True)), step=None)


def fit_friedkin_johnsen(opinions: pd.DataFrame, *, step: Any = None) -> LinearSystem:
    """Fit equation (50) by least squares on the pairs of complete rows that are one step apart.

    As in the paper, nothing is constrained. ``step`` is as in `fit_opinions`.
    """
    panel = build_panel(opinions, step=step)
    return least_squares(panel, panel.linked)


def fit_degroot(opinions: pd.DataFrame, *, step: Any = None) -> LinearSystem:
    """Fit equation (49), which is `fit_friedkin_johnsen` without the intercept.

    Examples
    --------
    >>> fit_degroot(pd.DataFrame({"ana": [0.8, 0.4, 0.2]})).matrix.to_numpy().round(6)
    array([[0.5]])
    """
    panel = build_panel(opinions, step=step)
    return least_squares(panel, panel.linked, centred=False)


def least_squares(
    panel: Observations, moves: Mask, *, centred: bool = True, where: str = ""
) -> LinearSystem:
    """Regress the rows after the chosen ``moves`` on the rows before them."""
    agents = panel.agents
    complete = np.asarray(~np.isnan(panel.opinions).any(axis=1))
    rows = np.flatnonzero(moves[:-1] & complete[:-1] & complete[1:])
    if len(rows) < len(agents) + centred:
        raise ValueError(
            f"too few rows: least squares on {len(agents)} agents needs {len(agents) + centred} "
            f"pairs of consecutive, complete rows{where}; got {len(rows)}"
        )
    before, after = panel.opinions[rows], panel.opinions[rows + 1]
    mean_before, mean_after = centred * before.mean(axis=0), centred * after.mean(axis=0)
    basis, triangle, order = qr(before - mean_before, mode="economic", pivoting=True)
    if (flat := np.abs(np.diag(triangle)) <= 1e-12 * np.linalg.norm(before)).any():
        raise ValueError(
            f"the opinions of agent {agents.tolist()[order[flat][0]]!r} are constant or duplicate "
            f"a mix of other agents'{where}, so least squares cannot tell who listens to her"
        )
    matrix = solve_triangular(triangle, basis.T @ (after - mean_after))[np.argsort(order)].T
    intercept = pd.Series(mean_after - matrix @ mean_before, agents)
    return LinearSystem(pd.DataFrame(matrix, agents, agents), intercept, panel.step)


def sorted_history(history: Any, agents: pd.Index) -> pd.DataFrame:
    """Return the columns of ``agents``, in order of time."""
    table = as_table(history.to_frame().T if isinstance(history, pd.Series) else history)
    if absent := [agent for agent in agents if agent not in table.columns]:
        raise ValueError(f"history has no column for agent {absent[0]!r}")
    check_times(table.index)
    order = as_times(table.index).argsort()
    table = table.reindex(columns=agents)
    return table if table.index.is_monotonic_increasing else table.iloc[order]


def forecast_linear(
    systems: list[LinearSystem], history: Any, agents: pd.Index, step: Any = None
) -> pd.DataFrame:
    """Apply the systems in turn to the last row of ``history``."""
    table = sorted_history(history, agents)
    state = table.to_numpy()[-1]
    if np.isnan(state).any():
        absent = agents[np.isnan(state)].tolist()[0]
        raise ValueError(f"the last row of history has no opinion of agent {absent!r}")
    rows = np.empty((len(systems), len(agents)))
    for k, system in enumerate(systems):
        state = rows[k] = system.trajectories(state, 1)[1, 0]
    index = continue_index(table.index, len(rows), step_for_history(table, step))
    return pd.DataFrame(rows, index, agents)
