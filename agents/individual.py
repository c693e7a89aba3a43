"""The individual of the opinion model."""

from collections.abc import Iterable
from typing import Any

from swaynet.agents.base import NetworkAgent
from swaynet.agents.individual_arrays import (
    FIRST_STRENGTH,
    NOISE_BOUND,
    RANGES,
    SUBCONSCIOUS_BIAS,
    IndividualArrays,
)
from swaynet.agents.strategies.biases import Bias, BiasFunction
from swaynet.equations import confirmation_weight, novelty_weight


def _parameter(name: str, row: int, doc: str) -> Any:
    def read(self: "Individual") -> float:
        if self._arrays.rule is not None:
            raise AttributeError(f"{name} has no part in {self._arrays.rule!r}")
        return self._arrays.table.item(row, self._slot)

    def write(self: "Individual", value: float) -> None:
        if not self._arrays.set_quickly(self._own_slot(), row, value, *RANGES[name]):
            self._set(**{name: value})

    return property(read, write, doc=doc)


def _strength(function: BiasFunction, doc: str) -> Any:
    def row(arrays: IndividualArrays) -> int | None:
        return FIRST_STRENGTH + arrays.biases.index(function) if function in arrays.biases else None

    def read(self: "Individual") -> float:
        at = row(self._arrays)
        return 0.0 if at is None else self._arrays.table.item(at, self._slot)

    def write(self: "Individual", value: float) -> None:
        at = row(self._arrays)
        if at is None or not self._arrays.set_quickly(self._own_slot(), at, value, 0, 1):
            others = [bias for bias in self.biases if bias.function is not function]
            self.biases = [*others, Bias(function, value)]

    return property(read, write, doc=doc)


class _RuleParameter:
    """A parameter of the model's rule; under any other rule, an ordinary attribute."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, agent: Any, owner: type | None = None) -> Any:
        if agent is not None and self._applies(agent):
            return agent._arrays.table.item(
                list(agent._arrays.ranges).index(self.name), agent._slot
            )
        if agent is None or self.name not in vars(agent):
            raise AttributeError(self.name)
        return vars(agent)[self.name]

    def __set__(self, agent: Any, value: Any) -> None:
        if self._applies(agent):
            agent._set(**{self.name: value})
        else:
            vars(agent)[self.name] = value

    def _applies(self, agent: Any) -> bool:
        return hasattr(agent, "_slot") and self.name in agent._arrays.ranges


def expose_parameters(names: Iterable[str]) -> None:
    """Make a rule's parameters attributes of individuals."""
    for name in names:
        if not hasattr(Individual, name):
            setattr(Individual, name, _RuleParameter(name))


class Individual(NetworkAgent):
    """Someone with an opinion from -1 to 1, which follows equation (1) or her model's rule.

    With no biases and no noise she follows Friedkin-Johnsen; if her weights also sum to one,
    DeGroot. Each parameter is an attribute that can be read and set.

    Parameters
    ----------
    opinion : float, default 0, or +1 under a rule that knows only -1 and +1
    subconscious_bias : float, default her first opinion
    noise_bound : float, default 0
        Her process noise is uniform between minus and plus this.
    biases : list of Bias
    """

    arrays_type = IndividualArrays

    subconscious_bias = _parameter(
        "subconscious_bias", SUBCONSCIOUS_BIAS, "The opinion she falls back on, s."
    )
    noise_bound = _parameter("noise_bound", NOISE_BOUND, "The bound on her process noise, chi.")
    confirmation = _strength(confirmation_weight, "The strength of her confirmation bias, eps.")
    novelty = _strength(novelty_weight, "The strength of her novelty bias, eta.")

    @property
    def opinion(self) -> float:
        """Her opinion now."""
        return self._arrays.opinion_view[self._slot]

    @opinion.setter
    def opinion(self, value: float) -> None:
        arrays = self._arrays
        plain = isinstance(value, float) and -1 <= value <= 1 and arrays.rule is None
        if plain:  # Hooks set opinions often, and a plain float needs no further check.
            arrays.opinion_view[self._own_slot()] = value
        else:
            self._set(opinion=value)

    @property
    def biases(self) -> tuple[Bias, ...]:
        """Her biases, each with her own strength."""
        strengths = self._arrays.table[FIRST_STRENGTH:, self._slot].tolist()
        pairs = zip(self._arrays.biases, strengths, strict=False)
        return tuple(Bias(function, strength) for function, strength in pairs if strength)

    @biases.setter
    def biases(self, value: Any) -> None:
        self._set(biases=value)

    def next_opinion(self) -> float:
        """Return her opinion after this step. Override this to change how she decides."""
        proposed = self._arrays.proposed
        return (self.model.propose() if proposed is None else proposed)[self._slot]
