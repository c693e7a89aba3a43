"""The arrays behind the learners of a social learning model."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swaynet.agents.arrays import AgentArrays
from swaynet.agents.parameters import Nodes, Slots, as_floats, is_per_node, per_node
from swaynet.agents.strategies.learning import Learning, Sharing
from swaynet.agents.strategies.likelihoods import Likelihood
from swaynet.agents.strategies.signals import Signal, as_signal
from swaynet.equations import to_log_ratios
from swaynet.networks import InfluenceNetwork


@dataclass(eq=False)
class Assignment:
    """One strategy, as it was given to some agents at once.

    Attributes
    ----------
    given : object
        What the user passed.
    strategy : Likelihood, Signal or Sharing
        The same, fitted to these agents.
    slots : ndarray
    rows : ndarray
        Each agent's place in the strategy's own tables.
    """

    given: Any
    strategy: Any
    slots: Slots
    rows: NDArray[np.intp]


class StrategyColumn:
    """Which strategy of one kind each slot has: its `number` among the assignments, or -1."""

    def __init__(self) -> None:
        self.assignments: dict[int, Assignment] = {}
        self.number = np.zeros(0, dtype=np.intp)
        self.row = np.zeros(0, dtype=np.intp)
        self._count = 0

    def __getitem__(self, slot: int) -> Any:
        if self.number[slot] < 0:
            return None
        assignment = self.assignment(slot)
        own = getattr(assignment.strategy, "own_part", lambda row: None)(self.row[slot])
        return assignment.given if own is None else own

    def assignment(self, slot: int) -> Assignment:
        """Return the assignment that a slot holds."""
        return self.assignments[self.number[slot]]

    def put(self, slots: Slots, assignments: list[Assignment]) -> None:
        """Replace the strategies of ``slots``."""
        self.number[slots] = -1
        for assignment in assignments:
            self.assignments[self._count] = assignment
            self.number[assignment.slots], self.row[assignment.slots] = self._count, assignment.rows
            self._count += 1
        if len(self.assignments) > 2 * len(self.number):
            self.assignments = {k: self.assignments[k] for k in set(self.number.tolist()) - {-1}}

    def grow(self, extra: int) -> None:
        """Add slots without a strategy."""
        self.number = np.pad(self.number, (0, extra), constant_values=-1)
        self.row = np.pad(self.row, (0, extra))

    def groups(self, slots: Slots) -> Iterator[tuple[Assignment, Slots]]:
        """Yield each assignment that some of ``slots`` hold, with those slots."""
        for members in group_by(slots, self.number[slots]):
            if self.number[members[0]] >= 0:
                yield self.assignment(members[0]), members


class LearnerArrays(AgentArrays):
    """Beliefs and strategies.

    Attributes
    ----------
    hypotheses : list
        Their labels; empty until the first likelihood or prior shows how many there are.
    log_ratios : ndarray of shape (n_slots, n_hypotheses - 1)
    proposed : dict or None
        The batched next log beliefs by slot, while the hooks of a step run.
    exponents : ndarray of shape (2, n_slots)
        The memory and the gain of each learner.
    likelihoods, truths, sharings : StrategyColumn
    signals_version, rules_version : int
        Grow when a likelihood or truth changes, and when a way of learning or sharing does.
    """

    state_names = ("log_ratios", "exponents")

    def __init__(self, network: InfluenceNetwork, hypotheses: Iterable[Hashable] | None) -> None:
        super().__init__(network)
        self.hypotheses = [] if hypotheses is None else list(hypotheses)
        if hypotheses is not None and not 1 < len(set(self.hypotheses)) == len(self.hypotheses):
            raise ValueError(
                f"hypotheses must be two or more distinct labels; got {self.hypotheses}"
            )
        self._named = hypotheses is not None
        self.log_ratios = np.zeros((0, len(self.hypotheses[1:])))
        self.proposed: dict[int, NDArray[np.float64]] | None = None
        self.exponents = np.ones((2, 0))
        self.likelihoods, self.truths, self.sharings = (StrategyColumn() for _ in range(3))
        self.signals_version = self.rules_version = 0
        self._grow(len(network))

    @property
    def parameter_names(self) -> list[str]:
        """The keywords that `assign` takes."""
        return ["likelihood", "truth", "prior", "learning", "sharing"]

    def assign(self, slots: Slots, nodes: Nodes, parameters: dict[str, Any], new: bool) -> None:
        """Check parameters, then store them; for ``new`` agents the rest take their defaults."""
        self.check_names(parameters)
        if new:
            parameters = dict.fromkeys(self.parameter_names) | parameters

        def split(name: str, fit: Callable[[Any, Nodes], tuple]) -> list[Assignment]:
            return _assignments(name, parameters.get(name), slots, nodes, fit)

        likelihoods, truths = split("likelihood", _fit_likelihood), split("truth", _fit_truth)
        prior = parameters.get("prior")
        log_prior = None if prior is None else _log_prior(prior, nodes, self.hypotheses)
        sizes = [(a.slots[0], "likelihood", a.strategy.n_hypotheses) for a in likelihoods]
        sizes += [] if log_prior is None else [(slots[0], "prior", log_prior.shape[1])]
        hypotheses = self._hypotheses_for(sizes)
        for assignment in likelihoods:
            assignment.strategy.check_order(hypotheses)
        sharings = split("sharing", lambda s, n: (s, _expect(Sharing, s).rows(n, hypotheses)))
        exponents = _expect(Learning, parameters.get("learning") or Learning()).exponents(nodes)

        if hypotheses != self.hypotheses:
            self.hypotheses = hypotheses
            self.log_ratios = np.zeros((len(self.agents), len(hypotheses) - 1))
        if "prior" in parameters:
            self.log_ratios[slots] = 0 if log_prior is None else to_log_ratios(log_prior)
        if "learning" in parameters:
            self.exponents[:, slots] = exponents
        for name, column, assignments in [
            ("likelihood", self.likelihoods, likelihoods),
            ("truth", self.truths, truths),
            ("sharing", self.sharings, sharings),
        ]:
            if name in parameters:
                column.put(slots, assignments)
        self.signals_version += "likelihood" in parameters or "truth" in parameters
        self.rules_version += "learning" in parameters or "sharing" in parameters

    def parameters(self) -> dict[str, NDArray[np.float64]]:
        """Return the numeric parameters, by slot."""
        return {"memory": self.exponents[0], "gain": self.exponents[1]}

    def check_place(self, cls: Any, slots: Slots) -> None:
        """Raise if agents of this class cannot sit in these slots."""
        super().check_place(cls, slots)
        if cls.sends is None:
            return
        positions = np.cumsum(self.wiring.present)[slots] - 1
        misplaced = (self.wiring.network.structure.component[positions] >= 0) != cls.sends
        if misplaced.any():
            node = self.wiring.labels[slots[misplaced.argmax()]]
            raise ValueError(
                f"a {cls.__name__} cannot sit on {node!r}, which is a "
                f"{'receiving' if cls.sends else 'sending'} node; see network.structure, or use a "
                "Learner, who can sit anywhere"
            )

    def check_strategies(self, slots: Slots) -> None:
        """Raise if one of these learners lacks a likelihood or a truth."""
        for name, column in [("likelihood", self.likelihoods), ("truth", self.truths)]:
            if (lacking := column.number[slots] < 0).any():
                node = self.wiring.labels[slots[lacking.argmax()]]
                raise TypeError(f"agent {node!r} has no {name}; give her one with {name}=")

    def _assign_altered(self, slot: int, given: dict[str, Any], altered: set[str]) -> None:
        # The others stay, as one strategy may hold a part for each of the agents added with her.
        changes = {name: given.get(name) for name in altered}
        self.assign(np.array([slot]), [self.wiring.labels[slot]], changes, new=False)

    def unseat(self, slot: int) -> None:
        """Leave a node without an agent. If none is left, the hypotheses are open again."""
        super().unseat(slot)
        if self.n_vacant == len(self.agents) and not self._named:
            self.hypotheses = []

    def _hypotheses_for(self, sizes: list[tuple[int, str, int]]) -> list[Hashable]:
        hypotheses = self.hypotheses
        for slot, name, size in sizes:
            hypotheses = hypotheses or list(range(size))
            if size != len(hypotheses):
                raise ValueError(
                    f"the {name} of agent {self.wiring.labels[slot]!r} has {size} hypotheses, "
                    f"and the model has {len(hypotheses)}"
                )
        return hypotheses

    def _grow(self, extra: int) -> None:
        self.log_ratios = np.pad(self.log_ratios, ((0, extra), (0, 0)))
        self.exponents = np.pad(self.exponents, ((0, 0), (0, extra)), constant_values=1)
        for column in (self.likelihoods, self.truths, self.sharings):
            column.grow(extra)


def group_by(members: NDArray[np.intp], keys: NDArray[np.intp]) -> list[NDArray[np.intp]]:
    """Split ``members`` into the groups that have equal ``keys``, each in its given order."""
    order = np.argsort(keys, kind="stable")
    return np.split(members[order], np.flatnonzero(np.diff(keys[order])) + 1) if len(keys) else []


def _assignments(
    name: str, value: Any, slots: Slots, nodes: Nodes, fit: Callable[[Any, Nodes], tuple]
) -> list[Assignment]:
    """Fit a strategy, or one per node, to the nodes that have it."""
    parts: list[tuple[Any, Slots, Nodes]] = [(value, slots, nodes)]
    if is_per_node(value):
        values = per_node(value, nodes, name)
        identities = pd.factorize(np.array(list(map(id, values))))[0]
        groups = group_by(np.arange(len(nodes)), identities)
        parts = [(values[g[0]], slots[g], [nodes[k] for k in g]) for g in groups]
    assignments = []
    for given, members, labels in parts:
        if given is not None:
            strategy, rows = fit(given, labels)
            assignments.append(Assignment(given, strategy, members, rows))
    return assignments


def _fit_likelihood(likelihood: Any, nodes: Nodes) -> tuple[Likelihood, NDArray[np.intp]]:
    return likelihood, _expect(Likelihood, likelihood).rows(nodes)


def _fit_truth(truth: Any, nodes: Nodes) -> tuple[Signal, NDArray[np.intp]]:
    return as_signal(truth, nodes), np.arange(len(nodes))


def _expect(kind: type, value: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"{kind.__name__.lower()} must be a {kind.__name__}; got {value!r}")
    return value


def _log_prior(prior: Any, nodes: Nodes, hypotheses: list[Hashable]) -> NDArray[np.float64]:
    """Return log probabilities: one row, or one per node."""
    if isinstance(prior, pd.Series) and np.ndim(prior.iloc[0]) == 0:  # One row, by hypothesis.
        prior = prior[hypotheses] if set(prior.index) == set(hypotheses) else prior
    elif isinstance(prior, pd.DataFrame):
        prior = prior[hypotheses] if set(prior.columns) == set(hypotheses) else prior
        prior = per_node(pd.Series(list(prior.to_numpy()), prior.index), nodes, "prior")
    elif isinstance(prior, pd.Series | dict):
        prior = per_node(prior, nodes, "prior")
    rows = np.atleast_2d(as_floats(prior, "prior"))
    if rows.ndim > 2 or len(rows) not in (1, len(nodes)):
        raise ValueError(f"prior must be one row or {len(nodes)}; got shape {rows.shape}")
    fine = (rows > 0).all(axis=1) & (np.abs(rows.sum(axis=1) - 1) < 1e-6)
    if not fine.all():
        k = int(fine.argmin())
        raise ValueError(
            f"the prior of agent {nodes[k]!r} must be positive probabilities that sum to 1, since "
            f"no evidence revives a zero (log_belief holds smaller ones); got {rows[k]}"
        )
    return np.log(rows)
