"""Advancing all opinions by a rule other than equation (1)."""

from collections.abc import Callable

import numpy as np

from swaynet.agents import OpinionRule
from swaynet.agents.edges import Edges, edges_of
from swaynet.agents.individual_arrays import IndividualArrays
from swaynet.equations import compiled, is_compiled
from swaynet.models.product import Floats
from swaynet.models.specialization import specialized


class RuleEngine:
    """Takes steps of an `OpinionRule`, for as long as the wiring stays as it is."""

    def __init__(
        self, arrays: IndividualArrays, rule: OpinionRule, rng: np.random.Generator
    ) -> None:
        self._arrays, self.rng = arrays, rng
        self._edges = edges_of(arrays.wiring, rule.self_loops)
        self.work = 20 * (len(self._edges.speakers) + len(self._edges.agents))
        self.is_plain = not is_compiled(rule.function)
        self._loop = (_rule_loop if self.is_plain else _compiled_rule_loop)(rule.function)

    def advance(self, start: int, broadcasts: Floats, trace: Floats) -> None:
        """Take a move per row of ``broadcasts``; the k-th goes to ``trace[k % len(trace)]``."""
        opinions, parameters = self._arrays.opinions.copy(), tuple(self._arrays.table)
        before, n_steps = np.empty_like(opinions), len(broadcasts)
        self._loop(opinions, before, self._edges, self.rng, parameters, n_steps, trace)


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
