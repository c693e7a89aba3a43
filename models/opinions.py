"""The opinion model."""

import copy
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd
from mesa.agent import AgentSet
from numpy.typing import NDArray

from swaynet.agents import ConfirmationBias, Individual, NoveltyBias, OpinionRule
from swaynet.agents.individual_arrays import IndividualArrays
from swaynet.agents.parameters import ROUNDING, Slots, numbers
from swaynet.models.base import NetworkModel
from swaynet.models.opinion_engine import EquationEngine
from swaynet.models.rule_engine import RuleEngine
from swaynet.models.theory.steady_state import steady_state
from swaynet.networks import InfluenceNetwork

Seed = int | np.random.Generator | None


class Fit(Protocol):
    """The fields of a fit that make a model."""

    @property
    def weights(self) -> pd.DataFrame:
        """Listener by speaker."""

    @property
    def subconscious_bias(self) -> pd.Series:
        """s, by agent."""

    @property
    def confirmation(self) -> pd.Series:
        """eps, by agent."""

    @property
    def novelty(self) -> pd.Series:
        """eta, by agent."""


class OpinionModel(NetworkModel):
    """Opinions under social influence, confirmation bias and novelty bias.

    Individuals follow equation (1) of Mao, Hovakimyan and Abdelzaher. The network's weights are
    used as given: what a row leaves of 1 goes to the sources, the noise and the subconscious bias.

    Parameters
    ----------
    network : InfluenceNetwork
    rule : OpinionRule, optional
        Another dynamics, such as `Voter`, in place of equation (1).
    rng : int or numpy.random.Generator, optional

    Examples
    --------
    >>> model = OpinionModel(InfluenceNetwork.from_matrix([[0, 0.5], [0, 0]]))
    >>> _ = model.add(Individual, [0, 1], opinion=[0, 1])
    >>> model.run(10)
    >>> model.opinions.tolist()
    [0.5, 1.0]
    """

    arrays: IndividualArrays
    variables = ("opinion",)

    def __init__(
        self, network: InfluenceNetwork, rule: OpinionRule | None = None, *, rng: Seed = None
    ) -> None:
        if not isinstance(rule, OpinionRule | None):
            raise TypeError(f"rule must be an OpinionRule, such as Voter(); got {rule!r}")
        super().__init__(IndividualArrays(network, rule), rng)
        self.rule_rng = np.random.default_rng(self.key)
        self._engine_for: tuple[int, Any] = (-1, None)
        self._trace = np.zeros((0, 0))

    @classmethod
    def degroot(cls, network: InfluenceNetwork, opinion: Any, *, rng: Seed = None) -> Self:
        """Return the model in which everyone takes the weighted mean of those she hears."""
        return cls.friedkin_johnsen(network, opinion, susceptibility=1, rng=rng)

    @classmethod
    def friedkin_johnsen(
        cls, network: InfluenceNetwork, opinion: Any, susceptibility: Any, *, rng: Seed = None
    ) -> Self:
        """Return the model in which everyone mixes that mean with her first opinion.

        ``susceptibility`` is the share of the mean. It and ``opinion`` are given as to `add`.
        """
        shares = numbers(susceptibility, network.labels, "susceptibility", 0, 1)
        model = cls(network.normalized(shares), rng=rng)
        model.add(Individual, network.labels, opinion=opinion)
        return model

    @classmethod
    def from_fit(cls, fit: Fit, *, opinion: Any = None, rng: Seed = None) -> Self:
        """Return a model of the fitted individuals, without sources, for what-if runs.

        They start from ``opinion``, or else from their subconscious bias.
        """
        model = cls(InfluenceNetwork.from_matrix(fit.weights), rng=rng)
        model.add(
            Individual,
            model.network.labels,
            opinion=fit.subconscious_bias if opinion is None else opinion,
            subconscious_bias=fit.subconscious_bias,
            noise_bound=getattr(fit, "noise_bound", 0.0),
            biases=[ConfirmationBias(fit.confirmation), NoveltyBias(fit.novelty)],
        )
        return model

    @property
    def rule(self) -> OpinionRule | None:
        """The rule that replaces equation (1), if any."""
        return self.arrays.rule

    @property
    def individuals(self) -> AgentSet:
        """The agents, without the sources."""
        return AgentSet([agent for agent in self.arrays.agents if agent is not None], self.random)

    @property
    def sources(self) -> AgentSet:
        """The information sources."""
        return AgentSet(self.arrays.sources, self.random)

    @property
    def opinions(self) -> pd.Series:
        """A copy of the opinions now, by agent."""
        return self.arrays.by_agent(self.arrays.opinions, name="opinion")

    def steady_state(self) -> pd.Series:
        """Return the opinions that a linear model settles on, without simulating.

        A model is linear if each source that somebody heeds is held at +1 or -1. Under process
        noise this is the long-run mean.

        Raises
        ------
        ValueError
            If the model is not linear, an agent overrides a hook, or opinions cycle for ever.
        """
        self.arrays.check_complete()
        self.hooks.refuse("the steady state")
        return self.arrays.by_agent(steady_state(self.arrays), name="opinion")

    def propose(self) -> memoryview:
        """Return by slot the opinions that the next move would give without hooks."""
        engine, trace = self._engine(), np.empty((1, len(self.arrays.opinions)))
        if isinstance(engine, RuleEngine):
            engine = copy.copy(engine)
            engine.rng = copy.deepcopy(engine.rng)
        engine.advance(self.moves, self._broadcasts(1), trace)
        return trace[0].data

    def read(self, name: str, steps: range, slots: Slots | slice, out: NDArray[np.float64]) -> None:
        """Write a variable at some of the steps just taken to ``out``. Observers call this."""
        trace = self.arrays.opinions[None] if steps.start == self.moves else self._trace
        out[:] = self._rows(steps, trace)[:, slots]

    def _engine(self) -> EquationEngine | RuleEngine:
        arrays = self.arrays
        if self._engine_for[0] != arrays.wiring.version:
            self._engine_for = (
                arrays.wiring.version,
                EquationEngine(arrays, self.key)
                if arrays.rule is None
                else RuleEngine(arrays, arrays.rule, self.rule_rng),
            )
        return self._engine_for[1]

    def _advance(self, n_steps: int, keep: bool) -> int:
        arrays, engine = self.arrays, self._engine()
        shape = n_steps if keep else min(n_steps, 2), len(arrays.opinions)
        if self._trace.shape != shape:
            self._trace = np.empty(shape)
        broadcasts = self._broadcasts(n_steps)
        engine.advance(self.moves, broadcasts, self._trace)
        after = self._trace[(n_steps - 1) % len(self._trace)]
        if "next_opinion" in self.hooks.agents:
            self._ask_agents(after)
        elif arrays.rule is not None:
            self._check_range(after, slice(None), "the rule's opinion for")
        arrays.opinions[:] = after
        for observer in self.observers if arrays.sources else ():
            if hasattr(observer, "note_broadcasts"):
                observer.note_broadcasts(self.moves, [s.name for s in arrays.sources], broadcasts)
        return n_steps

    def _broadcasts(self, n_steps: int) -> NDArray[np.float64]:
        """Return what the sources say on the next moves, step by source."""
        broadcasts = np.empty((n_steps, len(self.arrays.sources)))
        for column, source in enumerate(self.arrays.sources):
            broadcasts[:, column] = source.broadcast(self.moves, self.moves + n_steps)
        return broadcasts

    def _ask_agents(self, after: NDArray[np.float64]) -> None:
        agents, slots = self.hooks["next_opinion"]
        self.arrays.proposed = after.data
        try:
            answers = np.array(agents.map("next_opinion"), dtype=float).reshape(len(slots))
        finally:
            self.arrays.proposed = None
        self._check_range(answers, slots, "next_opinion() of")
        after[slots] = answers

    def _check_range(
        self, opinions: NDArray[np.float64], slots: Slots | slice, origin: str
    ) -> None:
        if not np.abs(opinions).max() <= 1 + 1000 * ROUNDING:
            k = np.argmax(~(np.abs(opinions) <= 1 + 1000 * ROUNDING))
            node = self.arrays.wiring.labels[np.arange(len(self.arrays.agents))[slots][k]]
            raise ValueError(f"{origin} agent {node!r} must be from -1 to 1; got {opinions[k]}")

    def _cost(self) -> tuple[int, int]:
        return self._engine().work, len(self.arrays.opinions)

    def _check_supply(self, end: int) -> None:
        for source in self.arrays.sources:
            if not source.is_function:
                source.broadcast(self.moves, end)

    def _needs_step(self) -> bool:
        asked = any(source.is_function for source in self.arrays.sources)
        return super()._needs_step() or asked or self._engine().is_plain
