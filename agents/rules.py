"""The field's other opinion dynamics, as rules that replace equation (1).

A step of an asynchronous rule is as many random encounters as there are agents, one after another,
each seeing the outcome of those before it.
"""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from swaynet.agents.edges import Edges, pick_agent, pick_edge
from swaynet.agents.individual import expose_parameters
from swaynet.agents.parameters import Nodes
from swaynet.equations import compiled

Floats = NDArray[np.float64]

_NEAREST = 2e-4  # Algorithmic bias treats nearer opinions as this far apart: 1e-4 of the range.


class OpinionRule:
    """How all the individuals of an `OpinionModel` change their opinions in one step.

    Parameters
    ----------
    function : callable
        ``function(opinions, before, edges, rng, **parameters)`` changes the array ``opinions`` in
        place. ``before`` is a copy of it that the function may use up, ``edges`` are `Edges`, and
        each parameter is an array with a value per agent. Mark it with `compiled` if it loops.
    **parameters : float, sequence, Series or dict
        Defaults, in the network's order if a sequence. ``model.add`` and ``model.update`` take them
        too, and each is an attribute of the individuals.

    Examples
    --------
    >>> def mellow(opinions, before, edges, rng, rate):
    ...     opinions *= 1 - rate
    >>> OpinionRule(mellow, rate=0.1)
    OpinionRule(rate=0.1)
    """

    self_loops = True  # Whether the function sees them.
    binary = False  # Whether opinions are -1 or +1.
    _RANGES = {  # noqa: RUF012
        "confidence": (0, np.inf),
        "convergence": (0, 1),
        "algorithmic_bias": (0, 50),
        "zealot": (0, 1),
        "flip": (0, 1),
        "q": (1, np.inf),
        "group_size": (1, np.inf),
        "tie": (-1, 1),
    }
    _WHOLE = ("zealot", "q", "group_size", "tie")

    def __init__(self, function: Callable[..., None], **parameters: Any) -> None:
        ordered = inspect.signature(function).bind(None, None, None, None, **parameters)
        ordered.apply_defaults()
        self.function = function
        self.defaults = dict(list(ordered.arguments.items())[4:])
        expose_parameters(self.defaults)
        self._built_in = function.__module__ == __name__
        known = self._RANGES if self._built_in else {}
        self.ranges = {name: known.get(name, (-np.inf, np.inf)) for name in self.defaults}

    def check(self, opinions: Floats, table: Floats, nodes: Nodes) -> None:
        """Raise if the rule cannot work with these opinions and parameters."""
        if self.binary and (wrong := np.abs(opinions) != 1).any():
            k = wrong.argmax()
            raise ValueError(f"opinion of agent {nodes[k]!r} must be -1 or +1; got {opinions[k]}")
        for name, values in zip(self.defaults, table, strict=True):
            if self._built_in and name in self._WHOLE and (wrong := values % 1 != 0).any():
                k = wrong.argmax()
                raise ValueError(f"{name} of agent {nodes[k]!r} must be whole; got {values[k]}")

    def __repr__(self) -> str:
        shown = (
            f"{k}={v if isinstance(v, int | float) else '...'}" for k, v in self.defaults.items()
        )
        return f"{type(self).__name__}({', '.join(shown)})"


class HegselmannKrause(OpinionRule):
    """All at once, each takes the weighted mean of the opinions within ``confidence`` of hers.

    Her own always counts: with her self-loop's weight or, lacking one, the mean of her weights.
    Opinions span 2, so a confidence of d in work on [0, 1] is 2 d here.
    """

    def __init__(self, confidence: Any) -> None:
        super().__init__(_hegselmann_krause, confidence=confidence)


class Deffuant(OpinionRule):
    """A random agent meets someone she hears; if they are close, they move closer.

    The other moves only if he hears her too.

    Parameters
    ----------
    confidence : float or one per agent
        She moves if the gap is below this. Opinions span 2, so d in work on [0, 1] is 2 d here.
    convergence : float or one per agent
        The share of the gap that she closes.
    algorithmic_bias : float or one per agent
        She meets others in proportion to their weight times ``gap ** -algorithmic_bias``.
    """

    self_loops = False

    def __init__(self, confidence: Any, convergence: Any = 0.5, algorithmic_bias: Any = 0) -> None:
        super().__init__(
            _deffuant,
            confidence=confidence,
            convergence=convergence,
            algorithmic_bias=algorithmic_bias,
        )


class Voter(OpinionRule):
    """A random agent copies someone she hears, chosen by weight, unless she is a ``zealot``."""

    def __init__(self, zealot: Any = False) -> None:
        super().__init__(_voter, zealot=zealot)


class QVoter(OpinionRule):
    """A random agent asks ``q`` of those she hears, with repeats, and follows them if all agree.

    Otherwise she changes side with probability ``flip``. Opinions are -1 or +1.
    """

    binary = True

    def __init__(self, q: Any, flip: Any = 0, zealot: Any = False) -> None:
        super().__init__(_q_voter, q=q, flip=flip, zealot=zealot)


class MajorityRule(OpinionRule):
    """A random agent gathers a group from those she hears, and it adopts its majority's opinion.

    Members who do not hear her have a vote, but keep their opinion. Opinions are -1 or +1.

    Parameters
    ----------
    group_size : int or one per agent
        Counting herself. The others are distinct, and chosen by weight.
    tie : -1, 0 or +1
        The opinion that wins a tie; at 0, a tie changes nothing.
    zealot : bool or one per agent
    """

    self_loops = False
    binary = True

    def __init__(self, group_size: Any = 3, tie: Any = 0, zealot: Any = False) -> None:
        super().__init__(_majority, group_size=group_size, tie=tie, zealot=zealot)


@compiled
def _hegselmann_krause(
    opinions: Floats, before: Floats, edges: Edges, rng: Generator, confidence: Floats
) -> None:
    for i in range(len(opinions)):
        first, last = edges.starts[i], edges.starts[i + 1]
        shift = trusted = total = 0.0
        hears_herself = False
        for edge in range(first, last):
            speaker, weight = edges.speakers[edge], edges.weights[edge]
            gap = before[speaker] - before[i]
            heeded = weight * (abs(gap) <= confidence[i])
            shift, trusted, total = shift + heeded * gap, trusted + heeded, total + weight
            hears_herself |= speaker == i
        if last > first:
            opinions[i] += shift / (trusted if hears_herself else trusted + total / (last - first))


@compiled
def _deffuant(
    opinions: Floats,
    before: Floats,
    edges: Edges,
    rng: Generator,
    confidence: Floats,
    convergence: Floats,
    algorithmic_bias: Floats,
) -> None:
    for _ in range(len(opinions)):
        i = pick_agent(opinions, rng)
        if algorithmic_bias[i]:
            edge = _pick_alike(opinions, edges, i, algorithmic_bias[i], rng, before)
        else:
            edge = pick_edge(edges, i, rng)
        if edge >= 0:
            j = edges.speakers[edge]
            gap = opinions[j] - opinions[i]
            opinions[i] += convergence[i] * gap * (abs(gap) < confidence[i])
            opinions[j] -= convergence[j] * gap * ((abs(gap) < confidence[j]) & edges.mutual[edge])


@compiled
def _pick_alike(
    opinions: Floats, edges: Edges, i: int, bias: float, rng: Generator, sums: Floats
) -> Any:
    """Return an edge by weight and likeness, or -1 if she has none. It overwrites ``sums``.

    Fractional powers are slow, so the whole part of the bias proposes, and the rest may reject.
    """
    first, degree = np.int64(edges.starts[i]), np.int64(edges.starts[i + 1] - edges.starts[i])
    whole, total, most = int(bias), 0.0, 0.0
    for k in range(degree):
        likeness = _likeness(opinions[i], opinions[edges.speakers[first + k]])
        chance = edges.relative[first + k]
        for _ in range(whole):
            chance *= likeness
        total, most = total + chance, max(most, likeness)
        sums[k] = total
    while degree:
        level, edge = rng.random() * total, first
        for k in range(degree - 1):
            edge += sums[k] <= level
        ratio, draw = _likeness(opinions[i], opinions[edges.speakers[edge]]) / most, rng.random()
        if draw < ratio or draw < ratio ** (bias - whole):
            return edge
    return -1


@compiled
def _likeness(opinion: float, other: float) -> float:
    return _NEAREST / max(abs(other - opinion), _NEAREST)


@compiled
def _voter(opinions: Floats, before: Floats, edges: Edges, rng: Generator, zealot: Floats) -> None:
    for _ in range(len(opinions)):
        i = pick_agent(opinions, rng)
        edge = pick_edge(edges, i, rng)
        if edge >= 0 and not zealot[i]:
            opinions[i] = opinions[edges.speakers[edge]]


@compiled
def _q_voter(
    opinions: Floats,
    before: Floats,
    edges: Edges,
    rng: Generator,
    q: Floats,
    flip: Floats,
    zealot: Floats,
) -> None:
    for _ in range(len(opinions)):
        i = pick_agent(opinions, rng)
        if zealot[i] or edges.starts[i] == edges.starts[i + 1]:
            continue
        votes = 0.0
        for _ in range(int(q[i])):
            votes += opinions[edges.speakers[pick_edge(edges, i, rng)]]
        if abs(votes) == q[i]:
            opinions[i] = np.sign(votes)
        elif flip[i] and rng.random() < flip[i]:
            opinions[i] = -opinions[i]


@compiled
def _majority(
    opinions: Floats,
    group: Floats,
    edges: Edges,
    rng: Generator,
    group_size: Floats,
    tie: Floats,
    zealot: Floats,
) -> None:
    for _ in range(len(opinions)):
        i = pick_agent(opinions, rng)
        n_others = int(min(group_size[i] - 1, edges.starts[i + 1] - edges.starts[i]))
        votes = opinions[i]
        for k in range(n_others):
            group[k] = _pick_another(edges, i, group[:k], rng)
            votes += opinions[edges.speakers[int(group[k])]]
        if winner := np.sign(votes) if votes else tie[i]:
            for edge in group[:n_others]:
                j = edges.speakers[int(edge)]
                if edges.mutual[int(edge)] and not zealot[j]:
                    opinions[j] = winner
            if not zealot[i]:
                opinions[i] = winner


@compiled
def _pick_another(edges: Edges, i: int, taken: Floats, rng: Generator) -> int:
    """Return an edge by weight that is not among those ``taken``."""
    for _ in range(8):
        chosen = pick_edge(edges, i, rng)
        if chosen not in taken:
            return chosen
    total = 0.0  # The taken edges hold most of the weight, so go through the others.
    for edge in range(edges.starts[i], edges.starts[i + 1]):
        if edge not in taken:
            total += edges.weights[edge]
            if rng.random() * total < edges.weights[edge]:
                chosen = np.int64(edge)
    return chosen
