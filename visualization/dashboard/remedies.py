"""Finding the way out of impossible settings, by trying to build the model under others."""

import bisect
import re
import time
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from swaynet.visualization.dashboard.controls import Control
from swaynet.visualization.dashboard.faults import describe_fault, own_line
from swaynet.visualization.words import joined

Settings: TypeAlias = dict[str, Any]

_SECONDS = 2.0  # After this, no more models are tried.


def retreat(
    build: Callable[..., Any],
    controls: Mapping[str, Control],
    good: Settings,
    wanted: Settings,
    error: Exception,
) -> tuple[Settings, str]:
    """Return settings that work, as near to ``wanted`` as can be found, and why they stop there."""
    deadline = time.monotonic() + _SECONDS

    def works(settings: Settings) -> bool:
        try:
            return time.monotonic() < deadline and build(**settings) is not None
        except Exception:
            return False

    moved = [name for name in controls if wanted[name] != good[name]]
    labels = joined([f'"{controls[name].label}"' for name in moved])
    if not isinstance(error, ValueError):
        return good, f"The model fails, so {labels} went back. {describe_fault(error)}"
    text = f"{labels} went back, as the model is impossible that way."
    if len(moved) == 1 and controls[name := moved[0]].number:
        values = controls[name].between(good[name], wanted[name])
        stop = bisect.bisect(
            values, 0, 1, len(values) - 1, key=lambda v: not works(good | {name: v})
        )
        good, wanted = (good | {name: value} for value in values[stop - 1 : stop + 1])
        text = f"{labels} stops at {good[name]:g}: beyond that, the model is impossible."

    ways = []
    for name, control in controls.items():
        others = [] if name in moved or not control.acts(wanted) else control.extremes
        if fine := [v for v in others if v != wanted[name] and works(wanted | {name: v})]:
            is_directed = control.number and len(fine) == 1
            verb = ("lower" if fine[0] < wanted[name] else "raise") if is_directed else "change"
            ways.append(f'{verb} "{control.label}"')
    if ways:
        text += f" To go on, first {joined(ways, 'or')}."
    if (line := own_line(error)) or not ways:  # What follows the cause is advice for programs.
        cause = re.split(r"(?<=\w)\. [A-Z]", str(error))[0]
        text += f" The cause: {cause}{line or '.'}"
    return good, text
