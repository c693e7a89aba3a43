"""Where the versions of Mesa differ: counting steps, and numbering agents."""

from typing import Any

import mesa


def set_steps(model: Any, steps: int) -> None:
    """Move the step count. Mesa 3.5 also keeps a time, and has its next step booked as an event."""
    model.steps = steps
    if (schedule := getattr(model, "_default_schedule", None)) is not None:
        schedule.pause()
        model.time = float(steps)
        schedule.resume()
        model._event_list.compact()  # 3.5.1 would keep each cancelled step, and scan them all.


def has_events(model: Any) -> bool:
    """Return whether events other than the next step are scheduled, as Mesa 3.5 allows."""
    events = getattr(model, "_event_list", None)
    return events is not None and len(events) > 1


class FreeableModel(mesa.Model):
    """A model that is freed with its last reference.

    Mesa 3.3 numbers agents from a table, shared by all models, that keeps each of them alive.
    """

    if hasattr(mesa.Agent, "_ids"):
        _n_registered = 0

        def register_agent(self, agent: mesa.Agent) -> None:
            """Register an agent, numbering her from the model's own count."""
            mesa.Agent._ids.pop(self, None)  # type: ignore[attr-defined]
            agent.unique_id = self._n_registered = self._n_registered + 1
            super().register_agent(agent)
