"""Advancing all opinions by a rule other than equation (1)."""

from collections.abc import Callable

import numpy as np

from swaynet.agents import OpinionRule
from swaynet.agents.edges import Edges, edges_of
from swaynet.agents.individual_arrays import IndividualArrays
from swaynet.engine.product import Floats
from swaynet.engine.specialization import specialized
from swaynet.equations import compiled, is_compiled


class RuleEngine:
    """Takes steps of an `OpinionRule`, for as long as the wiring stays as it is."""

    def __init__(
        self, arrays: IndividualArrays, rule: OpinionRule, rng: np.random.Generator
    ) -> None:
        self._arrays, self.rng = arrays, rng
        self._edges = edges_of(arrays.wiring.network.weights, rule.self_loops)
        self.work = 20 * (len(self._edges.speakers) + len(self._edges.starts))
        self.is_plain = not is_compiled(rule.function)
        self._loop = (_rule_loop if self.is_plain else _compiled_rule_loop)(rule.function)

    def advance(self, start: int, broadcasts: Floats, trace: Floats) -> None:
        """Take a move per row of ``broadcasts``; the k-th goes to ``trace[k % len(trace)]``."""
        arrays, present, n_steps = self._arrays, self._arrays.wiring.present, len(broadcasts)
        opinions, table, own = arrays.opinions.copy(), arrays.table, trace
        if len(self._edges.starts) <= len(opinions):  # The rule must not see those who have left.
            opinions, table = opinions[present], table.compress(present, axis=1)
            own = np.empty((len(trace), len(opinions)))
        self._loop(opinions, opinions.copy(), self._edges, self.rng, tuple(table), n_steps, own)
        if own is not trace:
            trace[:, ~present], trace[:, present] = 0, own


def _rule_loop(rule: Callable[..., None]) -> Callable[..., None]:
    def loop(
        opinions: Floats,
        before: Floats,
        edges: Edges,
        rng: np.random.Generator,
        parameters: tuple,
        n_steps: int,
        trace: Floats,
    ) -> None:
        for step in range(n_steps):
            _copy(opinions, before)
            rule(opinions, before, edges, rng, *parameters)
            _copy(opinions, trace[step % len(trace)])

    return loop


_compiled_rule_loop = specialized(_rule_loop)


@compiled
def _copy(values: Floats, out: Floats) -> None:
    for i in range(len(out)):
        out[i] = values[i]
