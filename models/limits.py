"""Where theory says that social learning ends."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swaynet.agents import Pooling
from swaynet.agents.divergence import divergences
from swaynet.agents.learner_arrays import LearnerArrays, group_by
from swaynet.agents.parameters import Slots
from swaynet.agents.pooling import log_linear
from swaynet.equations import log_mixture
from swaynet.models.hooks import Hooks

Floats = NDArray[np.float64]

_TIE = 1e-9  # Divergences closer than this, relative to their size, are equal.


@dataclass(frozen=True, repr=False)
class Limit:
    """The beliefs that a model tends to.

    Attributes
    ----------
    belief : DataFrame
        Agent by hypothesis. NaN where theory does not say, as among tied hypotheses.
    hypothesis : Series
        The hypothesis on which each agent settles, or None if there is no single one.
    tied : Series of bool
        Whether a tie among the best hypotheses is what keeps an agent from settling.
    rates : DataFrame
        The limit of ``log belief / step``: 0 for the best hypotheses, negative for the others.
        Known only under log-linear pooling, and NaN otherwise.
    exact : bool
        False if `belief` is only near the long-run mean of beliefs that keep fluctuating.
    """

    belief: pd.DataFrame
    hypothesis: pd.Series
    tied: pd.Series
    rates: pd.DataFrame
    exact: bool

    def __repr__(self) -> str:
        return f"{self._title()}\n{self._table()!r}"

    def _repr_html_(self) -> str:
        return f"<p>{self._title()}</p>{self._table()._repr_html_()}"

    def _title(self) -> str:
        return f"Limiting beliefs{'' if self.exact else ' (approximate)'}, {self.tied.sum()} tied"

    def _table(self) -> pd.DataFrame:
        return pd.concat([self.belief, self.hypothesis.rename("settles on")], axis=1)


def component_divergences(arrays: LearnerArrays, hooks: Hooks) -> tuple[Floats, float]:
    """Return divergences (sending component, hypothesis), and a bound on their error."""
    senders, component = _senders(arrays)
    hooks.refuse("the divergences", among=np.isin(np.arange(len(arrays.agents)), senders))
    _refuse_strategies(arrays, senders, "the divergences")
    values, error = _agent_divergences(arrays, senders)
    if not (fine := np.isfinite(values)).all():
        k, h = np.argwhere(~fine)[0]
        known = arrays.truths.assignment(senders[k]).strategy.law is not None
        cause = (
            f"has an infinite divergence from hypothesis {arrays.hypotheses[h]!r}"
            if known
            else f"has {arrays.truths[senders[k]]!r}, whose distribution is not known or changes"
        )
        raise ValueError(
            f"theory has no answer: agent {arrays.wiring.labels[senders[k]]!r} {cause}"
        )
    means = np.zeros((component.max() + 1, values.shape[1]))
    np.add.at(means, component, arrays.wiring.network.structure.perron.to_numpy()[:, None] * values)
    return means, error


def predict_limit(arrays: LearnerArrays, hooks: Hooks, pooling: Pooling, labels: pd.Index) -> Limit:
    """Return the limit by Theorem 1 of the weak-graph paper, or the mixture of linear pooling."""
    if pooling.function not in (log_linear, log_mixture):
        raise ValueError(
            f"theory knows the limits of log-linear and linear pooling, not {pooling!r}"
        )
    hooks.refuse("the limit")
    _refuse_strategies(arrays, np.flatnonzero(arrays.wiring.present), "the limit")
    by_component, error = component_divergences(arrays, hooks)
    structure, agents = arrays.wiring.network.structure, arrays.wiring.index.rename("agent")
    margin = _TIE * by_component.max() + 2 * error
    if pooling.function is log_linear:
        rates = _rates(structure.spread(by_component), margin)
        belief, exact = _collapse(rates == 0), True
        tied = np.isnan(belief).any(axis=1)
    else:
        belief, tied, exact = _mixture(arrays, _rates(by_component, margin) == 0, margin)
        rates = np.full_like(belief, np.nan)
    settled = np.abs(belief - 1) < _TIE
    chosen = np.where(settled.any(axis=1), labels.to_numpy(object)[settled.argmax(axis=1)], None)
    return Limit(
        belief=pd.DataFrame(belief, agents, labels),
        hypothesis=pd.Series(chosen, agents, dtype=object, name="hypothesis"),
        tied=pd.Series(tied, agents, name="tied"),
        rates=pd.DataFrame(rates, agents, labels),
        exact=exact,
    )


def _senders(arrays: LearnerArrays) -> tuple[Slots, NDArray[np.intp]]:
    """Return the slots of the senders, and their components."""
    arrays.check_complete()
    component = arrays.wiring.network.structure.component
    return np.flatnonzero(arrays.wiring.present)[component >= 0], component[component >= 0]


def _rates(divergence: Floats, margin: float) -> Floats:
    rates = divergence.min(axis=1, keepdims=True) - divergence
    return np.where(rates >= -margin, 0.0, rates)


def _collapse(best: NDArray[np.bool_]) -> Floats:
    return np.where(best & (best.sum(axis=1, keepdims=True) > 1), np.nan, best)


def _refuse_strategies(arrays: LearnerArrays, slots: Slots, what: str) -> None:
    unusual = (arrays.sharings.number[slots] >= 0) | (arrays.exponents[:, slots] != 1).any(axis=0)
    if unusual.any():
        agent = arrays.agents[slots[unusual.argmax()]]
        raise ValueError(f"{what} would depend on {agent!r}, who learns or shares in her own way")


def _agent_divergences(arrays: LearnerArrays, slots: Slots) -> tuple[Floats, float]:
    """Return divergences (agent, hypothesis), NaN where the truth is unknown, and their error."""
    arrays.check_strategies(slots)
    truths, likelihoods = arrays.truths, arrays.likelihoods
    values, error = np.full((len(arrays.agents), len(arrays.hypotheses)), np.nan), 0.0
    for truth, holders in truths.groups(slots):
        for members in group_by(holders, likelihoods.number[holders]):
            if (law := truth.strategy.law) is not None:
                likelihood: Any = likelihoods.assignment(members[0]).strategy
                table = likelihood.table
                table = table[likelihoods.row[members]] if len(table) > 1 else table
                values[members], bound = divergences(
                    law.select(truths.row[members]), likelihood, table
                )
                error = max(error, bound)
    return values[slots], error


def _mixture(
    arrays: LearnerArrays, best: NDArray[np.bool_], margin: float
) -> tuple[Floats, NDArray[np.bool_], bool]:
    """Return the beliefs under linear pooling, who is tied, and whether the beliefs are a limit.

    A component holds its ``best`` hypothesis only if that is each member's own best. A receiver
    follows the senders only if her own evidence cannot outgrow the weight that she gives away.
    """
    network, slots = arrays.wiring.network, np.flatnonzero(arrays.wiring.present)
    structure, own = network.structure, _agent_divergences(arrays, slots)[0]
    reaching = structure.spread(best.astype(float)) > _TIE
    # How much faster than by those that reach her, her signals back another hypothesis.
    lead = np.where(reaching, own, np.inf).min(axis=1) - own.min(axis=1)
    divided = np.bincount(structure.component + 1, lead > margin)[1:] > 0
    tied = structure.spread((best.sum(axis=1) > 1).astype(float)) > _TIE
    with np.errstate(divide="ignore"):
        headstrong = lead + np.log(network.normalized().weights.diagonal()) > margin
    belief = structure.spread(best.astype(float))
    belief[tied | headstrong | (structure.spread(divided.astype(float)) > _TIE)] = np.nan
    return belief, tied, _is_limit(arrays, slots, reaching, own <= margin)


def _is_limit(
    arrays: LearnerArrays, slots: Slots, reaching: NDArray[np.bool_], true: NDArray[np.bool_]
) -> bool:
    """Return whether nobody can tell apart the hypotheses that reach her, or backs another."""
    first, alike = reaching.argmax(axis=1), np.zeros_like(reaching)
    for assignment, members in arrays.likelihoods.groups(slots):
        at = np.searchsorted(slots, members)
        table = assignment.strategy.table[arrays.likelihoods.row[members]]
        alike[at] = (table == table[np.arange(len(at)), first[at], None]).all(axis=2)
    content = true[np.arange(len(slots)), first] | alike.all(axis=1)
    return bool((alike | ~reaching).all() and content.all())
