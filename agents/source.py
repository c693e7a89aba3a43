"""The information source of the opinion model."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any

import mesa
import numpy as np
from numpy.typing import NDArray

from swaynet.agents.base import as_nodes
from swaynet.agents.individual_arrays import IndividualArrays
from swaynet.agents.parameters import ROUNDING, Slots, as_floats

_NOBODY = slice(0)


class InformationSource(mesa.Agent):
    """A medium that broadcasts an opinion from -1 to 1, and listens to nobody.

    Individuals heed it as far as their biases say. Override ``step()`` to set its `opinion` or its
    `audience` as the model runs.

    Parameters
    ----------
    model : OpinionModel
    opinion : float, sequence or callable
        A constant, a schedule, or a function of the step. Entry k acts on the move from step k to
        step k + 1. A function is called at each step, so it may look at the model.
    audience : list of nodes or agents, optional
        Everyone by default, later arrivals included.
    name : str, optional
        For records and messages; ``"source 0"`` and so on by default.
    """

    node = None  # It sits on no node, but can be listed with agents who do.

    def __init__(
        self,
        model: Any,
        opinion: Any,
        audience: Iterable[Hashable] | None = None,
        *,
        name: str | None = None,
    ) -> None:
        if not isinstance(getattr(model, "arrays", None), IndividualArrays):
            raise TypeError("an InformationSource belongs in an OpinionModel")
        self._arrays = model.arrays
        self.name = f"source {self._arrays.n_sources_ever}" if name is None else name
        self.opinion = opinion
        self.slots: Slots | None = np.zeros(0, dtype=np.intp)
        self.audience = audience
        super().__init__(model)
        self._arrays.sources.append(self)
        self._arrays.n_sources_ever += 1

    @property
    def opinion(self) -> float:
        """The opinion that acts on the next move, or the last one of a schedule that has ended."""
        step = self.model.moves
        if isinstance(self.schedule, np.ndarray):
            step = min(step, len(self.schedule) - 1)
        return float(np.ravel(self.broadcast(step, step + 1))[0])

    @opinion.setter
    def opinion(self, value: Any) -> None:
        self.schedule: Callable[[int], float] | NDArray[np.float64] | float
        self.schedule = value if callable(value) else self._checked(value)

    @property
    def audience(self) -> list[Hashable]:
        """The nodes that it reaches. Set it to None to reach everyone."""
        wiring = self._arrays.wiring
        if self.slots is None:
            return wiring.index.tolist()
        return wiring.nodes(self.slots[wiring.present[self.slots]])

    @audience.setter
    def audience(self, members: Iterable[Hashable] | None) -> None:
        slots = None if members is None else np.sort(self._arrays.wiring.slots(as_nodes(members)))
        self._arrays.move_audience(_or_everyone(self.slots), _or_everyone(slots))
        self.slots = slots

    def reaches(self, slot: int) -> bool:
        """Return whether the individual in a slot is in its audience."""
        slots = self.slots
        return slots is None or bool(slots.searchsorted(slot) < slots.searchsorted(slot, "right"))

    @property
    def is_constant(self) -> bool:
        """Whether its opinion is one number."""
        return isinstance(self.schedule, float)

    @property
    def is_function(self) -> bool:
        """Whether its opinion is a function, which is asked one step at a time."""
        return callable(self.schedule)

    def broadcast(self, start: int, stop: int) -> NDArray[np.float64] | float:
        """Return its opinion, or opinions, on the moves from step ``start`` to step ``stop``."""
        schedule = self.schedule
        if isinstance(schedule, float):
            return schedule
        if isinstance(schedule, np.ndarray):
            if stop > len(schedule):
                raise ValueError(
                    f"the schedule of {self.name} runs out: it has {len(schedule)} entries, and "
                    f"reaching step {stop} takes {stop}"
                )
            return schedule[start:stop]
        return self._checked(float(schedule(start)), start)

    def remove(self) -> None:
        """Leave the model."""
        if self in self._arrays.sources:
            self._arrays.move_audience(_or_everyone(self.slots), _NOBODY)
            self._arrays.sources.remove(self)
            super().remove()

    def __repr__(self) -> str:
        reach = "everyone" if self.slots is None else f"{len(self.audience)} agents"
        return f"<{type(self).__name__} at {self.opinion:g}, reaching {reach}>"

    def _checked(self, value: Any, step: int | None = None) -> Any:
        if isinstance(value, float) and -1 <= value <= 1:
            return float(value)
        values = as_floats(value, f"the opinion of {self.name}")
        if values.ndim > 1 or not values.size:
            raise ValueError(f"{self.name} needs one opinion per step; got shape {values.shape}")
        if not (fine := np.abs(values) <= 1 + ROUNDING).all():
            step = int(fine.argmin()) if values.ndim else step
            when = "" if step is None else f" at step {step}"
            raise ValueError(
                f"the opinion of {self.name} must be from -1 to 1; "
                f"got {values.flat[fine.argmin()]}{when}"
            )
        return values if values.ndim else float(values)


def _or_everyone(slots: Slots | None) -> Slots | slice:
    return slice(None) if slots is None else slots
