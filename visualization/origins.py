"""Tracing opinions back to the agents and the sources that they come from."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swaynet.equations import confirmation_weight, novelty_weight, sensed_expectation

_NEGLIGIBLE = 1e-7


@dataclass(frozen=True)
class Origins:
    """The shares of an opinion. With that of the noise, they sum to one.

    Attributes
    ----------
    first_opinions, biases : Series by agent
        What comes from her opinion at the start, and from her subconscious bias.
    sources : Series by the source's name
    """

    first_opinions: pd.Series
    biases: pd.Series
    sources: pd.Series

    @property
    def agents(self) -> pd.Series:
        """All that comes from each agent."""
        return self.first_opinions + self.biases


def trace_origins(model: Any, whose: NDArray[np.float64], n_steps: int) -> Origins:
    """Follow a weighted mean of opinions back through ``n_steps`` of equation (1).

    The weights, and everyone's attention to the sources, are held as they are now. A negative
    weight counts by its size.

    Examples
    --------
    >>> from swaynet.models import OpinionModel
    >>> from swaynet.networks import InfluenceNetwork
    >>> network = InfluenceNetwork.from_edges([("ana", "bo")])
    >>> model = OpinionModel.friedkin_johnsen(network, [1, 0], susceptibility=0.75)
    >>> trace_origins(model, np.array([0.0, 1.0]), 100).agents.round(3).to_dict()
    {'ana': 0.75, 'bo': 0.25}
    """
    network, attention = model.network, _attention(model)
    weights = abs(network.weights)
    left, passed, backward = whose, np.zeros(len(network)), weights.T.tocsr()
    for done in range(1, n_steps + 1):
        passed, left, before = passed + left, backward @ left, left
        if np.abs(left - before).sum() * (n_steps - done) < _NEGLIGIBLE:
            passed += (n_steps - done) * left
            break
    own = 1 - weights.sum(axis=1) - model.parameters["noise_bound"] - attention.sum(axis=1)
    return Origins(pd.Series(left, network.index), passed * own.clip(0), passed @ attention)


def _attention(model: Any) -> pd.DataFrame:
    """Return the weight that each agent gives to each source now."""
    network, given = model.network, model.parameters
    table = pd.DataFrame(index=network.index)
    for source in model.sources:
        x, weights = model.opinions.to_numpy(), network.weights
        seen = x, sensed_expectation(weights @ x, abs(weights).sum(axis=1), x), source.opinion
        heed = confirmation_weight(*seen, given["confirmation"].to_numpy())
        heed += novelty_weight(*seen, given["novelty"].to_numpy())
        table[source.name] = heed * network.index.isin(source.audience)
    return table
