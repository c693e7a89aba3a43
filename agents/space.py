"""What an opinion is: one number or one for each topic; bounded, unbounded or a category."""

import math
import operator
import sys
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from swaynet.agents.attributes import Attribute, Between
from swaynet.agents.parameters import ROUNDING, Nodes
from swaynet.networks import label_index

USUAL_BOUNDS = (-1.0, 1.0)
MOST_TOPICS = 1000


class Space:
    """The opinions that a model allows, given as to `OpinionModel`.

    Attributes
    ----------
    topics : Index or None
    bounds : (float, float) or None
    states : int or None
    shape : tuple
        Of one agent's opinion.
    between : Between
    limits : tuple
        For `within`, with room for the rounding of a long run.
    """

    def __init__(
        self,
        topics: Iterable[Hashable] | None = None,
        bounds: Any = USUAL_BOUNDS,
        states: Any = None,
    ) -> None:
        self.topics, self.states = _checked_topics(topics), states
        self.bounds = _checked_bounds(bounds, states)
        self.shape = () if self.topics is None else (len(self.topics),)
        self.between = Between(*self.bounds or (), **{"gap": 1} if states else {})
        low, high = self.bounds or (-sys.float_info.max, sys.float_info.max)
        slack = 0 if states else 1000 * ROUNDING
        self.limits = low - slack, high + slack, float(bool(states)), False

    @property
    def is_usual(self) -> bool:
        """Whether an opinion is one number from -1 to 1."""
        return self.bounds == USUAL_BOUNDS and not self.shape

    @property
    def demand(self) -> str:
        """What an opinion must be, for messages."""
        each = f", on each of {len(self.topics)} topics" if self.topics is not None else ""
        return (str(self.between).removeprefix("a number ") if self.bounds else "finite") + each

    def fitted(self, attribute: Attribute) -> Attribute:
        """Return the declaration of an opinion, or of a subconscious bias, in this space."""
        between = self.between if attribute.between == Between(-1, 1) else attribute.between
        return replace(attribute, between=between, shape=self.shape, is_finite=True)

    def logic(self) -> Attribute:
        """Return the declaration of how topics bear on each other."""
        return Attribute("logic", float, np.eye(*self.shape), shape=self.shape * 2, is_finite=True)

    def check_logic(self, logic: np.ndarray, nodes: Nodes) -> None:
        """Raise if someone's logic could carry her opinions out of bounds."""
        if self.bounds is None or self.topics is None:
            return
        if self.bounds[0] == -self.bounds[1]:
            wrong, need = np.abs(logic).sum(axis=2) > 1 + ROUNDING, "sizes that sum to at most 1"
        else:
            wrong = (np.abs(logic.sum(axis=2) - 1) > ROUNDING) | (logic < 0).any(axis=2)
            need = "shares that sum to 1"
        if wrong.any():
            k, topic = np.argwhere(wrong)[0]
            raise ValueError(
                f"the logic of agent {nodes[k]!r} can carry her opinion on {self.topics[topic]!r} "
                f"out of bounds: its row {logic[k, topic]} must have {need}, unless bounds=None"
            )

    def arranged(self, value: Any, name: str) -> Any:
        """Return a value whose topics are labelled with them in order. Others stay as they are."""
        if self.topics is None or not isinstance(value, Mapping | pd.Series | pd.DataFrame):
            return value
        topics = self.topics.tolist()
        if isinstance(value, pd.DataFrame):
            if set(value.columns) == set(topics):
                value = value[topics]
            elif not isinstance(value.columns, pd.RangeIndex):
                raise ValueError(f"the columns of {name} must be the topics {topics}")
            if name != "logic":
                return value
            return (value.loc[topics] if set(value.index) == set(topics) else value).to_numpy()
        parts = dict(value.items())
        if (
            name != "logic"
            and parts.keys() == set(topics)
            and all(map(np.isscalar, parts.values()))
        ):
            return [parts[topic] for topic in topics]
        return {node: self.arranged(part, name) for node, part in parts.items()}

    def __repr__(self) -> str:
        topics = None if self.topics is None else self.topics.tolist()
        return f"topics={topics}, bounds={self.bounds}, states={self.states}"


def _checked_topics(topics: Any) -> pd.Index | None:
    if topics is None:
        return None
    if isinstance(topics, str) or not isinstance(topics, Iterable):
        raise TypeError(f"topics must be a list of labels, such as range(3); got {topics!r}")
    index = label_index(topics).rename("topic")
    if not (index.is_unique and 0 < len(index) <= MOST_TOPICS):
        raise ValueError(f"topics must be 1 to {MOST_TOPICS:,} distinct labels; got {index}")
    return index


def _checked_bounds(bounds: Any, states: Any) -> tuple[float, float] | None:
    if states is not None:
        if not isinstance(states, int | np.integer) or states < 2:
            raise ValueError(f"states must be their number, at least 2; got {states!r}")
        if bounds is not USUAL_BOUNDS:
            raise ValueError("states run from 0, so they take no bounds")
        return 0.0, operator.index(states) - 1.0
    if bounds is None:
        return None
    if np.shape(bounds) != (2,) or not -math.inf < bounds[0] < bounds[1] < math.inf:
        raise ValueError(f"bounds must be None, or two finite numbers in order; got {bounds!r}")
    return float(bounds[0]), float(bounds[1])
