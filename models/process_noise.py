"""Process noise from SciPy's distributions, drawn in Python for the turns of many steps."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from swaynet.agents.parameters import group_by
from swaynet.models.opinion_stages import arrange_steps

_DRAWS_PER_SPAN = 2**16
_BRANCH = 2**33  # Tells this generator's seed from the others that the key makes.


class ProcessNoise:
    """Draws in fixed spans of steps, so that the numbers do not depend on how a run is cut up."""

    def __init__(self, model: Any, members: NDArray[np.uint32]) -> None:
        self._model, self._members, self._n_slots = model, members, len(model.arrays.agents)
        self._span = int(np.clip(_DRAWS_PER_SPAN // self._n_slots, 1, 1024))
        self._begin, self._drawn = -1, np.zeros((0, 0))

    def from_step(self, start: int) -> NDArray[np.float64]:
        """Return the noise (step, turn) to the end of a span, with NaN where it is uniform."""
        if (begin := start - start % self._span) != self._begin:
            self._begin, self._drawn = begin, self._draw(begin)
        return self._drawn[start - begin :]

    def _draw(self, begin: int) -> NDArray[np.float64]:
        model, noises = self._model, self._model.arrays.noises
        if model.order == "together":
            turns = np.tile(np.arange(self._n_slots), (self._span, 1))
        else:
            turns = np.zeros((self._span, len(self._members)), np.uint32)
            arrange_steps(model.key, begin, model.order == "shuffled", self._members, turns)
        slots, drawn = turns.ravel(), np.full(turns.size, np.nan)
        for group in group_by(np.arange(len(slots)), noises.number[slots]):
            if noises.number[first := slots[group[0]]] >= 0:
                law = noises.assignment(first).strategy.law.select(noises.row[slots[group]])
                rng = np.random.default_rng([int(model.key), _BRANCH, begin, int(group[0])])
                drawn[group] = law.sample(rng, (len(group),))
        return drawn.reshape(turns.shape)
