"""The search for the fewest changes of links that win or free given receivers.

Changing the weight that j gives to i by ``w`` adds ``w e_j (e_j - e_i)^T`` to the matrix of the
receivers' equations. With a few columns of its inverse G, the effect of any k such changes is one
k by k solve (Woodbury's identity), whatever the size of the network.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from swaynet.networks import InfluenceNetwork, LeakySystem

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]

ALL_LISTENERS = 500  # Up to this many, every possible change is weighed at each step.
SHORTLIST = 32
PICKS = 16
MAX_TRIED = 300_000
MAX_REBUILT = 2000
MAX_PRUNED = 100
_SINGULAR = 1e-7


@dataclass(frozen=True)
class Problem:
    """Which changes are allowed, and what they must achieve.

    Attributes
    ----------
    network : InfluenceNetwork
    values : ndarray of shape (n_components, n_margins)
        A receiver is won if her long-run mix of them is positive in every column.
    stranded : float
        The value of agents who are cut off from every sender; NaN forbids that.
    targets : ndarray of int
    win : bool
        Whether all targets must be won, or none.
    listener, speaker, change, copies : ndarray of shape (n_kinds,)
        Each kind of change adds ``change`` to one weight, and can be made ``copies`` times.
    """

    network: InfluenceNetwork
    values: Floats
    stranded: float
    targets: Ints
    win: bool
    listener: Ints
    speaker: Ints
    change: Floats
    copies: Ints

    def shortfall(self, margins: Floats) -> Floats:
        """Return how far margins of shape (..., n_targets, n_margins) are from the goal."""
        missing = (-margins).clip(0).sum(-1) if self.win else margins.min(-1).clip(0)
        return np.nan_to_num(missing.sum(-1), nan=np.inf)


class Outcome:
    """The network after some changes, from which the effect of further ones is foreseen."""

    def __init__(self, problem: Problem, network: InfluenceNetwork) -> None:
        self.problem, self.network = problem, network
        structure = network.structure
        self.receives = structure.component < 0
        was = np.empty(structure.n_sending, np.intp)
        was[structure.component[~self.receives]] = problem.network.structure.component[
            ~self.receives
        ]
        values = np.where(was[:, None] >= 0, problem.values[was], problem.stranded)
        allowed = np.isfinite(values).all()
        self.margins = structure.spread(values) if allowed else np.full((len(network), 1), np.nan)
        self.shortfall = float(problem.shortfall(self.margins[problem.targets]))

    @cached_property
    def _system(self) -> LeakySystem:
        return LeakySystem.among(self.network.weights, self.receives)

    def _solve(self, constant: Floats, transpose: bool = False) -> Floats:
        solution = np.zeros(constant.shape)
        solution[self.receives] = self._system.solve(constant[self.receives], transpose)
        return solution

    def promising(self, kinds: Ints) -> Ints:
        """Return the changes of the listeners who promise most, by one adjoint solve."""
        problem, listener = self.problem, self.problem.listener[kinds]
        if self.receives.sum() <= ALL_LISTENERS:
            return kinds
        margins = self.margins[problem.targets]
        least = margins.min(axis=1, keepdims=True)
        wanted = np.zeros_like(self.margins)
        wanted[problem.targets] = (
            margins < 0 if problem.win else -1 * ((margins == least) & (least > 0))
        )
        gaps = self.margins[problem.speaker[kinds]] - self.margins[listener]
        weights, change = self.network.weights, problem.change[kinds]
        heard = (weights.sum(axis=1) - weights.diagonal())[listener]
        step = change / np.maximum(1 + change / heard, _SINGULAR)
        gains = step * (self._solve(wanted, transpose=True)[listener] * gaps).sum(axis=1)
        best = np.zeros(len(self.network))
        np.maximum.at(best, listener, gains)
        top = np.argpartition(-best, SHORTLIST)[:SHORTLIST]
        return kinds[np.isin(listener, top[best[top] > 0])]

    def foresight(self, kinds: Ints) -> "Foresight":
        """Return what is needed to foresee any set of changes of these kinds."""
        listeners = np.unique(self.problem.listener[kinds])
        column = np.zeros(len(self.network), np.intp)
        column[listeners] = np.arange(len(listeners))
        units = np.arange(len(self.network))[:, None] == listeners
        return Foresight(self, self._solve(units.astype(float)), column)


@dataclass(frozen=True)
class Foresight:
    """Some columns of G, and where each listener's column stands among them."""

    outcome: Outcome
    inverse: Floats
    column: Ints

    def shortfalls(self, sets: Ints) -> Floats:
        """Return the shortfall after each row of changes, or NaN if it may cut agents off."""
        problem = self.outcome.problem
        size = (sets.shape[1] + len(problem.targets)) * (sets.shape[1] + problem.values.shape[1])
        batches = np.array_split(sets, 1 + len(sets) * size // 2**20)
        return np.concatenate([self._shortfalls(batch) for batch in batches])

    def _shortfalls(self, sets: Ints) -> Floats:
        problem, margins, inverse = self.outcome.problem, self.outcome.margins, self.inverse
        listener, speaker = problem.listener[sets], problem.speaker[sets]
        change, columns = problem.change[sets][..., None], self.column[listener][:, None]
        coupling = inverse[listener[..., None], columns] - inverse[speaker[..., None], columns]
        matrix = np.eye(sets.shape[1]) + change * coupling
        singular = np.linalg.slogdet(matrix)[1] < np.log(_SINGULAR)
        matrix[singular] = np.eye(sets.shape[1])
        pushes = np.linalg.solve(matrix, change * (margins[speaker] - margins[listener]))
        after = margins[problem.targets] + inverse[problem.targets[:, None], columns] @ pushes
        return np.where(singular, np.nan, problem.shortfall(after))


def changed(problem: Problem, chosen: Ints) -> Outcome:
    """Return the outcome of making these changes; a kind may be listed more than once."""
    weights = problem.network.weights
    ends = problem.listener[chosen], problem.speaker[chosen]
    after = weights + sparse.csr_array((problem.change[chosen], ends), weights.shape)
    return Outcome(problem, InfluenceNetwork(after))


def fewest_changes(problem: Problem, limit: int, known: Ints | None) -> tuple[Ints | None, bool]:
    """Return the smallest set of changes found, or None, and whether the search was complete.

    ``known`` is a set that is known to meet the goal.
    """
    start = Outcome(problem, problem.network)
    if start.shortfall == 0:
        return np.empty(0, np.intp), True
    if known is not None and len(known) > limit:
        known = None
    greedy = _greedy(start, limit if known is None else len(known))
    best = known if greedy is None else greedy
    smaller, exact = _exhaustive(start, limit if best is None else len(best) - 1)
    return best if smaller is None else smaller, exact


def _greedy(start: Outcome, limit: int) -> Ints | None:
    """Make the best single change until the goal is met, or return None if that fails."""
    problem, outcome = start.problem, start
    chosen, left = np.empty(0, np.intp), problem.copies.copy()
    while outcome.shortfall > 0:
        kinds = outcome.promising(np.flatnonzero(left))
        foresight, shortfall = outcome.foresight(kinds), outcome.shortfall
        picks = np.empty(0, np.intp)
        while shortfall > 0 and len(kinds) and len(picks) < min(PICKS, limit - len(chosen)):
            sets = np.column_stack([np.tile(picks, (len(kinds), 1)), kinds])
            after = np.nan_to_num(foresight.shortfalls(sets), nan=np.inf)
            if after.min() > shortfall * (1 - 1e-9):
                break
            picks, shortfall = sets[after.argmin()], after.min()
            left[picks[-1]] -= 1
            kinds = kinds[left[kinds] > 0]
        if not len(picks):
            return None
        chosen = np.append(chosen, picks)
        outcome = changed(problem, chosen)
    return _pruned(start, chosen) if 2 < len(chosen) <= MAX_PRUNED else chosen


def _pruned(start: Outcome, chosen: Ints) -> Ints:
    """Drop the changes that later ones made needless."""
    foresight = start.foresight(chosen)
    while len(chosen) > 1:
        sets = np.array([np.delete(chosen, k) for k in range(len(chosen))])
        if not len(enough := sets[foresight.shortfalls(sets) == 0]):
            break
        chosen = enough[-1]
    return chosen


def _exhaustive(start: Outcome, most: int) -> tuple[Ints | None, bool]:
    """Try all sets of up to ``most`` changes, smallest first, for as long as that is affordable.

    Returns the best set of the first size that meets the goal, or None, and whether the search
    got that far.
    """
    problem, rebuilt = start.problem, 0
    if most == 0 or not len(problem.copies):
        return None, True
    if len(np.unique(problem.listener)) * len(start.network) > 20 * ALL_LISTENERS**2:
        return None, False
    foresight = start.foresight(np.arange(len(problem.copies)))
    for sets in _all_sets(problem.copies, most, MAX_TRIED * 50 // max(50, len(problem.targets))):
        if sets is None:
            return None, False
        shortfalls = foresight.shortfalls(sets)
        doubtful = np.isnan(shortfalls)
        for chosen in (*sets[shortfalls < 1e-12], *sets[doubtful]):
            if (rebuilt := rebuilt + 1 + problem.network.n_edges // 1000) > MAX_REBUILT:
                return None, False
            if changed(problem, chosen).shortfall == 0:
                return chosen, True
    return None, True


def _all_sets(copies: Ints, most: int, budget: int) -> Iterator[Ints | None]:
    """Yield all multisets of each size in turn, and None where the budget ends."""
    sets, repeats = np.arange(len(copies))[:, None], np.ones(len(copies), np.intp)
    while len(sets):
        yield sets
        if sets.shape[1] == most:
            return
        first = sets[:, -1] + (repeats == copies[sets[:, -1]])
        counts = len(copies) - first
        if (budget := budget - counts.sum()) < 0:
            yield None
            return
        parent = np.repeat(np.arange(len(sets)), counts)
        last = len(copies) + np.arange(len(parent)) - counts.cumsum()[parent]
        repeats = np.where(last == sets[parent, -1], repeats[parent] + 1, 1)
        sets = np.column_stack([sets[parent], last])
