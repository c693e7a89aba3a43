"""An annotation on a class of agent declares a number or vector in the model's arrays."""

import inspect
import math
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, get_args, get_origin

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swaynet.agents.parameters import ROUNDING, Nodes, as_floats, is_per_node, per_node
from swaynet.engine.casts import within

_EXACT = 2.0**53  # Whole numbers up to this pass through floats unchanged.


@dataclass(frozen=True)
class Between:
    """The values that an attribute may take: from ``low`` to ``high``, and if given, ``gap`` apart.

    Examples
    --------
    >>> from swaynet.agents import Individual
    >>> class Picky(Individual):
    ...     confidence: Annotated[float, Between(0, 2)] = 0.4
    """

    low: float = -math.inf
    high: float = math.inf
    gap: float = 0

    def __str__(self) -> str:
        if self.gap and self.low + self.gap == self.high:
            return f"{self.low:g} or {self.high:+g}"
        kind = "whole" if self.gap == 1 else f"in steps of {self.gap:g}" if self.gap else "a number"
        ends = {"from": self.low, "to" if self.low > -math.inf else "up to": self.high}
        return " ".join([kind, *(f"{k} {end:g}" for k, end in ends.items() if math.isfinite(end))])


@dataclass(frozen=True, eq=False)
class Attribute:
    """One declaration. On the class, it reads and sets an agent's value in her model's arrays."""

    name: str
    kind: type  # float, int or bool.
    default: Any  # None if there is none. A rule's may differ between nodes.
    between: Between = Between()
    shape: tuple[int, ...] = ()
    is_finite: bool = False
    is_per_edge: bool = False
    limits: tuple[float, float, float, bool] = field(init=False)  # For `within`.

    def __post_init__(self) -> None:
        low, high, gap = self.between.low, self.between.high, self.between.gap
        if self.kind is not float:
            least, most = (0, 1) if self.kind is bool else (-_EXACT, _EXACT)
            low, high, gap = max(low, least), min(high, most), gap or 1
            vars(self)["between"] = replace(self.between, gap=gap)
        if self.is_finite:
            low, high = max(low, -sys.float_info.max), min(high, sys.float_info.max)
        slack = 0 if gap else ROUNDING
        may_be_nan = isinstance(self.default, float) and math.isnan(self.default)
        vars(self)["limits"] = float(low - slack), float(high + slack), float(gap), may_be_nan

    def __set_name__(self, owner: type, name: str) -> None:
        vars(self)["name"] = name

    def __get__(self, agent: Any, owner: type | None = None) -> Any:
        if agent is None:
            return self.default
        try:
            return agent._arrays.views[self.name][agent._slot]
        except AttributeError:  # She is not seated yet.
            return (agent._early or {}).get(self.name, self.default)

    def __set__(self, agent: Any, value: Any) -> None:
        try:
            arrays = agent._arrays
        except AttributeError:
            agent._early = (agent._early or {}) | {self.name: value}
        else:
            arrays.set(agent, self.name, value)

    def checked(self, value: Any, nodes: Nodes, among: Any = slice(None)) -> NDArray:
        """Return the values, given as to ``model.add``, of some ``among`` the nodes, or raise."""
        if isinstance(value, pd.DataFrame):
            value = pd.Series(list(value.to_numpy()), value.index)
        if isinstance(value, Mapping | pd.Series) or (is_per_node(value) and not self.shape):
            value = per_node(value, nodes, self.name)
        if value is None:
            raise TypeError(f"{self.name} of agent {nodes[0]!r} must be a number; got None")
        values, shape = as_floats(value, self.name), (len(nodes), *self.shape)
        if values.shape not in (shape, self.shape, () if len(shape) == 2 else shape):
            size = " by ".join(map(str, self.shape)) + " numbers" if self.shape else "one number"
            raise ValueError(f"{self.name} takes {size} per agent; got shape {values.shape}")
        values = np.broadcast_to(values, shape)[among]
        if not (fine := within(values, *self.limits)).all():
            place = tuple(np.argwhere(~fine)[0])
            between = "True or False" if self.kind is bool else self.between
            node = nodes[np.arange(len(nodes))[among][place[0]]]
            raise ValueError(
                f"{self.name} of agent {node!r} must be {between}; got {values[place]}"
            )
        return values


def per_edge(default: float, between: Between | None = None) -> Any:
    """Declare a number that an agent holds toward each other agent, as ``self.trust[other]``.

    Examples
    --------
    >>> from swaynet.agents import Individual
    >>> class Wary(Individual):
    ...     trust = per_edge(0.5, Between(0, 1))
    """
    return Attribute("", float, default, between or Between(), is_per_edge=True)


def declarations(cls: type) -> Iterator[Attribute]:
    """Yield the attributes that the body of a class declares, or gives a new default."""
    annotations, body = inspect.get_annotations(cls), vars(cls)
    for name in annotations | dict(body):
        default, inherited = body.get(name), look_up(cls.__mro__[1:], name)
        kind, between = _meaning(annotations.get(name), cls)
        if name.startswith("__") or hasattr(default, "__get__"):
            continue
        if isinstance(inherited, Attribute):
            default = inherited.default if default is None else default
            kind, between = kind or inherited.kind, between or inherited.between
            if name not in annotations:
                yield replace(inherited, default=default)
                continue
        if kind is np.ndarray:
            vector = np.asarray(default)
            kind = {"f": float, "i": int, "b": bool}.get(vector.dtype.kind)
            if kind and vector.ndim == 1 and len(vector):
                yield Attribute(name, kind, default, between or Between(), vector.shape)
        elif kind and not (default is None and name in body):
            yield Attribute(name, kind, default, between or Between())


def attributes_of(cls: type) -> dict[str, Attribute]:
    """Return all the attributes of a class, those of its bases first."""
    members = {name: member for base in cls.__mro__[::-1] for name, member in vars(base).items()}
    return {name: member for name, member in members.items() if isinstance(member, Attribute)}


def look_up(classes: tuple[type, ...], name: str) -> Any:
    """Return what the first of some classes that has a name holds under it, or None."""
    for cls in classes:
        if name in cls.__dict__:
            return cls.__dict__[name]
    return None


def _meaning(annotation: Any, cls: type) -> tuple[Any, Between | None]:
    """Return the type that an annotation names, if arrays can hold it, and its range."""
    if isinstance(annotation, str):  # As under `from __future__ import annotations`.
        known = {"Annotated": Annotated, "Between": Between, "np": np}
        with suppress(Exception):
            module = sys.modules.get(cls.__module__)
            annotation = eval(annotation, known | getattr(module, "__dict__", {}))
    annotation, *notes = (
        get_args(annotation) if get_origin(annotation) is Annotated else [annotation]
    )
    kind = get_origin(annotation) or annotation
    between = next((note for note in notes if isinstance(note, Between)), None)
    return (kind if any(kind is k for k in (float, int, bool, np.ndarray)) else None), between
