"""Who listens to whom, from the shared beliefs of every agent.

Under log-linear pooling, an agent's next log-belief ratios are the weighted mean of those she last
heard, plus the evidence of a new signal. That evidence is independent of the past, so her weights
are the coefficients of a regression.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import solve_triangular
from scipy.sparse import csr_array
from scipy.special import stdtr, stdtrit

from swaynet.inference.beliefs.records import BeliefRecord, as_record
from swaynet.inference.beliefs.simplex import best_weights
from swaynet.networks import InfluenceNetwork

MOST_SPEAKERS = 500  # Per listener. Time grows with the cube of this.
MOST_DIRECTIONS = 4
SPARE_MOVES = 10  # To measure the noise with.
QUIETEST = 1e-6  # The least noise believed, as a share of a typical move.
FALSE_DISCOVERIES = 0.05


@dataclass(frozen=True, repr=False)
class NetworkEstimate:
    """The combination weights that beliefs reveal.

    Attributes
    ----------
    network : InfluenceNetwork
        The edges that the beliefs support, of which at most 5% are expected to be false. Where
        the record is too short to confirm a listener's edges, her weights sum to less than one.
    candidates : DataFrame
        One row for each pair that was tried, with the columns ``listener``, ``speaker``,
        ``weight``, ``lower`` and ``upper`` (95%), ``supported`` and ``undetermined``.
    """

    network: InfluenceNetwork
    candidates: pd.DataFrame

    @cached_property
    def weights(self) -> pd.DataFrame:
        """The weights, as a table of listener by speaker whose rows sum to one."""
        return self._table("weight")

    @cached_property
    def lower(self) -> pd.DataFrame:
        """The lower ends of their 95% intervals."""
        return self._table("lower")

    @cached_property
    def upper(self) -> pd.DataFrame:
        """The upper ends of their 95% intervals."""
        return self._table("upper")

    @cached_property
    def undetermined(self) -> pd.DataFrame:
        """Whether the beliefs say nothing of a weight, as when two speakers always agree."""
        return self._table("undetermined")

    def _table(self, column: str) -> pd.DataFrame:
        agents, pairs = self.network.index, self.candidates
        values = np.zeros((len(agents), len(agents)), pairs[column].dtype)
        values[agents.get_indexer(pairs.listener), agents.get_indexer(pairs.speaker)] = pairs[
            column
        ]
        return pd.DataFrame(values, agents.rename("listener"), agents.rename("speaker"))

    def _heading(self) -> str:
        return (
            f"{self.network.n_edges} supported edges among {len(self.network)} agents; "
            f"{self.candidates.undetermined.sum()} of {len(self.candidates)} weights undetermined"
        )

    def _edges(self) -> pd.DataFrame:
        return self.candidates.query("supported").loc[:, :"upper"].round(3).reset_index(drop=True)

    def __repr__(self) -> str:
        return f"{self._heading()}\n{self._edges()}"

    def _repr_html_(self) -> str:
        return f"<p>{self._heading()}</p>{self._edges().to_html(max_rows=30)}"


def estimate_network(
    log_shared: xr.DataArray | ArrayLike, *, network: InfluenceNetwork | None = None
) -> NetworkEstimate:
    """Estimate the weight that each agent gives to each other, from everyone's shared beliefs.

    Nothing need be known of the likelihoods or the true distributions. The agents must pool
    log-linearly, on a network that does not change, and hear nobody outside the record.

    Parameters
    ----------
    log_shared : DataArray over (step, agent, hypothesis)
        As `BeliefObserver` records it. Only consecutive steps count, and not step 0, which holds
        priors that nobody hears.
    network : InfluenceNetwork, optional
        The edges that may exist, whatever their weights; anyone may also listen to herself. With
        it, time grows with the edges. Without it, every pair is tried, for up to 500 agents.

    Examples
    --------
    >>> rng, weights = np.random.default_rng(0), np.array([[1, 0], [0.3, 0.7]])
    >>> ratios = np.zeros((2000, 2))
    >>> for k in range(1, len(ratios)):
    ...     ratios[k] = weights @ ratios[k - 1] + rng.normal([-0.5, 0.5])
    >>> log_shared = -np.logaddexp(0, np.stack([ratios, -ratios], axis=2))
    >>> estimate_network(log_shared).weights.to_numpy().round(1).tolist()
    [[1.0, 0.0], [0.3, 0.7]]
    """
    record = as_record(log_shared)
    ratios = _ratios(record)
    consecutive = (np.diff(record.steps) == 1) & (record.steps[:-1] > 0)
    rows, columns, found = [], [], []
    for listeners, speakers in _audiences(record.agents, network):
        seen = record.seen[:-1, speakers].all(axis=1) & record.seen[1:, listeners].all(axis=1)
        moves = np.flatnonzero(consecutive & seen)
        n_directions = min(ratios.shape[2], (len(moves) - SPARE_MOVES) // (len(speakers) + 3))
        if n_directions < 1:
            raise ValueError(
                f"too few steps: agent {record.agents[listeners[0]]} may listen to {len(speakers)} "
                f"agents, which takes {len(speakers) + 3 + SPARE_MOVES} pairs of consecutive steps "
                f"at which all of them were recorded; got {len(moves)}"
            )
        before, after = ratios[np.ix_(moves, speakers)], ratios[np.ix_(moves + 1, listeners)]
        found += _regress(before[..., :n_directions], after[..., :n_directions])
        rows.append(np.repeat(listeners, len(speakers)))
        columns.append(np.tile(speakers, len(listeners)))
    return _collect(record.agents, np.concatenate(rows), np.concatenate(columns), np.hstack(found))


def _ratios(record: BeliefRecord) -> NDArray[np.float64]:
    """Return the log-belief ratios that move the most, scaled to a typical move."""
    ratios = record.log_shared - record.log_shared.mean(axis=2, keepdims=True)
    moves = np.diff(ratios, axis=0)[record.seen[1:] & record.seen[:-1]]
    sizes, axes = np.linalg.eigh(moves.T @ moves / max(len(moves), 1))
    n_moving = np.count_nonzero(sizes > QUIETEST**2 * sizes[-1]).clip(1, MOST_DIRECTIONS)
    return ratios @ (axes[:, ::-1][:, :n_moving] / (np.sqrt(sizes[-1]) or 1))


def _audiences(
    agents: pd.Index, network: InfluenceNetwork | None
) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp]]]:
    """Yield groups of listeners with the speakers they may all hear, as positions in ``agents``."""
    everyone = np.arange(len(agents))
    if network is None:
        groups = [(everyone, everyone)]
    elif not isinstance(network, InfluenceNetwork):
        raise TypeError(f"network must be an InfluenceNetwork; got {type(network).__name__}")
    else:
        allowed = network.weights[network.positions(agents)]
        recorded = agents.get_indexer(network.index)[allowed.indices]
        if (recorded < 0).any():
            unseen = network.labels[allowed.indices[recorded.argmin()]]
            raise ValueError(f"agent {unseen} may be heard, but her beliefs were not recorded")
        heard = np.split(recorded, allowed.indptr[1:-1])
        groups = [(np.array([k]), np.union1d(heard[k], k)) for k in everyone]
    for listeners, speakers in groups:
        if len(speakers) > MOST_SPEAKERS:
            raise ValueError(
                f"agent {agents[listeners[0]]} may listen to {len(speakers)} agents, and the limit "
                f"is {MOST_SPEAKERS}; give the edges that may exist as network="
            )
    yield from groups


def _regress(before: NDArray[np.float64], after: NDArray[np.float64]) -> list[NDArray[np.float64]]:
    """Return each listener's weights, the ends of their intervals and their p-values, stacked.

    Both arguments are over (move, agent, direction). A listener's noise is measured on what no mix
    of the speakers' directions explains. It is often singular, which pins the weights exactly.
    """
    n_moves, n_speakers, n_directions = before.shape
    before, after = before - before.mean(axis=0), after - after.mean(axis=0)
    basis, triangle = np.linalg.qr(before.reshape(n_moves, -1))
    freedom = n_moves - 1 - len(triangle)
    left = freedom - n_directions + 1  # Weighting by an estimated covariance has this price.
    found = []
    for own in after.swapaxes(0, 1):
        explained = basis.T @ own
        _, noise, axes = np.linalg.svd(own - basis @ explained, full_matrices=False)
        whitening = axes / np.maximum(noise / np.sqrt(freedom), QUIETEST)[:, None]
        misfits = triangle.reshape(-1, n_speakers, n_directions) - explained[:, None]
        misfits = _triangle((whitening @ misfits.mT).reshape(-1, n_speakers))
        free, errors = _least_squares(misfits)
        errors = np.maximum(errors * freedom / left, 1e-12)  # A lone weight is exactly 1.
        margins, p_values = stdtrit(left, 0.975) * errors, stdtr(left, -free / errors)
        found.append(np.array([best_weights(misfits), free - margins, free + margins, p_values]))
    return found


def _least_squares(misfits: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return weights of any sign that sum to one, and their standard errors."""
    n = misfits.shape[1]
    # The last weight takes what the others leave. A faint ridge keeps duplicates finite.
    system = np.vstack([misfits, 0.01 * np.eye(n)])
    system[:, :-1] -= system[:, -1:]
    triangle = _triangle(system)
    inverse = solve_triangular(triangle[:-1, :-1], np.eye(n - 1))
    inverse = np.vstack([inverse, -inverse.sum(axis=0)])
    return np.eye(n)[-1] - inverse @ triangle[:-1, -1], np.linalg.norm(inverse, axis=1)


def _triangle(matrix: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return a square triangular matrix whose columns have the same inner products."""
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def _collect(
    agents: pd.Index, rows: NDArray[np.intp], columns: NDArray[np.intp], found: NDArray[np.float64]
) -> NetworkEstimate:
    from scipy.stats import false_discovery_control

    weights, lower, upper, p_values = found
    undetermined = (lower < 0) & (upper > 1)
    supported = (false_discovery_control(p_values) < FALSE_DISCOVERIES) & (weights > 0)
    candidates = {
        "listener": agents[rows],
        "speaker": agents[columns],
        "weight": weights,
        "lower": lower.clip(0, weights),
        "upper": upper.clip(weights, 1),
        "supported": supported,
        "undetermined": undetermined,
    }
    matrix = csr_array((weights * supported, (rows, columns)), shape=(len(agents),) * 2)
    return NetworkEstimate(InfluenceNetwork.from_matrix(matrix, agents), pd.DataFrame(candidates))
