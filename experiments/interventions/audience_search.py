"""The search for a source's opinion and audience.

A lasting push z on individual i moves the steady state by ``z G[:, i]``, where G is the inverse of
I minus the Jacobian. One adjoint solve thus prices a push on everyone at once, and a few columns of
G give the exact effect of any small audience.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, pairwise

import numpy as np
from scipy.optimize import minimize_scalar

from swaynet.experiments.interventions.equilibrium import (
    DENSE,
    Broadcast,
    Equilibrium,
    Floats,
    Ints,
    respond,
)

GRID = np.linspace(-1, 1, 41)
STAGES = 6
SWAPS = 12


@dataclass(frozen=True)
class Objective:
    """Maximize ``direction * mean - spread * variance`` of the opinions."""

    direction: float
    spread: float

    def __call__(self, x: Floats) -> float:
        """Return the value of opinions ``x``."""
        return float(self.direction * x.mean() - self.spread * x.var())

    def gradient(self, x: Floats) -> Floats:
        """Return its gradient there."""
        return (self.direction - 2 * self.spread * (x - x.mean())) / len(x)


@dataclass(frozen=True)
class Choice:
    """A source, the opinions that it leads to, and by how much they are better."""

    source: Broadcast
    opinions: Floats
    gain: float


class Search:
    """Finds audiences among ``candidates`` that do well on an objective.

    The source's opinion is chosen too, unless it is ``fixed``.
    """

    def __init__(
        self, equilibrium: Equilibrium, objective: Objective, candidates: Ints, fixed: float | None
    ) -> None:
        self.equilibrium, self.objective, self.candidates = equilibrium, objective, candidates
        self.grid = GRID if fixed is None else np.array([fixed], float)
        self.jacobian = equilibrium.linearize(None, equilibrium.base)[1]

    def exhaustive(self, k: int) -> Choice:
        """Try every audience, each at its own best opinion. The model must be linear."""
        equilibrium, base, candidates = self.equilibrium, self.equilibrium.base, self.candidates
        columns = respond(self.jacobian, 1.0 * (np.arange(len(base))[:, None] == candidates))
        centred = columns - columns.mean(axis=0)
        price, curvature = self.objective.gradient(base) @ columns, centred.T @ centred / len(base)
        sets = np.array(list(combinations(range(len(candidates)), k)))
        agents, square = candidates[sets], (sets[:, :, None], sets[:, None, :])
        own = columns[candidates][square]
        heard = (equilibrium.averaging[candidates] @ columns)[square]
        curvature, price = self.objective.spread * curvature[square], price[sets]
        x, expectation = base[agents], (equilibrium.averaging @ base)[agents]

        def gains(opinion: Floats) -> Floats:
            z = np.zeros(sets.shape)
            for _ in range(20):
                at = x + _times(own, z), expectation + _times(heard, z)
                push, by_opinion, by_expectation = equilibrium.slopes(*at, opinion[:, None], agents)
                if np.abs(push - z).max() < 1e-12:
                    break
                slope = by_opinion[..., None] * own + by_expectation[..., None] * heard
                z += np.linalg.solve(np.eye(k) - slope, (push - z)[..., None])[..., 0]
            return (z * (price - _times(curvature, z))).sum(axis=1)

        opinions, values = _maximize_each(gains, len(sets), self.grid)
        return self._choice(opinions[values.argmax()], agents[values.argmax()], base)

    def greedy(self, k: int) -> Choice:
        """Grow an audience for each promising opinion, then improve the best by exchanges."""
        nobody = Choice(Broadcast(0.0, self.candidates[:0]), self.equilibrium.base, 0.0)
        gains = self._gains(nobody)
        promise = np.array([np.partition(gains(opinion), -k)[-k:].sum() for opinion in self.grid])
        padded = np.pad(promise, 1, constant_values=-np.inf)
        peaks = np.flatnonzero((promise >= padded[:-2]) & (promise >= padded[2:]))
        peaks = peaks[np.argsort(-promise[peaks])[:3]]
        peaks = peaks[promise[peaks] >= promise.max() - 0.5 * abs(promise.max())]
        choices = [self._tuned(self._grown(self.grid[peak], k)) for peak in peaks]
        best = max(choices, key=lambda choice: choice.gain)
        for _ in range(3):
            if (exchanged := self._exchanged(best)) is best:
                break
            best = self._tuned(exchanged)
        return best

    def _choice(self, opinion: float, audience: Ints, start: Floats) -> Choice:
        source = Broadcast(float(opinion), audience)
        opinions = self.equilibrium.settle(source, start)
        return Choice(
            source, opinions, self.objective(opinions) - self.objective(self.equilibrium.base)
        )

    @cached_property
    def _echoes(self) -> tuple[Floats, Floats, Floats]:
        """Return what a unit push on each candidate does to her, her expectation and the spread.

        They only rank candidates, so in a large model the first steps of the echo will do.
        """
        jacobian, averaging, n = self.jacobian, self.equilibrium.averaging, self.jacobian.shape[0]
        if n <= DENSE:
            inverse = respond(jacobian, np.eye(n))
            own, heard, spread = (
                inverse.diagonal(),
                (averaging @ inverse).diagonal(),
                inverse.var(0),
            )
        else:
            loop = jacobian.diagonal()
            own = 1 / (1 - loop)
            heard = own * averaging.diagonal()
            spread = own**2 * (1 + (own**2 @ jacobian.power(2)) - (own * loop) ** 2) / n
        return own[self.candidates], heard[self.candidates], spread[self.candidates]

    def _gains(self, choice: Choice) -> Callable[[float], Floats]:
        """Return a function that estimates, by opinion, each candidate's worth in the audience."""
        equilibrium, agents, x = self.equilibrium, self.candidates, choice.opinions
        jacobian = equilibrium.linearize(choice.source, x)[1]
        price = respond(jacobian.T.tocsr(), self.objective.gradient(x))[agents]
        at = x[agents], (equilibrium.averaging @ x)[agents]
        sign = np.where(np.isin(agents, choice.source.audience), -1, 1)
        own, heard, spread = self._echoes

        def gains(opinion: float) -> Floats:
            push, by_opinion, by_expectation = equilibrium.slopes(*at, opinion, agents)
            feedback = sign * (by_opinion * own + by_expectation * heard)
            z = push / np.maximum(1 - feedback, 1e-3)
            return price * z - sign * self.objective.spread * spread * z**2

        return gains

    def _ranked(self, choice: Choice) -> tuple[Ints, Ints]:
        """Return the audience and the other candidates, each by falling worth."""
        order = self.candidates[np.argsort(-self._gains(choice)(choice.source.opinion))]
        inside = np.isin(order, choice.source.audience)
        return order[inside], order[~inside]

    def _grown(self, opinion: float, k: int) -> Choice:
        choice = Choice(Broadcast(opinion, self.candidates[:0]), self.equilibrium.base, 0.0)
        for size, next_size in pairwise(np.unique(np.linspace(0, k, STAGES + 1).astype(int))):
            inside, outside = self._ranked(choice)
            audience = np.append(inside, outside[: next_size - size])
            choice = self._choice(opinion, audience, choice.opinions)
        return choice

    def _exchanged(self, choice: Choice) -> Choice:
        """Trade the least useful members for the best outsiders, fewer at a time when it fails."""
        inside, outside = self._ranked(choice)
        count = min(len(outside), max(1, len(inside) // STAGES))
        for _ in range(SWAPS):
            if not count:
                break
            audience = np.append(inside[:-count], outside[:count])
            trial = self._choice(choice.source.opinion, audience, choice.opinions)
            if trial.gain > choice.gain + 1e-14:
                choice, (inside, outside) = trial, self._ranked(trial)
            else:
                count //= 4
        return choice

    def _tuned(self, choice: Choice) -> Choice:
        """Find the best opinion near the present one, for the same audience."""
        best = choice

        def loss(opinion: float) -> float:
            nonlocal best
            trial = self._choice(opinion, best.source.audience, best.opinions)
            best = max(best, trial, key=lambda choice: choice.gain)
            return -trial.gain

        opinion = choice.source.opinion
        if len(self.grid) > 1 and (abs(opinion) < 1 or loss(0.999 * opinion) < -choice.gain):
            bounds = max(opinion - 0.4, -1), min(opinion + 0.4, 1)
            minimize_scalar(loss, bounds=bounds, method="bounded", options={"xatol": 2e-3})
            if abs(best.source.opinion) > 0.99:
                loss(np.sign(best.source.opinion))
        return best


def _times(matrices: Floats, vectors: Floats) -> Floats:
    return np.einsum("sij,sj->si", matrices, vectors)


def _maximize_each(
    gains: Callable[[Floats], Floats], n: int, grid: Floats
) -> tuple[Floats, Floats]:
    """Maximize n functions of an opinion at once: on the grid, then halving the step."""
    values = np.array([gains(np.full(n, opinion)) for opinion in grid])
    best, value = grid[values.argmax(axis=0)], values.max(axis=0)
    for step in np.outer(np.diff(grid)[:1], 0.5 ** np.arange(1, 12)).flat:
        for trial in (np.maximum(best - step, -1), np.minimum(best + step, 1)):
            better = (trial_value := gains(trial)) > value
            best, value = np.where(better, trial, best), np.where(better, trial_value, value)
    return best, value
