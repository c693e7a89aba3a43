"""Taking the steps of a rule that works on whole arrays."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import typeof
from numpy.typing import NDArray

from swaynet.agents.rules.edges import edges_of
from swaynet.engine.compiler import specialized
from swaynet.engine.reading import Reading, Watchlist
from swaynet.equations import compiled, is_compiled, kernel
from swaynet.models.opinion_stages import FARTHEST

Floats = NDArray[np.float64]
_WORK_PER_SECOND = 2**31


class ArrayRule:
    """Calls the function of an `OpinionRule`, for as long as the wiring stays as it is.

    Attributes
    ----------
    work : int
        The cost of the last step, as a number of multiplications.
    """

    def __init__(self, model: Any, watchlist: Watchlist) -> None:
        self._model, self._edges = model, edges_of(model.network.weights)
        self._present, self._loop = model.arrays.wiring.present, None
        self.work = _WORK_PER_SECOND
        if is_compiled(model.rule.function):
            Reading(watchlist).read(model.rule.function)

    def run(self, trace: Floats, n_steps: int, in_place: bool = False) -> int:
        """Take steps until the model stops running, and return how many.

        The k-th goes to ``trace[k % len(trace)]``, and if ``in_place``, to the model's opinions.
        """
        model, everyone = self._model, len(self._edges.starts) > len(self._present)
        columns = [model.arrays.columns[name] for name in model.rule.defaults]
        present: Any = slice(None) if everyone else self._present  # It must not see those who left.
        opinions, parameters = model.arrays.opinions[present], tuple(c[present] for c in columns)
        rows = trace if everyone else np.empty((len(trace), len(opinions)))
        opinions = opinions if in_place else opinions.copy()
        arguments = opinions, opinions.copy(), self._edges, model.rule_rng, parameters, rows
        if self._loop is None and is_compiled(model.rule.function):
            signature = tuple(map(typeof, (*arguments, n_steps)))
            self._loop = _compiled_loop(signature, model.rule.function, _nrt=True)
        began = time.perf_counter()
        n_taken = (self._loop or self._plain_loop)(*arguments, n_steps)
        self.work = int((time.perf_counter() - began) * _WORK_PER_SECOND / n_steps)
        if not n_taken:
            k = np.argmax(~(np.abs(opinions) <= FARTHEST))
            raise ValueError(
                f"the rule's opinion for agent {model.network.labels[k]!r} must be from -1 to 1; "
                f"got {opinions[k]}"
            )
        if not everyone:
            trace[:, present] = rows
            for column, values in zip(columns, parameters, strict=True):
                column[present] = values
        return n_taken

    def _plain_loop(
        self, opinions: Floats, before: Floats, edges: Any, rng: Any, *rest: Any
    ) -> int:
        model, (parameters, trace, n_steps) = self._model, rest
        start, function, arguments = model.moves, model.rule.function, (edges, rng, *parameters)
        try:
            for k in range(n_steps):
                model.moves, model.steps = start + k, start + k + 1  # The function may look.
                if (result := function(opinions, before, *arguments)) is not None:
                    if np.shape(result) != opinions.shape:
                        raise ValueError(_WRONG_RESULT)
                    opinions[:] = result
                if not _keep_quickly(opinions, before, trace, k):
                    return 0
                if not model.running:
                    return k + 1
        except ValueError as error:
            if "read-only" in str(error):
                error.add_note("A rule cannot change edges; an agent's follow() and unfollow() do.")
            raise
        finally:
            model.moves = start
        return n_steps


_WRONG_RESULT = "a rule's function must return None, or an array with an opinion for each agent"


@specialized
def _compiled_loop(rule: Callable[..., Any]) -> Callable[..., int]:
    def loop(
        opinions: Floats, before: Floats, edges: Any, rng: Any, given: tuple, trace: Floats, n: int
    ) -> int:
        for k in range(n):
            _take(rule(opinions, before, edges, rng, *given), opinions)
            if not _keep(opinions, before, trace, k):
                return 0
        return n

    return loop


@compiled
def _take(result: Floats | None, opinions: Floats) -> None:
    if result is not None:
        if len(result) != len(opinions):
            raise ValueError(_WRONG_RESULT)
        for i in range(len(opinions)):
            opinions[i] = result[i]


@compiled
def _keep(opinions: Floats, before: Floats, trace: Floats, step: int) -> bool:
    """Copy a step's opinions to where they are needed next, and return whether they are valid."""
    row, fine = trace[step % len(trace)], True
    for i in range(len(opinions)):
        before[i] = row[i] = opinions[i]
        fine &= abs(opinions[i]) <= FARTHEST
    return fine


_keep_quickly = kernel(_keep)
