"""Where opinions settle under equation (1) with sources of any constant opinion."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from swaynet.agents import Bias, Individual, InformationSource
from swaynet.agents.parameters import ROUNDING
from swaynet.equations import (
    confirmation_weight,
    next_opinion,
    novelty_weight,
    resistance,
    sensed_expectation,
)
from swaynet.models import OpinionModel
from swaynet.networks import ConvergenceError, solve_fixed_point

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]

DENSE = 500
_NUDGE = 1e-7
_SETTLED = 1e-10


@dataclass(frozen=True)
class Broadcast:
    """A source's constant opinion, and the positions of its audience."""

    opinion: float
    audience: Ints


class Equilibrium:
    """A snapshot of an opinion model, without its noise, to which a source can be added.

    A source between -1 and 1 makes the model piecewise linear, so Newton's method finds the steady
    state in a few linear solves.

    Attributes
    ----------
    base : ndarray
        The steady state without a further source.
    averaging : csr_array
        Turns opinions into each individual's sensed expectation.
    has_room : ndarray of bool
        Who can attend to one more source without a negative alpha.
    is_linear : bool
        Whether the model is linear without the further source.
    """

    def __init__(self, model: OpinionModel) -> None:
        if model.rule is not None:
            raise ValueError(
                f"the best source is known only under equation (1), not {model.rule!r}"
            )
        if model.order != "together" or model.arrays.noises.is_used(slice(None)):
            raise ValueError(
                'the best source is known only in the order "together", with uniform noise'
            )
        if not model.arrays.space.is_usual:
            raise ValueError(
                "the best source is known only for one opinion from -1 to 1, not for "
                f"{model.arrays.space}"
            )
        model.arrays.wiring.refuse_changes("the best source")
        model.network.refuse_signs("the best source")
        model.arrays.check_complete()
        model.hooks.refuse("the best source")
        self.network, arrays = model.network, model.arrays
        present, weights = arrays.wiring.present, self.network.weights
        self._bias = arrays.columns["subconscious_bias"][present]
        self._noise_bound = arrays.noise_bounds[present]
        self._strengths = {bias: strengths[present] for bias, strengths in arrays.strengths.items()}
        self._start, self._total = model.opinions.to_numpy(), weights.sum(axis=1)
        self._sources = []
        for source in arrays.sources:
            if not source.is_constant:
                raise ValueError(f"there is no steady state: {source.name} changes its opinion")
            self._sources.append(Broadcast(source.opinion, self.network.positions(source.audience)))
        alone = sparse.diags_array(sensed_expectation(0, self._total, 1))
        self.averaging = sparse.diags_array(sensed_expectation(1, self._total, 0)) @ weights + alone

        self.attention, n_sources = arrays.greatest_attention(present), arrays.n_sources[present]
        spare = resistance(self._total, self._noise_bound, (n_sources + 1) * self.attention)
        self.has_room = (spare >= -ROUNDING) | (self.attention == 0)
        usual = {confirmation_weight, novelty_weight}.issuperset(self._strengths)
        self.is_linear = all(usual and abs(source.opinion) == 1 for source in self._sources)
        self._free, start = self._hold_closed_groups()
        self.base = self.settle(None, start)

    def push(self, opinion: Any, expectation: Any, source: Any, agents: Any) -> Floats:
        """Return what a source adds to the next opinion of ``agents``; the arguments broadcast."""
        arguments = np.broadcast_arrays(opinion, expectation, source)
        attention = np.zeros(arguments[0].shape)
        for bias, strength in self._strengths.items():
            attention += strength[agents] * bias(*arguments)
        return next_opinion(0, 1, self._bias[agents], 0, attention, attention * source)

    def slopes(
        self, opinion: Any, expectation: Any, source: Any, agents: Any
    ) -> tuple[Floats, ...]:
        """Return `push`, and its slopes in the opinion and in the expectation."""
        push = self.push(opinion, expectation, source, agents)
        up, across = np.copysign(_NUDGE, -opinion), np.copysign(_NUDGE, -expectation)
        by_opinion = (self.push(opinion + up, expectation, source, agents) - push) / up
        by_expectation = (self.push(opinion, expectation + across, source, agents) - push) / across
        return push, by_opinion, by_expectation

    def linearize(self, extra: Broadcast | None, x: Floats) -> tuple[Floats, sparse.csr_array]:
        """Return the change of opinions ``x`` in one step, and the step's Jacobian."""
        weights, expectation = self.network.weights, self.averaging @ x
        terms = np.zeros((3, len(x)))
        for source in [*self._sources, *([extra] if extra else [])]:
            agents = source.audience
            terms[:, agents] += self.slopes(x[agents], expectation[agents], source.opinion, agents)
        push, by_opinion, by_expectation = terms
        after = next_opinion(weights @ x, self._total, self._bias, self._noise_bound, 0, push)
        social = sparse.diags_array((self._total + by_expectation) * self._free) @ self.averaging
        return (after - x) * self._free, social + sparse.diags_array(by_opinion)

    def settle(self, extra: Broadcast | None, start: Floats) -> Floats:
        """Return the steady state with a further source, searching from ``start``."""
        x = start
        for attempt in range(100):
            change, jacobian = self.linearize(extra, x)
            if np.abs(change).max() < 1e-13:
                return x
            step = respond(jacobian, change)
            # Full steps can hop back and forth across a kink.
            x = (x + step * (1 if attempt < 8 else 0.5)).clip(-1, 1)
            if np.abs(step).max() < _SETTLED:
                return x
        raise ConvergenceError(
            f"opinions did not settle; they still move by {np.abs(step).max():.1e}"
        )

    def model(self, extra: Broadcast, rng: int | np.random.Generator | None) -> OpinionModel:
        """Return a new model like the one captured, with a further source."""
        model = OpinionModel(self.network, rng=rng)
        model.add(
            Individual,
            self.network.labels,
            opinion=self._start,
            subconscious_bias=self._bias,
            noise_bound=self._noise_bound,
            biases=[Bias(*pair) for pair in self._strengths.items()],
        )
        for source in (*self._sources, extra):
            InformationSource(model, source.opinion, self.network.index[source.audience].tolist())
        return model

    def _hold_closed_groups(self) -> tuple[NDArray[np.bool_], Floats]:
        """Return who can be moved, and opinions in which the other groups have come to agree."""
        if (self._total < 1 - 1e-12).all():
            return np.ones(len(self._total), bool), self._start
        structure = self.network.structure
        component, sends = structure.component, structure.component >= 0
        held = sends & ~np.isin(component, component[self._total < 1 - 1e-12])
        means = np.bincount(component[sends], structure.perron.to_numpy() * self._start[sends])
        return ~held, np.where(held, means[component], self._start)


def respond(jacobian: sparse.csr_array, pushes: Floats) -> Floats:
    """Return how far lasting pushes move the steady state of a linear model."""
    if len(pushes) <= DENSE:
        return np.linalg.solve(np.eye(len(pushes)) - jacobian.toarray(), pushes)
    return solve_fixed_point(jacobian, pushes)
